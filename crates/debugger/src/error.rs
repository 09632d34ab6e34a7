//! Why debugging, or one request of the debugger's, failed.

use recording::folder::Unfound;
use std::{fmt, io};

/// Why debugging, or one request of the debugger's, failed.
#[derive(Debug)]
pub enum Error {
    /// The replay failed.
    Timeline(timeline::Error),
    /// What was asked for makes no sense, for this reason.
    Refused(String),
    /// The debugger of this name is not installed.
    Missing(String),
    /// The system refused what we were doing, as in "listen on port 1".
    System(String, io::Error),
    /// The user interrupted it.
    Interrupted,
}

impl Error {
    pub(crate) fn system<E: Into<io::Error>>(doing: &str) -> impl Fn(E) -> Self {
        move |error| Self::System(doing.into(), error.into())
    }

    pub(crate) fn refused(reason: impl Into<String>) -> Self {
        Self::Refused(reason.into())
    }
}

impl From<timeline::Error> for Error {
    fn from(error: timeline::Error) -> Self {
        Self::Timeline(error)
    }
}

impl From<recording::folder::Error> for Error {
    fn from(error: recording::folder::Error) -> Self {
        Self::Timeline(error.into())
    }
}

impl From<Unfound> for Error {
    fn from(error: Unfound) -> Self {
        match error {
            Unfound::Recording(error) => error.into(),
            Unfound::Refused(reason) => Self::Refused(reason),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Timeline(error) => error.fmt(f),
            Self::Refused(reason) => f.write_str(reason),
            Self::Missing(name) => write!(f, "{name} is not installed"),
            Self::System(doing, error) => write!(f, "can't {doing}: {error}"),
            Self::Interrupted => f.write_str("interrupted"),
        }
    }
}

impl std::error::Error for Error {}
