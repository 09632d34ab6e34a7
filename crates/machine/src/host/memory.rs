//! Reads and writes guest memory, which may be unmapped or protected anywhere.
//!
//! The copy simply runs, and [`super::signals::intercept`] cuts it short if it faults.

use crate::layout;
use core::arch::global_asm;

global_asm!(
    ".globl backspin_copy, backspin_copy_access, backspin_copy_done",
    ".hidden backspin_copy, backspin_copy_access, backspin_copy_done",
    "backspin_copy:",
    "    mov rcx, rdx",
    "backspin_copy_access:",
    "    rep movsb",
    "backspin_copy_done:",
    "    mov rax, rcx",
    "    ret",
);

unsafe extern "C" {
    /// Returns how many bytes were not copied.
    fn backspin_copy(to: u64, from: u64, length: usize) -> usize;
    static backspin_copy_access: u8;
    static backspin_copy_done: u8;
}

/// Where to go on after a fault at `rip`, if that is the copy.
pub(super) fn recovery(rip: u64) -> Option<u64> {
    (rip == (&raw const backspin_copy_access) as u64)
        .then_some((&raw const backspin_copy_done) as u64)
}

/// Fills `into` from `address`, up to the first byte that can't be read. Returns how many it got.
#[inline]
pub fn read(address: u64, into: &mut [u8]) -> usize {
    // SAFETY: only `into` is written, and a bad source ends the copy.
    into.len() - unsafe { backspin_copy(into.as_mut_ptr() as u64, address, into.len()) }
}

/// Writes `bytes` to `address`, up to the first that can't be written. Returns whether all were.
#[inline]
#[must_use]
pub fn write(address: u64, bytes: &[u8]) -> bool {
    !layout::is_reserved(&(address..address.saturating_add(bytes.len() as u64)))
        // SAFETY: the target is not the engine's, and a bad one ends the copy.
        && unsafe { backspin_copy(address, bytes.as_ptr() as u64, bytes.len()) } == 0
}

/// The `N` bytes at `address`, if all can be read.
#[inline]
pub fn array<const N: usize>(address: u64) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    (read(address, &mut bytes) == N).then_some(bytes)
}

/// The word at `address`, if it can be read.
pub fn word(address: u64) -> Option<u64> {
    array(address).map(u64::from_le_bytes)
}

/// The guest's memory, for the functions of the `linux` crate.
pub struct Guest;

impl linux::Peek for Guest {
    #[inline]
    fn peek(&self, address: u64, into: &mut [u8]) -> bool {
        read(address, into) == into.len()
    }
}
