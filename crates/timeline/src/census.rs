//! Finds which numbers the writes of a recording have, to tell a gap from a write still to come.

use recording::event::{Effect, Entry};
use recording::folder::{Recording, Result};
use std::collections::BTreeMap;

/// A set of order numbers, as runs from a first to a last. Logs are read one after another, so
/// there are as many runs as there were turns between processes; in the end, one more than gaps.
#[derive(Debug, Default)]
pub struct Census(BTreeMap<u64, u64>);

impl Census {
    /// Reads every log.
    pub fn take(recording: &Recording) -> Result<Self> {
        let mut census = Self::default();
        for &log in recording.logs.keys() {
            let mut events = recording.events(log);
            let mut visit = |_, entry: Entry| {
                if let Entry::Effect(Effect::Output { order, .. }) = entry {
                    census.insert(order);
                }
            };
            while events.next(&mut visit)?.is_some() {}
        }
        Ok(census)
    }

    pub fn insert(&mut self, order: u64) {
        let before = self.0.range(..=order).next_back().map(|(&first, &last)| (first, last));
        let first = match before {
            Some((_, last)) if last >= order => return,
            Some((first, last)) if last + 1 == order => first,
            _ => order,
        };
        let after = order.checked_add(1).and_then(|next| self.0.remove(&next));
        self.0.insert(first, after.unwrap_or(order));
    }

    /// The lowest number in the set from `order` on.
    pub fn next_from(&self, order: u64) -> Option<u64> {
        match self.0.range(..=order).next_back() {
            Some((_, &last)) if last >= order => Some(order),
            _ => self.0.range(order..).next().map(|(&first, _)| first),
        }
    }
}
