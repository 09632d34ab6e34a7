//! The moves of one thread that steps are made of.

use super::code::{Code, Levels, decode};
use super::scope::{Edges, Scope};
use super::{Direction, Halt, Landing};
use iced_x86::Instruction;
use linux_raw_sys::general::{__NR_exit, __NR_exit_group};
use protocol::program::{Binary, Operation, Program};
use protocol::steer::{Breakpoint, Cause, Hit, Hooks, Position, Seen, State, Thread};
use std::collections::HashMap;
use std::rc::Rc;
use timeline::{History, Observer, Outcome};

pub const MAX_INSTRUCTION: u64 = 15;

pub type Moved<T> = Result<T, Halt>;

pub struct Walker<'w, 'h> {
    pub history: &'w mut History<'h>,
    pub code: Code<'w>,
    observer: &'w mut dyn Observer,
    thread: u32,
    /// Where the thread began.
    floor: Position,
}

/// A call in progress that is not inlined.
pub struct Site {
    /// Where it goes on, and with which stack pointer.
    pub address: u64,
    pub rsp: u64,
    pub levels: Levels,
}

/// The instructions that a thread has been at in one scope, each with its stack pointer.
#[derive(Default)]
pub struct Lap(HashMap<u64, u64>);

impl Lap {
    /// Adds one, and says whether it has come round again.
    pub fn repeats(&mut self, (rip, rsp): (u64, u64)) -> bool {
        self.0.insert(rip, rsp).is_some()
    }

    /// The calls of a scope that may yet lead to source: those that were not made in this lap.
    pub fn untried<'l>(&'l self, edges: &'l Edges) -> impl Iterator<Item = &'l Instruction> {
        edges.calls.iter().filter(|call| !self.0.contains_key(&call.ip()))
    }

    /// Below this stack pointer the thread is in a call that it made, which may be recursive.
    pub fn depth(&self) -> u64 {
        self.0.values().copied().min().unwrap_or(0)
    }
}

impl<'w, 'h> Walker<'w, 'h> {
    pub fn new(
        history: &'w mut History<'h>,
        code: Code<'w>,
        thread: &Thread,
        observer: &'w mut dyn Observer,
    ) -> Self {
        Self { history, code, observer, thread: thread.id, floor: Position::after(thread.start) }
    }

    fn registers(&self) -> Moved<State> {
        self.history.here().registers(self.thread)?.ok_or(Halt::Landed(Landing::Edge))
    }

    /// rip and the stack pointer.
    pub fn at(&self) -> Moved<(u64, u64)> {
        self.registers().map(|State { values, .. }| (values[State::RIP], values[State::RSP]))
    }

    pub fn levels(&mut self) -> Moved<Levels> {
        Ok(self.code.levels(self.at()?.0))
    }

    pub fn is_in(&mut self, scope: &Scope) -> Moved<bool> {
        let (rip, _) = self.at()?;
        Ok(scope.holds(&mut self.code, rip))
    }

    pub fn has_source(&mut self) -> Moved<bool> {
        Ok(self.levels()?.iter().any(|it| self.code.shows(it)))
    }

    pub fn instruction(&self, address: u64) -> Moved<Instruction> {
        let bytes = self.history.here().read(address, MAX_INSTRUCTION)?;
        Ok(decode(&bytes, address).next().unwrap_or_default())
    }

    pub fn edges(&mut self, scope: &Scope) -> Moved<Option<Edges>> {
        let function = self.code.function(self.at()?.0, self.history.here())?;
        Ok(scope.edges(&mut self.code, &function))
    }

    /// The thread's stack, innermost first.
    pub fn sites(&mut self) -> Moved<Vec<Site>> {
        let registers = *self.registers()?.values.first_chunk().expect("there are more");
        let activations = self.code.walk(registers, self.history.here()).into_iter();
        let sites = activations.map_while(|it| {
            let (address, rsp) = it.registers[State::RIP].zip(it.registers[State::RSP])?;
            Some(Site { address, rsp, levels: self.code.levels(it.address) })
        });
        Ok(sites.collect())
    }

    /// Goes one instruction.
    pub fn step(&mut self, direction: Direction) -> Moved<()> {
        self.go(direction, Hooks { steps: Some(self.thread), ..Hooks::default() })
    }

    /// Goes to one of `addresses`, with a stack pointer of at least `depth`.
    pub fn run(&mut self, direction: Direction, addresses: &[u64], depth: u64) -> Moved<()> {
        let condition = Program(vec![
            Operation::Register(State::RSP.to_le_bytes()[0]),
            Operation::Constant(depth),
            Operation::Binary(Binary::Less),
            Operation::IsZero,
        ]);
        let mut addresses = addresses.to_vec();
        addresses.sort_unstable();
        addresses.dedup();
        let (thread, condition) = (Some(self.thread), || Some(condition.clone()));
        let breakpoint = |address| Breakpoint { address, thread, condition: condition() };
        let breakpoints = addresses.into_iter().map(breakpoint).collect();
        self.go(direction, Hooks { breakpoints, ..Hooks::default() })?;
        Ok(self.code.refresh(self.history.here())?)
    }

    /// Goes to the nearest hit, but never past the thread's start or exit.
    pub fn go(&mut self, direction: Direction, hooks: Hooks) -> Moved<()> {
        if !self.observer.goes_on(self.history.here().at().work) {
            return Err(Halt::Landed(Landing::Interrupted));
        }
        let hooks = Hooks { only: Some(self.thread), ..hooks };
        let outcome = if direction == Direction::Forward {
            let calls = Some(vec![__NR_exit.into(), __NR_exit_group.into()]);
            let hooks = Rc::new(Hooks { calls, ..hooks });
            self.history.forward(&hooks, Seen::Breakpoint, Position::END, self.observer)?
        } else {
            self.history.backward(&Rc::new(hooks), self.floor, self.observer)?
        };
        match outcome {
            Outcome::Hit(Hit { cause: Cause::Entry(_), .. }) | Outcome::Arrived | Outcome::End => {
                Err(Halt::Landed(Landing::Edge))
            }
            Outcome::Hit(_) => Ok(()),
            Outcome::Interrupted => Err(Halt::Landed(Landing::Interrupted)),
        }
    }

    pub fn position(&self) -> Position {
        self.history.here().at().position
    }

    pub fn seek(&mut self, goal: Position) -> Moved<()> {
        match self.history.seek(goal, self.observer)? {
            Outcome::Interrupted => Err(Halt::Landed(Landing::Interrupted)),
            _ => Ok(()),
        }
    }
}
