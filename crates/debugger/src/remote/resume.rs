//! The packets that move the program, and the reply that says where it stopped.

use super::wire::Wire;
use super::{
    Detour, Reply, Server, Surroundings, malformed, number, numbers, registers, signals, thread_id,
};
use crate::front::Progress;
use crate::target::{Console, Direction, Headway, Move, Stop, Why};
use protocol::steer::{Access, Cause, Hooks, State};
use std::fmt::Write;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

const SIGINT: u8 = 2;
const SIGTRAP: u8 = 5;

/// The debugger, while it waits for a move.
pub struct Waiting<'w> {
    pub wire: &'w mut Wire,
    pub around: &'w Surroundings<'w>,
    pub progress: &'w mut Progress,
    /// Takes what is said while the debugger awaits another reply than a stop, and can't be told.
    pub notes: Option<&'w mut Vec<String>>,
}

impl Console for Waiting<'_> {
    fn print(&mut self, bytes: &[u8]) {
        let shown = self.around.terminal.inert_lines(&String::from_utf8_lossy(bytes));
        self.progress.clear();
        self.wire.print(&shown);
    }

    fn say(&mut self, words: &str) {
        let line = format!("backspin: {}\n", (self.around.terminal.inert)(words));
        match &mut self.notes {
            Some(notes) => notes.push(line),
            None => self.print(line.as_bytes()),
        }
    }

    fn goes_on(&mut self, headway: Option<Headway>) -> bool {
        self.progress.show(headway);
        let is_pressed = self.notes.is_some() && self.around.interrupt.load(Relaxed);
        !(self.wire.is_interrupted() || is_pressed || self.around.ending.load(Relaxed))
    }
}

impl Server<'_, '_> {
    /// `bc`, `bs`, `c`, `s`, and `C` and `S`, whose signal history decides on.
    pub(super) fn resume_simply(&mut self, kind: u8, rest: &str) -> Reply {
        let (direction, is_step) = match (kind, rest) {
            (b'b', "c" | "s") => (Direction::Backward, rest == "s"),
            (b'c' | b's', "") => (Direction::Forward, kind == b's'),
            (b'C' | b'S', signal) => number(signal).map(|_| (Direction::Forward, kind == b'S'))?,
            _ => return Err(malformed()),
        };
        let steps = is_step.then_some(self.locked.unwrap_or(self.stepping));
        self.go(direction, steps, self.locked, 0..0)
    }

    /// `vCont`.
    pub(super) fn resume(&mut self, actions: &str) -> Reply {
        let (mut steps, mut range, mut threads) = (None, 0..0, Vec::new());
        for action in actions.split(';') {
            let (action, thread) = action.split_once(':').unwrap_or((action, "-1"));
            let thread = thread_id(thread)?;
            let (kind, argument) = action.split_at_checked(1).ok_or_else(malformed)?;
            match (kind, argument) {
                ("c" | "s", "") => {}
                ("C" | "S", signal) => drop(number(signal)?),
                ("r", bounds) => range = numbers(bounds).map(|[start, end]| start..end)?,
                _ => return Err(malformed()),
            }
            if matches!(kind, "s" | "S" | "r") {
                steps.get_or_insert(thread.unwrap_or(self.stepping));
            }
            threads.push(thread);
        }
        let only = if let [only] = threads[..] { only } else { None };
        self.go(Direction::Forward, steps, only, range)
    }

    fn go(
        &mut self,
        direction: Direction,
        steps: Option<u32>,
        only: Option<u32>,
        range: Range<u64>,
    ) -> Reply {
        if let Some(thread) = steps.or(only) {
            self.target.registers(thread)?;
        }
        let mut hooks = Hooks { steps, only, ..self.points.hooks() };
        match direction {
            // A step that a signal overtakes would else end in a handler that gdb knows nothing of.
            Direction::Forward if steps.is_some() => hooks.signals = u64::MAX,
            // A signal that the program survived is seldom what the user goes back for.
            Direction::Backward if !self.points.catches_signals => hooks.signals = 0,
            _ => {}
        }
        let Self { wire, around, progress, lines, .. } = self;
        let console = &mut Waiting { wire, around, progress, notes: None };
        let stop = match self.detour.take() {
            Some(Detour::Stay) => {
                Stop { thread: steps.unwrap_or(self.stepping), why: Why::Hit(Cause::Step) }
            }
            Some(Detour::Exec(spot)) => {
                if let Err(error) = self.target.go_to(spot, console) {
                    console.say(&error.to_string());
                }
                Stop {
                    why: Why::Exec,
                    thread: self.target.threads()?.first().map_or(0, |it| it.id),
                }
            }
            // gdb resumes by itself after many a stop, and no one move may be long enough to ask.
            None if only.is_none() && !console.goes_on(None) => self.target.interrupt(),
            None => {
                let lines = lines.0.as_mut().filter(|_| lines.1);
                self.target.go(Move { direction, hooks, range, lines }, console)?
            }
        };
        self.progress.clear();
        self.target.rest()?;
        if stop.why == Why::Exec {
            (self.points, self.lines, self.tls, self.locked) = Default::default();
        }
        (self.selected, self.stepping) = (stop.thread, stop.thread);
        self.stop_reply(stop)
    }

    pub(super) fn stop_reply(&self, Stop { thread, why }: Stop) -> Reply {
        let state = self.target.registers(thread)?;
        let (mut signal, is_lldb) = (SIGTRAP, self.dialect.is_lldb);
        let mut reply = match why {
            Why::Hit(Cause::Breakpoint) => {
                match self.points.is_hardware(state.values[State::RIP]) {
                    _ if is_lldb => "reason:breakpoint;".into(),
                    Some(true) if self.dialect.swbreak => "hwbreak:;".into(),
                    Some(false) if self.dialect.swbreak => "swbreak:;".into(),
                    _ => String::new(),
                }
            }
            Why::Hit(Cause::Watch(Access::Change, address)) => format!("watch:{address:x};"),
            Why::Hit(Cause::Watch(Access::Read, address)) => format!("rwatch:{address:x};"),
            Why::Hit(Cause::Watch(Access::Any, address)) => format!("awatch:{address:x};"),
            Why::Hit(Cause::Entry(call)) => format!("syscall_entry:{call:x};"),
            Why::Hit(Cause::Return(call)) => format!("syscall_return:{call:x};"),
            Why::Hit(Cause::Signal([number, ..])) => {
                signal = signals::to_gdb(number & 0xffff_ffff);
                String::new()
            }
            Why::Interrupted => {
                signal = SIGINT;
                String::new()
            }
            Why::End(Direction::Backward) => "replaylog:begin;".into(),
            Why::End(Direction::Forward) => "replaylog:end;".into(),
            Why::Exec if self.dialect.exec_events => {
                format!("exec:{};", hex::encode(self.target.program_name()))
            }
            Why::Exec if is_lldb => "reason:exec;".into(),
            Why::Hit(Cause::Step) if is_lldb => "reason:trace;".into(),
            Why::Hit(Cause::Step) | Why::Exec | Why::Arrived => String::new(),
        };
        for number in registers::EXPEDITED {
            let value = registers::one(&state, number).unwrap_or_default();
            let _ = write!(reply, "{number:02x}:{};", hex::encode(value));
        }
        Ok(format!("T{signal:02x}{reply}thread:{};", self.id(thread)).into())
    }
}
