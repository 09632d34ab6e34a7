//! What one run is for, what it has found, and when it has taken long enough.

use crate::process;
use protocol::steer::{Cause, EVENT_WORK, Hit, Instant, Position, Purpose, Seen};

/// Nanoseconds after which a run ends, so that the timeline can take a snapshot or be interrupted.
const PATIENCE: u64 = 5_000_000;
/// The ticks between looks at the time: a few milliseconds even if each meets a probe.
pub const SLICE: u32 = 50_000;

/// A run in progress.
pub struct Trip {
    pub goal: Position,
    pub work: u64,
    pub purpose: Purpose,
    /// What has been reported where the thread stands.
    pub seen: Seen,
    pub hit: Option<Hit>,
    pub deadline: Deadline,
}

/// Tells when a run has taken long enough.
pub struct Deadline {
    time: u64,
    /// The work done since the time was looked at.
    work: u64,
}

impl Deadline {
    pub fn new() -> Self {
        Self { time: process::now() + PATIENCE, work: 0 }
    }

    #[inline]
    pub fn is_past(&mut self, work: u64) -> bool {
        self.work += work + EVENT_WORK;
        self.work >= 4096 && core::mem::take(&mut self.work) > 0 && process::now() >= self.time
    }
}

impl Trip {
    /// Notes a hit, and says whether it ends the run. At one instant, later causes come first.
    #[inline]
    pub fn note(&mut self, at: Instant, thread: u32, cause: Cause) -> bool {
        let hit = Some(Hit { at, thread, cause });
        let horizon = match self.purpose {
            Purpose::First(_) => {
                self.hit = hit;
                return true;
            }
            Purpose::Last(horizon) => horizon,
            Purpose::Seek | Purpose::Collect => return false,
        };
        let says_less = cause == Cause::Step && self.hit.is_some_and(|known| known.at == at);
        if at.position < horizon && !says_less {
            self.hit = hit;
        }
        false
    }

    /// The same for what a step did.
    pub fn note_step(&mut self, [before, after]: [Instant; 2], thread: u32, cause: Cause) -> bool {
        let is_first = matches!(self.purpose, Purpose::First(_));
        self.note(if is_first { after } else { before }, thread, cause)
    }
}
