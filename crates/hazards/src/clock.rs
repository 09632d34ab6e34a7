//! Vector clocks.

use alloc::vec::Vec;

/// For each thread, the last of its epochs that is known to be over. Epochs begin at 1.
#[derive(Clone, Default)]
pub struct Clock(Vec<u32>);

impl Clock {
    #[inline]
    pub fn of(&self, thread: u32) -> u32 {
        self.0.get(thread as usize).copied().unwrap_or(0)
    }

    pub fn advance(&mut self, thread: u32) {
        self.widen(thread as usize + 1);
        let epoch = &mut self.0[thread as usize];
        *epoch = epoch.saturating_add(1);
    }

    pub fn join(&mut self, other: &Self) {
        self.widen(other.0.len());
        self.0.iter_mut().zip(&other.0).for_each(|(ours, &theirs)| *ours = theirs.max(*ours));
    }

    fn widen(&mut self, length: usize) {
        self.0.resize(length.max(self.0.len()), 0);
    }
}
