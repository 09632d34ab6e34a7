//! Steps and runs, in either direction.

use super::{Console, Lines, Stop, Target};
use crate::Error;
use protocol::steer::{Cause, Hooks, Position, Seen, State};
use recording::process::Exit;
use std::ops::Range;
use std::rc::Rc;
use timeline::Outcome;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

/// What a debugger asks for.
pub struct Move<'m> {
    pub direction: Direction,
    /// With the thread that steps, if one does.
    pub hooks: Hooks,
    /// A step forwards goes on while the thread is here.
    pub range: Range<u64>,
    /// The function in which the user is stepping by lines, if that is known.
    pub lines: Option<&'m mut Lines>,
}

/// Why a move ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Why {
    Hit(Cause),
    /// It went where it was told.
    Arrived,
    /// History has no more in this direction.
    End(Direction),
    /// The process is now another program.
    Exec,
    Interrupted,
}

impl Target<'_> {
    /// Makes a move. If replay fails, the console is told, and history seems to end there.
    pub fn go(&mut self, wanted: Move, console: &mut dyn Console) -> Result<Stop, Error> {
        let (direction, thread) =
            (wanted.direction, wanted.hooks.steps.unwrap_or(self.stop.thread));
        let moved = match self.diverted_thread()?.filter(|_| direction == Direction::Forward) {
            Some(thread) => self.wander(thread, wanted.hooks, console),
            None => {
                self.drop_copy(console);
                self.go_in_history(wanted, console)
            }
        };
        moved.or_else(|error| {
            console.say(&error.to_string());
            self.copy = None;
            self.halt(thread, Why::End(direction))
        })
    }

    /// Ends a move before it has begun.
    pub fn interrupt(&mut self) -> Stop {
        self.stop.why = Why::Interrupted;
        self.stop
    }

    /// gdb steps over a breakpoint with one thread alone, and must hear of no other meanwhile. But
    /// history may run them. So if it then runs on with all, that begins where the step did.
    fn go_in_history(&mut self, wanted: Move, console: &mut dyn Console) -> Result<Stop, Error> {
        let (direction, Hooks { steps, only, .. }) = (wanted.direction, &wanted.hooks);
        let is_lone_step = steps.is_some() && only.is_some();
        if let Some((same, origin, stop)) = self.unheeded.take()
            && let rip = self.rip(self.stop.thread)?
            && (same, *steps, *only) == (direction, None, None)
            && wanted.hooks.breakpoints.iter().all(|it| it.address != rip)
        {
            self.history.seek(origin, &mut ())?;
            self.stop = stop;
        }
        let (origin, before) = (self.history.here().at().position, self.stop);
        let stop = match direction {
            Direction::Forward => self.go_forward(wanted, console)?,
            Direction::Backward => self.go_backward(wanted, console)?,
        };
        let has_crossed = self.history.here().at().position.event != origin.event;
        if is_lone_step && has_crossed && stop.why == Why::Hit(Cause::Step) {
            self.unheeded = Some((direction, origin, before));
        }
        Ok(stop)
    }

    fn go_forward(&mut self, mut wanted: Move, console: &mut dyn Console) -> Result<Stop, Error> {
        let hooks = Rc::new(wanted.hooks);
        let Some(thread) = hooks.steps else { return self.run_forward(&hooks, console) };
        loop {
            if let Some(lines) = &mut wanted.lines
                && let Some(stop) = self.leave_loop(thread, &hooks, lines, console)?
            {
                return Ok(stop);
            }
            let stop = self.run_forward(&hooks, console)?;
            if stop.why != Why::Hit(Cause::Step) || wanted.range.is_empty() {
                return Ok(stop);
            }
            let rip = self.rip(thread)?;
            if !wanted.range.contains(&rip) || hooks.breakpoints.iter().any(|it| it.address == rip)
            {
                return Ok(stop);
            } else if !console.goes_on(None) {
                return self.halt(thread, Why::Interrupted);
            }
        }
    }

    /// Runs to the first hit, into the next program, or to the end.
    pub(super) fn run_forward(
        &mut self,
        hooks: &Rc<Hooks>,
        console: &mut dyn Console,
    ) -> Result<Stop, Error> {
        let thread = hooks.steps.unwrap_or(self.stop.thread);
        let mut seen = match self.stop.why {
            _ if self.stop.thread != self.history.here().thread() => Seen::Nothing,
            Why::Hit(Cause::Signal(_) | Cause::Entry(_)) => Seen::Arrival,
            Why::Exec | Why::Interrupted => Seen::Nothing,
            _ => Seen::Breakpoint,
        };
        let why = loop {
            let watcher = &mut self.watcher(console);
            match self.history.forward(hooks, seen, Position::END, watcher)? {
                Outcome::Hit(hit) => return self.halt(hit.thread, Why::Hit(hit.cause)),
                Outcome::Interrupted => break Why::Interrupted,
                Outcome::Arrived | Outcome::End => match self.carry_on(console)? {
                    Some(why) => break why,
                    None => seen = Seen::Nothing,
                },
            }
        };
        if why != Why::End(Direction::Forward) {
            // While one thread steps over a breakpoint, gdb must hear of no other.
            return self.halt(hooks.only.unwrap_or(self.history.here().thread()), why);
        }
        let next = self.logs.iter().copied().find(|&log| log > self.log());
        let next = next.and_then(|log| self.recording().stretches(log).into_iter().next());
        if let Some(stretch) = next.filter(|it| it.segments.start == 0 && self.is_last_stretch()) {
            self.enter((stretch, 0))?;
            return self.halt(self.history.here().thread(), Why::Exec);
        }
        console.say(&self.ending());
        self.halt(hooks.steps.map_or(self.history.here().thread(), |_| thread), why)
    }

    /// Whether the current stretch goes to the end of its log.
    fn is_last_stretch(&self) -> bool {
        let (recording, log) = (self.recording(), self.log());
        recording.has_end(log) && recording.stretches(log).last() == Some(self.history.stretch())
    }

    /// What became of the process at the end of its history.
    fn ending(&self) -> String {
        use recording::folder::Outcome;
        if !self.is_last_stretch() {
            let recording = self.recording();
            let now = (self.log(), self.history.stretch().segments.start);
            let mut all = self.logs.iter().flat_map(|&log| recording.stretches(log));
            return match all.find(|it| (it.log, it.segments.start) > now) {
                Some(it) => format!(
                    "the recording has a gap here; `goto {}:{}` goes past it",
                    it.log.0,
                    recording.first_event(&it)
                ),
                None => "the recording ends here, and the process went on".into(),
            };
        }
        let ended = self.recording().logs.get(&self.log()).and_then(|log| log.ended.as_ref());
        match ended.map(|ended| &ended.outcome) {
            Some(Outcome::Exit(Exit::Status(status))) => {
                format!("here the process exited with {status}")
            }
            Some(Outcome::Exit(Exit::Signal(signal))) => {
                format!("here {} killed the process", linux::signal::name((*signal).into()))
            }
            Some(Outcome::Killed) => "the process was killed after this".into(),
            Some(Outcome::Exec) => {
                "here the process went on to a program that is not recorded".into()
            }
            Some(Outcome::Abandoned(reason)) => format!("the recording ends here: {reason}"),
            Some(Outcome::Cut) => "the recording ends here, and the process went on".into(),
            None => "the recording is unfinished, and ends here".into(),
        }
    }

    fn go_backward(&mut self, wanted: Move, console: &mut dyn Console) -> Result<Stop, Error> {
        let hooks = Rc::new(wanted.hooks);
        let (Some(thread), Some(lines)) = (hooks.steps, wanted.lines) else {
            return self.run_backward(&hooks, console);
        };
        let from = self.rip(thread)?;
        let stop = self.run_backward(&hooks, console)?;
        if stop.why != Why::Hit(Cause::Step) {
            return Ok(stop);
        }
        self.rewind_line(thread, from, &hooks, lines, console)
    }

    /// Runs back to the last hit; or to the start of the thread that steps, or else of the program.
    pub(super) fn run_backward(
        &mut self,
        hooks: &Rc<Hooks>,
        console: &mut dyn Console,
    ) -> Result<Stop, Error> {
        let mut floor = 0;
        if let Some(stepping) = hooks.steps.or(hooks.only) {
            floor = self.threads()?.iter().find(|it| it.id == stepping).map_or(0, |it| it.start);
        }
        let watcher = &mut self.watcher(console);
        let thread = hooks.steps.or(hooks.only).unwrap_or(self.stop.thread);
        match self.history.backward(hooks, Position::after(floor), watcher)? {
            Outcome::Hit(hit) => self.halt(hit.thread, Why::Hit(hit.cause)),
            Outcome::Interrupted => self.halt(thread, Why::Interrupted),
            Outcome::Arrived | Outcome::End => self.halt(thread, Why::End(Direction::Backward)),
        }
    }

    pub(super) fn rip(&self, thread: u32) -> Result<u64, Error> {
        Ok(self.registers(thread)?.values[State::RIP])
    }
}
