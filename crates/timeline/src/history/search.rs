//! Finds the last hit before the current place.
//!
//! The snapshots cut the past into intervals. Each is replayed with the hooks, the newest first and
//! several at once, until one has a hit. Hits are slow, so an interval that has a great many is not
//! replayed to its end: it is cut into smaller ones, and the search goes on with the newest of those.

use super::{History, Journey, Observer, Outcome, Replayer};
use crate::Error;
use protocol::steer::{End, Hit, Hooks, Instant, Position, Purpose};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use std::collections::VecDeque;
use std::rc::Rc;

/// After so much work with no hit, about 2 ms, the search is likely to be long enough for more cores.
const LONG: u64 = 1 << 19;
/// A search begins with an interval of at most this much work.
const SHORT: u64 = 1 << 13;
/// Into how many a crowded interval is cut.
const CUTS: u64 = 8;

/// An interval that is being replayed.
struct Task {
    replayer: Replayer,
    start: Instant,
    end: Instant,
    hit: Option<Hit>,
    state: State,
    /// Whether its latest run had a hit.
    was_hit: bool,
}

#[derive(PartialEq)]
enum State {
    Running,
    Done,
    /// It has hit after hit, and a long way to go.
    Crowded,
}

impl History<'_> {
    /// Returns how the search ended, and where that is unless it has reached `floor`.
    pub(super) fn search(
        &mut self,
        hooks: &Rc<Hooks>,
        floor: Position,
        observer: &mut dyn Observer,
    ) -> Result<(Outcome, Instant), Error> {
        self.group.reap();
        let origin = self.here.at();
        let purpose = Purpose::Last(origin.position);
        if !self.close_in(origin, hooks, observer)? {
            return Ok((Outcome::Interrupted, origin));
        }
        // Nothing from `clear` on has a hit, and all from `begun` on is in `tasks`.
        let (mut clear, mut begun, mut tasks) = (origin, origin, VecDeque::<Task>::new());
        let mut last_cut = u64::MAX;
        loop {
            let slots = if origin.work - begun.work > LONG { self.slots } else { 1 };
            let running = tasks.iter().filter(|task| task.state == State::Running).count();
            if running < slots
                && tasks.len() < 4 * slots
                && tasks.iter().all(|task| task.hit.is_none())
                && let Some(snapshot) =
                    self.snapshots.before(begun.position).filter(|_| begun.position > floor)
            {
                let (mut replayer, start) = (snapshot.fork()?, snapshot.at());
                replayer.set_hooks(hooks)?;
                replayer.begin_run(begun.position, u64::MAX, purpose)?;
                let end = std::mem::replace(&mut begun, start);
                let state = State::Running;
                tasks.push_back(Task { replayer, start, end, hit: None, state, was_hit: false });
                continue;
            }
            let Some(first) = tasks.front_mut() else { return Ok((Outcome::Arrived, clear)) };
            match (&first.state, first.hit) {
                (State::Running, _) => {
                    self.attend(&mut tasks, purpose)?;
                    if !observer.goes_on(clear.work) {
                        return Ok((Outcome::Interrupted, clear));
                    }
                }
                (State::Done, Some(hit)) if hit.at.position >= floor => {
                    return Ok((Outcome::Hit(hit), hit.at));
                }
                (State::Done, _) => clear = tasks.pop_front().map_or(clear, |task| task.start),
                // With no room for snapshots, cutting leaves it as long as it was.
                (State::Crowded, _) if first.end.work - first.start.work > last_cut / 2 => {
                    first.state = State::Running;
                    first.replayer.begin_run(first.end.position, u64::MAX, purpose)?;
                }
                (State::Crowded, _) => {
                    last_cut = first.end.work - first.start.work;
                    tasks.truncate(1);
                    if !self.cut(&mut tasks[0].replayer, clear.work, observer)? {
                        return Ok((Outcome::Interrupted, clear));
                    }
                    tasks.clear();
                    begun = clear;
                }
            }
        }
    }

    /// Sees to it that there are snapshots just before `origin`.
    fn close_in(
        &mut self,
        origin: Instant,
        hooks: &Hooks,
        observer: &mut dyn Observer,
    ) -> Result<bool, Error> {
        let Self { supply, snapshots, .. } = self;
        let nearest = snapshots.before(origin.position);
        let Some(nearest) = nearest.filter(|it| origin.work - it.at().work > SHORT) else {
            return Ok(true);
        };
        let (mut replayer, resting) = (nearest.fork()?, Hooks { steps: None, ..hooks.clone() });
        Journey { supply, snapshots, observer }.approach(
            &mut replayer,
            origin.work,
            Some(&resting.into()),
        )
    }

    /// Leaves snapshots evenly from `replayer` to the work `end`.
    fn cut(
        &mut self,
        replayer: &mut Replayer,
        end: u64,
        observer: &mut dyn Observer,
    ) -> Result<bool, Error> {
        let Self { supply, snapshots, .. } = self;
        let (mut journey, start) = (Journey { supply, snapshots, observer }, replayer.at().work);
        replayer.set_hooks(&Rc::default())?;
        for work in (0..CUTS).map(|cut| start + (end - start) / CUTS * cut) {
            if journey.travel(replayer, Position::END, work, Some(end))? == Outcome::Interrupted {
                return Ok(false);
            }
            journey.snapshots.take(replayer, Some(end))?;
        }
        Ok(true)
    }

    /// Waits for the running tasks, and deals with a report of each that has one.
    fn attend(&mut self, tasks: &mut VecDeque<Task>, purpose: Purpose) -> Result<(), Error> {
        let mut running: Vec<_> =
            tasks.iter_mut().filter(|it| it.state == State::Running).collect();
        let channels = running.iter().map(|task| task.replayer.channel());
        let mut sources: Vec<_> =
            channels.map(|it| PollFd::from_borrowed_fd(it, PollFlags::IN)).collect();
        match poll(&mut sources, None) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(Error::system("wait for the engines")(error)),
        }
        let ready: Vec<_> = sources.iter().map(|source| !source.revents().is_empty()).collect();
        for (task, _) in running.iter_mut().zip(ready).filter(|&(_, is_ready)| is_ready) {
            let before = task.replayer.at().work;
            let Some(ran) = task.replayer.attend(&mut self.supply, &mut ())? else { continue };
            task.hit = ran.hit.or(task.hit);
            let hits_again =
                std::mem::replace(&mut task.was_hit, ran.hit.is_some()) && task.was_hit;
            // Cutting replays the rest twice, which pays only where the hooks slow it greatly.
            let is_slow = ran.at.work - before < LONG / 2;
            let is_far = task.end.work.saturating_sub(ran.at.work) > 4 * (ran.at.work - before);
            if ran.end != End::Pause {
                task.state = State::Done;
            } else if hits_again && is_slow && is_far {
                task.state = State::Crowded;
            } else {
                task.replayer.begin_run(task.end.position, u64::MAX, purpose)?;
            }
        }
        Ok(())
    }
}
