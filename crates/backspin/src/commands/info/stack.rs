//! The stack at the failure, which only a replay can tell.

use crate::args::Source;
use crate::launch::launcher_for;
use inspect::{Library, Stacks};
use protocol::steer::Position;
use recording::folder::{Cause, Failure, Recording, Stack};
use recording::process::Exit;
use std::num::NonZero;
use std::time::{Duration, Instant};
use timeline::{History, Means, Observer, Outcome};

/// A replay that takes longer is given up.
const PATIENCE: Duration = Duration::from_secs(10);

struct Deadline(Instant);

impl Observer for Deadline {
    fn output(&mut self, _: &[u8]) {}

    fn goes_on(&mut self, _: u64) -> bool {
        Instant::now() < self.0
    }
}

/// That of the thread that failed, or why it can't be had.
pub fn at(
    recording: &Recording,
    source: &Source,
    failure: Failure,
    library: Library,
) -> Result<Stack, String> {
    let launcher = launcher_for(recording, source).map_err(|error| error.cause().to_owned())?;
    let (log, event) = (failure.moment.log, failure.moment.event);
    // The last event of a process that was killed is not its end, but just the last that is known.
    let is_after = matches!(failure.cause, Cause::Noticed | Cause::Exit(Exit::KILLED));
    let goal = if is_after { Position::after(event) } else { Position::before(event) };
    let stretch = recording.stretch_with(log, goal.event).ok_or("that moment was not kept")?;
    let means = Means { memory: 0, slots: NonZero::<usize>::MIN };
    let walk = || {
        let place = (stretch, goal.event);
        let mut history = History::open(recording.clone(), place, None, &launcher, means)?;
        if history.pass_to(goal, &mut Deadline(Instant::now() + PATIENCE))? == Outcome::Interrupted
        {
            return Ok(None);
        }
        let here = history.here();
        let thread = if is_after { here.last_thread() } else { here.thread() };
        Ok::<_, timeline::Error>(Stacks::new(recording, here, library.into())?.of(thread))
    };
    let stack = walk().map_err(|error| error.to_string())?;
    stack.ok_or_else(|| "replay didn't get there in time, but `backspin debug` will".into())
}
