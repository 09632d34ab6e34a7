//! Undoes the latest instructions in place.
//!
//! Going back by way of a snapshot takes two forks, which are slow in a large process. So a
//! replayer comes the last of the way to a goal in single steps, and notes what each overwrites.
//! The trail reaches no further back than the last event.

use super::Steered;
use alloc::boxed::Box;
use alloc::collections::VecDeque;
use alloc::vec;
use alloc::vec::Vec;
use machine::Registers;
use machine::host::memory;
use machine::host::vectors::{Features, Vectors};
use machine::layout::index;
use protocol::steer::{Cause, End, Hit, Ran};

/// For how many ticks before its goal a replayer leaves a trail: about a millisecond of stepping.
pub const TRAIL_TICKS: u64 = 96;
const MAX_STEPS: usize = 4096;
/// An instruction that may write more ends the trail.
const MAX_WRITE: u64 = 4096;

#[derive(Default)]
pub struct Trail(VecDeque<Footprint>);

/// What there was before one instruction.
pub struct Footprint {
    registers: Registers,
    vectors: Box<[u8]>,
    ticks: u64,
    memory: Vec<(u64, Vec<u8>)>,
}

impl Footprint {
    /// Of the running thread, unless its next instruction writes too much.
    pub fn take(registers: &Registers, ticks: u64, features: Features) -> Option<Self> {
        let mut written = Vec::new();
        registers.accesses(|touch| written.extend(touch.writes.then_some(touch.range)));
        let keep = |range: core::ops::Range<u64>| {
            let length = Some(range.end - range.start).filter(|&length| length <= MAX_WRITE)?;
            let mut bytes = vec![0; index(length)];
            let length = memory::read(range.start, &mut bytes);
            bytes.truncate(length);
            Some((range.start, bytes))
        };
        let memory = written.into_iter().map(keep).collect::<Option<_>>()?;
        let vectors = Vectors::save(features, registers).bytes(features).into();
        Some(Self { registers: registers.clone(), vectors, ticks, memory })
    }
}

impl Trail {
    /// The thread has gone on, from `footprint` if that is known.
    pub fn extend(&mut self, footprint: Option<Footprint>) {
        match footprint {
            Some(footprint) => self.0.push_back(footprint),
            None => self.0.clear(),
        }
        if self.0.len() > MAX_STEPS {
            self.0.pop_front();
        }
    }
}

impl Steered<'_> {
    /// Goes back to the last hit on the trail, or else to its beginning.
    pub(super) fn retrace(&mut self) -> Ran {
        let thread = self.next.map_or(self.last_thread, |next| next.thread);
        while let Some(Footprint { registers: before, vectors, ticks, memory }) =
            self.trail.0.pop_back()
        {
            let registers = self.replay.threads.running();
            let after = core::mem::replace(registers, before.clone());
            // Undoing it changes the same bytes as doing it did.
            let ((), watch) = self.lookout.around(registers, |registers| {
                // What can't be written now was not written then, as the end of an `xsave` area.
                memory.iter().for_each(|(address, bytes)| _ = memory::write(*address, bytes));
                *registers = after;
            });
            *registers = before;
            Vectors::from_bytes(&vectors).load(registers);
            self.replay.machine.set_ticks(ticks);
            self.inside = None;

            let breakpoint = self.lookout.breaks(thread, registers).then_some(Cause::Breakpoint);
            let step = (self.lookout.hooks.steps == Some(thread)).then_some(Cause::Step);
            if let Some(cause) =
                watch.or(breakpoint).filter(|_| self.lookout.heeds(thread)).or(step)
            {
                let at = self.instant();
                return self.report(End::Hit, Some(Hit { at, thread, cause }));
            }
        }
        self.report(End::Goal, None)
    }
}
