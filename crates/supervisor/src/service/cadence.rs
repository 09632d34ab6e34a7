//! When a process is due for a checkpoint.
//!
//! One is due when replaying from the last would take too long. Under a guard it is also due when
//! the log since the last has outgrown that, since it lets as much log go, or is as long as the
//! window. Either way checkpoints are so far apart that they take only a small share of the time.

use crate::Policy;
use protocol::ring::Usage;
use recording::folder::PAGE;
use std::time::{Duration, Instant};

/// A replay takes about as long as the process ran.
const REPLAY: Duration = Duration::from_millis(2500);
/// How many times their cost checkpoints are apart. Most of that cost falls on another core, which
/// a busy server may want too.
const THRIFT: u32 = 25;
const GUARDED_THRIFT: u32 = 50;
/// What a first checkpoint is taken to cost for each page.
const PAGE_COST: Duration = Duration::from_micros(6);
/// Less log than this, or than this if it is older than the window, or in less time, is not worth
/// one.
const LEAST_LOG: u64 = 256 << 10;
const LEAST_OLD_LOG: u64 = 16 << 10;
const LEAST_TIME: Duration = Duration::from_secs(1);
/// A process that has run for this long gets a checkpoint at its end too, if its last is far
/// behind.
const LONG_RUN: Duration = Duration::from_secs(60);

pub struct Cadence {
    /// When the last was taken or the log began, and how long the process had run by then.
    last: Instant,
    ran: u64,
    /// The bytes of log stored since.
    pub logged: u64,
    /// The time that the last one took, and the bytes that it added.
    pub cost: Option<Duration>,
    pub added: Option<u64>,
    /// Whether it needs its parent's log.
    pub is_dependent: bool,
}

impl Cadence {
    pub fn new(is_fork: bool) -> Self {
        Self {
            last: Instant::now(),
            ran: 0,
            logged: 0,
            cost: None,
            added: None,
            is_dependent: is_fork,
        }
    }

    pub fn taken(&mut self, usage: Usage) {
        (self.last, self.ran, self.logged) = (Instant::now(), usage.cpu, 0);
    }

    fn run_since(&self, usage: Usage) -> Duration {
        Duration::from_nanos(usage.cpu.saturating_sub(self.ran))
    }

    /// `room` is that of a guard's window. `is_dark` means that nothing is kept until the next one.
    pub fn is_due(&self, usage: Usage, policy: &Policy, room: u64, is_dark: bool) -> bool {
        let elapsed = self.last.elapsed();
        let Some(rolling) = &policy.rolling else {
            let cost =
                self.cost.unwrap_or(PAGE_COST * u32::try_from(usage.pages).unwrap_or(u32::MAX));
            let is_long = self.run_since(usage) >= REPLAY.max(cost * THRIFT);
            return is_dark || policy.checkpoint_every.map_or(is_long, |every| elapsed >= every);
        };
        let cost = self.cost.unwrap_or_default();
        let outgrown = self.added.unwrap_or(usage.pages * PAGE as u64 / 4).max(LEAST_LOG);
        let has_expired = self.logged >= LEAST_OLD_LOG && elapsed >= rolling.window;
        let is_worth_it = self.run_since(usage) >= REPLAY.max(cost * GUARDED_THRIFT)
            || (self.logged >= outgrown || has_expired)
                && elapsed >= LEAST_TIME.max(cost * GUARDED_THRIFT);
        // These are needed to keep within the budget, or to keep anything, so they may cost more.
        let is_pressing =
            is_dark || self.logged >= room / 8 || self.is_dependent && elapsed >= rolling.window;
        is_pressing && elapsed >= cost * 4
            || policy.checkpoint_every.map_or(is_worth_it, |every| elapsed >= every)
    }

    /// Whether the end of a plain recording would be too slow to reach.
    pub fn wants_parting(&self, usage: Usage) -> bool {
        Duration::from_nanos(usage.cpu) >= LONG_RUN && self.run_since(usage) > REPLAY
    }
}
