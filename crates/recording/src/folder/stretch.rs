//! The parts of a log that can be replayed.
//!
//! A recording may lack any of a log's segments. What is left falls into *stretches*, each of which
//! begins with a checkpoint or with the log's own start.

use super::{Checkpoint, Recording};
use crate::process::{LogId, Origin};
use std::ops::Range;

/// Segments that follow one another. It is empty if it is only a checkpoint.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stretch {
    /// The log.
    pub log: LogId,
    /// The segments. Unless the first is 0, a checkpoint comes before it.
    pub segments: Range<u32>,
}

impl Recording {
    /// The longest stretches of a log, in order.
    pub fn stretches(&self, id: LogId) -> Vec<Stretch> {
        let Some(log) = self.logs.get(&id) else { return Vec::new() };
        let mut stretches = Vec::<Stretch>::new();
        let start = log.segments.contains_key(&0).then_some(&0);
        for &first in start.into_iter().chain(log.checkpoints.keys()) {
            if stretches.last().is_none_or(|last| last.segments.end <= first) {
                let end = (first..u32::MAX).find(|number| !log.segments.contains_key(number));
                stretches.push(Stretch { log: id, segments: first..end.unwrap_or(u32::MAX) });
            }
        }
        stretches
    }

    /// The checkpoint that a stretch begins with, if any.
    pub fn checkpoint(&self, stretch: &Stretch) -> Option<&Checkpoint> {
        self.logs.get(&stretch.log)?.checkpoints.get(&stretch.segments.start)
    }

    /// That, and those inside it.
    pub fn checkpoints<'r>(
        &'r self,
        stretch: &Stretch,
    ) -> impl DoubleEndedIterator<Item = &'r Checkpoint> + Clone + use<'r> {
        let Range { start, end } = stretch.segments;
        let all = self.logs.get(&stretch.log).into_iter().map(|log| &log.checkpoints);
        all.flat_map(move |all| all.range(start..=end.saturating_sub(1).max(start))).map(|it| it.1)
    }

    /// The event after which a stretch begins.
    pub fn first_event(&self, stretch: &Stretch) -> u64 {
        self.checkpoint(stretch).map_or(0, |checkpoint| checkpoint.event)
    }

    /// When it begins.
    pub fn first_time(&self, stretch: &Stretch) -> u64 {
        let begun = || Some(self.logs.get(&stretch.log)?.begun.time);
        self.checkpoint(stretch).map(|checkpoint| checkpoint.time).or_else(begun).unwrap_or(0)
    }

    /// The rest of a stretch, from its last checkpoint of which `is_early` holds.
    pub fn from_last(&self, stretch: &Stretch, is_early: impl Fn(&Checkpoint) -> bool) -> Stretch {
        let start = self.checkpoints(stretch).rfind(|it| is_early(it));
        let start = start.map_or(stretch.segments.start, |checkpoint| checkpoint.segment);
        Stretch { log: stretch.log, segments: start..stretch.segments.end }
    }

    /// The shortest rest of a stretch that has the state after `event`.
    pub fn from_event(&self, stretch: &Stretch, event: u64) -> Stretch {
        self.from_last(stretch, |checkpoint| checkpoint.event <= event)
    }

    /// The stretch of `log` that has the state after `event`, if any can.
    pub fn stretch_with(&self, log: LogId, event: u64) -> Option<Stretch> {
        self.stretches(log).into_iter().rfind(|stretch| self.first_event(stretch) <= event)
    }

    /// If a stretch begins as a fork, the shortest rest of the parent's that makes it, with the
    /// event. `Some(None)` means that the recording has no such stretch.
    pub fn forked_from(&self, stretch: &Stretch) -> Option<Option<(Stretch, u64)>> {
        let begun = &self.logs.get(&stretch.log).filter(|_| stretch.segments.start == 0)?.begun;
        let Origin::Fork { parent, event } = begun.origin else { return None };
        let before = event.saturating_sub(1);
        let reaches = |it: &Stretch| begun.parent_segment.is_none_or(|last| last < it.segments.end);
        let found = self.stretch_with(parent, before).filter(reaches);
        Some(found.map(|stretch| (self.from_event(&stretch, before), event)))
    }

    /// Whether the last stretch of `log` goes to its end, as far as that is known.
    pub fn has_end(&self, log: LogId) -> bool {
        let last = self.logs.get(&log).and_then(|log| Some(log.ended.as_ref()?.segment));
        let stretch = self.stretches(log).pop();
        stretch.is_some_and(|stretch| last.is_none_or(|last| stretch.segments.contains(&last)))
    }
}
