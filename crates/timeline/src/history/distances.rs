//! How much work lies before a position, as far as the log tells without being replayed.

use crate::Error;
use protocol::steer::{EVENT_WORK, Position};
use recording::event::Entry;
use recording::folder::{Checkpoint, Events, Recording, Stretch};

/// An event is noted if it lies this far from the last that was.
const SPACING: u64 = 1 << 10;

/// It reads the log from the last checkpoint before the latest goal.
#[derive(Default)]
pub struct Distances(Option<Reading>);

struct Reading {
    stretch: Stretch,
    events: Events,
    /// Some events, each with the work up to it; and last, the latest that was read.
    known: Vec<(u64, u64)>,
}

pub fn work_before(checkpoint: &Checkpoint) -> u64 {
    checkpoint.ticks.saturating_add(checkpoint.event.saturating_mul(EVENT_WORK))
}

impl Distances {
    /// The work at `goal`, which is in `stretch`, or a little less.
    pub fn work_at(
        &mut self,
        recording: &Recording,
        stretch: &Stretch,
        goal: Position,
    ) -> Result<u64, Error> {
        let stretch = recording.from_event(stretch, goal.event);
        self.0.take_if(|reading| reading.stretch != stretch);
        let Reading { events, known, .. } = self.0.get_or_insert_with(|| {
            let start =
                recording.checkpoint(&stretch).map_or((0, 0), |it| (it.event, work_before(it)));
            Reading {
                events: recording.events_in(std::slice::from_ref(&stretch)),
                stretch,
                known: vec![start; 2],
            }
        });
        while let [.., (_, noted), (last, work)] = known[..]
            && last <= goal.event
            && let Some(read) = events.next(|number, entry| match entry {
                Entry::Event(event) if number > 0 => Some((number, event.ticks)),
                _ => None,
            })?
        {
            if let Some((number, ticks)) = read {
                // An event is kept too if a long stretch follows it, in which goals may lie.
                let next = work.saturating_add(ticks).saturating_add(EVENT_WORK);
                if next - noted < SPACING {
                    known.pop();
                }
                known.push((number, next));
            }
        }
        let after = known.partition_point(|&(event, _)| event <= goal.event).max(1);
        let (_, work) = known[after - 1];
        let limit = known.get(after).map_or(work, |&(_, next)| next.saturating_sub(EVENT_WORK));
        Ok(work.saturating_add(goal.ticks).min(limit))
    }
}
