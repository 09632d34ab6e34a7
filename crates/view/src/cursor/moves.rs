//! Takes a history to where the page wants it.

use super::scene::{Focus, Painter};
use super::{Aim, Trouble, Wish};
use crate::Subject;
use crate::sources::Sources;
use crate::turns::Turn;
use inspect::Library;
use inspect::steps::{Direction, Landing, Step, Stepper, Stride};
use protocol::steer::Position;
use recording::folder::{Cause, Failure, Named, Spot, Unfound};
use recording::moment::Moment;
use recording::process::Exit;
use serde_json::Value;
use std::rc::Rc;
use timeline::{History, Launcher, Outcome};

/// How a panic ends a Rust program, and a failed test its harness.
const PANIC: Exit = Exit::Status(101);

pub struct Traveller<'a> {
    subject: &'a Subject,
    sources: &'a Sources,
    launcher: &'a Launcher,
    library: Rc<Library>,
    painter: Painter<'a>,
    history: Option<History<'a>>,
}

/// A moment that names no instruction is reached at its tick.
fn is_at(now: Moment, wanted: Moment) -> bool {
    wanted == Moment { place: wanted.place.and(now.place), ..now }
}

/// The last event of a process that was killed is not its end, but just the last that is known.
fn before_failure(Failure { moment, cause, .. }: Failure) -> Position {
    match cause {
        Cause::Noticed | Cause::Exit(Exit::KILLED) => Position::after(moment.event),
        Cause::Fault(_) | Cause::Exit(_) => Position::before(moment.event),
    }
}

impl<'a> Traveller<'a> {
    pub fn new(
        subject: &'a Subject,
        sources: &'a Sources,
        launcher: &'a Launcher,
    ) -> Result<Self, String> {
        let library = Rc::new(subject.library()?);
        let painter = Painter::new(subject, sources, launcher, &library);
        Ok(Self { subject, sources, launcher, library, painter, history: None })
    }

    pub fn go(
        &mut self,
        Wish { aim, thread, frame }: Wish,
        turn: &mut Turn,
    ) -> Result<Value, Trouble> {
        let Subject { process, failure, recording, .. } = self.subject;
        let (spot, process) = match aim {
            Aim::Opening if failure.is_some_and(|it| it.process == *process) => (Spot::Failure, 0),
            Aim::Opening => (Spot::Start, *process),
            Aim::Named(named, process) => (named.find(recording).map_err(words)?.0, process),
            Aim::Near(moment) | Aim::Step(moment, ..) => (Spot::Moment(moment), *process),
        };
        let is_failure = |moment| failure.is_some_and(|it| it.moment == moment);
        let spot = match (aim, spot) {
            (Aim::Named(..), Spot::Moment(moment)) if is_failure(moment) => Spot::Failure,
            _ => spot,
        };
        // One that has failed may have lost its replayer, and is not kept.
        let (mut history, goal) = self.open(spot, process)?;
        let mut focus = self.seek(&mut history, goal, turn)?;
        focus.frame = frame;
        if let Some(thread) = thread {
            focus.thread = thread;
        }
        let now = history.here().at().position.moment(history.here().log());
        let landing = match (aim, spot) {
            _ if turn.is_over() => Ok(Landing::Interrupted),
            (Aim::Step(_, stride, direction), _) => {
                self.step(&mut history, &mut focus, (stride, direction), turn)
            }
            (Aim::Opening, Spot::Start) => {
                self.with_stepper(|it| it.run_to_main(&mut history, turn))
            }
            (_, Spot::Failure)
                if failure.is_some_and(|it| matches!(it.cause, Cause::Exit(PANIC))) =>
            {
                self.back_to_panic(&mut history, &mut focus, turn)
            }
            (Aim::Named(Named::Spot(_), _), Spot::Moment(wanted)) if !is_at(now, wanted) => {
                focus.notice =
                    Some(format!("there is no moment {wanted}, and this is the nearest"));
                Ok(Landing::In(0))
            }
            _ => Ok(Landing::In(0)),
        };
        let scene = match landing.map_err(|error| self.subject.explain(error))? {
            Landing::Interrupted => None,
            _ => Some(self.painter.scene(history.here(), focus)),
        };
        let scene = scene.transpose().map_err(|error| self.subject.explain(error))?;
        self.history = Some(history);
        scene.ok_or(Trouble::Superseded)
    }

    /// A history that can go to `spot`, and where that is.
    fn open(&mut self, spot: Spot, process: usize) -> Result<(History<'a>, Position), String> {
        let subject @ Subject { recording, failure, means, .. } = self.subject;
        let process = match (spot, failure) {
            (Spot::Moment(moment), _) => subject
                .owner(moment.log)
                .ok_or_else(|| format!("there is no moment {moment}: there is no such log"))?,
            (Spot::Failure, Some(failure)) => failure.process,
            (Spot::Failure, None) => return Err("nothing failed in this recording".into()),
            _ => process,
        };
        let place = spot.locate(recording, &subject.logs(process)?, *failure).map_err(words)?;
        let goal = match (spot, failure) {
            (Spot::Moment(moment), _) => moment.into(),
            (Spot::Failure, Some(failure)) => before_failure(*failure),
            (Spot::Start | Spot::Time(_), _) => Position::after(place.1),
            _ => Position::END,
        };
        let history = match self.history.take().filter(|it| *it.stretch() == place.0) {
            Some(history) => Ok(history),
            None => {
                let place = (place.0, goal.event.saturating_sub(1));
                History::open(recording.clone(), place, None, self.launcher, *means)
            }
        };
        Ok((history.map_err(|error| subject.explain(error))?, goal))
    }

    fn seek(
        &self,
        history: &mut History,
        goal: Position,
        turn: &mut Turn,
    ) -> Result<Focus, String> {
        let mut seek = || {
            // When the last thread has gone there is nothing to see.
            if history.seek(goal, turn)? != Outcome::Interrupted
                && history.here().threads()?.is_empty()
            {
                history.seek(Position::before(history.here().at().position.event), turn)?;
            }
            Ok(())
        };
        seek().map_err(|error| self.subject.explain(error))?;
        // Just after an event, the thread to show is the one that it happened to.
        let here = history.here();
        let is_at_event = goal == Position::after(here.at().position.event);
        let thread = if is_at_event { here.last_thread() } else { here.thread() };
        Ok(Focus { thread, frame: None, notice: None })
    }

    fn step(
        &self,
        history: &mut History,
        focus: &mut Focus,
        (stride, direction): (Stride, Direction),
        turn: &mut Turn,
    ) -> Result<Landing, timeline::Error> {
        let step =
            Step { thread: focus.thread, frame: focus.frame.unwrap_or(0), stride, direction };
        let landing = self.with_stepper(|stepper| stepper.step(history, step, turn))?;
        let (frame, notice) = match (landing, direction) {
            (Landing::In(frame), _) => (Some(frame), None),
            (Landing::Edge, Direction::Forward) => (None, Some("this thread's history ends here")),
            (Landing::Edge, Direction::Backward) => {
                (None, Some("this thread's history begins here"))
            }
            (Landing::Stuck | Landing::Interrupted, _) => {
                (focus.frame, Some("there is nowhere to step to"))
            }
        };
        (focus.frame, focus.notice) = (frame, notice.map(String::from));
        Ok(landing)
    }

    fn back_to_panic(
        &self,
        history: &mut History,
        focus: &mut Focus,
        turn: &mut Turn,
    ) -> Result<Landing, timeline::Error> {
        if let Some(thread) = self.with_stepper(|it| it.back_to_panic(history, turn))? {
            (focus.thread, focus.notice) = (thread, Some("the last panic before the exit".into()));
        }
        Ok(if turn.is_over() { Landing::Interrupted } else { Landing::In(0) })
    }

    fn with_stepper<T>(&self, act: impl FnOnce(Stepper) -> T) -> T {
        let has_source = &|module: &str, name: &str| self.sources.find(module, name).is_some();
        act(Stepper { recording: &self.subject.recording, library: &self.library, has_source })
    }
}

fn words(unfound: Unfound) -> String {
    match unfound {
        Unfound::Recording(error) => error.to_string(),
        Unfound::Refused(reason) => reason,
    }
}
