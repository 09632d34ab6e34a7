//! A schedule written out.

use alloc::vec::Vec;
use serde::{Deserialize, Serialize};

/// Steps that one thread takes in a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Run {
    /// The thread.
    pub thread: u32,
    /// How many. Those that it can't take are left to its next run.
    pub steps: u64,
    /// Whether it began with a preemption, when it was seen.
    pub preempts: bool,
}

impl Run {
    /// More steps than any thread takes.
    pub const ENDLESS: u64 = 1 << 40;
}

/// The start of a schedule.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Script(pub Vec<Run>);

impl Script {
    /// Adds a step.
    pub fn push(&mut self, thread: u32, preempts: bool) {
        match self.0.last_mut() {
            Some(run) if run.thread == thread && !preempts => run.steps += 1,
            _ => self.0.push(Run { thread, steps: 1, preempts }),
        }
    }

    /// How many steps it has.
    pub fn steps(&self) -> u64 {
        self.0.iter().fold(0, |sum, run| sum.saturating_add(run.steps))
    }

    /// How many preemptions.
    pub fn preemptions(&self) -> u32 {
        self.0.iter().map(|run| u32::from(run.preempts)).sum()
    }

    /// Its first `steps` steps.
    pub fn prefix(&self, mut steps: u64) -> Self {
        let runs = self.0.iter().map_while(|&run| {
            let taken = run.steps.min(steps);
            steps -= taken;
            (taken > 0).then_some(Run { steps: taken, ..run })
        });
        Self(runs.collect())
    }
}
