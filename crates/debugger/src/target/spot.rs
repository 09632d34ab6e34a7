//! Going to a place in history that the user names.

use super::{Console, Target, Why};
use crate::Error;
use protocol::steer::{Cause, Position};
use recording::folder::{self, Failure, Spot};
use timeline::Outcome;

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
            (Spot::Moment(moment), _) => moment.into(),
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
