//! Why a command could not be started.

use std::ffi::OsString;
use std::path::PathBuf;
use std::{fmt, io};

/// Why a command could not be started. Once it runs, nothing that goes wrong stops it.
#[derive(Debug)]
pub enum Error {
    /// There is no such command.
    NotFound(OsString),
    /// The command is there, but can't be executed.
    NotExecutable(PathBuf, io::Error),
    /// The recording could not be made.
    Recording(recording::folder::Error),
    /// The system refused what we were doing, as in "start the engine".
    System(&'static str, io::Error),
}

impl Error {
    pub(crate) fn system<E: Into<io::Error>>(doing: &'static str) -> impl Fn(E) -> Self {
        move |error| Self::System(doing, error.into())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NotFound(command) => write!(f, "{}: command not found", command.display()),
            Self::NotExecutable(path, error) => {
                write!(f, "can't execute {}: {error}", path.display())
            }
            Self::Recording(error) => error.fmt(f),
            Self::System(doing, error) => write!(f, "can't {doing}: {error}"),
        }
    }
}

impl std::error::Error for Error {}
