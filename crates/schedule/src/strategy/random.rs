//! A random walk: each candidate is as likely as any other.
//!
//! It favours schedules in which threads keep pace, and misses bugs that need one to fall far
//! behind.

use super::Strategy;
use crate::{Candidate, Rng};

pub struct Random;

impl Strategy for Random {
    fn choose(&mut self, candidates: &[Candidate], random: &mut Rng) -> usize {
        random.usize(..candidates.len())
    }
}
