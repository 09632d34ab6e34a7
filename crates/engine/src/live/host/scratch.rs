//! Memory for the kernel to write to while other threads run.

use core::ops::Range;
use core::ptr::{NonNull, without_provenance_mut};
use core::slice;
use machine::layout::index;
use rustix::mm::{self, MapFlags, ProtFlags};

/// A mapping that grows on demand. Its pages cost nothing until they are written.
pub struct Scratch {
    /// Where it is while it fits.
    home: Range<u64>,
    start: NonNull<u8>,
    length: usize,
}

impl Scratch {
    pub fn new(home: Range<u64>) -> Self {
        Self { home, start: NonNull::dangling(), length: 0 }
    }

    /// Makes it at least `length` long, page-aligned, and says whether that worked. What it held
    /// may be lost.
    pub fn reserve(&mut self, length: u64) -> bool {
        if index(length) > self.length {
            self.release();
            let length = length.max(64 << 10).next_power_of_two();
            let hint = if length <= self.home.end - self.home.start { self.home.start } else { 0 };
            let (access, flags) =
                (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE | MapFlags::NORESERVE);
            // SAFETY: without MAP_FIXED this replaces nothing.
            let mapped = unsafe {
                mm::mmap_anonymous(
                    without_provenance_mut(index(hint)),
                    index(length),
                    access,
                    flags,
                )
            };
            let Some(start) = mapped.ok().and_then(NonNull::new) else { return false };
            (self.start, self.length) = (start.cast(), index(length));
        }
        true
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: it is our mapping or empty, and the kernel writes to it only between borrows.
        unsafe { slice::from_raw_parts_mut(self.start.as_ptr(), self.length) }
    }

    /// Gives the memory back if there is a lot, and so none lies among the guest's for long.
    pub fn trim(&mut self) {
        if self.start.as_ptr() as u64 != self.home.start {
            self.release();
        }
    }

    fn release(&mut self) {
        if self.length > 0 {
            // SAFETY: it is our mapping, and is not borrowed.
            let _ = unsafe { mm::munmap(self.start.as_ptr().cast(), self.length) };
            (self.start, self.length) = (NonNull::dangling(), 0);
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        self.release();
    }
}
