//! Chooses between real returns and returns through the table.
//!
//! Real ones take more instructions, and win only where the CPU can't keep track of all those
//! jumps. So they are for programs with much hot code. How much is hot shows only when the cache
//! starts afresh, so a large program that has settled down gets a second trial.

/// So much code has few enough returns for the CPU to predict each as a jump.
const SMALL: u64 = 1 << 20;
/// A program has settled down if it reaches less new code than this between two reviews.
const SETTLED: u64 = 32 << 10;

pub struct Returns {
    /// Whether calls and returns are real ones.
    pub paired: bool,
    /// The size of the code at the last review.
    size: u64,
    /// How often a large program has been tried with the table.
    trials: u8,
}

impl Returns {
    pub fn new(paired: bool) -> Self {
        Self { paired, size: 0, trials: 0 }
    }

    /// The program has run for a while, and has `size` bytes of code. Says whether the choice has
    /// changed, so that all of that must go.
    pub fn review(&mut self, size: u64) -> bool {
        let has_settled = size.abs_diff(core::mem::replace(&mut self.size, size)) < SETTLED;
        let changes = match self.paired {
            true => self.trials == 0 && size <= SMALL || self.trials < 2 && has_settled,
            false => size > 2 * SMALL,
        };
        self.trials += u8::from(changes && self.paired);
        self.paired ^= changes;
        changes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choices(megabytes: &[u64]) -> alloc::vec::Vec<bool> {
        let mut returns = Returns::new(true);
        let review = |size: &u64| {
            returns.review(size << 20);
            returns.paired
        };
        megabytes.iter().map(review).collect()
    }

    #[test]
    fn the_table_is_for_little_code_and_is_tried_twice_at_most() {
        assert_eq!(choices(&[1, 1, 2]), [false; 3]);
        assert_eq!(choices(&[5, 6, 6, 1, 1]), [true, true, false, false, false]);
        assert_eq!(choices(&[1, 3, 3, 3, 3, 3]), [false, true, false, true, true, true]);
    }
}
