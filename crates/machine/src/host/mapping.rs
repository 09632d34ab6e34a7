//! Changes the guest's mappings at given addresses, never the engine's.

use crate::layout::{self, index};
use core::ffi::c_void;
use core::ops::Range;
use core::ptr::without_provenance_mut;
use linux_raw_sys::general::{PROT_EXEC, PROT_READ};
use rustix::fd::BorrowedFd;
use rustix::io::{Errno, Result};
use rustix::mm::{self, Advice, MapFlags, MprotectFlags, MremapFlags, ProtFlags};

/// The protection that the host's pages need for the guest's `protection`: the translator reads
/// whatever can be executed.
pub fn host_protection(protection: u32) -> u32 {
    if protection & PROT_EXEC == 0 { protection } else { protection | PROT_READ }
}

fn guest(range: &Range<u64>) -> Result<(*mut c_void, usize)> {
    if layout::is_reserved(range) || range.end < range.start {
        return Err(Errno::NOMEM);
    }
    Ok((without_provenance_mut(index(range.start)), index(range.end - range.start)))
}

/// Replaces `range` with private pages: zeros, or `file` from an offset.
pub fn map(range: &Range<u64>, protection: u8, file: Option<(BorrowedFd, u64)>) -> Result<()> {
    let (start, length) = guest(range)?;
    let protection = ProtFlags::from_bits_retain(host_protection(protection.into()));
    let flags = MapFlags::PRIVATE | MapFlags::FIXED | MapFlags::NORESERVE;
    // SAFETY: the range is not the engine's.
    let mapped = unsafe {
        match file {
            None => mm::mmap_anonymous(start, length, protection, flags),
            Some((file, offset)) => mm::mmap(start, length, protection, flags, file, offset),
        }
    };
    mapped.map(drop)
}

/// Unmaps all of `range` that is the guest's.
pub fn unmap(range: &Range<u64>) -> Result<()> {
    layout::unreserved(range.clone()).try_for_each(|part| {
        let (start, length) = guest(&part)?;
        // SAFETY: the part is not the engine's.
        unsafe { mm::munmap(start, length) }
    })
}

/// Sets the protection of `range`.
pub fn protect(range: &Range<u64>, protection: u8) -> Result<()> {
    let (start, length) = guest(range)?;
    let protection = MprotectFlags::from_bits_retain(host_protection(protection.into()));
    // SAFETY: the range is not the engine's.
    unsafe { mm::mprotect(start, length, protection) }
}

/// Makes the pages of `range` again as they were when mapped.
pub fn discard(range: &Range<u64>) -> Result<()> {
    let (start, length) = guest(range)?;
    // SAFETY: the range is not the engine's.
    unsafe { mm::madvise(start, length, Advice::LinuxDontNeed) }
}

/// Moves or resizes one of the kernel's mappings.
pub fn remap(from: &Range<u64>, to: &Range<u64>) -> Result<()> {
    let ((old, old_length), (new, new_length)) = (guest(from)?, guest(to)?);
    // SAFETY: neither range is the engine's.
    let moved = unsafe {
        if old == new {
            mm::mremap(old, old_length, new_length, MremapFlags::empty())
        } else {
            mm::mremap_fixed(old, old_length, new_length, MremapFlags::MAYMOVE, new)
        }
    };
    moved.map(drop)
}

/// Maps zeros for the engine's own use at `range`, which must be unmapped. Kernels that would take
/// the address as a mere hint are caught too.
pub fn claim(range: &Range<u64>, protection: ProtFlags) -> Result<()> {
    let (start, length) =
        (without_provenance_mut(index(range.start)), index(range.end - range.start));
    let flags = MapFlags::PRIVATE | MapFlags::FIXED_NOREPLACE | MapFlags::NORESERVE;
    // SAFETY: this replaces nothing.
    let mapped = unsafe { mm::mmap_anonymous(start, length, protection, flags) }?;
    if mapped == start { Ok(()) } else { Err(Errno::EXIST) }
}
