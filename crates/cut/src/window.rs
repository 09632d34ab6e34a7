//! Turns a wish into the logs and the times that are wanted.

use crate::times::{last_time, mark_by};
use crate::{Since, Wish};
use recording::folder::{Cause, Failure, Process, Recording, Spot, Unfound};
use recording::process::{LogId, Origin};

/// Nanoseconds that are kept after a failure, in which other processes may say what they saw of it.
const TAIL: u64 = 1_000_000_000;

pub struct Window {
    /// In order.
    pub logs: Vec<LogId>,
    /// The events from this time on are kept, up to `end`.
    pub horizon: u64,
    pub end: Option<u64>,
    /// A log that is kept from exactly this event on, whatever its time.
    pub pin: Option<(LogId, u64)>,
    /// The one that the cut is about.
    pub failure: Option<Failure>,
}

impl Window {
    pub fn of(recording: &Recording, wish: &Wish) -> Result<Self, Unfound> {
        let processes = recording.processes();
        let (first, others) = recording.failures(&processes)?;
        let failure_of =
            |index| first.iter().chain(&others).find(|it| it.process == index).copied();
        let failure = wish.process.map_or(first, failure_of);
        let logs = match wish.process {
            Some(index) => history(recording, processes.get(index)),
            None => recording.logs.keys().copied().collect(),
        };
        let mut window = Self { logs, horizon: 0, end: None, pin: None, failure };
        let failed = failure.map(|it| mark_by(recording, it.moment.log, it.moment.event));
        let failed = failed.transpose()?.flatten().map(|mark| mark.time);
        match wish.from {
            Since::All => {}
            Since::Last(length) => {
                let end = failed.map_or_else(|| last_time(recording, &window.logs), Ok)?;
                window.horizon = end.saturating_sub(length.as_nanos().try_into().unwrap_or(end));
            }
            Since::Spot(Spot::Time(time)) => window.horizon = time,
            Since::Spot(spot) => {
                let holder = |process: &Process| match spot {
                    Spot::Moment(moment) => process.logs.contains(&moment.log),
                    _ => !history(recording, Some(process)).is_empty(),
                };
                let failing = first.filter(|_| !matches!(spot, Spot::Moment(_)));
                let index = wish.process.or(failing.map(|it| it.process));
                let index = index.or_else(|| processes.iter().position(holder));
                let logs = history(recording, index.and_then(|index| processes.get(index)));
                window.pin_to(recording, spot, &logs, index.and_then(failure_of))?;
            }
        }
        if wish.process.is_some() {
            window.skip_copy(recording);
        }
        if let Some((failure, time)) = failure.zip(failed)
            && !matches!(wish.from, Since::All)
            && window.horizon <= time
        {
            window.end = tail_end(recording, &processes[failure.process], failure, time)?;
        }
        Ok(window)
    }

    /// `logs` and `failure` are those of the process that `spot` is meant in.
    fn pin_to(
        &mut self,
        recording: &Recording,
        spot: Spot,
        logs: &[LogId],
        failure: Option<Failure>,
    ) -> Result<(), Unfound> {
        let refuse = |reason: String| Err(Unfound::Refused(reason));
        let (log, event) = match (spot, failure) {
            (Spot::Moment(moment), _) if !logs.contains(&moment.log) => {
                let is_known = !recording.stretches(moment.log).is_empty();
                let place = if is_known { "the process that is kept" } else { "the recording" };
                return refuse(format!("{moment} is not in {place}"));
            }
            (Spot::Failure, Some(Failure { moment, .. })) => (moment.log, moment.event),
            (Spot::Failure, None) => return refuse("there is no failure to cut at".into()),
            _ if logs.is_empty() => return refuse("the recording has no history to cut".into()),
            _ => spot.locate(recording, logs, None).map(|(it, event)| (it.log, event))?,
        };
        let Some(mark) = mark_by(recording, log, event)? else {
            return refuse(format!("the recording has no events of log {}", log.0));
        };
        let is_after = match spot {
            Spot::Moment(moment) if mark.event < event => {
                let last = format!("{}:{}", log.0, mark.event);
                return refuse(format!("{moment} is not in the recording, which stops at {last}"));
            }
            Spot::Moment(moment) => (moment.ticks > 0 || moment.place.is_some()) && !mark.is_last,
            _ => false,
        };
        self.horizon = mark.time;
        self.pin = Some((log, mark.event.saturating_add(is_after.into())));
        Ok(())
    }

    /// A fork that goes on to another program is till then a copy of its parent, secrets and all.
    fn skip_copy(&mut self, recording: &Recording) {
        if let [first, _, ..] = self.logs[..]
            && matches!(recording.logs[&first].begun.origin, Origin::Fork { .. })
            && self.pin.is_none_or(|(log, _)| log != first)
            && self.failure.is_none_or(|failure| failure.moment.log != first)
        {
            self.logs.remove(0);
        }
    }
}

/// The logs of `process` of which the recording has anything.
fn history(recording: &Recording, process: Option<&Process>) -> Vec<LogId> {
    let logs = process.into_iter().flat_map(|process| &process.logs).copied();
    logs.filter(|&log| !recording.stretches(log).is_empty()).collect()
}

/// Up to when a recording is kept whose `process` had `failure` at `time`.
fn tail_end(
    recording: &Recording,
    process: &Process,
    failure: Failure,
    time: u64,
) -> Result<Option<u64>, Unfound> {
    let last = match (failure.cause, &recording.incident) {
        (Cause::Noticed, Some(incident)) => incident.time,
        // A bad exit is known for the failure only by those of its ancestors.
        (Cause::Exit(_), None) => return Ok(None),
        _ => last_time(recording, &process.logs)?,
    };
    Ok(Some(last.max(time).saturating_add(TAIL)))
}
