//! Partial order sampling (Yuan, Yang and Gu, 2018).
//!
//! Each pending step has a random priority, and the highest is taken. Those that conflict with it
//! then draw again. So a step can stay behind for long, while steps that commute use up no luck.

use super::{Priorities, Strategy};
use crate::{Candidate, Rng};

#[derive(Default)]
pub struct Pos(Priorities);

impl Strategy for Pos {
    fn choose(&mut self, candidates: &[Candidate], random: &mut Rng) -> usize {
        let index = self.0.highest(candidates, random, |_| true).unwrap_or(0);
        let chosen = &candidates[index];
        for other in candidates {
            if other.thread == chosen.thread || other.op.conflicts_with(&chosen.op) {
                self.0.set(other.thread, None);
            }
        }
        index
    }
}
