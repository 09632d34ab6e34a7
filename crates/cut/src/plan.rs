//! Chooses which part of each log is kept, and where that needs a fresh checkpoint.

use crate::Wish;
use crate::remarks::{Losses, Remarks};
use crate::times::{Mark, SKEW, last_mark, mark_by};
use crate::window::Window;
use recording::folder::{Outcome, Recording, Result, Stretch, Unfound};
use recording::moment::Moment;
use recording::process::{LogId, Origin};
use std::collections::BTreeMap;

/// What a cut keeps.
pub struct Plan {
    pub(crate) portions: Portions,
    pub(crate) remarks: Remarks,
}

pub type Portions = BTreeMap<LogId, Portion>;

/// What is kept of one log.
pub struct Portion {
    /// The stretches that hold it, of which there is at least one.
    pub stretches: Vec<Stretch>,
    /// The event after which it begins, with its time, if the first stretch begins earlier.
    pub fresh: Option<Mark>,
    /// The first event that is kept.
    pub first: u64,
    /// The last, with its time, if the log goes on after that.
    pub last: Option<Mark>,
}

impl Portion {
    pub fn has_event(&self, event: u64) -> bool {
        event >= self.first && self.last.is_none_or(|last| event <= last.event)
    }

    /// Whether a replay of it can stand at `moment`.
    pub fn has_moment(&self, moment: Moment) -> bool {
        let is_later = moment.ticks > 0 || moment.place.is_some();
        moment.event >= self.first.saturating_sub(1)
            && self.last.is_none_or(|last| (moment.event, is_later) <= (last.event, false))
    }
}

/// Chooses what to keep of `recording`. It replays nothing.
pub fn plan(recording: &Recording, wish: &Wish) -> std::result::Result<Plan, Unfound> {
    let window = Window::of(recording, wish)?;
    let mut portions = Portions::new();
    for &log in &window.logs {
        let portion = portion(recording, &window, log, &portions)?;
        portions.extend(portion.map(|portion| (log, portion)));
    }
    if portions.is_empty() {
        return Err(Unfound::Refused("nothing of the recording would be left".into()));
    }
    let remarks = Remarks::choose(recording, &portions, wish, window.failure)?;
    Ok(Plan { portions, remarks })
}

impl Plan {
    /// The logs of which anything is kept, in order.
    pub fn logs(&self) -> impl ExactSizeIterator<Item = LogId> {
        self.portions.keys().copied()
    }

    /// The first event that is kept of each. Memory may still hold what earlier ones read.
    pub fn first_events(&self) -> BTreeMap<LogId, u64> {
        self.portions.iter().map(|(&log, portion)| (log, portion.first)).collect()
    }

    /// What the user may miss.
    pub fn losses(&self) -> Losses {
        self.remarks.losses
    }
}

/// What is kept of `log`, where `earlier` is what is kept of those before it.
fn portion(
    recording: &Recording,
    window: &Window,
    log: LogId,
    earlier: &Portions,
) -> Result<Option<Portion>> {
    let (begun, ended) = (&recording.logs[&log].begun, &recording.logs[&log].ended);
    let pin = window.pin.filter(|pin| pin.0 == log).map(|pin| pin.1);
    if pin.is_none()
        && ended.as_ref().is_some_and(|it| it.time.saturating_add(SKEW) < window.horizon)
    {
        return Ok(None);
    }
    let mut stretches = replayable(recording, log);
    let is_early = |event, time| pin.map_or(time < window.horizon, |first| event < first);
    let mut fresh = last_mark(recording, &stretches, is_early)?;
    if let Some(mark) = fresh {
        // A process that only waits from the horizon on is kept as it stands.
        let waits = mark.stretch + 1 == stretches.len()
            && recording.has_end(log)
            && ended.as_ref().is_none_or(|it| {
                matches!(it.outcome, Outcome::Killed | Outcome::Cut) && it.time >= window.horizon
            });
        let is_over = mark.is_last && !waits;
        stretches.drain(..mark.stretch + usize::from(is_over));
        fresh.take_if(|_| is_over);
    }
    let Some(start) = stretches.first_mut() else { return Ok(None) };
    if let Some(mark) = fresh {
        *start = recording.from_event(start, mark.event);
    } else if let (0, Origin::Fork { parent, event }) = (start.segments.start, begun.origin)
        && earlier.get(&parent).is_none_or(|parent| !parent.has_event(event))
    {
        let Some(mark) = mark_by(recording, log, 0)? else { return Ok(None) };
        fresh = Some(mark);
    }
    let stored = recording.checkpoint(start).map(|checkpoint| checkpoint.event);
    fresh.take_if(|mark| Some(mark.event) == stored);
    let first = fresh.map(|mark| mark.event).or(stored).map_or(0, |it| it.saturating_add(1));

    let mut last = None;
    if let Some(end) = window.end {
        let mark = last_mark(recording, &stretches, |_, time| time <= end)?;
        let Some(mark) = mark.filter(|it| it.event.saturating_add(1) >= first) else {
            return Ok(None);
        };
        last = (!mark.is_last || mark.stretch + 1 < stretches.len()).then_some(mark);
        stretches.truncate(mark.stretch + 1);
    }
    Ok(Some(Portion { stretches, fresh, first, last }))
}

/// The stretches of `log`, but for the start of a fork whose ancestors' logs don't lead to it.
fn replayable(recording: &Recording, log: LogId) -> Vec<Stretch> {
    let mut stretches = recording.stretches(log);
    let Some(first) = stretches.first_mut() else { return stretches };
    let mut link = recording.forked_from(first);
    while let Some(Some((parent, _))) = &link {
        link = recording.forked_from(parent);
    }
    if link.is_some() {
        match recording.checkpoints(first).next() {
            Some(checkpoint) => first.segments.start = checkpoint.segment,
            None => drop(stretches.remove(0)),
        }
    }
    stretches
}
