//! Why a guard could not start, or be asked.

use std::path::PathBuf;
use std::{fmt, io};

/// Why a guard could not start, or be asked. Once the program runs, nothing that goes wrong stops
/// it.
#[derive(Debug)]
pub enum Error {
    /// Another guard has this folder, or its program is still being recorded there.
    InUse(PathBuf),
    /// No guard has used this folder.
    NotAGuard(PathBuf),
    /// Nothing is being recorded in this folder, and nothing was left there.
    NoWindow(PathBuf),
    /// The budget is less than these bytes, which the program needs.
    TooSmall(u64),
    /// This ledger can't be read, for this reason.
    Ledger(PathBuf, String),
    /// The program could not be started.
    Start(supervisor::Error),
    /// A recording could not be read or made.
    Recording(recording::folder::Error),
    /// The system refused what we were doing, as in "make the folder x".
    System(String, io::Error),
}

impl Error {
    pub(crate) fn system<E: Into<io::Error>>(doing: impl ToString) -> impl Fn(E) -> Self {
        move |error| Self::System(doing.to_string(), error.into())
    }
}

impl From<recording::folder::Error> for Error {
    fn from(error: recording::folder::Error) -> Self {
        Self::Recording(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::InUse(dir) => write!(f, "{} is in use by another guard", dir.display()),
            Self::NotAGuard(dir) => write!(f, "{} is not a guard's folder", dir.display()),
            Self::NoWindow(dir) => write!(f, "nothing is being recorded in {}", dir.display()),
            Self::TooSmall(needed) => {
                write!(
                    f,
                    "the budget is too small: the program needs {}M",
                    needed.div_ceil(1 << 20)
                )
            }
            Self::Ledger(path, reason) => write!(f, "can't read {}: {reason}", path.display()),
            Self::Start(error) => error.fmt(f),
            Self::Recording(error) => error.fmt(f),
            Self::System(doing, error) => write!(f, "can't {doing}: {error}"),
        }
    }
}

impl std::error::Error for Error {}
