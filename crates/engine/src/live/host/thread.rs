//! Host threads, one for each guest thread, and the signals that reach them.
//!
//! Each has a slot of addresses: its [`HostThread`], a signal stack, a stack, and room for scratch
//! memory. The handler only queues a signal, and finds the queue from its own stack pointer.

use super::baton::Seat;
use super::cue::Cue;
use super::kernel;
use alloc::boxed::Box;
use alloc::vec::Vec;
use core::arch::asm;
use core::ops::Range;
use core::ptr::{self, with_exposed_provenance};
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicU32, AtomicU64};
use linux::signal::{Info, bit};
use linux_raw_sys::general::{__NR_clone, __NR_exit, __NR_set_tid_address, CLONE_CHILD_CLEARTID};
use machine::host::mapping;
use machine::host::signals::{self, Context, Disposition, FAULTS};
use machine::layout::{STACKS, index};
use rustix::io::{Errno, Result};
use rustix::mm::ProtFlags;

const SLOT: u64 = 8 << 20;
const SIGNAL_STACK: Range<u64> = 16 << 10..64 << 10;
const STACK_END: u64 = 256 << 10;

/// How many slots are looked at for a free one before another is made.
const SEARCH: usize = 64;

/// How many slots are mapped.
static SLOTS: AtomicU64 = AtomicU64::new(0);

/// What a host thread shares with its signal handler and with the kernel. Zeros are a valid one.
#[repr(C)]
pub struct HostThread {
    /// Not 0 if signals were queued, or the host's mask is not the guest's.
    attention: AtomicU32,
    /// The kernel clears it when the thread has left the address space.
    alive: AtomicU32,
    pub seat: Seat,
    pub cue: Cue,
    queued: AtomicU64,
    infos: [[AtomicU64; 16]; 64],
}

impl HostThread {
    pub(super) fn attention(&self) -> &AtomicU32 {
        &self.attention
    }

    #[inline]
    pub fn needs_attention(&self) -> bool {
        self.attention.load(SeqCst) != 0
    }

    pub fn set_attention(&self, needed: bool) {
        self.attention.store(needed.into(), SeqCst);
    }

    /// The signals that wait to be delivered. The host must keep them blocked until then.
    pub fn queued(&self) -> u64 {
        self.queued.load(SeqCst)
    }

    /// Takes the lowest queued signal among `signals`.
    pub fn dequeue(&self, signals: u64) -> Option<Info> {
        self.peek(signals).inspect(|info| _ = self.queued.fetch_and(!bit(info.signal()), SeqCst))
    }

    /// The same, but it stays queued.
    pub fn peek(&self, signals: u64) -> Option<Info> {
        let lowest = (self.queued() & signals).trailing_zeros();
        let mut info = Info([0; 128]);
        for (to, word) in info.0.as_chunks_mut().0.iter_mut().zip(self.infos.get(lowest as usize)?)
        {
            *to = word.load(Relaxed).to_le_bytes();
        }
        Some(info)
    }

    pub fn is_alive(&self) -> bool {
        self.alive.load(SeqCst) != 0
    }

    /// A small number that no other living thread has.
    pub fn number(&self) -> u64 {
        (self.slot() - STACKS.start) / SLOT
    }

    /// Where its scratch memory belongs.
    pub fn scratch_home(&self) -> Range<u64> {
        self.slot() + STACK_END..self.slot() + SLOT
    }

    /// Makes this the calling thread, as far as signals and its end go.
    pub fn attach(&'static self) {
        kernel::call(__NR_set_tid_address, &[self.alive.as_ptr() as u64]);
        // SAFETY: the slot is this thread's until it has left the address space.
        unsafe {
            signals::set_stack(self.slot() + SIGNAL_STACK.start..self.slot() + SIGNAL_STACK.end)
        };
    }

    fn slot(&self) -> u64 {
        ptr::from_ref(self) as u64
    }

    /// # Safety
    /// `address` must be in a slot that is mapped, as each is for ever once it has been.
    unsafe fn at(address: u64) -> &'static Self {
        // SAFETY: every slot begins with one.
        unsafe { &*with_exposed_provenance(index(address & !(SLOT - 1))) }
    }
}

/// Shows `visit` the seat of each thread that has ended.
pub fn deaths(visit: &mut dyn FnMut(&Seat)) {
    // SAFETY: so many slots are mapped.
    let threads =
        (0..SLOTS.load(SeqCst)).map(|i| unsafe { HostThread::at(STACKS.start + i * SLOT) });
    threads.filter(|thread| !thread.is_alive()).for_each(|thread| visit(&thread.seat));
}

/// The handler of every signal that the engine catches.
pub extern "C" fn handler(signal: u32, info: &[u8; 128], context: &mut Context) {
    if signals::is_fault(&Info(*info)) {
        if !signals::intercept(&Info(*info), context) {
            crate::process::say(format_args!(
                "internal error: the engine faulted at {:#x}",
                context.rip
            ));
            signals::set_disposition(signal, Disposition::Default, 0);
        }
        return;
    }
    // SAFETY: the kernel put the context on the signal stack, or on the stack of a new thread that
    // has none yet. Both are in the thread's slot.
    let thread = unsafe { HostThread::at(ptr::from_mut(context) as u64) };
    for (word, from) in thread.infos[signal as usize - 1].iter().zip(info.as_chunks().0) {
        word.store(u64::from_le_bytes(*from), Relaxed);
    }
    thread.queued.fetch_or(bit(signal), SeqCst);
    thread.set_attention(true);
    // Later signals stay with the kernel, which knows their order and which thread may take them.
    context.mask = !FAULTS;
    context.rip = kernel::after_signal(context.rip);
}

/// The slots, each with the `T` of the thread that had it last. A thread that executes a program
/// can't clean up after itself, so that is dropped only when the slot is used again.
pub struct Slots<T> {
    slots: Vec<(&'static HostThread, *mut T)>,
    cursor: usize,
}

impl<T> Slots<T> {
    pub fn new() -> Self {
        Self { slots: Vec::new(), cursor: 0 }
    }

    /// Takes a free slot, and keeps there what `make` makes for it.
    pub fn occupy(&mut self, make: impl FnOnce(&'static HostThread) -> T) -> Result<Occupied<T>> {
        let count = self.slots.len();
        let mut candidates = (self.cursor..).take(SEARCH.min(count)).map(|i| i % count);
        let number = match candidates
            .find(|&i| !self.slots[i].0.is_alive() && self.slots[i].0.seat.is_empty())
        {
            Some(number) => number,
            None => self.grow()?,
        };
        self.cursor = if number == count { self.cursor + SEARCH } else { number };
        let (thread, value) = &mut self.slots[number];
        if !value.is_null() {
            // SAFETY: it came from a box, and the only thread that used it is gone.
            drop(unsafe { Box::from_raw(core::mem::take(value)) });
        }
        thread.alive.store(1, SeqCst);
        thread.queued.store(0, SeqCst);
        thread.set_attention(true);
        *value = Box::into_raw(Box::new(make(thread)));
        Ok(Occupied { thread, value: *value })
    }

    fn grow(&mut self) -> Result<usize> {
        let start = STACKS.start + self.slots.len() as u64 * SLOT;
        if start >= STACKS.end {
            return Err(Errno::AGAIN);
        }
        mapping::claim(&(start..start + STACK_END), ProtFlags::READ | ProtFlags::WRITE)?;
        // SAFETY: it has just been mapped.
        self.slots.push((unsafe { HostThread::at(start) }, ptr::null_mut()));
        SLOTS.fetch_add(1, SeqCst);
        Ok(self.slots.len() - 1)
    }

    /// Frees every slot but that of `survivor`.
    ///
    /// # Safety
    /// The other threads must not exist, as in a forked child.
    unsafe fn keep_only(&mut self, survivor: &HostThread) {
        for (thread, _) in self.slots.iter().filter(|(thread, _)| !ptr::eq(*thread, survivor)) {
            thread.alive.store(0, SeqCst);
            thread.seat.vacate();
        }
    }

    /// Copies something out of each living thread's value but the `caller`'s, until one has it.
    pub fn find_other<R: 'static>(
        &self,
        caller: &HostThread,
        look: impl Fn(&T) -> Option<R>,
    ) -> Option<R> {
        self.others(caller).find_map(look)
    }

    /// Each living thread's value but the `caller`'s.
    pub fn others(&self, caller: &HostThread) -> impl Iterator<Item = &T> {
        let others = self
            .slots
            .iter()
            .filter(move |(thread, _)| thread.is_alive() && !ptr::eq(*thread, caller));
        // SAFETY: the value lives as long as its thread, which doesn't change it without the baton.
        // Whoever has the slots has that.
        others.map(|(_, value)| unsafe { &**value })
    }

    /// Copies the process with `flags`, which share no memory. Returns what `clone` does.
    pub fn fork(&mut self, caller: &'static HostThread, flags: u64, pidfd: &mut i32) -> i64 {
        let result = kernel::call(__NR_clone, &[flags, 0, ptr::from_mut(pidfd) as u64]);
        if result == 0 {
            // SAFETY: this is a forked child.
            unsafe { self.keep_only(caller) };
            caller.attach();
        }
        result
    }
}

/// A slot that no thread uses yet.
pub struct Occupied<T> {
    pub thread: &'static HostThread,
    value: *mut T,
}

impl<T> Occupied<T> {
    /// Gives the slot to the first thread, which keeps its own stack.
    pub fn adopt(self) -> &'static mut T {
        self.thread.attach();
        // SAFETY: it is dropped only once this thread is gone.
        unsafe { &mut *self.value }
    }

    /// Starts a thread that shares our memory, with `clone` and `flags`. Returns what `clone` does.
    /// It doesn't allocate.
    pub fn spawn(self, flags: u64, pidfd: &mut i32, entry: extern "C" fn(&mut T) -> !) -> i64 {
        let result: i64;
        // SAFETY: the child runs on the slot's stack, has the only use of the value, and never
        // comes back here. The kernel writes only `pidfd` and `alive`.
        unsafe {
            asm!(
                "syscall",
                "test eax, eax",
                "jnz 2f",
                "mov rdi, r12",
                "call r13",
                "2:",
                inlateout("rax") u64::from(__NR_clone) => result,
                in("rdi") flags | u64::from(CLONE_CHILD_CLEARTID),
                in("rsi") self.thread.slot() + STACK_END,
                in("rdx") pidfd,
                in("r10") &self.thread.alive,
                in("r12") self.value,
                in("r13") entry,
                out("rcx") _, out("r11") _,
            );
        }
        if result < 0 {
            self.thread.alive.store(0, SeqCst);
        }
        result
    }
}

/// Ends the calling thread.
pub fn exit(status: u64) -> ! {
    loop {
        kernel::call(__NR_exit, &[status]);
    }
}
