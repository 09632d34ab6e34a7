//! A throwaway copy, in which a debugger sets variables and calls functions.

use super::Steered;
use super::trip::{Deadline, SLICE};
use crate::replay::memory;
use core::num::NonZeroU32;
use core::ops::Range;
use machine::Register::Rax;
use machine::host::vectors::Vectors;
use machine::{Budget, Fault, Stop};
use protocol::steer::{Alteration, Answer, Cause, End, Hit, State};
use recording::event::Span;

impl Steered<'_> {
    pub(super) fn alter(&mut self, alteration: Alteration) -> Answer {
        let machine = &mut self.replay.machine;
        let span = |range: Range<u64>| Span {
            start: range.start,
            length: range.end.saturating_sub(range.start),
        };
        Answer::Done(match alteration {
            Alteration::Write(address, bytes) => memory::write(machine, address, &bytes).is_ok(),
            Alteration::Map(range, protection) => {
                memory::map(machine, span(range), protection, None).is_ok()
            }
            Alteration::Protect(range, protection) => {
                memory::protect(machine, span(range), protection).is_ok()
            }
            Alteration::Registers(thread, state) => self.set_registers(thread, &state).is_some(),
            Alteration::Run(thread) if self.replay.threads.switch(thread).is_some() => {
                let (cause, at) = (self.wander(thread), self.instant());
                let end = if cause.is_some() { End::Hit } else { End::Pause };
                return Answer::Ran(self.report(end, cause.map(|cause| Hit { at, thread, cause })));
            }
            Alteration::Run(_) => false,
        })
    }

    fn set_registers(&mut self, thread: u32, state: &State) -> Option<()> {
        let registers = self.replay.threads.switch(thread)?;
        registers.values = state.values;
        Vectors::from_bytes(&state.vectors).load(registers);
        Some(())
    }

    /// Runs `thread` with no log, until a hit or for a while.
    fn wander(&mut self, thread: u32) -> Option<Cause> {
        const BUDGET: Budget = Budget::Exactly(NonZeroU32::new(SLICE).expect("it is not 0"));
        let (machine, registers) = (&mut self.replay.machine, self.replay.threads.running());
        let (lookout, mut deadline) = (&mut self.lookout, Deadline::new());
        let is_stepping = lookout.hooks.steps == Some(thread);
        loop {
            let before = machine.ticks();
            let mut stop = if is_stepping { Stop::Probed } else { machine.run(registers, BUDGET) };
            // A debugger has a function return to a breakpoint on the stack, where no code can run.
            if !is_stepping
                && matches!(stop, Stop::Probed | Stop::Fault(_))
                && lookout.breaks(thread, registers)
            {
                return Some(Cause::Breakpoint);
            }
            let mut watch = None;
            if let Stop::Probed = stop {
                (stop, watch) = lookout.around(registers, |registers| machine.step(registers));
            }
            if let Stop::Opaque(..) = stop {
                stop = machine.run_opaque(registers);
            }
            let fault = match stop {
                Stop::Syscall => return Some(Cause::Entry(registers[Rax])),
                Stop::Fault(fault) => *fault,
                Stop::Foreign | Stop::Shared => Fault::general_protection(),
                _ if watch.is_some() || is_stepping => return watch.or(Some(Cause::Step)),
                _ if deadline.is_past(machine.ticks() - before) => return None,
                _ => continue,
            };
            let words = fault.info.0.as_chunks().0;
            return Some(Cause::Signal(core::array::from_fn(|i| u64::from_le_bytes(words[i]))));
        }
    }
}
