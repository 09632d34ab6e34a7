//! What a search has covered.

use std::time::Duration;

/// How schedules are chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// All the others in turn.
    Auto,
    /// Every schedule, those with the fewest preemptions first.
    Chess,
    /// A random walk.
    Random,
    /// Probabilistic concurrency testing.
    Pct,
    /// Partial order sampling.
    Pos,
    /// A selectively uniform random walk.
    Surw,
    /// Reversing the races of earlier schedules.
    Reverse,
}

impl Strategy {
    /// Each, with its name.
    pub const ALL: [(&str, Self); 7] = [
        ("auto", Self::Auto),
        ("chess", Self::Chess),
        ("random", Self::Random),
        ("pct", Self::Pct),
        ("pos", Self::Pos),
        ("surw", Self::Surw),
        ("reverse", Self::Reverse),
    ];

    /// Its name.
    pub fn name(self) -> &'static str {
        Self::ALL.iter().find(|it| it.1 == self).map_or("", |it| it.0)
    }
}

/// Why a search ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// A schedule failed.
    Found,
    /// There was nothing left to try.
    Spent,
    /// It had run as many schedules as it was allowed.
    Schedules,
    /// Its time was up.
    Time,
    /// A signal came.
    Interrupted,
}

/// What a search has covered.
#[derive(Clone, Debug, Default)]
pub struct Coverage {
    /// Why it ended, if it has.
    pub ending: Option<Ending>,
    /// How many schedules have run.
    pub schedules: u64,
    /// In how long.
    pub elapsed: Duration,
    /// The most threads in one of them.
    pub threads: usize,
    /// Every fair schedule with up to so many preemptions has run, or one that is equivalent.
    pub bound: Option<u32>,
    /// Whether that is all that was asked for.
    pub is_exhausted: bool,
    /// Whether it is all that there are.
    pub is_whole: bool,
    /// How many schedules that claim rests on.
    pub enumerated: u64,
    /// How many it left out as equivalent.
    pub pruned: u64,
    /// Whether each of those was watched for races, so that no place to preempt was missed.
    pub is_all_watched: bool,
    /// How many instructions are known to race.
    pub sites: usize,
    /// How many schedules were given up as too long.
    pub cut: u64,
    /// How many did not repeat an earlier one as they were meant to.
    pub strays: u64,
    /// How many failures did not come back.
    pub unconfirmed: u64,
    /// Why the first of either did not.
    pub difference: Option<String>,
    /// Whether any started another process or program.
    pub has_children: bool,
    /// Whether any left files that it had made.
    pub leaves_files: bool,
    /// The system call for whose effects they ran one at a time, if they did.
    pub effect: Option<&'static str>,
}
