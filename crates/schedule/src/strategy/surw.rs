//! Selectively uniform random walk (Zhao, Wolff, Mathur and Roychoudhury, 2025).
//!
//! Some steps are *selected*: those at the sites that touch one object. Which thread takes the next
//! of them is drawn beforehand, in proportion to how many each has left, and the others wait when
//! they come to theirs. So every order of those steps is equally likely. The counts are from an
//! earlier run, and where they are wrong it is merely random.

use super::{Priorities, Strategy};
use crate::{Candidate, Rng};
use alloc::vec::Vec;

pub struct Surw {
    sites: Vec<u64>,
    /// For each thread, how many selected steps it has left, and its parent.
    threads: Vec<(u64, u32)>,
    intended: Option<u32>,
    /// How many threads are known to exist.
    made: u32,
    priorities: Priorities,
}

impl Surw {
    pub fn new(sites: Vec<u64>, threads: Vec<(u64, u32)>) -> Self {
        Self { sites, threads, intended: None, made: 1, priorities: Priorities::default() }
    }

    fn draw(&self, random: &mut Rng) -> Option<u32> {
        let total: u64 = self.threads.iter().map(|thread| thread.0).sum();
        let mut rest = (total > 0).then(|| random.u64(..total))?;
        let is_drawn =
            |&(left, _): &(u64, u32)| rest.checked_sub(left).map(|it| rest = it).is_none();
        self.threads.iter().position(is_drawn)?.try_into().ok()
    }

    /// The thread that must move for the intended one to: itself, or the ancestor that exists.
    fn leader(&self) -> Option<u32> {
        let parent =
            |&thread: &u32| Some(self.threads.get(thread as usize)?.1).filter(|&it| it < thread);
        core::iter::successors(self.intended, parent).find(|&thread| thread < self.made)
    }
}

impl Strategy for Surw {
    fn choose(&mut self, candidates: &[Candidate], random: &mut Rng) -> usize {
        self.made = candidates.iter().fold(self.made, |made, it| made.max(it.thread + 1));
        self.intended = self.intended.or_else(|| self.draw(random));
        let (leader, sites) = (self.leader(), &self.sites);
        let is_selected = |it: &Candidate| sites.binary_search(&it.op.site).is_ok();
        let may_go = |it: &Candidate| !is_selected(it) || Some(it.thread) == leader;
        let is_stuck = |it: &Candidate| it.has_yielded || !may_go(it);
        let index = match candidates.iter().all(is_stuck) {
            // The intended thread waits for one of the others.
            true => random.usize(..candidates.len()),
            false => self.priorities.highest(candidates, random, may_go).unwrap_or(0),
        };
        let chosen = &candidates[index];
        self.priorities.set(chosen.thread, None);
        if is_selected(chosen) {
            if let Some((left, _)) = self.threads.get_mut(chosen.thread as usize) {
                *left = left.saturating_sub(1);
            }
            self.intended.take_if(|&mut it| it == chosen.thread || leader != Some(chosen.thread));
        }
        index
    }
}
