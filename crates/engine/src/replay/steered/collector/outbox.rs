//! Takes samples of a thread, and batches them for the timeline.

use crate::replay::timeline;
use alloc::vec::Vec;
use machine::Registers;
use machine::host::{memory, vectors};
use machine::layout::PAGE;
use protocol::enquiry::{Sample, Tap, What};
use protocol::program::{KEPT, Subject, VECTORS};
use protocol::replay::Report;
use protocol::steer::Position;
use protocol::take::Take;

/// A batch is sent once it is this long. With the longest sample it still fits a message.
const BATCH: usize = 60 << 10;

#[derive(Default)]
pub struct Outbox {
    batch: Vec<u8>,
    /// What has been taken for the next sample.
    taken: Vec<u8>,
}

/// Makes the samples of one thread at one instant.
pub struct Out<'o> {
    outbox: &'o mut Outbox,
    pub at: Position,
    pub thread: u32,
}

impl Outbox {
    #[inline]
    pub fn of(&mut self, at: Position, thread: u32) -> Out<'_> {
        Out { outbox: self, at, thread }
    }

    pub fn flush(&mut self) {
        if !self.batch.is_empty() {
            let batch = core::mem::replace(&mut self.batch, Vec::with_capacity(BATCH + 4096));
            timeline::send(&Report::Samples(batch));
        }
    }
}

impl Out<'_> {
    /// The same thread's, at an earlier instant.
    pub fn back_at(&mut self, at: Position) -> Out<'_> {
        self.outbox.of(at, self.thread)
    }

    #[inline]
    pub fn take(&mut self, takes: &[Take], subject: &mut impl Subject) -> &mut Self {
        takes.iter().for_each(|take| take.perform(subject, &mut self.outbox.taken));
        self
    }

    pub fn taken(&mut self) -> &mut Vec<u8> {
        &mut self.outbox.taken
    }

    /// Sends a sample, with all that has been taken.
    #[inline]
    pub fn send(&mut self, what: What) {
        let Outbox { batch, taken } = self.outbox;
        Sample { at: self.at, thread: self.thread, what, taken }.encode(batch);
        taken.clear();
        if batch.len() >= BATCH {
            self.outbox.flush();
        }
    }
}

/// A thread and the guest's memory, as a program sees them.
pub struct Thread<'r> {
    pub registers: &'r Registers,
    pub kept: [u64; 2],
}

impl<'r> Thread<'r> {
    #[inline]
    pub fn new(registers: &'r Registers) -> Self {
        Self { registers, kept: [0; 2] }
    }

    #[inline]
    pub fn admits(&mut self, tap: &Tap) -> bool {
        tap.condition.as_ref().is_none_or(|it| it.run(self).is_ok_and(|[_, top]| top != 0))
    }
}

impl Subject for Thread<'_> {
    #[inline]
    fn register(&self, index: u8) -> Option<u64> {
        let (registers, first) = match index {
            VECTORS.. => (self.registers.xmm.as_flattened(), VECTORS),
            KEPT.. => (&self.kept[..], KEPT),
            _ => (&self.registers.values[..], 0),
        };
        registers.get(usize::from(index - first)).copied()
    }

    /// Null pointers are common, and a fault is slow.
    #[inline]
    fn read(&mut self, address: u64, into: &mut [u8]) -> usize {
        if address < PAGE { 0 } else { memory::read(address, into) }
    }

    fn calculate(operation: &dyn Fn() -> u64) -> u64 {
        vectors::with_own_controls(operation)
    }
}
