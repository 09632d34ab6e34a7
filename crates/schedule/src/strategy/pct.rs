//! Probabilistic concurrency testing (Burckhardt, Kothari, Musuvathi and Nagarakatte, 2010).
//!
//! The thread with the highest priority runs, and at a few random steps it drops below the others.
//! With n threads and k steps, d - 1 such changes meet a bug of depth d in one run of n·k^(d-1) or
//! better. So it is weak on long runs. A thread that yields drops too, since it may be waiting for
//! a lower one.

use super::{Priorities, Strategy};
use crate::{Candidate, Rng};
use alloc::vec::Vec;

pub struct Pct {
    priorities: Priorities,
    /// The steps at which the running thread drops. Only those with a choice count.
    changes: Vec<u64>,
    step: u64,
    lowest: u64,
    running: u32,
}

impl Pct {
    pub fn new(changes: u32, steps: u64, random: &mut Rng) -> Self {
        let changes = (0..changes).map(|_| random.u64(1..=steps.max(1))).collect();
        let priorities = Priorities::default();
        Self { priorities, changes, step: 0, lowest: Priorities::DRAWN, running: 0 }
    }
}

impl Strategy for Pct {
    fn choose(&mut self, candidates: &[Candidate], random: &mut Rng) -> usize {
        let is_choice = candidates.len() > 1;
        self.step += u64::from(is_choice);
        let has_yielded = candidates.iter().any(|it| it.thread == self.running && it.has_yielded);
        if has_yielded || is_choice && self.changes.contains(&self.step) {
            self.lowest -= 1;
            self.priorities.set(self.running, Some(self.lowest));
        }
        let index = self.priorities.highest(candidates, random, |_| true).unwrap_or(0);
        self.running = candidates[index].thread;
        index
    }
}
