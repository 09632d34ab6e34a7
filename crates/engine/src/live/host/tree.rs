//! The memory that all engines of a recording share.

use alloc::vec::Vec;
use core::mem::offset_of;
use core::ptr::without_provenance_mut;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};
use machine::layout::{SHARED, index};
use protocol::live::{DEBUGGED_UNTIL, STREAMS, TREE_SIZE, quarantine};
use recording::process::LogId;
use rustix::fd::BorrowedFd;
use rustix::io::{Errno, Result};
use rustix::mm::{self, MapFlags, ProtFlags};
use rustix::thread::futex::{self, Flags, Timespec};

/// How long a write to a recorded stream waits for the one before it. That one may be blocked,
/// stopped or killed, and none of those may hold up another process for long.
const OUTPUT_PATIENCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };

/// Where a recording is among its [`protocol::live::Bounds`].
#[derive(Clone, Copy)]
pub enum Phase {
    First,
    Entered,
    Returned,
}

#[repr(C)]
pub struct Tree {
    sequence: AtomicU64,
    _apart: [u64; 15],
    logs: AtomicU32,
    /// 0 if nobody is writing to a stream, 1 if one is, 2 if others wait too.
    writing: AtomicU32,
    writes: AtomicU64,
    /// Until when Ctrl-C is meant for a debugger.
    debugged_until: AtomicU64,
    phase: AtomicU32,
    _unused: [u8; 1892],
    quarantined: AtomicU32,
    lengths: [AtomicU32; 511],
    requests: [[AtomicU8; quarantine::MAX_LENGTH]; quarantine::MOST as usize],
    /// How far pipes and sockets have been read and written: a tag, and an offset below it.
    streams: [AtomicU64; STREAMS],
}

const _: () = assert!(
    offset_of!(Tree, debugged_until) as u64 == DEBUGGED_UNTIL
        && offset_of!(Tree, quarantined) as u64 == quarantine::COUNT
        && offset_of!(Tree, requests) as u64 == quarantine::place(0)
        && size_of::<Tree>() as u64 == TREE_SIZE
);

impl Tree {
    pub fn map(file: BorrowedFd) -> Result<&'static Self> {
        let (hint, access) =
            (without_provenance_mut(index(SHARED.start)), ProtFlags::READ | ProtFlags::WRITE);
        // SAFETY: it replaces nothing and is never unmapped, and any bytes are valid atomics.
        unsafe { Ok(&*mm::mmap(hint, index(TREE_SIZE), access, MapFlags::SHARED, file, 0)?.cast()) }
    }

    #[inline]
    pub fn next_sequence(&self, is_alone: bool) -> u64 {
        if is_alone {
            let sequence = self.sequence.load(Relaxed);
            self.sequence.store(sequence + 1, Relaxed);
            return sequence;
        }
        self.sequence.fetch_add(1, Relaxed)
    }

    /// The next, which stays so.
    #[inline]
    pub fn sequence(&self) -> u64 {
        self.sequence.load(Relaxed)
    }

    /// Counts `length` more bytes in one direction of a pipe or socket, and returns the offset of
    /// the first. The count is shared, since descriptors are. Where another stream has taken its
    /// slot, it goes on from what the caller has `known`, which is right unless others have used it
    /// since.
    #[inline]
    pub fn advance_stream(&self, conduit: u64, is_sent: bool, known: u64, length: u64) -> u64 {
        const OFFSET: u64 = (1 << 40) - 1;
        let key = (conduit ^ conduit >> 32).wrapping_mul(2) | u64::from(is_sent);
        let (slot, tag) = (index(key) % STREAMS, (key / STREAMS as u64).wrapping_add(1) << 40);
        let offset = |word: u64| {
            let ahead = word.wrapping_sub(known) & OFFSET;
            // It is behind if a process that knew less has taken the slot back.
            let is_valid = word & !OFFSET == tag && ahead < OFFSET / 2;
            known.wrapping_add(if is_valid { ahead } else { 0 })
        };
        let next = |word| Some(tag | offset(word).wrapping_add(length) & OFFSET);
        let (Ok(word) | Err(word)) = self.streams[slot].fetch_update(Relaxed, Relaxed, next);
        offset(word)
    }

    pub fn set_debugged_until(&self, time: u64) {
        self.debugged_until.store(time, Relaxed);
    }

    pub fn is_debugged(&self, now: u64) -> bool {
        now < self.debugged_until.load(Relaxed)
    }

    pub fn is_in(&self, phase: Phase) -> bool {
        self.phase.load(SeqCst) == phase as u32
    }

    /// Says whether it was in phase `from`.
    pub fn advance(&self, from: Phase, to: Phase) -> bool {
        self.phase.compare_exchange(from as u32, to as u32, SeqCst, SeqCst).is_ok()
    }

    /// How many requests are in quarantine.
    #[inline]
    pub fn quarantined(&self) -> usize {
        self.quarantined.load(SeqCst).min(quarantine::MOST) as usize
    }

    /// One of them.
    pub fn request(&self, index: usize) -> Vec<u8> {
        let length = self.lengths[index].load(SeqCst) as usize;
        self.requests[index].iter().take(length).map(|byte| byte.load(Relaxed)).collect()
    }

    pub fn next_log(&self) -> LogId {
        LogId(self.logs.fetch_add(1, Relaxed) + 1)
    }

    /// Waits for other writes to the recorded streams, so that the number which it returns is this
    /// one's true place among them. [`Self::end_output`] must follow.
    pub fn begin_output(&self) -> u64 {
        if self.writing.compare_exchange(0, 1, SeqCst, SeqCst).is_err() {
            while self.writing.swap(2, SeqCst) != 0
                && futex::wait(&self.writing, Flags::empty(), 2, Some(&OUTPUT_PATIENCE))
                    != Err(Errno::TIMEDOUT)
            {}
        }
        self.writes.fetch_add(1, SeqCst)
    }

    pub fn end_output(&self) {
        if self.writing.swap(0, SeqCst) == 2 {
            let _ = futex::wake(&self.writing, Flags::empty(), 1);
        }
    }
}
