//! Why exploring came to no answer.

use crate::Failure;
use recording::folder::{self, Text};
use recording::process::Exit;
use std::time::Duration;
use std::{fmt, io};

/// Why exploring came to no answer.
#[derive(Debug)]
pub enum Error {
    /// The command could not be started.
    Start(supervisor::Error),
    /// Its recording could not be read or written.
    Recording(folder::Error),
    /// The system refused what we were doing.
    System(&'static str, io::Error),
    /// The command ran no test, and ended like this.
    NoTest(Exit),
    /// No test failed, but the command did.
    FailedElsewhere(Exit),
    /// This program has no library or function of this name.
    UnknownScope(Text, String),
    /// Its first schedule was not over in this time.
    Endless(Text, Duration),
    /// Standard input could not be kept.
    Input,
    /// A process that runs schedules is gone.
    Lost,
    /// This program fails under a schedule that it has passed.
    Leaks(Text, Failure),
    /// Its failure did not come back while it was recorded.
    Unrepeated(Text, Failure),
}

impl Error {
    pub(crate) fn system<E: Into<io::Error>>(doing: &'static str) -> impl Fn(E) -> Self {
        move |error| Self::System(doing, error.into())
    }
}

impl From<folder::Error> for Error {
    fn from(error: folder::Error) -> Self {
        Self::Recording(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let status = |exit: &Exit| exit.shell_status();
        match self {
            Self::Start(error) => error.fmt(f),
            Self::Recording(error) => error.fmt(f),
            Self::System(doing, error) => write!(f, "can't {doing}: {error}"),
            Self::NoTest(exit) => {
                write!(f, "the command ran no test, and ended with status {}", status(exit))
            }
            Self::FailedElsewhere(exit) => {
                write!(f, "no schedule failed, but the command ended with status {}", status(exit))
            }
            Self::UnknownScope(program, name) => {
                write!(f, "{} has no library or function {name}", program.lossy())
            }
            Self::Endless(program, time) => {
                write!(f, "{} did not get through one schedule in {time:?}", program.lossy())
            }
            Self::Input => write!(
                f,
                "standard input can't be read, does not end within --time, or is over {} GiB",
                protocol::explore::MAX_INPUT >> 30
            ),
            Self::Lost => f.write_str("a process that runs schedules has died"),
            Self::Leaks(program, failure) => {
                write!(
                    f,
                    "{} now has {failure} under the schedule that it passed at first",
                    program.lossy()
                )
            }
            Self::Unrepeated(program, failure) => {
                write!(
                    f,
                    "{} had {failure} twice, but not when the same schedule was recorded",
                    program.lossy()
                )
            }
        }
    }
}

impl std::error::Error for Error {}
