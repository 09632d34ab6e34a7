//! The page that all engines of a recording share.

use core::ptr::without_provenance_mut;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicU32, AtomicU64};
use machine::layout::{SHARED, index};
use protocol::live::TREE_SIZE;
use recording::process::LogId;
use rustix::fd::BorrowedFd;
use rustix::io::{Errno, Result};
use rustix::mm::{self, MapFlags, ProtFlags};
use rustix::thread::futex::{self, Flags, Timespec};

/// How long a write to a recorded stream waits for the one before it. That one may be blocked,
/// stopped or killed, and none of those may hold up another process for long.
const OUTPUT_PATIENCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };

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
}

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

    pub fn set_debugged_until(&self, time: u64) {
        self.debugged_until.store(time, Relaxed);
    }

    pub fn is_debugged(&self, now: u64) -> bool {
        now < self.debugged_until.load(Relaxed)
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
