//! A byte stream through shared memory, from one writer to one reader, and a few words by which
//! either tells the other something without waking it.
//!
//! What the writer has published survives its death. Neither side trusts the other: bytes are
//! only ever copied, and positions are reduced to the ring's size.

#![allow(unsafe_code, reason = "the ring is memory that another process changes")]

use alloc::vec::Vec;
use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::fs::{self, MemfdFlags};
use rustix::io::{Errno, Result};
use rustix::mm::{self, MapFlags, ProtFlags};

/// How many unread bytes a ring holds.
pub const CAPACITY: usize = 2 << 20;
/// The size of a ring's mapping.
pub const SIZE: usize = size_of::<Positions>() + CAPACITY;

/// What the reader asks the writer to do when it next runs.
pub mod ask {
    /// Give its [`super::Usage`].
    pub const USAGE: u32 = 1;
    /// Log how far it has come.
    pub const PLACE: u32 = 2;
    /// Take a checkpoint.
    pub const CHECKPOINT: u32 = 4;
    /// Take one when its process is about to end.
    pub const PARTING: u32 = 8;
}

/// What the writer's process has used.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// Nanoseconds of the CPU.
    pub cpu: u64,
    /// The most pages that it has had at once.
    pub pages: u64,
}

/// Counts of all bytes so far, a cache line apart, the other words, and a proposal.
#[repr(C)]
struct Positions {
    published: AtomicU64,
    _apart: [u64; 15],
    consumed: AtomicU64,
    _further: [u64; 15],
    asked: AtomicU32,
    /// Where the latest checkpoint is. The reader stops there until it has been told of it.
    cut: AtomicU64,
    usage: [AtomicU64; 2],
    /// When the writer had a fault that may yet prove fatal, or 0.
    faulted: AtomicU64,
    _end: [u64; 11],
    /// What `published` was when the writer's threads last all waited for one another.
    stuck_at: AtomicU64,
    /// What `published` was when the proposal was made. It counts only while that is still so.
    proposed_at: AtomicU64,
    proposal_length: AtomicU64,
    proposal: [AtomicU64; 93],
}

struct Mapping(NonNull<Positions>);

// SAFETY: the mapping belongs to no thread, and is reached only through atomics and copies.
unsafe impl Send for Mapping {}

impl Mapping {
    fn new(file: BorrowedFd, hint: usize) -> Result<Self> {
        if fs::fstat(file)?.st_size.cast_unsigned() < SIZE as u64 {
            return Err(Errno::INVAL);
        }
        let access = ProtFlags::READ | ProtFlags::WRITE;
        let hint = ptr::without_provenance_mut(hint);
        // SAFETY: without MAP_FIXED this replaces nothing.
        let start = unsafe { mm::mmap(hint, SIZE, access, MapFlags::SHARED, file, 0) }?;
        NonNull::new(start.cast()).map(Self).ok_or(Errno::NOMEM)
    }

    fn positions(&self) -> &Positions {
        // SAFETY: it stays mapped while `self` lives, and any bytes are valid atomics.
        unsafe { self.0.as_ref() }
    }

    /// The one or two runs that hold `length` bytes from `position` on.
    fn runs(&self, position: u64, length: usize) -> [(*mut u8, usize); 2] {
        assert!(length <= CAPACITY);
        let data = self.0.as_ptr().wrapping_add(1).cast::<u8>();
        let offset = within_capacity(position % CAPACITY as u64);
        let first = length.min(CAPACITY - offset);
        [(data.wrapping_add(offset), first), (data, length - first)]
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: nothing borrowed from the mapping outlives `self`.
        let _ = unsafe { mm::munmap(self.0.as_ptr().cast(), SIZE) };
    }
}

fn within_capacity(count: u64) -> usize {
    usize::try_from(count).map_or(CAPACITY, |count| count.min(CAPACITY))
}

/// The engine's end.
pub struct Writer {
    mapping: Mapping,
    written: u64,
    /// The reader's position when last looked at, which spares its cache line.
    consumed: u64,
}

impl Writer {
    /// Makes a ring, mapped at `address` if that is free, and the descriptor for its reader.
    pub fn create(address: usize) -> Result<(Self, OwnedFd)> {
        let file = fs::memfd_create(c"backspin-ring", MemfdFlags::CLOEXEC)?;
        fs::ftruncate(&file, SIZE as u64)?;
        let mapping = Mapping::new(file.as_fd(), address)?;
        Ok((Self { mapping, written: 0, consumed: 0 }, file))
    }

    /// How many bytes were written so far.
    pub fn written(&self) -> u64 {
        self.written
    }

    /// Which of `asks` are outstanding.
    #[inline]
    pub fn asked(&self, asks: u32) -> u32 {
        self.mapping.positions().asked.load(Ordering::Relaxed) & asks
    }

    /// Takes `asks` as answered, and says which were outstanding.
    pub fn answer(&self, asks: u32) -> u32 {
        self.mapping.positions().asked.fetch_and(!asks, Ordering::Relaxed) & asks
    }

    /// Answers [`ask::USAGE`].
    pub fn set_usage(&self, Usage { cpu, pages }: Usage) {
        let words = self.mapping.positions().usage.iter();
        words.zip([cpu, pages]).for_each(|(word, value)| word.store(value, Ordering::Relaxed));
    }

    /// Sets what [`Reader::faulted`] gives.
    pub fn set_faulted(&self, time: Option<u64>) {
        self.mapping.positions().faulted.store(time.unwrap_or(0), Ordering::Relaxed);
    }

    /// Holds the reader up here, until it calls [`Reader::pass_cut`].
    pub fn cut(&self) {
        self.mapping.positions().cut.store(self.written, Ordering::Release);
    }

    /// Says that all threads wait for one another, which holds until more is written.
    pub fn set_stuck(&self) {
        self.mapping.positions().stuck_at.store(self.written, Ordering::Relaxed);
    }

    /// Makes `bytes` the end of the stream, if they are few and nothing else is ever written.
    pub fn propose(&mut self, bytes: &[u8]) {
        let positions = self.mapping.positions();
        let Some(room) = positions.proposal.get(..=bytes.len() / 8) else { return };
        let (words, rest) = bytes.as_chunks();
        let last = rest.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
        let words = words.iter().map(|word| u64::from_le_bytes(*word)).chain([last]);
        room.iter().zip(words).for_each(|(to, word)| to.store(word, Ordering::Relaxed));
        positions.proposal_length.store(bytes.len() as u64, Ordering::Relaxed);
        positions.proposed_at.store(self.written, Ordering::Release);
    }

    /// Publishes all of `bytes`, or none and returns false if there is no room for them.
    #[inline]
    pub fn write(&mut self, bytes: &[u8]) -> bool {
        let end = self.written + bytes.len() as u64;
        if end.wrapping_sub(self.consumed) > CAPACITY as u64 {
            self.consumed = self.mapping.positions().consumed.load(Ordering::Acquire);
            if end.wrapping_sub(self.consumed) > CAPACITY as u64 {
                return false;
            }
        }
        let [(first, split), (second, rest)] = self.mapping.runs(self.written, bytes.len());
        // SAFETY: both runs lie in the mapping, and together are as long as `bytes`.
        unsafe {
            ptr::copy_nonoverlapping(bytes.as_ptr(), first, split);
            if rest > 0 {
                ptr::copy_nonoverlapping(bytes.as_ptr().add(split), second, rest);
            }
        }
        self.written = end;
        self.mapping.positions().published.store(end, Ordering::Release);
        true
    }
}

/// The supervisor's end.
pub struct Reader {
    mapping: Mapping,
    consumed: u64,
    /// The last cut that it has passed.
    passed: u64,
}

impl Reader {
    /// Maps the ring that a writer made. The descriptor may then be closed.
    pub fn open(file: BorrowedFd) -> Result<Self> {
        Ok(Self { mapping: Mapping::new(file, 0)?, consumed: 0, passed: 0 })
    }

    /// How many bytes were read so far.
    pub fn consumed(&self) -> u64 {
        self.consumed
    }

    /// Makes `asks` outstanding, or takes them back.
    pub fn set_asked(&self, asks: u32, is_asked: bool) {
        let asked = &self.mapping.positions().asked;
        if is_asked {
            asked.fetch_or(asks, Ordering::Relaxed);
        } else {
            asked.fetch_and(!asks, Ordering::Relaxed);
        }
    }

    /// The last answer to [`ask::USAGE`].
    pub fn usage(&self) -> Usage {
        let [cpu, pages] = self.mapping.positions().usage.each_ref();
        Usage { cpu: cpu.load(Ordering::Relaxed), pages: pages.load(Ordering::Relaxed) }
    }

    /// When the writer had a fault that may yet prove fatal.
    pub fn faulted(&self) -> Option<u64> {
        Some(self.mapping.positions().faulted.load(Ordering::Relaxed)).filter(|&time| time > 0)
    }

    /// Whether all threads waited for one another after all that has been read.
    pub fn is_stuck(&self) -> bool {
        self.consumed > 0
            && self.mapping.positions().stuck_at.load(Ordering::Relaxed) == self.consumed
    }

    /// Goes on past the cut that [`Self::drain`] has come to.
    pub fn pass_cut(&mut self) {
        self.passed = self.consumed;
    }

    /// What the writer proposed last, if that follows what has been read and still counts.
    pub fn proposal(&self) -> Vec<u8> {
        let positions = self.mapping.positions();
        let is_current = |count: &AtomicU64| count.load(Ordering::Acquire) == self.consumed;
        if !is_current(&positions.proposed_at) {
            return Vec::new();
        }
        let length = within_capacity(positions.proposal_length.load(Ordering::Acquire));
        let words = positions.proposal.iter().map(|word| word.load(Ordering::Acquire));
        let bytes = words.flat_map(u64::to_le_bytes).take(length).collect();
        // The next is made only after more has been published.
        if is_current(&positions.published) { bytes } else { Vec::new() }
    }

    /// Moves all that is published before the next cut to the end of `into`. It ends with a whole
    /// entry, and with a whole event unless that event is very long.
    pub fn drain(&mut self, into: &mut Vec<u8>) {
        let published = self.mapping.positions().published.load(Ordering::Acquire);
        let cut = self.mapping.positions().cut.load(Ordering::Acquire);
        let end = if cut > self.passed { published.min(cut) } else { published };
        let length = within_capacity(end.wrapping_sub(self.consumed));
        into.reserve(length);
        for (run, length) in self.mapping.runs(self.consumed, length) {
            // SAFETY: the run lies in the mapping, and `into` has room for both.
            unsafe {
                ptr::copy_nonoverlapping(run, into.as_mut_ptr().add(into.len()), length);
                into.set_len(into.len() + length);
            }
        }
        self.consumed += length as u64;
        self.mapping.positions().consumed.store(self.consumed, Ordering::Release);
    }
}
