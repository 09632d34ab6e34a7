//! Going to a place in history that the user names.

use super::{Console, Target, Why};
use crate::Error;
use protocol::steer::{Cause, Position};
use recording::event::Entry;
use recording::folder::{self, Failure, Recording, Stretch};
use recording::moment::Moment;
use recording::process::{LogId, Origin};
use std::str::FromStr;
use timeline::Outcome;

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
    pub fn find(self, recording: &Recording) -> Result<(Spot, Option<String>), Error> {
        let number = match self {
            Self::Spot(spot) => return Ok((spot, None)),
            Self::Note(number) => number,
        };
        let notes = &recording.annotations;
        let note = number.checked_sub(1).and_then(|index| notes.get(index));
        let missing = || {
            Error::refused(format!("there is no note {number}; the recording has {}", notes.len()))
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

pub fn position(moment: Moment) -> Position {
    let (rip, repeats) = moment.place.map_or((0, None), |place| (place.rip, place.repeats));
    Position { event: moment.event, ticks: moment.ticks, rip, repeats }
}

impl Spot {
    /// The stretch that it is in, and the last event before it.
    pub(super) fn locate(
        self,
        recording: &Recording,
        logs: &[LogId],
        failure: Option<Failure>,
    ) -> Result<(Stretch, u64), Error> {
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
            (Self::Failure, Some(Failure { moment, cause: folder::Cause::Fault(_), .. })) => {
                moment.event.saturating_sub(1)
            }
            (Self::Failure, Some(Failure { moment, cause: folder::Cause::Noticed, .. })) => {
                moment.event
            }
            (Self::End | Self::Failure, _) => u64::MAX,
        };
        let stretch = recording.stretch_with(log, event).ok_or_else(|| {
            let first = stretches.first().map_or(0, |it| recording.first_event(it));
            Error::refused(format!(
                "that is before the recording, which has this program from {}:{first}",
                log.0
            ))
        })?;
        Ok((stretch, event))
    }

    /// Which of a process's `logs` it is in.
    fn log(self, recording: &Recording, logs: &[LogId]) -> Result<LogId, Error> {
        let began_by =
            |log: &LogId, time| recording.logs.get(log).is_some_and(|it| it.begun.time <= time);
        match self {
            Self::Start => Ok(first_program(recording, logs)),
            Self::End | Self::Failure => Ok(logs[logs.len() - 1]),
            Self::Moment(moment) if logs.contains(&moment.log) => Ok(moment.log),
            Self::Moment(moment) if recording.logs.contains_key(&moment.log) => {
                Err(Error::refused(format!(
                    "{moment} is in another process; open that with `backspin debug --at {moment}`"
                )))
            }
            Self::Moment(moment) => {
                Err(Error::refused(format!("there is no moment {moment}: there is no such log")))
            }
            Self::Time(time) => logs
                .iter()
                .copied()
                .rfind(|log| began_by(log, time))
                .ok_or_else(|| Error::refused("the process had not begun at that time")),
        }
    }
}

/// The last event of a log's `stretches` by `time`.
fn event_at(recording: &Recording, stretches: &[Stretch], time: u64) -> Result<u64, Error> {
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

impl Target<'_> {
    /// Whether `spot` is in another program than the current one.
    pub fn is_across_exec(&self, spot: Spot) -> Result<bool, Error> {
        if spot == Spot::Failure && self.failure.is_none() {
            return Err(Error::refused("this process did not fail"));
        }
        Ok(spot.log(self.recording(), &self.logs)? != self.log())
    }

    /// Goes to `spot`. If there is no such moment, it stays where it was in its log.
    pub fn go_to(&mut self, spot: Spot, console: &mut dyn Console) -> Result<Outcome, Error> {
        let is_across_exec = self.is_across_exec(spot)?;
        let (stretch, event) = spot.locate(self.recording(), &self.logs, self.failure)?;
        let mut origin = (self.history.stretch().clone(), self.history.here().at().position);
        if stretch != origin.0 {
            self.enter((stretch.clone(), event))?;
        }
        if is_across_exec {
            origin = (stretch, self.history.here().at().position);
        }
        self.drop_copy(console);
        self.settle();
        let mut why = Why::Arrived;
        let goal = match (spot, self.failure) {
            (Spot::Moment(moment), _) => position(moment),
            (Spot::Start | Spot::Time(_), _)
            | (Spot::Failure, Some(Failure { cause: folder::Cause::Noticed, .. })) => {
                Position::after(event)
            }
            (Spot::Failure, Some(Failure { moment, cause: folder::Cause::Fault(signal), .. })) => {
                why = Why::Hit(Cause::of(&signal));
                Position::before(moment.event)
            }
            (Spot::Failure, _) => self.find_panic(console)?.unwrap_or(Position::END),
            (Spot::End, _) => Position::END,
        };
        let watcher = &mut self.watcher(console);
        let outcome = self.history.seek(goal, watcher)?;
        if outcome == Outcome::Interrupted {
            why = Why::Interrupted;
        } else if let Spot::Moment(moment) = spot
            && !self.is_at(goal)?
        {
            let nearest = self.moment();
            if origin.0 != *self.history.stretch() {
                self.enter((origin.0, origin.1.event))?;
            }
            self.history.seek(origin.1, watcher)?;
            return Err(Error::refused(format!(
                "there is no moment {moment}; the nearest is {nearest}"
            )));
        }
        // Just after an event, the thread to show is the one that it happened to.
        let here = self.history.here();
        let is_at_event = spot != Spot::Start && goal == Position::after(goal.event);
        self.halt(if is_at_event { here.last_thread() } else { here.thread() }, why)?;
        Ok(outcome)
    }

    /// A goal with no rip is reached at its tick, and one at the first rip at its event.
    fn is_at(&self, goal: Position) -> Result<bool, Error> {
        let (here, at) = (self.history.here(), self.history.here().at().position);
        let rip = here.registers(here.thread())?.map(|it| it.values[protocol::steer::State::RIP]);
        Ok((at.event, at.ticks, at.repeats) == (goal.event, goal.ticks, goal.repeats)
            && (goal.rip == 0 || Some(goal.rip) == rip))
    }
}
