//! How much work lies before a position, as far as the log tells without being replayed.

use crate::Error;
use protocol::steer::{EVENT_WORK, Position};
use recording::event::Entry;
use recording::folder::{Events, Recording};
use recording::process::LogId;

/// An event is noted if it lies this far from the last that was.
const SPACING: u64 = 1 << 10;

pub struct Distances {
    events: Events,
    /// Some events, each with the work up to it; and last, the latest that was read.
    known: Vec<(u64, u64)>,
}

impl Distances {
    pub fn new(recording: &Recording, log: LogId) -> Result<Self, Error> {
        Ok(Self { events: recording.events(log)?, known: vec![(0, 0); 2] })
    }

    /// The work at `goal`, or a little less.
    pub fn work_at(&mut self, goal: Position) -> Result<u64, Error> {
        while let [.., (_, noted), (last, work)] = self.known[..]
            && last <= goal.event
            && let Some(read) = self.events.next(|number, entry| match entry {
                Entry::Event(event) if number > 0 => Some((number, event.ticks)),
                _ => None,
            })?
        {
            if let Some((number, ticks)) = read {
                // An event is kept too if a long stretch follows it, in which goals may lie.
                let next = work.saturating_add(ticks).saturating_add(EVENT_WORK);
                if next - noted < SPACING {
                    self.known.pop();
                }
                self.known.push((number, next));
            }
        }
        let after = self.known.partition_point(|&(event, _)| event <= goal.event);
        let (_, work) = self.known[after - 1];
        let limit = self.known.get(after).map_or(work, |&(_, next)| next - EVENT_WORK);
        Ok(work.saturating_add(goal.ticks).min(limit))
    }
}
