//! Drives replaying engines.
//!
//! [`replay`] runs one engine for each log, several at a time, feeds them their logs and stored
//! files, and merges what they print into the order in which it was first written. A
//! [`History`] moves forwards and backwards in one log, and stops at hooks.
//!
//! This crate knows nothing of symbols or debuggers, and believes an engine only as far as it must.

mod census;
mod driver;
mod engine;
mod error;
mod group;
mod history;
mod merge;
mod plan;

pub use driver::replay;
pub use error::Error;
pub use group::Launcher;
pub use history::{History, Means, Observer, Outcome, Replayer, total_work};

use recording::event::Stream;
use recording::moment::Moment;
use recording::process::LogId;
use std::io;
use std::num::NonZero;

/// What to replay, and how.
pub struct Options<'a> {
    /// How engines are started.
    pub launcher: &'a Launcher,
    /// The logs of one process, to replay only that. Its ancestors are then replayed silently, as
    /// far as they are needed.
    pub only: Option<&'a [LogId]>,
    /// How many engines should run at once.
    pub slots: NonZero<usize>,
}

/// Where the program's output goes.
pub trait Sink {
    /// Takes all or the next part of what the program wrote at `moment`.
    fn write(&mut self, moment: Moment, stream: Stream, bytes: &[u8]) -> io::Result<()>;

    /// Nothing more may come for a while.
    fn flush(&mut self) -> io::Result<()>;
}

/// What a replay did.
#[derive(Debug, Default)]
pub struct Summary {
    /// How many of the logs that were asked for were replayed to their ends.
    pub logs: u64,
    /// How many events those held.
    pub events: u64,
    /// The logs that could not be replayed, since their parents' logs end before they were forked.
    pub unreached: Vec<LogId>,
}
