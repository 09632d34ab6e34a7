//! When a running thread looks up from its work.
//!
//! Signals and other threads are noticed only when a quantum of ticks ends, so it is short. Handing
//! the baton over costs tens of microseconds and often a cold cache, so a slice is much longer,
//! unless the thread is spinning: then it can only be waiting for one of the others.

use super::space::{self, Space, Turn};
use super::task::Task;
use core::num::NonZeroU32;
use machine::Budget;

/// From 10 to 100 µs of a typical program, and hundreds of times what ending it costs.
const QUANTUM: u32 = 4096;
/// What any other stop takes from the quantum, so that a loop of system calls ends it too.
const STOP_COST: u32 = 64;
/// Nanoseconds that a thread may run while others wait.
const SLICE: u64 = 3_000_000;
/// The same if they all wait only because their own slices ended, and so nothing is urgent.
const LONG_SLICE: u64 = 9_000_000;
/// How many `pause` instructions in one quantum mean that a thread is spinning.
const SPINNING: u32 = 16;

/// How often a thread yields the CPU while one that it woke comes for the baton: about 100 µs.
const WAKING: u32 = 200;

/// `task` has just woken a thread, whose lock is now free but may be taken again at every end of a
/// slice. So once in a slice, the other gets its turn at once.
pub fn after_wake(task: &Task, turn: &mut Turn) {
    let now = turn.log.clock.now();
    if now.abs_diff(turn.last_handover) < SLICE {
        return;
    }
    turn.last_handover = now;
    for _ in 0..WAKING {
        if turn.is_wanted() {
            return space::away(task, turn, || ());
        }
        rustix::thread::sched_yield();
    }
}

#[derive(Default)]
pub struct Schedule {
    used: u32,
    pauses: u32,
    /// The turn in which others were first seen waiting, and when.
    wanted_since: Option<(u64, u64)>,
}

impl Schedule {
    /// How far the thread may run now.
    #[inline]
    pub fn budget(&self) -> Budget {
        Budget::AtLeast(
            NonZeroU32::new(QUANTUM.saturating_sub(self.used)).unwrap_or(NonZeroU32::MIN),
        )
    }

    /// Accounts for a run of `ticks`, and says whether the others should have their turn.
    #[inline]
    pub fn ran(&mut self, turn: &mut Turn, ticks: u64, paused: bool) -> bool {
        self.used += u32::try_from(ticks).unwrap_or(QUANTUM) + STOP_COST;
        self.pauses += u32::from(paused);
        let spinning = self.pauses >= SPINNING;
        if self.used < QUANTUM && !spinning {
            return false;
        }
        (self.used, self.pauses) = (0, 0);
        if !turn.is_wanted() {
            return false;
        }
        let now = turn.log.clock.now();
        // The next quantum is cut short at random, so that no loop always stops at one place.
        self.used = (now & 0xffff) as u32 % (QUANTUM / 2);
        self.wanted_since.take_if(|since| since.0 != turn.turns);
        let (_, since) = *self.wanted_since.get_or_insert((turn.turns, now));
        let slice = if turn.waiting() > turn.preempted { SLICE } else { LONG_SLICE };
        let is_over = now.abs_diff(since) >= slice;
        if is_over {
            let Space { home, log, .. } = &mut **turn;
            home.slice_ended(&mut log.clock);
            super::vigil::slice_ended(turn, now);
        }
        spinning || is_over
    }
}
