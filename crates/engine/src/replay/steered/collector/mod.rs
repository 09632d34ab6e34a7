//! Answers an [`Enquiry`] as the replay runs, and sends the samples in batches.

mod calls;
mod outbox;
mod value;

use alloc::boxed::Box;
use alloc::vec::Vec;
use calls::Tracer;
use machine::Register::Rip;
use machine::{Gates, Probes, Registers};
use outbox::{Outbox, Thread};
use protocol::enquiry::{Enquiry, Tap, What};
use protocol::steer::{Position, Watch};
use recording::event::{Effect, Event};
use value::Tracker;

pub struct Collector {
    task: Task,
    outbox: Outbox,
    /// Where a thread last arrived. It may do so twice, if its instruction has to begin again.
    last: Option<Position>,
    /// Whether code has been mapped since that was last asked.
    has_mapped: bool,
}

enum Task {
    Taps(Vec<Tap>),
    Value(Box<Tracker>),
    Calls(Tracer),
}

/// The one of `all` whose tap has the instruction at `rip`.
#[inline]
fn find<T>(all: &[T], rip: u64, tap: impl Fn(&T) -> &Tap) -> Option<usize> {
    let index = all.partition_point(|it| tap(it).range.end <= rip);
    all.get(index).filter(|it| tap(it).range.contains(&rip)).map(|_| index)
}

impl Collector {
    /// It goes on from an `earlier` one, of which the enquiry knew of other code.
    pub fn new(enquiry: Enquiry, earlier: Option<Self>) -> Self {
        let (task, last) = earlier.map(|it| (it.task, it.last)).unzip();
        let task = match (enquiry, task) {
            (Enquiry::Taps(taps), _) => Task::Taps(taps),
            (Enquiry::Value(tracking), _) => Task::Value(Tracker::new(tracking).into()),
            (Enquiry::Calls(tracing), Some(Task::Calls(it))) => Task::Calls(it.renew(tracing)),
            (Enquiry::Calls(tracing), _) => Task::Calls(Tracer::new(tracing)),
        };
        Self { task, outbox: Outbox::default(), last: last.flatten(), has_mapped: false }
    }

    /// The instructions that it needs to see.
    pub fn probes(&self) -> Probes {
        let instructions = match &self.task {
            Task::Taps(taps) => taps.iter().flat_map(|it| it.range.clone()).collect(),
            Task::Value(tracker) => tracker.taps().flat_map(|it| it.range.clone()).collect(),
            Task::Calls(tracer) => tracer.instructions().collect(),
        };
        Probes { instructions, transfers: matches!(self.task, Task::Calls(_)), ..Probes::default() }
    }

    /// The memory that it needs watched, if that has changed.
    #[inline]
    pub fn take_watches(&mut self) -> Option<Vec<Watch>> {
        if let Task::Value(tracker) = &mut self.task { tracker.take_watches() } else { None }
    }

    #[inline]
    pub fn has_new_watches(&self) -> bool {
        matches!(&self.task, Task::Value(tracker) if tracker.has_new_watches)
    }

    pub fn take_mapped(&mut self) -> bool {
        core::mem::take(&mut self.has_mapped)
    }

    /// A run begins, with `thread` about to run at `rip`.
    pub fn begin(&mut self, at: Position, thread: u32, rip: u64) {
        if let Task::Value(tracker) = &mut self.task {
            tracker.begin(self.outbox.of(at, thread), rip);
        }
    }

    /// `thread` runs next. Returns what must stop it.
    #[inline]
    pub fn gates(&mut self, thread: u32) -> Gates {
        let returns =
            if let Task::Calls(it) = &mut self.task { it.looks_at(thread) } else { false };
        Gates { accesses: false, returns }
    }

    /// `thread` is about to execute an instruction, which may be any.
    #[inline]
    pub fn arrive(&mut self, at: Position, thread: u32, registers: &Registers) {
        if self.last.replace(at) == Some(at) {
            return;
        }
        let mut out = self.outbox.of(at, thread);
        match &mut self.task {
            Task::Taps(taps) => {
                let subject = &mut Thread::new(registers);
                if let Some(tap) = find(taps, registers[Rip], |it| it).map(|index| &taps[index])
                    && subject.admits(tap)
                {
                    out.take(&tap.takes, subject).send(What::Tap(tap.id));
                }
            }
            Task::Value(tracker) => tracker.arrive(out, registers),
            Task::Calls(tracer) => tracer.arrive(out, registers),
        }
    }

    /// The instruction at `rip` has changed watched memory.
    pub fn after_write(&mut self, at: Position, thread: u32, rip: u64, after: &Registers) {
        if let Task::Value(tracker) = &mut self.task {
            tracker.after_write(self.outbox.of(at, thread), rip, after);
        }
    }

    /// `effect` is about to be applied.
    #[inline]
    pub fn notice(&mut self, at: Position, effect: &Effect) {
        const EXECUTABLE: u8 = 4;
        match (*effect, &mut self.task) {
            (Effect::Map { protection, .. }, _) => self.has_mapped |= protection & EXECUTABLE != 0,
            (Effect::Retire(thread), Task::Calls(it)) => it.retire(self.outbox.of(at, thread)),
            _ => {}
        }
    }

    /// `event` has changed watched memory, at `rip`. Its thread has the registers `after`, if any.
    pub fn after_change(
        &mut self,
        at: Position,
        event: &Event,
        rip: u64,
        after: Option<&Registers>,
    ) {
        if let Task::Value(tracker) = &mut self.task {
            tracker.after_event(self.outbox.of(at, event.thread), rip, event.kind, after);
        }
    }

    /// `event` has happened, which its thread came to `at`.
    #[inline]
    pub fn after_event(&mut self, at: Position, event: &Event) {
        if let Task::Calls(tracer) = &mut self.task {
            tracer.after_event(self.outbox.of(at, event.thread), event.kind);
        }
    }

    /// Whether another replayer that began here would miss something.
    pub fn is_busy(&self) -> bool {
        matches!(&self.task, Task::Calls(tracer) if tracer.is_busy())
    }

    /// A run ends. If it `is_last`, nothing is held back.
    pub fn end(&mut self, at: Position, is_last: bool) {
        if let (Task::Calls(tracer), true) = (&mut self.task, is_last) {
            tracer.tell_all(&mut self.outbox, at);
        }
        self.outbox.flush();
    }
}
