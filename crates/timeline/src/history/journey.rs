//! Starts replayers, and takes them forwards with snapshots on the way.

use super::snapshots::Snapshots;
use super::supply::Supply;
use super::{Observer, Outcome, Replayer};
use crate::Error;
use crate::group::Group;
use protocol::steer::{End, Hooks, Position, Purpose, Ran};
use recording::folder::Stretch;
use std::rc::Rc;

/// How much work before a destination a snapshot is left: from about 20 ms to 10 µs of it.
const APPROACH: [u64; 4] = [1 << 22, 1 << 19, 1 << 15, 1 << 11];
/// So little work is done with the hooks in place, however often they are hit. The snapshots on the
/// way then have their code translated for the next search.
const NEAR: u64 = 1 << 16;

/// How a move ends with `ran`, unless it goes on.
pub fn outcome(ran: &Ran, observer: &mut dyn Observer) -> Option<Outcome> {
    match (ran.end, ran.hit) {
        (End::Hit, Some(hit)) => Some(Outcome::Hit(hit)),
        (End::Pause, _) => (!observer.goes_on(ran.at.work)).then_some(Outcome::Interrupted),
        (End::Log, _) => Some(Outcome::End),
        _ => Some(Outcome::Arrived),
    }
}

/// What moving any replayer needs.
pub struct Journey<'h> {
    pub supply: &'h mut Supply,
    pub snapshots: &'h mut Snapshots,
    pub observer: &'h mut dyn Observer,
}

impl Journey<'_> {
    /// Runs to `goal` or to `work`, on the way to the work `destination`.
    pub fn travel(
        &mut self,
        replayer: &mut Replayer,
        goal: Position,
        work: u64,
        destination: u64,
    ) -> Result<Outcome, Error> {
        loop {
            let ran = replayer.run(self.supply, goal, work, Purpose::Seek, &mut ())?;
            self.snapshots.offer(replayer, Some(destination))?;
            if let Some(outcome) = outcome(&ran, self.observer) {
                return Ok(outcome);
            }
        }
    }

    /// Runs to just before `destination`, and leaves snapshots ever closer to that. Returns false
    /// if it was interrupted.
    pub fn approach(
        &mut self,
        replayer: &mut Replayer,
        destination: u64,
        hooks: Option<&Rc<Hooks>>,
    ) -> Result<bool, Error> {
        for distance in APPROACH {
            let left = destination.saturating_sub(replayer.at().work);
            if left > 4 * distance {
                let near = hooks.filter(|_| left <= NEAR);
                replayer.set_hooks(near.unwrap_or(&Rc::default()))?;
                let work = destination - distance;
                if self.travel(replayer, Position::END, work, destination)? == Outcome::Interrupted
                {
                    return Ok(false);
                }
                if let Some(hooks) = hooks.filter(|_| distance <= NEAR) {
                    replayer.set_hooks(hooks)?;
                }
                self.snapshots.take(replayer, Some(destination))?;
            }
        }
        Ok(true)
    }
}

/// A new replayer at the start of `stretch`, by way of those that it was forked from.
pub fn start(group: &mut Group, supply: &mut Supply, stretch: Stretch) -> Result<Replayer, Error> {
    let (log, goal) = (stretch.log, Position::after(supply.recording.first_event(&stretch)));
    let unreached = || Error::Engine(log, "its parent's log ends before the fork".into());
    let mut line = vec![stretch];
    while let Some(parent) = line.last().and_then(|child| supply.recording.forked_from(child)) {
        line.push(parent.ok_or_else(unreached)?.0);
    }
    let mut replayer = Replayer::start(group, supply, line)?;
    while replayer.log() != log {
        if replayer.run(supply, Position::END, u64::MAX, Purpose::Seek, &mut ())?.end == End::Log {
            return Err(unreached());
        }
    }
    loop {
        match replayer.run(supply, goal, u64::MAX, Purpose::Seek, &mut ())?.end {
            End::Log => {
                return Err(Error::Engine(log, "it ended before its first instruction".into()));
            }
            End::Pause => {}
            _ => return Ok(replayer),
        }
    }
}
