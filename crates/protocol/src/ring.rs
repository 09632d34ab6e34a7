//! A byte stream through shared memory, from one writer to one reader.
//!
//! What the writer has published survives its death. Neither side trusts the other: bytes are
//! only ever copied, and positions are reduced to the ring's size.

#![allow(unsafe_code, reason = "the ring is memory that another process changes")]

use alloc::vec::Vec;
use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicU8, AtomicU64, Ordering};
use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::fs::{self, MemfdFlags};
use rustix::io::{Errno, Result};
use rustix::mm::{self, MapFlags, ProtFlags};

/// How many unread bytes a ring holds.
pub const CAPACITY: usize = 2 << 20;
/// The size of a ring's mapping.
pub const SIZE: usize = size_of::<Positions>() + CAPACITY;

/// Counts of all bytes so far, a cache line apart, and a proposal.
#[repr(C)]
struct Positions {
    published: AtomicU64,
    _apart: [u64; 15],
    consumed: AtomicU64,
    _end: [u64; 15],
    /// What `published` was when the proposal was made. It counts only while that is still so.
    proposed_at: AtomicU64,
    proposal_length: AtomicU64,
    proposal: [AtomicU8; 752],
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

    /// Makes `bytes` the end of the stream, if they are few and nothing else is ever written.
    pub fn propose(&mut self, bytes: &[u8]) {
        let positions = self.mapping.positions();
        let Some(room) = positions.proposal.get(..bytes.len()) else { return };
        room.iter().zip(bytes).for_each(|(to, &byte)| to.store(byte, Ordering::Relaxed));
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
}

impl Reader {
    /// Maps the ring that a writer made. The descriptor may then be closed.
    pub fn open(file: BorrowedFd) -> Result<Self> {
        Ok(Self { mapping: Mapping::new(file, 0)?, consumed: 0 })
    }

    /// Appends to `into` what a writer that has died proposed last, if that still counts.
    pub fn take_proposal(&self, into: &mut Vec<u8>) {
        let positions = self.mapping.positions();
        if positions.proposed_at.load(Ordering::Acquire) == self.consumed {
            let length = within_capacity(positions.proposal_length.load(Ordering::Relaxed));
            into.extend(
                positions.proposal.iter().take(length).map(|byte| byte.load(Ordering::Relaxed)),
            );
        }
    }

    /// Moves all that is published to the end of `into`. It ends with a whole entry, and with a
    /// whole event unless that event is very long.
    pub fn drain(&mut self, into: &mut Vec<u8>) {
        let published = self.mapping.positions().published.load(Ordering::Acquire);
        let length = within_capacity(published.wrapping_sub(self.consumed));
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
