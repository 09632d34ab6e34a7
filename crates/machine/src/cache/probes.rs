//! Keeps translations true to the probes that are set.

use super::Cache;
use alloc::vec::Vec;
use core::ops::Range;
use translate::Probes;

impl Cache {
    /// Drops the code that was made for other probes.
    pub fn set_probes(&mut self, probes: Probes) {
        let old = core::mem::replace(&mut self.probes, probes);
        let new = &self.probes;
        let manner = |it: &Probes| (it.traces, it.transfers, it.watches_move);
        if (&old.writes, &old.reads, manner(&old)) != (&new.writes, &new.reads, manner(new)) {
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

    pub fn move_watches(&mut self, writes: Vec<Range<u64>>) {
        let (probes, filters) = (&mut self.probes, self.arena.filters());
        let (was_watching, were_moving) = (probes.watches(), probes.watches_move);
        probes.filters(|offset| filters[offset] = 0);
        (probes.writes, probes.watches_move) = (writes, was_watching);
        probes.filters(|offset| filters[offset] = 1);
        if !were_moving {
            self.clear();
        }
    }
}
