//! Why a replay stopped.

use recording::moment::Moment;
use recording::process::LogId;
use std::{fmt, io};

/// Why a replay stopped.
#[derive(Debug)]
pub enum Error {
    /// A file of the recording is damaged or can't be read.
    Recording(recording::folder::Error),
    /// The program did not do what its log says.
    Diverged {
        /// The first event that differs.
        moment: Moment,
        /// What the program did instead.
        difference: String,
    },
    /// The engine of this log failed or died, in this way.
    Engine(LogId, String),
    /// The sink refused the program's output.
    Output(io::Error),
    /// The system refused what we were doing, as in "start an engine".
    System(String, io::Error),
}

impl Error {
    pub(crate) fn system<E: Into<io::Error>>(doing: &str) -> impl Fn(E) -> Self {
        move |error| Self::System(doing.into(), error.into())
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
            Self::Recording(error) => error.fmt(f),
            Self::Diverged { moment, difference } => {
                write!(f, "replay diverged at {moment}: {difference}")
            }
            Self::Engine(log, reason) => write!(f, "can't replay log {}: {reason}", log.0),
            Self::Output(error) => write!(f, "can't write the program's output: {error}"),
            Self::System(doing, error) => write!(f, "can't {doing}: {error}"),
        }
    }
}

impl std::error::Error for Error {}
