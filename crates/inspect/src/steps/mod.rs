//! Steps one thread by lines of source, forwards and backwards.
//!
//! A line is crossed one instruction at a time, and a call with one breakpoint. When an instruction
//! comes round again the line loops, and is left with breakpoints on the ways out of it, or into
//! it.
//!
//! A call that never returns to its frame, as with an exception or `longjmp`, is not noticed: a
//! step over it goes on to the next return there, or to the end.

mod backward;
mod code;
mod forward;
mod program;
mod scope;
mod walker;

use crate::Library;
use code::{Code, Level};
use protocol::steer::{Breakpoint, Hooks};
use recording::folder::Recording;
use scope::Scope;
use timeline::{History, Observer, Outcome};
use walker::{Moved, Site, Walker};

/// Which way time goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is named for what it is")]
pub enum Direction {
    Forward,
    Backward,
}

/// How far a step goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stride {
    /// One instruction.
    Instruction,
    /// To another line, in a function that this one calls if that has source.
    Into,
    /// To another line of this function, or out of it.
    Over,
    /// To the caller.
    Out,
}

/// A step to take.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// By which thread. Others run meanwhile, as they did.
    pub thread: u32,
    /// In which frame of [`crate::Stacks::of`].
    pub frame: usize,
    /// How far.
    pub stride: Stride,
    /// Which way.
    pub direction: Direction,
}

/// How a step ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Landing {
    /// As it should, in this frame.
    In(usize),
    /// The thread has no more history that way.
    Edge,
    /// It has no caller, or doesn't exist, and nothing has moved.
    Stuck,
    /// Wherever the observer stopped it.
    Interrupted,
}

/// Why a step was cut short.
enum Halt {
    Landed(Landing),
    Failed(timeline::Error),
}

impl From<timeline::Error> for Halt {
    fn from(error: timeline::Error) -> Self {
        Self::Failed(error)
    }
}

/// Takes steps in a recording.
pub struct Stepper<'a> {
    /// The recording.
    pub recording: &'a Recording,
    /// Its symbols.
    pub library: &'a Library,
    /// Whether the user can see a source, by its binary's name and its own. Code that has none is
    /// crossed, unless the step begins in such code.
    pub has_source: &'a dyn Fn(&str, &str) -> bool,
}

impl Stepper<'_> {
    /// Takes `step` from where `history` stands.
    pub fn step(
        &self,
        history: &mut History,
        step: Step,
        observer: &mut dyn Observer,
    ) -> Result<Landing, timeline::Error> {
        self.walk(history, step.thread, observer, |walker| walker.take(step))
    }

    /// If `history` stands at the start of a program that names its `main`, runs to that.
    pub fn run_to_main(
        &self,
        history: &mut History,
        observer: &mut dyn Observer,
    ) -> Result<Landing, timeline::Error> {
        let thread = history.here().thread();
        self.walk(history, thread, observer, |walker| walker.run_to_main().map(|_| 0))
    }

    /// Goes back to where the last Rust panic began to unwind, and returns its thread. If there is
    /// none, it stays.
    pub fn back_to_panic(
        &self,
        history: &mut History,
        observer: &mut dyn Observer,
    ) -> Result<Option<u32>, timeline::Error> {
        let mut entries = Code::new(self, history.here())?.entries("rust_panic");
        entries.sort_unstable();
        let breakpoint = |&address| Breakpoint { address, thread: None, condition: None };
        let hooks =
            Hooks { breakpoints: entries.iter().map(breakpoint).collect(), ..Hooks::default() };
        let (origin, floor) = (history.here().at().position, history.start());
        if !entries.is_empty()
            && let Outcome::Hit(hit) = history.backward(&hooks.into(), floor, observer)?
        {
            return Ok(Some(hit.thread));
        }
        history.seek(origin, observer).map(|_| None)
    }

    fn walk(
        &self,
        history: &mut History,
        thread: u32,
        observer: &mut dyn Observer,
        walk: impl FnOnce(&mut Walker) -> Moved<usize>,
    ) -> Result<Landing, timeline::Error> {
        let threads = history.here().threads()?;
        let Some(thread) = threads.iter().find(|it| it.id == thread) else {
            return Ok(Landing::Stuck);
        };
        let code = Code::new(self, history.here())?;
        match walk(&mut Walker::new(history, code, thread, observer)) {
            Ok(frame) => Ok(Landing::In(frame)),
            Err(Halt::Landed(landing)) => Ok(landing),
            Err(Halt::Failed(error)) => Err(error),
        }
    }
}

impl Walker<'_, '_> {
    /// Returns the frame that it lands in.
    fn take(&mut self, Step { frame, stride, direction, .. }: Step) -> Moved<usize> {
        if stride == Stride::Instruction {
            return self.step(direction).map(|()| 0);
        }
        let sites = self.sites()?;
        let (index, depth) = find_frame(&sites, frame).ok_or(Halt::Landed(Landing::Stuck))?;
        let levels = &sites[index].levels[..=depth];
        if levels[depth].line.is_some() && !levels[depth].has_source {
            self.code.show_all();
        }
        if stride == Stride::Out && depth == 0 {
            let caller = sites.get(index + 1).ok_or(Halt::Landed(Landing::Stuck))?;
            self.go_to(caller, direction)?;
            return self.surface(usize::MAX, direction);
        } else if levels[depth].line.is_none()
            && stride != Stride::Out
            && !self.code.is_near_source(sites[index].address)
        {
            return self.step_blind(&sites, stride, direction);
        }
        if index > 0 {
            self.go_to(&sites[index], direction)?;
        }
        let enters = stride == Stride::Into;
        let depth = match (stride, direction) {
            (Stride::Out, Direction::Forward) => {
                self.leave(&Scope::function(levels)).map(|_| depth - 1)?
            }
            (Stride::Out, Direction::Backward) => {
                self.rewind(&Scope::function(levels)).map(|()| depth - 1)?
            }
            (_, Direction::Forward) => {
                let is_elsewhere = self.leave(&Scope::line(levels, enters))?;
                if enters || is_elsewhere { usize::MAX } else { depth }
            }
            (_, Direction::Backward) if index > 0 => {
                self.rewind(&Scope::line(levels, enters)).map(|()| depth)?
            }
            (_, Direction::Backward) => self.previous_line(depth, enters)?,
        };
        self.surface(depth, direction)
    }

    /// A step in code that has no lines leads to some that has, or else is of one instruction.
    fn step_blind(&mut self, sites: &[Site], stride: Stride, direction: Direction) -> Moved<usize> {
        if sites.iter().any(|site| site.levels.iter().any(|it| self.code.shows(it))) {
            return self.surface(usize::MAX, direction);
        }
        match (stride, direction) {
            (_, Direction::Forward) if self.run_to_main()? => return self.surface(0, direction),
            (_, Direction::Backward) if self.back_to_main()? => return self.surface(0, direction),
            (Stride::Over, Direction::Forward) => self.advance(false).map(drop)?,
            (Stride::Over, Direction::Backward) => self.retreat(false).map(drop)?,
            _ => self.step(direction)?,
        }
        Ok(0)
    }

    /// Goes out of code that has no source, if a caller has. Returns the innermost frame that has
    /// source, and is inlined no deeper than `depth`.
    fn surface(&mut self, depth: usize, direction: Direction) -> Moved<usize> {
        let shown = |code: &Code, levels: &[Level]| {
            levels.iter().take(depth.saturating_add(1)).rposition(|it| code.shows(it))
        };
        let levels = self.levels()?;
        if shown(&self.code, &levels).is_none() {
            let sites = self.sites()?;
            if let Some(site) =
                sites.iter().skip(1).find(|it| shown(&self.code, &it.levels).is_some())
            {
                self.go_to(site, direction)?;
            }
        }
        let levels = self.levels()?;
        Ok(shown(&self.code, &levels).map_or(0, |depth| levels.len() - 1 - depth))
    }

    fn go_to(&mut self, site: &Site, direction: Direction) -> Moved<()> {
        match direction {
            Direction::Forward => self.run(direction, &[site.address], site.rsp),
            Direction::Backward if self.back_to_call(site.address, site.rsp)? => Ok(()),
            // No call made the frame, so a signal did.
            Direction::Backward => {
                self.go(direction, Hooks { signals: u64::MAX, ..Hooks::default() })
            }
        }
    }
}

/// The site of a frame, and how deep it is inlined there.
fn find_frame(sites: &[Site], mut frame: usize) -> Option<(usize, usize)> {
    for (index, site) in sites.iter().enumerate() {
        match frame.checked_sub(site.levels.len()) {
            Some(rest) => frame = rest,
            None => return Some((index, site.levels.len() - 1 - frame)),
        }
    }
    None
}
