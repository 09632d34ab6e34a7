//! The ways in which a user names a place in history, and where each is.

use super::{Cause, Error, Failure, Recording, Stretch};
use crate::event::Entry;
use crate::moment::Moment;
use crate::process::{LogId, Origin};
use std::str::FromStr;

/// Why a place was not found.
#[derive(Debug)]
pub enum Unfound {
    /// The recording can't be read.
    Recording(Error),
    /// It has no such place, for this reason.
    Refused(String),
}

impl From<Error> for Unfound {
    fn from(error: Error) -> Self {
        Self::Recording(error)
    }
}

/// A MOMENT argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Named {
    /// One that says itself where it is.
    Spot(Spot),
    /// That of the note with this number.
    Note(usize),
}

impl FromStr for Named {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse().map(Self::Note).or_else(|_| text.parse().map(Self::Spot))
    }
}

impl Named {
    /// Where it is in `recording`, and the words of its note.
    pub fn find(self, recording: &Recording) -> Result<(Spot, Option<String>), Unfound> {
        let number = match self {
            Self::Spot(spot) => return Ok((spot, None)),
            Self::Note(number) => number,
        };
        let notes = &recording.annotations;
        let note = number.checked_sub(1).and_then(|index| notes.get(index));
        let missing = || {
            Unfound::Refused(format!(
                "there is no note {number}; the recording has {}",
                notes.len()
            ))
        };
        note.map(|note| (Spot::Moment(note.moment), Some(format!("note {number}: {}", note.text))))
            .ok_or_else(missing)
    }
}

/// A place in history.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spot {
    /// The first instruction of the process's first program, or the first that was kept.
    Start,
    /// The end of its history.
    End,
    /// Where it began to fail.
    Failure,
    /// An exact instant.
    Moment(Moment),
    /// Its last event by this many nanoseconds since 1970.
    Time(u64),
}

impl FromStr for Spot {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let time = || u64::try_from(text.parse::<jiff::Timestamp>().ok()?.as_nanosecond()).ok();
        match text {
            "start" => Ok(Self::Start),
            "end" => Ok(Self::End),
            "failure" => Ok(Self::Failure),
            _ => text.parse().map(Self::Moment).or_else(|error| {
                time().map(Self::Time).ok_or(format!(
                    "{error}; or give start, end, failure, a note's number, or a time such as 2030-01-31T12:00:00Z"
                ))
            }),
        }
    }
}

/// The first of `logs` that is not a mere copy of its parent, if there is one.
fn first_program(recording: &Recording, logs: &[LogId]) -> LogId {
    let is_fork = |log: &LogId| {
        recording.logs.get(log).is_some_and(|it| matches!(it.begun.origin, Origin::Fork { .. }))
    };
    logs.iter().copied().find(|log| !is_fork(log)).unwrap_or(logs[0])
}

impl Spot {
    /// The moment that it is, in the process that has these `logs` and this `failure`. It is found
    /// with no replay, so the instruction that a moment names is taken on trust.
    pub fn moment(
        self,
        recording: &Recording,
        logs: &[LogId],
        failure: Option<Failure>,
    ) -> Result<Moment, Unfound> {
        if self == Self::Failure {
            let none = || Unfound::Refused("this process did not fail".into());
            return failure.map(|it| it.moment).ok_or_else(none);
        }
        let (stretch, event) = self.locate(recording, logs, failure)?;
        let rest = [recording.from_event(&stretch, event)];
        let (mut events, mut last) = (recording.events_in(&rest), recording.first_event(&rest[0]));
        let ticks = |entry: Entry| if let Entry::Event(it) = entry { Some(it.ticks) } else { None };
        let mut room = 0;
        while let Some((number, ticks)) = events.next(|number, entry| (number, ticks(entry)))? {
            if number > event {
                room = ticks.unwrap_or(0);
                break;
            }
            last = number;
        }
        let nearest = Moment::at_event(stretch.log, last);
        match self {
            Self::Moment(moment) if moment.event == last && moment.ticks <= room => Ok(moment),
            Self::Moment(moment) => Err(Unfound::Refused(format!(
                "there is no moment {moment}; the nearest is {}",
                Moment { ticks: room, ..nearest }
            ))),
            _ => Ok(nearest),
        }
    }

    /// The stretch that it is in, and the last event before it.
    pub fn locate(
        self,
        recording: &Recording,
        logs: &[LogId],
        failure: Option<Failure>,
    ) -> Result<(Stretch, u64), Unfound> {
        let log = self.log(recording, logs)?;
        let stretches = recording.stretches(log);
        let event = match (self, failure) {
            // Lone checkpoints may come before the history that there is.
            (Self::Start, _) => {
                let first =
                    stretches.iter().find(|it| !it.segments.is_empty()).or(stretches.first());
                first.map_or(0, |it| recording.first_event(it))
            }
            (Self::Moment(moment), _) => moment.event,
            (Self::Time(time), _) => event_at(recording, &stretches, time)?,
            (Self::Failure, Some(Failure { moment, cause: Cause::Fault(_), .. })) => {
                moment.event.saturating_sub(1)
            }
            (Self::Failure, Some(Failure { moment, cause: Cause::Noticed, .. })) => moment.event,
            (Self::End | Self::Failure, _) => u64::MAX,
        };
        let stretch = recording.stretch_with(log, event).ok_or_else(|| {
            let first = stretches.first().map_or(0, |it| recording.first_event(it));
            Unfound::Refused(format!(
                "that is before the recording, which has this program from {}:{first}",
                log.0
            ))
        })?;
        Ok((stretch, event))
    }

    /// Which of a process's `logs` it is in.
    pub fn log(self, recording: &Recording, logs: &[LogId]) -> Result<LogId, Unfound> {
        let began_by =
            |log: &LogId, time| recording.logs.get(log).is_some_and(|it| it.begun.time <= time);
        match self {
            _ if logs.is_empty() => Err(Unfound::Refused("the process was not recorded".into())),
            Self::Start => Ok(first_program(recording, logs)),
            Self::End | Self::Failure => Ok(logs[logs.len() - 1]),
            Self::Moment(moment) if logs.contains(&moment.log) => Ok(moment.log),
            Self::Moment(moment) if recording.logs.contains_key(&moment.log) => {
                Err(Unfound::Refused(format!(
                    "{moment} is in another process; open that with `backspin debug --at {moment}`"
                )))
            }
            Self::Moment(moment) => {
                Err(Unfound::Refused(format!("there is no moment {moment}: there is no such log")))
            }
            Self::Time(time) => {
                logs.iter().copied().rfind(|log| began_by(log, time)).ok_or_else(|| {
                    Unfound::Refused("the process had not begun at that time".into())
                })
            }
        }
    }
}

/// The last event of a log's `stretches` by `time`.
fn event_at(recording: &Recording, stretches: &[Stretch], time: u64) -> Result<u64, Unfound> {
    let Some(stretch) = stretches.iter().rfind(|it| recording.first_time(it) <= time) else {
        return Ok(0);
    };
    let rest = [recording.from_last(stretch, |checkpoint| checkpoint.time <= time)];
    let (mut events, mut last) = (recording.events_in(&rest), recording.first_event(&rest[0]));
    let is_early = |entry: Entry| !matches!(entry, Entry::Event(event) if event.time > time);
    while let Some((number, true)) = events.next(|number, entry| (number, is_early(entry)))? {
        last = number;
    }
    Ok(last)
}
