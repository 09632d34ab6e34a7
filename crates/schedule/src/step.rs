//! What a thread is about to do, and what was chosen.

use alloc::vec::Vec;
use serde::{Deserialize, Serialize};

/// How a step bears on others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Action {
    /// Not at all.
    #[default]
    Local,
    /// It reads its objects.
    Read,
    /// It may change them.
    Write,
    /// It may bear on any other.
    Global,
}

/// What a step begins with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Op {
    /// How.
    pub action: Action,
    /// Where in the code.
    pub site: u64,
    /// On what. The two may be the same.
    pub objects: [u64; 2],
}

impl Op {
    /// One with a single object.
    pub fn on(action: Action, site: u64, object: u64) -> Self {
        Self { action, site, objects: [object; 2] }
    }

    /// Whether their order can matter.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        match (self.action, other.action) {
            (Action::Global, _) | (_, Action::Global) => true,
            (Action::Local, _) | (_, Action::Local) | (Action::Read, Action::Read) => false,
            _ => self.objects.iter().any(|object| other.objects.contains(object)),
        }
    }
}

/// A thread that may take the next step. Threads are numbered from 0 as they are made.
#[derive(Clone, Copy, Debug, Default)]
pub struct Candidate {
    /// Which.
    pub thread: u32,
    /// What it would do.
    pub op: Op,
    /// Whether choosing it is a preemption: the running thread could go on, or it has not timed
    /// out.
    pub preempts: bool,
    /// If it would time out early, the step at which it began to wait.
    pub waits_since: Option<u64>,
    /// Whether it has just offered others a turn.
    pub has_yielded: bool,
}

/// A set of threads.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Threads {
    first: u64,
    others: Vec<u32>,
}

impl Threads {
    /// Adds one that isn't in it.
    pub fn insert(&mut self, thread: u32) {
        match 1u64.checked_shl(thread) {
            Some(bit) => self.first |= bit,
            None => self.others.push(thread),
        }
    }

    /// Each of them.
    pub fn iter(&self) -> impl Iterator<Item = u32> {
        let rests =
            core::iter::successors(Some(self.first), |&rest| Some(rest & rest.wrapping_sub(1)));
        let first = rests.take_while(|&rest| rest != 0).map(u64::trailing_zeros);
        first.chain(self.others.iter().copied())
    }
}

/// A step that was taken.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    /// By which thread.
    pub thread: u32,
    /// What it did.
    pub op: Op,
    /// Whether choosing it was a preemption.
    pub preempts: bool,
    /// The others that could have been chosen with none.
    pub free: Threads,
    /// Those that would have taken one.
    pub costly: Threads,
}

impl Step {
    /// The step that it is to choose `chosen` among `candidates`.
    pub fn new(chosen: &Candidate, candidates: &[Candidate]) -> Self {
        let Candidate { thread, op, preempts, .. } = *chosen;
        let mut step = Self { thread, op, preempts, ..Self::default() };
        for other in candidates.iter().filter(|other| other.thread != thread) {
            if other.preempts { &mut step.costly } else { &mut step.free }.insert(other.thread);
        }
        step
    }
}
