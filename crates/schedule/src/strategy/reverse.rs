//! Reverses a race that an earlier run showed.
//!
//! The script repeats that run up to the first of two steps that conflict. Its thread is then held
//! back until the other has taken the second, and sometimes for longer. Only then does the order of
//! the rest matter, which goes by random priorities.

use super::{Priorities, Strategy};
use crate::{Candidate, Rng};

pub struct Reverse {
    held: u32,
    passer: u32,
    /// How many steps the passer has yet to take.
    steps: u64,
    priorities: Priorities,
}

impl Reverse {
    pub fn new(held: u32, passer: u32, steps: u64) -> Self {
        Self { held, passer, steps, priorities: Priorities::default() }
    }
}

impl Strategy for Reverse {
    fn choose(&mut self, candidates: &[Candidate], random: &mut Rng) -> usize {
        for yielder in candidates.iter().filter(|it| it.has_yielded) {
            self.priorities.set(yielder.thread, Some(random.u64(..Priorities::DRAWN)));
        }
        let is_holding = self.steps > 0;
        let passer = candidates.iter().position(|it| is_holding && it.thread == self.passer);
        self.steps -= u64::from(passer.is_some());
        let is_allowed = |it: &Candidate| !is_holding || it.thread != self.held;
        passer.or_else(|| self.priorities.highest(candidates, random, is_allowed)).unwrap_or(0)
    }
}
