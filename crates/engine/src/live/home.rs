//! Keeps the busy threads of an address space on one CPU, since only one of them runs at a time.
//!
//! The kernel wakes the next thread while the last still runs, and so puts it on another CPU, whose
//! caches hold none of the data that they share. While slices are being used up, a thread that gets
//! the baton moves to the CPU that the last has just left. It is bound there only for that instant,
//! so the kernel can still move it, and the others then follow.

use super::host::clock::Clock;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

/// The ticks of computing that pay for one move: about 200 µs, for 20.
const FARE: u64 = 10_000;
/// How many moves can be saved up for.
const SAVED: u64 = 64;
/// For how many nanoseconds after the end of a slice the threads count as busy.
const BUSY: u64 = 50_000_000;

/// Where an address space computes.
#[derive(Default)]
pub struct Home {
    cpu: usize,
    /// When a slice last ended.
    busy_at: u64,
    /// Whether the running thread began its turn elsewhere.
    is_away: bool,
    /// The clock, as far as its ticks have been spent on moves.
    spent: u64,
}

impl Home {
    /// The calling thread has used up its slice.
    pub fn slice_ended(&mut self, clock: &mut Clock) {
        if !self.is_away {
            self.cpu = clock.cpu();
        }
        self.busy_at = clock.now();
    }

    /// The calling thread has got the baton, with the clock at `ticks`.
    pub fn join(&mut self, clock: &mut Clock, ticks: u64) {
        self.is_away = clock.now().abs_diff(self.busy_at) < BUSY && clock.cpu() != self.cpu;
        self.spent = self.spent.max(ticks.saturating_sub(SAVED * FARE));
        if self.is_away && self.spent + FARE <= ticks {
            self.spent += FARE;
            self.is_away = false;
            move_to(self.cpu);
        }
    }
}

/// Moves the calling thread, if it is allowed on `cpu`.
fn move_to(cpu: usize) {
    let may_use = |allowed: &CpuSet| cpu < CpuSet::MAX_CPU && allowed.is_set(cpu);
    let Some(allowed) = sched_getaffinity(None).ok().filter(may_use) else { return };
    let mut wanted = CpuSet::new();
    wanted.set(cpu);
    if sched_setaffinity(None, &wanted).is_err() {
        return;
    }
    // The kernel remembers what was asked for, and a thread that had no wish of its own must still
    // get the CPUs that its cgroup gains.
    (0..CpuSet::MAX_CPU).for_each(|cpu| wanted.set(cpu));
    if sched_setaffinity(None, &wanted).and_then(|()| sched_getaffinity(None)) != Ok(allowed) {
        let _ = sched_setaffinity(None, &allowed);
    }
}
