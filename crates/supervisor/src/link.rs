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
    /// A guard's window may take this many bytes.
    Allow(u64),
    /// It is to be counted back from this time, or again from now.
    Hold(Option<u64>),
    /// It is to be copied to this new folder. Answered with [`Notice::Snapshot`].
    Snapshot(Vec<u8>),
}

/// From the supervisor.
#[derive(Debug, Serialize, Deserialize)]
pub enum Notice {
    /// To be shown to the user.
    Note(String),
    /// The led process waits, and the file of its log has this length.
    #[expect(missing_docs, reason = "the variant's text covers its fields")]
    Paused { log: LogId, length: u64 },
    /// A log that has paused has ended.
    #[expect(missing_docs, reason = "the variant's text covers its fields")]
    Closed { log: LogId, length: u64 },
    /// Comes with a channel from an engine to the explorer.
    Greeting,
    /// A guarded process has failed.
    Alarm(Alarm),
    /// One that was taken to be deadlocked has gone on.
    Unstuck,
    /// How a guard's window is doing.
    Health(Health),
    /// A copy of that has been made, or could not be.
    Snapshot(Result<(), String>),
    /// Last: recording has stopped, for this reason.
    Stopped(String),
    /// Last: all so far is written, and the supervisor stays for processes that live on.
    Ongoing,
    /// Last: the recording is finished.
    Finished,
    /// Last: no log was begun, so the recording is deleted.
    Discarded,
}

/// A failure that the supervisor has noticed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Alarm {
    /// Where.
    pub log: LogId,
    /// That log's process.
    pub pid: u32,
    /// What.
    pub sign: Sign,
}

/// What a failure showed itself by.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sign {
    /// The process ended in this way, after a fault or an abort, or by SIGKILL.
    Died(Exit),
    /// All its threads wait for one another.
    Deadlock,
    /// It wrote a line that matches the pattern.
    Output {
        /// The event that ended the line.
        event: u64,
        /// The line, or the start of it.
        line: String,
    },
}

/// How a guard's window is doing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Health {
    /// The time from which it has every living process, if it has any.
    pub since: Option<u64>,
    /// Whether it has been shorter than was asked, for lack of room.
    pub is_cut: bool,
    /// Why recording is suspended, if it is.
    pub suspended: Option<String>,
    /// How many checkpoints it holds.
    pub checkpoints: u64,
    /// The bytes that the last one added.
    pub added: Option<u64>,
    /// How checkpoints have held the program up.
    pub pauses: Pauses,
}

/// Times are in nanoseconds.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Pauses {
    /// How many there were.
    pub count: u64,
    /// The longest.
    pub longest: u64,
    /// The last.
    pub last: u64,
}

impl Pauses {
    pub(crate) fn note(&mut self, pause: u64) {
        *self = Self { count: self.count + 1, longest: self.longest.max(pause), last: pause };
    }
}
