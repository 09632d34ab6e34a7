//! Keeps translations true to the probes that are set.

use super::Cache;
use alloc::vec::Vec;
use translate::Probes;

impl Cache {
    /// Drops the code that was made for other probes.
    pub fn set_probes(&mut self, probes: Probes) {
        let old = core::mem::replace(&mut self.probes, probes);
        let new = &self.probes;
        if (&old.writes, &old.reads, old.traces) != (&new.writes, &new.reads, new.traces) {
            let filters = self.arena.filters();
            old.filters(|offset| filters[offset] = 0);
            new.filters(|offset| filters[offset] = 1);
            return self.clear();
        }
        let changed: Vec<u64> =
            old.instructions.symmetric_difference(&new.instructions).copied().collect();
        if !changed.is_empty() {
            self.checked.forget_all_volatile();
        }
        changed.into_iter().for_each(|address| self.drop_page(address));
    }
}
