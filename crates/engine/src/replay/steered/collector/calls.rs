//! Traces calls, with a shadow stack for each thread.
//!
//! A call begins at its function's entry, however the thread got there, so a tail call is a call
//! that shares its caller's return. It ends when the thread gives up the slot of its return
//! address: by a `ret`, or as the next `call` shows after an exception or a `longjmp`.

use super::outbox::{Out, Outbox, Thread};
use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use hashbrown::HashMap;
use machine::Register::{Rax, Rdx, Rip, Rsp};
use machine::host::memory;
use machine::{Registers, Transfer};
use protocol::enquiry::{Function, Reach, Role, Tracing, What, survivors};
use protocol::steer::Position;
use protocol::take::Taken;
use recording::event::Kind;

pub struct Tracer {
    tracing: Tracing,
    /// The functions, by the addresses of their entries.
    entries: HashMap<u64, usize>,
    /// The thread that ran last, and its stack.
    thread: u32,
    stack: Stack,
    others: BTreeMap<u32, Stack>,
}

#[derive(Default)]
struct Stack {
    frames: Vec<Frame>,
    /// How many of the first frames the timeline has been told of.
    told: usize,
    /// How many calls there have been, and how many of those it has been told or has the count of.
    calls: u64,
    accounted: u64,
    /// The highest line so far. Calls from before the enquiry lie above it.
    highest: u64,
}

struct Frame {
    entry: u64,
    role: Role,
    rsp: u64,
    /// Where its arguments are yet to be taken.
    body: Option<u64>,
    kept: [u64; 2],
    /// What the timeline is told of it, and how many calls came before.
    began: (Position, What),
    number: u64,
}

impl Tracer {
    pub fn new(tracing: Tracing) -> Self {
        let entered = tracing.functions.iter().zip(0..).filter(|it| it.0.body != 0);
        let entries = entered.map(|(it, index)| (it.range.start, index)).collect();
        Self { tracing, entries, thread: 0, stack: Stack::default(), others: BTreeMap::new() }
    }

    pub fn renew(self, tracing: Tracing) -> Self {
        let Self { thread, stack, others, .. } = self;
        Self { thread, stack, others, ..Self::new(tracing) }
    }

    pub fn instructions(&self) -> impl Iterator<Item = u64> {
        self.entries.iter().flat_map(|(&entry, &it)| [entry, self.tracing.functions[it].body])
    }

    /// Whether the calls and returns of `thread`, which runs now, matter.
    #[inline]
    pub fn looks_at(&mut self, thread: u32) -> bool {
        if thread != self.thread {
            let stack = self.others.remove(&thread).unwrap_or_default();
            let last = core::mem::replace(&mut self.stack, stack);
            self.others.insert(core::mem::replace(&mut self.thread, thread), last);
        }
        self.tracing.reach == Reach::Tree || !self.stack.frames.is_empty()
    }

    pub fn is_busy(&self) -> bool {
        let is_busy = |stack: &Stack| match &stack.frames[..] {
            [] => false,
            [.., outer, top] if top.role == Role::Library && top.rsp == outer.rsp => true,
            [.., top] => {
                self.tracing.reach != Reach::Tree || top.role == Role::Stream || top.body.is_some()
            }
        };
        self.others.values().chain([&self.stack]).any(is_busy)
    }

    #[inline]
    pub fn arrive(&mut self, mut out: Out, registers: &Registers) {
        let (rip, rsp) = (registers[Rip], registers[Rsp]);
        self.looks_at(out.thread);
        if let Some(&index) = self.entries.get(&rip) {
            self.enter(&mut out, index, registers);
        } else if let Some(frame) = self.stack.frames.last_mut()
            && frame.body.take_if(|body| *body == rip).is_some()
            && let Some(&index) = self.entries.get(&frame.entry)
        {
            let arguments = &self.tracing.functions[index].arguments;
            out.take(arguments, &mut Thread::new(registers)).send(What::Body);
        }
        match registers.transfer() {
            Some(Transfer::Call) => self.leave(&mut out, rsp.saturating_sub(7), None),
            Some(Transfer::Return) => self.leave(&mut out, rsp.saturating_add(1), Some(registers)),
            None => {}
        }
    }

    fn function_at(&self, address: u64) -> Option<&Function> {
        let all = &self.tracing.functions;
        let before = &all[..all.partition_point(|it| it.range.start <= address)];
        before.last().filter(|it| it.range.contains(&address))
    }

    #[inline]
    fn enter(&mut self, out: &mut Out, index: usize, registers: &Registers) {
        let (function, rsp) = (&self.tracing.functions[index], registers[Rsp]);
        let (top, entry, role) = (self.stack.frames.last(), function.range.start, function.role);
        let jumper = top.filter(|it| it.rsp == rsp);
        let caller = memory::word(rsp).unwrap_or(0);
        let is_own = |it: &Function| it.role == Role::Own;
        let is_direct = role == Role::Own
            || match jumper {
                Some(jumper) => jumper.role == Role::Own,
                None => self.function_at(caller.wrapping_sub(1)).is_some_and(is_own),
            };
        let counts = match role {
            Role::Own => true,
            Role::Library => is_direct,
            Role::Stream => {
                top.map_or(self.tracing.reach != Reach::Calls, |it| it.role != Role::Stream)
            }
        };
        // A loop may begin at the entry.
        if !counts || jumper.is_some_and(|it| it.entry == entry) {
            return;
        }
        let began = (out.at, What::Enter { function: function.id, rsp, caller, is_direct });
        let (body, number) = (Some(function.body).filter(|&it| it != entry), self.stack.calls);
        let mut frame = Frame { entry, role, rsp, body, kept: [0; 2], began, number };
        self.stack.calls += 1;
        if self.tracing.least == 0 {
            if body.is_none() {
                let mut taken =
                    &out.take(&function.arguments, &mut Thread::new(registers)).taken()[..];
                frame.kept = [(); 2].map(|()| Taken::next(&mut taken).word().unwrap_or(0));
            }
            out.send(began.1);
            (self.stack.told, self.stack.accounted) = (self.stack.told + 1, self.stack.calls);
        }
        self.stack.frames.push(frame);
    }

    /// The thread gives up its stack below `line`, by the `ret` that it is `returning` at or not.
    #[inline]
    fn leave(&mut self, out: &mut Out, line: u64, returning: Option<&Registers>) {
        let (stack, Tracing { least, reach, .. }) = (&mut self.stack, &self.tracing);
        let count = survivors(&stack.frames, line, |it| it.rsp);
        let may_end_older = *reach == Reach::Tree && count == 0 && line > stack.highest;
        if count == 0 {
            stack.highest = stack.highest.max(line);
        }
        let is_heavy = |it: &Frame| stack.calls - it.number >= *least;
        let heavy = stack.frames[count..].iter().take_while(|it| is_heavy(it)).count();
        if heavy > 0 || stack.told > count || may_end_older {
            stack.tell(out, count + heavy);
            let frames = self.stack.frames.iter().rev().take_while(|it| it.rsp + 1 == line);
            let results = returning.map(|registers| {
                // After a tail call into a library, only the user's function knows the result's
                // type.
                let (top, own) =
                    (frames.clone().next(), frames.skip(1).find(|it| it.role == Role::Own));
                for frame in top.into_iter().chain(own) {
                    let function =
                        self.entries.get(&frame.entry).map(|&it| &self.tracing.functions[it]);
                    let takes = function.map_or(&[][..], |it| &it.results);
                    out.take(takes, &mut Thread { registers, kept: frame.kept });
                }
                // A call from before the enquiry is taken to be of the function that returns.
                if let Some(function) = self.function_at(registers[Rip]).filter(|_| top.is_none()) {
                    out.take(&function.results, &mut Thread::new(registers));
                }
                [registers[Rax], registers[Rdx], registers.xmm[0][0], registers.xmm[1][0]]
            });
            out.send(What::Leave { line, results });
        }
        self.stack.frames.truncate(count);
        self.stack.told = self.stack.told.min(count);
    }

    pub fn after_event(&mut self, mut out: Out, kind: Kind) {
        let (Kind::Call(call, result) | Kind::Return(call, result)) = kind else { return };
        let is_wanted = self.looks_at(out.thread) || self.tracing.reach == Reach::Effects;
        let mut all = self.tracing.system_calls.iter();
        let Some((number, takes)) = all.find(|it| is_wanted && it.0 == call.number) else { return };
        self.stack.tell(&mut out, self.stack.frames.len());
        let mut registers = Registers::default();
        registers.values[..6].copy_from_slice(&call.args);
        registers.values[6] = result.cast_unsigned();
        out.take(takes, &mut Thread::new(&registers));
        out.send(What::System { number: *number, args: call.args, result });
    }

    pub fn retire(&mut self, mut out: Out) {
        self.looks_at(out.thread);
        self.leave(&mut out, u64::MAX, None);
        self.stack = Stack::default();
    }

    pub fn tell_all(&mut self, outbox: &mut Outbox, at: Position) {
        for (&thread, stack) in self.others.iter_mut().chain([(&self.thread, &mut self.stack)]) {
            stack.tell(&mut outbox.of(at, thread), stack.frames.len());
        }
    }
}

impl Stack {
    /// Tells of the first `count` frames, and gives the count of all other calls so far.
    #[inline]
    fn tell(&mut self, out: &mut Out, count: usize) {
        for frame in self.frames.get(self.told..count).unwrap_or_default() {
            let (mut out, omitted) = (out.back_at(frame.began.0), frame.number - self.accounted);
            if omitted > 0 {
                out.send(What::Omitted(omitted));
            }
            out.send(frame.began.1);
            self.accounted = frame.number + 1;
        }
        self.told = self.told.max(count);
        if self.calls > self.accounted {
            out.send(What::Omitted(self.calls - self.accounted));
            self.accounted = self.calls;
        }
    }
}
