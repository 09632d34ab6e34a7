//! What the front and the supervisor say to each other.

use recording::process::Exit;
use serde::{Deserialize, Serialize};

/// From the front: the command's own process has ended. Answered with a last [`Notice`].
#[derive(Debug, Serialize, Deserialize)]
pub struct RootEnded {
    pub exit: Exit,
    /// Whether the front is process 1, whose exit will kill all the others.
    pub ends_all: bool,
}

/// From the supervisor.
#[derive(Debug, Serialize, Deserialize)]
pub enum Notice {
    /// To be shown to the user.
    Note(String),
    /// Last: recording has stopped, for this reason.
    Stopped(String),
    /// Last: all so far is written, and the supervisor stays for processes that live on.
    Ongoing,
    /// Last: the recording is finished.
    Finished,
    /// Last: no log was begun, so the recording is deleted.
    Discarded,
}
