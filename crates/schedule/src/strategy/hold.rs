//! One preemption at a given site, and otherwise a plain schedule.
//!
//! This is for shrinking. Where a runtime moves work between threads, a script falls apart at the
//! first change, while the place that matters stays the same.

use super::Strategy;
use crate::{Candidate, Rng};

pub struct Hold {
    site: u64,
    /// How many threads are yet to pass it freely.
    passes: u64,
    /// How many waits may yet end early, while nothing else can run but the held thread.
    hurries: u32,
    heir: Option<u32>,
    state: State,
}

enum State {
    Before,
    Holding(u32),
    After,
}

impl Hold {
    pub fn new(site: u64, passes: u64, hurries: u32, heir: Option<u32>) -> Self {
        Self { site, passes, hurries, heir, state: State::Before }
    }
}

impl Strategy for Hold {
    fn choose(&mut self, candidates: &[Candidate], _: &mut Rng) -> usize {
        if let (State::Before, true) = (&self.state, candidates[0].op.site == self.site) {
            match self.passes.checked_sub(1) {
                Some(passes) => self.passes = passes,
                None => self.state = State::Holding(candidates[0].thread),
            }
        }
        let State::Holding(held) = self.state else { return 0 };
        let others = || candidates.iter().enumerate().filter(|(_, it)| it.thread != held);
        let ready = others().filter(|(_, it)| it.waits_since.is_none());
        let ready = ready.min_by_key(|(_, it)| Some(it.thread) != self.heir);
        // The one that began to wait last is likeliest to be waiting for the held one.
        let hurried = || others().filter(|_| self.hurries > 0).max_by_key(|(_, it)| it.waits_since);
        match ready.or_else(hurried) {
            Some((index, chosen)) => {
                self.hurries -= u32::from(chosen.waits_since.is_some());
                index
            }
            None => {
                self.state = State::After;
                0
            }
        }
    }
}
