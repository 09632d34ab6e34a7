//! Follows a value: works it out again whenever anything that it came from has changed.

use super::find;
use super::outbox::{Out, Thread};
use alloc::vec::Vec;
use core::ops::Range;
use machine::Register::Rip;
use machine::Registers;
use protocol::enquiry::{Tap, Tracking, What, Writer};
use protocol::program::Subject;
use protocol::steer::{Access, Watch};
use recording::event::Kind;

pub struct Tracker {
    tracking: Tracking,
    /// The view that holds, with the registers that it keeps.
    view: Option<usize>,
    registers: Registers,
    /// The view that was last sent, and the value by that.
    sent: Option<(usize, Vec<u8>)>,
    /// What the value came from, and room to note that again.
    sources: [Vec<Range<u64>>; 2],
    pub has_new_watches: bool,
    has_begun: bool,
}

/// Notes what is read.
struct Noting<'a>(Thread<'a>, &'a mut Vec<Range<u64>>);

impl Subject for Noting<'_> {
    fn register(&self, index: u8) -> Option<u64> {
        self.0.register(index)
    }

    fn read(&mut self, address: u64, into: &mut [u8]) -> usize {
        self.1.push(address..address.saturating_add(into.len() as u64));
        self.0.read(address, into)
    }

    fn calculate(operation: &dyn Fn() -> u64) -> u64 {
        Thread::calculate(operation)
    }
}

impl Tracker {
    pub fn new(tracking: Tracking) -> Self {
        let view = tracking.views.first().filter(|it| it.tap.range.is_empty()).map(|_| 0);
        let (registers, sent, sources, has_new_watches, has_begun) = Default::default();
        Self { tracking, view, registers, sent, sources, has_new_watches, has_begun }
    }

    pub fn taps(&self) -> impl Iterator<Item = &Tap> {
        self.tracking.views.iter().map(|it| &it.tap).chain(&self.tracking.exit)
    }

    pub fn take_watches(&mut self) -> Option<Vec<Watch>> {
        let watch = |range: &Range<u64>| Watch { range: range.clone(), access: Access::Change };
        let is_new = core::mem::take(&mut self.has_new_watches);
        is_new.then(|| self.sources[0].iter().map(watch).collect())
    }

    pub fn begin(&mut self, out: Out, rip: u64) {
        if !core::mem::replace(&mut self.has_begun, true) {
            self.look(out, rip, Writer::None, None);
        }
    }

    #[inline]
    pub fn arrive(&mut self, out: Out, registers: &Registers) {
        let (Tracking { views, thread, exit, .. }, rip) = (&self.tracking, registers[Rip]);
        let subject = &mut Thread::new(registers);
        if out.thread != *thread {
            return;
        }
        if exit.as_ref().is_some_and(|it| it.range.contains(&rip) && subject.admits(it)) {
            return self.end(out);
        }
        let Some(view) = find(views, rip, |it| &it.tap) else { return };
        if subject.admits(&views[view].tap) {
            // A register was changed by the instruction of this call that came before.
            let (before, writer) = match self.view.replace(view) {
                Some(_) => (self.registers[Rip], Writer::Instruction),
                None => (rip, Writer::None),
            };
            self.registers.clone_from(registers);
            self.look(out, before, writer, None);
        }
    }

    pub fn after_write(&mut self, out: Out, rip: u64, after: &Registers) {
        self.look(out, rip, Writer::Instruction, Some(after));
    }

    pub fn after_event(&mut self, out: Out, rip: u64, kind: Kind, after: Option<&Registers>) {
        let writer = match kind {
            Kind::Call(call, _) | Kind::Enter(call) | Kind::Return(call, _) => {
                Writer::System(call.number)
            }
            Kind::Signal(..) => Writer::Signal,
            Kind::Shared(_) => Writer::Other,
            Kind::Start | Kind::Instruction(_) | Kind::Switch(_) => Writer::Instruction,
        };
        self.look(out, rip, writer, after);
    }

    fn end(&mut self, mut out: Out) {
        out.send(What::Tap(0));
        *self = Self { has_new_watches: true, ..Self::new(Tracking::default()) };
    }

    /// Sends the value, unless it is as it was. The writer has the registers `after`.
    fn look(&mut self, mut out: Out, rip: u64, writer: Writer, after: Option<&Registers>) {
        let Some(index) = self.view else { return };
        let ([watched, noted], view) = (&mut self.sources, &self.tracking.views[index]);
        noted.clear();
        let subject = &mut Noting(Thread::new(&self.registers), noted);
        if let Some([address, word]) = self.tracking.anchor
            && subject.load(address, 8) != Some(word)
        {
            return self.end(out);
        }
        let (own, others) = view.tap.takes.split_at(view.watched.min(view.tap.takes.len()));
        let holds = view.until.as_ref().map(|it| it.run(subject).is_ok_and(|[_, top]| top != 0));
        match holds {
            None => _ = out.take(own, subject),
            Some(true) => _ = out.take(own, &mut subject.0),
            Some(false) => {}
        }
        if watched != noted {
            core::mem::swap(watched, noted);
            self.has_new_watches = true;
        }
        let (sent, value) = self.sent.get_or_insert_with(|| (usize::MAX, Vec::new()));
        if holds == Some(false) || (*sent == index && value == out.taken()) {
            return out.taken().clear();
        }
        *sent = index;
        value.clone_from(out.taken());
        out.take(others, &mut Thread::new(&self.registers));
        let Tracking { own, stack, .. } = &self.tracking;
        let is_own =
            own.get(own.partition_point(|it| it.end <= rip)).is_some_and(|it| it.start <= rip);
        if let Some(after) = after.filter(|_| !is_own) {
            out.take(stack, &mut Thread::new(after));
        }
        out.send(What::Value { view: view.tap.id, rip, writer });
    }
}
