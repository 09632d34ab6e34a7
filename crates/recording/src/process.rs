//! The names of logs and contents, and how a log begins and ends.

use serde::{Deserialize, Serialize};

/// Names one log, that is one address space, in a recording. The first is 1, and a log's number
/// is higher than its parent's. Numbers may be skipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct LogId(pub u32);

/// Names stored bytes by their BLAKE3 hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ContentId(pub [u8; 32]);

/// Where a log's first state comes from. Events are numbered from 0 in each log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// The recorded command. Its first event builds it from nothing.
    Command,
    /// A copy of another address space, made by a [`crate::event::Effect::Fork`].
    Fork {
        /// The log that holds the effect.
        parent: LogId,
        /// The event that it belongs to.
        event: u64,
    },
    /// A new program, which its first event builds from nothing. If its process id is not the
    /// parent log's, a vfork child started it and the parent log goes on.
    Exec {
        /// The log that holds the call.
        parent: LogId,
        /// The event that entered the call.
        event: u64,
    },
}

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    /// It exited with this status.
    Status(u8),
    /// This signal killed it.
    Signal(u8),
}

impl Exit {
    /// By SIGKILL.
    pub const KILLED: Self = Self::Signal(9);

    /// The status that a shell would report.
    pub fn shell_status(self) -> u8 {
        match self {
            Self::Status(status) => status,
            Self::Signal(signal) => signal | 0x80,
        }
    }
}
