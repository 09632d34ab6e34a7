//! What the front and the supervisor say to each other.

use recording::process::{Exit, LogId};
use serde::{Deserialize, Serialize};

/// From the front.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// The led process may go on from its pause.
    Go,
    /// It is led no more.
    Release,
    /// The command's own process has ended. Answered with a last [`Notice`].
    RootEnded {
        exit: Exit,
        /// Whether recording ends for the others too, as when the front is process 1.
        ends_all: bool,
    },
}

/// From the supervisor.
#[derive(Debug, Serialize, Deserialize)]
pub enum Notice {
    /// To be shown to the user.
    Note(String),
    /// The led process waits, and the file of its log has this length.
    Paused { log: LogId, length: u64 },
    /// A log that has paused has ended.
    Closed { log: LogId, length: u64 },
    /// Last: recording has stopped, for this reason.
    Stopped(String),
    /// Last: all so far is written, and the supervisor stays for processes that live on.
    Ongoing,
    /// Last: the recording is finished.
    Finished,
    /// Last: no log was begun, so the recording is deleted.
    Discarded,
}
