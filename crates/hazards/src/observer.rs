//! Turns probes into accesses, and decides which of them count.
//!
//! The C runtime's own accesses race with nothing, but its atomic instructions order threads, which is
//! all that a mutex or a semaphore comes to. The locks of its heap and of the standard streams are
//! left out: they promise the program nothing, and would hide its races.

use crate::heap::{self, Heap};
use crate::{Access, Code, Detector, Hook, Misuse, Role};
use alloc::vec::Vec;
use core::ops::Range;
use hashbrown::HashMap;
use linux::Peek;
use translate::{Gates, MAX_INSTRUCTION, Traced};

const RAX: usize = 0;
const RSP: usize = 4;
const RSI: usize = 6;
const RDI: usize = 7;
const RIP: usize = 16;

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
    /// How it is meant.
    pub manner: Manner,
}

/// A call of the heap's that is under way.
#[derive(Clone, Copy)]
struct HeapCall {
    hook: Hook,
    rsp: u64,
    arguments: [u64; 2],
    /// Where the block in its first argument ended.
    end: u64,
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
    heap_calls: Vec<Option<HeapCall>>,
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
        // Near the end of a mapping, what can't be read is no part of it.
        let mut bytes = [0; MAX_INSTRUCTION];
        memory.peek(rip, &mut bytes);
        match self.known.get(&rip) {
            Some(known) if bytes.starts_with(known.traced.bytes()) => *known,
            _ => {
                let (role, hook) = (self.code.role(rip), self.code.hook(rip));
                let known =
                    Known { traced: Traced::at(bytes, rip), role, hook, manner: manner(role) };
                self.known.insert(rip, known);
                known
            }
        }
    }

    /// Changes how the instruction at `rip` is meant.
    pub fn set_manner(&mut self, rip: u64, manner: Manner) {
        self.known.entry(rip).and_modify(|known| known.manner = manner);
    }

    /// Whether `thread` is in a call of the heap's.
    #[inline]
    pub fn is_in_heap(&self, thread: u32) -> bool {
        self.heap_calls.get(thread as usize).is_some_and(Option::is_some)
    }

    /// The gates that `thread` must run with.
    #[inline]
    pub fn gates(&self, thread: u32) -> Gates {
        let returns = self.is_in_heap(thread);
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
        if let Some(&Some(call)) = self.heap_calls.get(thread as usize) {
            // A signal handler may have jumped out of it.
            let is_return = known.traced.is_return && registers[RSP] == call.rsp;
            if is_return || registers[RSP] > call.rsp && known.role == Role::Program {
                self.heap_calls[thread as usize] = None;
            }
            if is_return {
                self.leave_heap(call, registers[RAX], memory);
            }
            return None;
        }
        if let Some(hook) = known.hook {
            return self.enter(hook, access, registers, memory);
        }
        let mut misuse = None;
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
                misuse = self.heap.misuse(range.start, false);
            }
            if !self.detects || known.role == Role::Libc && self.code.is_libc_data(range.start) {
                return;
            }
            match known.manner {
                _ if known.traced.is_atomic => self.detector.atomic(access, range, true),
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
        self.code.role(address) == Role::Program
            && memory.peek(address.wrapping_sub(6), &mut before)
            && matches!(before, [_, 0xe8, ..] | [0xff, 0x15, ..])
    }

    fn enter(
        &mut self,
        hook: Hook,
        access: Access,
        registers: &[u64; 20],
        memory: &impl Peek,
    ) -> Option<Misuse> {
        let (rsp, arguments) = (registers[RSP], [registers[RDI], registers[RSI]]);
        let caller = word(rsp, memory);
        // When a thread ends, glibc frees again the blocks that it had cached.
        let is_checked = self.code.role(caller) != Role::Libc;
        let mut call = HeapCall { hook, rsp, arguments, end: 0, access };
        let mut misuse = None;
        match hook {
            Hook::Allocate | Hook::AllocateThrough => {}
            Hook::Free | Hook::Reallocate => {
                misuse = self.heap.misuse(arguments[0], true).filter(|_| is_checked);
                call.end = heap::block(arguments[0], memory).map_or(0, |block| block.end);
            }
            Hook::Exit | Hook::Join => return None,
            Hook::Lock | Hook::SpinLock | Hook::Wait | Hook::Touch => {
                return self.heap.misuse(arguments[0], false).filter(|_| is_checked);
            }
        }
        if hook == Hook::Free {
            self.give_up(&call, caller);
        }
        let index = access.thread as usize;
        self.heap_calls.resize(self.heap_calls.len().max(index + 1), None);
        self.heap_calls[index] = Some(call);
        misuse
    }

    fn give_up(&mut self, call: &HeapCall, caller: u64) {
        let block = call.arguments[0]..call.end;
        if block.is_empty() {
            return;
        }
        let by_caller = Access { rip: caller, ..call.access };
        if self.detects && self.code.role(caller) != Role::Libc {
            self.detector.free(by_caller, block.clone());
        }
        self.heap.free(block, by_caller);
    }

    fn leave_heap(&mut self, call: HeapCall, result: u64, memory: &impl Peek) {
        let [first, second] = call.arguments;
        let start = match call.hook {
            Hook::AllocateThrough if result & 0xffff_ffff == 0 => word(first, memory),
            Hook::Allocate | Hook::Reallocate => result,
            _ => 0,
        };
        if call.hook == Hook::Reallocate && start != first && (start != 0 || second == 0) {
            self.give_up(&call, word(call.rsp, memory));
        }
        heap::block(start, memory).into_iter().for_each(|block| self.renew(block));
    }
}
