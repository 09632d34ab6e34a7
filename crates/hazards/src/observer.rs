//! Turns probes into accesses, and decides which of them count.
//!
//! The C runtime's own accesses race with nothing, but its atomic instructions order threads, which
//! is all that a mutex or a semaphore comes to. The locks of its heap and of the standard streams
//! are left out: they promise the program nothing, and would hide its races.

use crate::Routine::{CopyText, ReadText, ReadTexts, WriteText};
use crate::heap::{self, Heap};
use crate::{Access, Code, Detector, Hook, Misuse, Race, Role, Routine};
use alloc::vec::Vec;
use core::ops::Range;
use hashbrown::HashMap;
use linux::Peek;
use translate::{Gates, MAX_INSTRUCTION, Traced};

const RAX: usize = 0;
const RDX: usize = 2;
const RSP: usize = 4;
const RSI: usize = 6;
const RDI: usize = 7;
const RIP: usize = 16;
/// The addresses around the stack pointer that are taken for a thread's own frames: so many below
/// it, and so many in all.
const RED_ZONE: u64 = 128;
const OWN_FRAMES: u64 = 64 << 10;
/// An access that is longer than this may be a runaway, which a fault will cut short.
const LONG_ACCESS: u64 = 64 << 10;
/// With a stream's address, it names the channel of that stream's lock.
const STREAM_CHANNEL: u64 = 1 << 63;

/// How an instruction with no lock prefix is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Manner {
    /// As an ordinary access.
    Plain,
    /// As an atomic load or store.
    Atomic,
    /// As one that may race, and whose result is thrown away if it did.
    Tolerant,
}

/// What is known of an instruction.
#[derive(Clone, Copy, Debug)]
pub struct Known {
    /// What it does.
    pub traced: Traced,
    /// Whose it is.
    pub role: Role,
    /// The function that begins with it.
    pub hook: Option<Hook>,
    /// The routine that does.
    pub routine: Option<Routine>,
    /// How it is meant. For a routine, how its call is.
    pub manner: Manner,
    is_text: bool,
}

#[derive(Clone, Copy)]
enum Callee {
    Heap(Hook),
    Routine(Routine),
}

/// A call that is under way, and whose insides are not observed.
#[derive(Clone, Copy)]
struct Call {
    callee: Callee,
    rsp: u64,
    arguments: [u64; 2],
    /// Where the block in its first argument ended.
    end: u64,
    /// It is put down to the call's return address.
    access: Access,
}

/// Follows the threads of one address space.
#[derive(Default)]
pub struct Observer {
    /// It must be told of threads, and of what they send through the kernel.
    pub detector: Detector,
    /// Whether races are looked for. The heap is followed either way.
    pub detects: bool,
    code: Code,
    known: HashMap<u64, Known>,
    heap: Heap,
    calls: Vec<Option<Call>>,
}

fn word(address: u64, memory: &impl Peek) -> u64 {
    let mut bytes = [0; 8];
    if memory.peek(address, &mut bytes) { u64::from_le_bytes(bytes) } else { 0 }
}

impl Observer {
    /// What it knows of the mapped files.
    pub fn code(&self) -> &Code {
        &self.code
    }

    /// Replaces that.
    pub fn set_code(&mut self, code: Code) {
        self.code = code;
        self.known.clear();
    }

    /// The instruction at `rip`. `manner` is asked only if that is new.
    #[inline]
    pub fn know(
        &mut self,
        rip: u64,
        memory: &impl Peek,
        manner: impl FnOnce(Role) -> Manner,
    ) -> Known {
        match self.known.get(&rip) {
            Some(known) if known.is_text => *known,
            _ => self.decode(rip, memory, manner),
        }
    }

    fn decode(
        &mut self,
        rip: u64,
        memory: &impl Peek,
        manner: impl FnOnce(Role) -> Manner,
    ) -> Known {
        // Near the end of a mapping, what can't be read is no part of it.
        let mut bytes = [0; MAX_INSTRUCTION];
        memory.peek(rip, &mut bytes);
        if let Some(known) = self.known.get(&rip).filter(|it| bytes.starts_with(it.traced.bytes()))
        {
            return *known;
        }
        let (role, hook, is_text) =
            (self.code.role(rip), self.code.hook(rip), self.code.is_text(rip));
        let (traced, routine) = (Traced::at(bytes, rip), self.code.routine(rip));
        let known = Known { traced, role, hook, routine, manner: manner(role), is_text };
        self.known.insert(rip, known);
        known
    }

    /// Changes how the instruction at `rip` is meant.
    pub fn set_manner(&mut self, rip: u64, manner: Manner) {
        self.known.entry(rip).and_modify(|known| known.manner = manner);
    }

    /// Whether `thread` is in a call of the heap's, or in a [`Routine`].
    #[inline]
    pub fn is_in_call(&self, thread: u32) -> bool {
        self.calls.get(thread as usize).is_some_and(Option::is_some)
    }

    /// The gates that `thread` must run with.
    #[inline]
    pub fn gates(&self, thread: u32) -> Gates {
        let returns = self.is_in_call(thread);
        Gates { accesses: self.detects && !returns, returns }
    }

    /// `range` is new memory: it has been mapped, or is the stack of a new thread.
    pub fn renew(&mut self, range: Range<u64>) {
        self.heap.reuse(range.clone());
        self.detector.forget(range);
    }

    /// `thread` has ended, and the kernel would clear its id at `address` for whoever joins it.
    pub fn retire(&mut self, thread: u32, address: u64) {
        let access = Access { thread, rip: 0, when: 0, writes: true };
        let is_strict = core::mem::take(&mut self.detector.is_strict);
        self.detector.atomic(access, address..address.saturating_add(4), false);
        self.detector.is_strict = is_strict;
    }

    /// `thread` has come back from waiting on the futex at `address`, or else is about to wake
    /// those who wait there.
    pub fn futex(&mut self, thread: u32, address: u64, has_waited: bool) {
        if !self.is_in_call(thread) && !self.code.is_libc_data(address) {
            let access = Access { thread, rip: 0, when: 0, writes: !has_waited };
            self.detector.atomic(access, address..address.saturating_add(4), has_waited);
        }
    }

    /// `thread` is about to execute `known`. Its [`Self::gates`] may change.
    #[inline]
    pub fn observe(
        &mut self,
        (thread, when): (u32, u64),
        known: &Known,
        registers: &[u64; 20],
        memory: &impl Peek,
    ) -> Option<Misuse> {
        let access = Access { thread, rip: registers[RIP], when, writes: true };
        if let Some(&Some(call)) = self.calls.get(thread as usize) {
            // A signal handler may have jumped out of it.
            let is_return = known.traced.is_return && registers[RSP] == call.rsp;
            if is_return || registers[RSP] > call.rsp && known.role == Role::Program {
                self.calls[thread as usize] = None;
            }
            if is_return {
                self.leave(call, registers[RAX], memory);
            }
            return None;
        }
        let mut misuse = None;
        if known.hook.is_some() || known.routine.is_some() {
            misuse = self.enter(known, access, registers, memory);
            if self.is_in_call(thread) {
                return misuse;
            }
        }
        known.traced.touches(registers, |touch| {
            let (access, range) = (Access { writes: touch.writes, ..access }, touch.range);
            // glibc's string functions call nothing, write exactly, and read beyond the end.
            let is_programs = match known.role {
                Role::Program => true,
                Role::Libc if touch.writes && !known.traced.is_atomic => {
                    let is_direct = || self.is_programs_call(word(registers[RSP], memory), memory);
                    range.start.wrapping_sub(registers[RDI]) < 256 && is_direct()
                }
                Role::Libc | Role::Support => false,
            };
            if is_programs && !range.is_empty() && misuse.is_none() {
                misuse = self.check_heap(access, range.start, false);
            }
            if !self.detects || known.role == Role::Libc && self.code.is_libc_data(range.start) {
                return;
            }
            // Unoptimised code keeps the arguments of an atomic operation on the stack.
            let is_own =
                range.start.wrapping_sub(registers[RSP]).wrapping_add(RED_ZONE) < OWN_FRAMES;
            match known.manner {
                _ if known.traced.is_atomic => self.detector.atomic(access, range, true),
                _ if is_runaway(&range, memory) => {}
                Manner::Atomic if is_own && !self.detector.is_strict => {
                    self.detector.fleeting(access, range, touch.reads)
                }
                Manner::Atomic => self.detector.atomic(access, range, touch.reads),
                Manner::Plain if is_programs => self.detector.plain(access, range),
                Manner::Plain | Manner::Tolerant => self.detector.unchecked(access, range),
            }
        });
        misuse
    }

    /// Whether `address` is where a call of the program's returns to.
    fn is_programs_call(&self, address: u64, memory: &impl Peek) -> bool {
        let mut before = [0; 6];
        self.code.is_text(address)
            && self.code.role(address) == Role::Program
            && memory.peek(address.wrapping_sub(6), &mut before)
            && matches!(before, [_, 0xe8, ..] | [0xff, 0x15, ..])
    }

    /// If `address` is in a freed block, `access` may race with the call that freed that.
    #[inline]
    fn check_heap(&mut self, access: Access, address: u64, is_free: bool) -> Option<Misuse> {
        let misuse = self.heap.misuse(address, is_free)?;
        if self.detects {
            let race = Race { address, earlier: misuse.freed, later: access };
            self.detector.suspect(race, self.heap.epoch(&misuse));
        }
        Some(misuse)
    }

    fn enter(
        &mut self,
        known: &Known,
        access: Access,
        registers: &[u64; 20],
        memory: &impl Peek,
    ) -> Option<Misuse> {
        let (rsp, arguments) = (registers[RSP], [registers[RDI], registers[RSI]]);
        let callee = known.hook.map(Callee::Heap).or(known.routine.map(Callee::Routine))?;
        let access = Access { rip: word(rsp, memory), ..access };
        let caller = self.code.role(access.rip);
        let mut call = Call { callee, rsp, arguments, end: 0, access };
        let mut misuse = None;
        match callee {
            Callee::Heap(Hook::Allocate | Hook::AllocateThrough) => {}
            // By the time that `realloc` returns, another thread may have been given the old block.
            Callee::Heap(Hook::Free | Hook::Reallocate) => {
                // When a thread ends, glibc frees again the blocks that it had cached.
                if caller != Role::Libc {
                    misuse = self.check_heap(access, arguments[0], true);
                }
                call.end = heap::block(arguments[0], memory).map_or(0, |block| block.end);
                self.give_up(&call, caller);
            }
            Callee::Heap(Hook::Exit | Hook::Join) => return None,
            Callee::Heap(Hook::Lock | Hook::SpinLock | Hook::Wait | Hook::Touch) => {
                return self.heap.misuse(arguments[0], false).filter(|_| caller != Role::Libc);
            }
            Callee::Routine(_) if caller != Role::Program || !self.detects => return None,
            Callee::Routine(routine) if known.manner == Manner::Plain => {
                misuse = self.begin_routine(routine, &call, registers[RDX], memory);
            }
            Callee::Routine(_) => {}
        }
        // These may take locks and allocate, which has to be seen.
        if let Callee::Routine(ReadText | ReadTexts | WriteText | CopyText) = callee {
            return misuse;
        }
        let index = access.thread as usize;
        self.calls.resize(self.calls.len().max(index + 1), None);
        self.calls[index] = Some(call);
        misuse
    }

    fn begin_routine(
        &mut self,
        routine: Routine,
        call: &Call,
        length: u64,
        memory: &impl Peek,
    ) -> Option<Misuse> {
        let [first, second] = call.arguments;
        let is_counted = matches!(routine, Routine::Copy | Routine::Fill | Routine::Compare);
        let length = if is_counted { length } else { 1 };
        let touched: &[_] = match routine {
            Routine::Copy | CopyText => &[(second, false), (first, true)],
            Routine::Fill | WriteText => &[(first, true)],
            Routine::Compare | ReadTexts => &[(first, false), (second, false)],
            Routine::Measure | ReadText => &[(first, false)],
            Routine::LockStream => &[],
            Routine::UnlockStream => {
                self.detector.send(call.access.thread, STREAM_CHANNEL | first);
                &[]
            }
        };
        let mut misuse = None;
        for &(start, writes) in touched {
            let range = start..start.saturating_add(length);
            misuse = misuse.or(self.touch(Access { writes, ..call.access }, range, memory));
        }
        misuse
    }

    /// A routine's plain access.
    fn touch(&mut self, access: Access, range: Range<u64>, memory: &impl Peek) -> Option<Misuse> {
        if range.is_empty() || is_runaway(&range, memory) {
            return None;
        }
        let misuse = self.check_heap(access, range.start, false);
        self.detector.plain(access, range);
        misuse
    }

    fn give_up(&mut self, call: &Call, caller: Role) {
        let block = call.arguments[0]..call.end;
        if block.is_empty() {
            return;
        }
        if self.detects && caller != Role::Libc {
            self.detector.free(call.access, block.clone());
        }
        self.heap.free(block, call.access, self.detector.epoch(call.access.thread));
    }

    fn leave(&mut self, call: Call, result: u64, memory: &impl Peek) {
        let [first, second] = call.arguments;
        let start = match call.callee {
            Callee::Heap(Hook::AllocateThrough) if result & 0xffff_ffff == 0 => word(first, memory),
            Callee::Heap(Hook::Reallocate) if result == 0 && second != 0 => first,
            Callee::Heap(Hook::Allocate | Hook::Reallocate) => result,
            Callee::Routine(Routine::Measure) => {
                let text = first..first.saturating_add(result).saturating_add(1);
                self.touch(Access { writes: false, ..call.access }, text, memory);
                return;
            }
            Callee::Routine(Routine::LockStream) => {
                return self.detector.receive(call.access.thread, STREAM_CHANNEL | first);
            }
            _ => return,
        };
        heap::block(start, memory).into_iter().for_each(|block| self.renew(block));
    }
}

#[inline]
fn is_runaway(range: &Range<u64>, memory: &impl Peek) -> bool {
    range.end - range.start > LONG_ACCESS && !memory.peek(range.end - 1, &mut [0])
}
