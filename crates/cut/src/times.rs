//! Goes from times to events and back, by reading logs from their nearest checkpoints.

use recording::event::{Entry, Event};
use recording::folder::{Recording, Result, Stretch};
use recording::process::LogId;
use std::cmp::Reverse;

/// The journal's times come from other clocks than the events', and are within this of them.
pub const SKEW: u64 = 1_000_000_000;

/// An event, or the checkpoint after one.
#[derive(Clone, Copy)]
pub struct Mark {
    /// The index of its stretch, among those that were searched.
    pub stretch: usize,
    pub event: u64,
    pub time: u64,
    /// Whether that stretch has no later event.
    pub is_last: bool,
}

/// The last mark in a log's `stretches` that `is_early`, by its event's number and its time.
pub fn last_mark(
    recording: &Recording,
    stretches: &[Stretch],
    is_early: impl Fn(u64, u64) -> bool,
) -> Result<Option<Mark>> {
    let begins_early = |it: &Stretch| {
        recording
            .checkpoint(it)
            .is_none_or(|checkpoint| is_early(checkpoint.event, checkpoint.time))
    };
    let Some(stretch) = stretches.iter().rposition(begins_early) else { return Ok(None) };
    let rest = [recording.from_last(&stretches[stretch], |it| is_early(it.event, it.time))];
    let mut last = recording.checkpoint(&rest[0]).map(|it| (it.event, it.time));
    let mut events = recording.events_in(&rest);
    let is_last = loop {
        match events.next(event_of)? {
            Some(Some((number, event))) if is_early(number, event.time) => {
                last = Some((number, event.time));
            }
            Some(None) => {}
            later => break later.is_none(),
        }
    };
    Ok(last.map(|(event, time)| Mark { stretch, event, time, is_last }))
}

/// The last mark of `log` up to `event`.
pub fn mark_by(recording: &Recording, log: LogId, event: u64) -> Result<Option<Mark>> {
    last_mark(recording, &recording.stretches(log), |number, _| number <= event)
}

/// The time of the last event in any of `logs`, or 0.
pub fn last_time(recording: &Recording, logs: &[LogId]) -> Result<u64> {
    let ended = |log| recording.logs.get(log)?.ended.as_ref().map(|ended| ended.time);
    let mut logs = Vec::from_iter(logs.iter().map(|log| (ended(log).unwrap_or(u64::MAX), *log)));
    logs.sort_unstable_by_key(|&(ended, _)| Reverse(ended));
    let mut last = 0;
    for (ended, log) in logs {
        if ended.saturating_add(SKEW) >= last {
            last = last.max(mark_by(recording, log, u64::MAX)?.map_or(0, |mark| mark.time));
        }
    }
    Ok(last)
}

/// An entry that is an event, with its number.
pub fn event_of(number: u64, entry: Entry) -> Option<(u64, Event)> {
    match entry {
        Entry::Event(event) => Some((number, event)),
        Entry::Effect(_) => None,
    }
}
