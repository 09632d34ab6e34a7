//! How far a thread may run, and how that is shared out among the counters of ticks.

use core::num::NonZeroU32;
use translate::slots::COUNTER_COUNT;

/// How many ticks a thread runs for, if nothing else stops it.
#[derive(Clone, Copy, Debug)]
pub enum Budget {
    /// This many. Closing in on the last one takes a microsecond or two.
    Exactly(NonZeroU32),
    /// From this many to 32 times as many, whichever is cheapest to stop at.
    AtLeast(NonZeroU32),
}

/// What is left of a budget.
pub struct Allowance {
    left: u64,
    /// Among how many counters it must be divided.
    ways: u64,
}

impl Allowance {
    pub fn new(budget: Budget) -> Self {
        match budget {
            Budget::Exactly(ticks) => Self { left: ticks.get().into(), ways: COUNTER_COUNT as u64 },
            Budget::AtLeast(ticks) => Self { left: ticks.get().into(), ways: 1 },
        }
    }

    /// What to set each counter to. All but the first to run out have a tick left, so together they
    /// never take more than an exact budget has.
    #[inline]
    pub fn share(&self) -> u32 {
        let share = if self.ways == 1 { self.left } else { self.left.div_ceil(self.ways) };
        u32::try_from(share.max(1)).expect("it began as 32 bits")
    }

    #[inline]
    pub fn spend(&mut self, ticks: u64) {
        self.left = self.left.saturating_sub(ticks);
    }

    #[inline]
    pub fn is_spent(&self) -> bool {
        self.left == 0
    }
}
