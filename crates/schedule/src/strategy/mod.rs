//! The strategies that need only the run that they are in. A new one is a file and a [`Recipe`].

mod hold;
mod pct;
mod pos;
mod random;
mod reverse;
mod surw;

use crate::{Candidate, Rng};
use alloc::boxed::Box;
use alloc::vec::Vec;
use serde::{Deserialize, Serialize};

pub trait Strategy {
    /// The index of the candidate that takes the next step. There is at least one.
    fn choose(&mut self, candidates: &[Candidate], random: &mut Rng) -> usize;
}

/// A strategy, with what it has been told of earlier runs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Recipe {
    /// Each thread runs until it waits or yields, and then the next does.
    #[default]
    Plain,
    /// Any thread may take any step.
    Random,
    /// Threads have priorities, which change a few times.
    Pct {
        /// How often.
        changes: u32,
        /// In a run of about so many steps.
        steps: u64,
    },
    /// Steps have priorities, which change when one that conflicts is taken.
    Pos,
    /// Every order of some of the steps is as likely as any other.
    Surw {
        /// Their sites, sorted.
        sites: Vec<u64>,
        /// For each thread, how many of them it took, and which thread made it.
        threads: Vec<(u64, u32)>,
    },
    /// A thread that comes to a site waits there for as long as others can run.
    Hold {
        /// The site.
        site: u64,
        /// How many pass it before that.
        passes: u64,
        /// How many waits may end early meanwhile.
        hurries: u32,
        /// The thread that goes on first then, if it can.
        heir: Option<u32>,
    },
    /// One thread waits until another has passed it.
    Reverse {
        /// The one that waits.
        held: u32,
        /// The other.
        passer: u32,
        /// How many steps that takes.
        steps: u64,
    },
}

struct Plain;

impl Strategy for Plain {
    fn choose(&mut self, _: &[Candidate], _: &mut Rng) -> usize {
        0
    }
}

impl Recipe {
    pub(crate) fn begin(self, random: &mut Rng) -> Box<dyn Strategy> {
        match self {
            Self::Plain => Box::new(Plain),
            Self::Random => Box::new(random::Random),
            Self::Pct { changes, steps } => Box::new(pct::Pct::new(changes, steps, random)),
            Self::Hold { site, passes, hurries, heir } => {
                Box::new(hold::Hold::new(site, passes, hurries, heir))
            }
            Self::Pos => Box::new(pos::Pos::default()),
            Self::Surw { sites, threads } => Box::new(surw::Surw::new(sites, threads)),
            Self::Reverse { held, passer, steps } => {
                Box::new(reverse::Reverse::new(held, passer, steps))
            }
        }
    }
}

/// A random priority for each thread, drawn when it is first needed.
#[derive(Default)]
struct Priorities(Vec<Option<u64>>);

impl Priorities {
    /// Those that are drawn are above any that a strategy sets.
    const DRAWN: u64 = 1 << 62;

    fn set(&mut self, thread: u32, priority: Option<u64>) {
        *self.of(thread) = priority;
    }

    fn of(&mut self, thread: u32) -> &mut Option<u64> {
        self.0.resize(self.0.len().max(thread as usize + 1), None);
        &mut self.0[thread as usize]
    }

    /// The index of the highest of the `candidates` that `is_allowed`.
    fn highest(
        &mut self,
        candidates: &[Candidate],
        random: &mut Rng,
        is_allowed: impl Fn(&Candidate) -> bool,
    ) -> Option<usize> {
        let allowed = candidates.iter().enumerate().filter(|(_, it)| is_allowed(it));
        let priority = |(_, it): &(usize, &Candidate)| {
            *self.of(it.thread).get_or_insert_with(|| random.u64(Self::DRAWN..))
        };
        allowed.max_by_key(priority).map(|(index, _)| index)
    }
}
