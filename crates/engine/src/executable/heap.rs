//! The engine's allocator, which keeps to [`HEAP`] so that no guest mapping can meet it.
//!
//! It has no lock. Only the thread that holds the baton allocates, and no signal handler does.

use core::alloc::{GlobalAlloc, Layout};
use core::cell::{Cell, UnsafeCell};
use core::ptr::{null_mut, with_exposed_provenance_mut};
use dlmalloc::{Allocator, Dlmalloc};
use machine::host::mapping;
use machine::layout::{HEAP, PAGE, index};
use rustix::mm::{self, ProtFlags};

#[global_allocator]
static ALLOCATOR: Heap =
    Heap(UnsafeCell::new(Dlmalloc::new_with_allocator(Break(Cell::new(HEAP.start)))));

struct Heap(UnsafeCell<Dlmalloc<Break>>);

// SAFETY: one thread uses it at a time, and the baton orders them.
unsafe impl Sync for Heap {}

// SAFETY: each method passes its contract on to dlmalloc, to which it has the only reference.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        unsafe { (*self.0.get()).malloc(layout.size(), layout.align()) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { (*self.0.get()).free(block, layout.size(), layout.align()) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        unsafe { (*self.0.get()).realloc(block, layout.size(), layout.align(), size) }
    }
}

/// The end of the mapped part of the heap, which grows and shrinks there.
struct Break(Cell<u64>);

// SAFETY: it hands out only fresh mappings, and takes back only what it is given.
unsafe impl Allocator for Break {
    fn alloc(&self, size: usize) -> (*mut u8, usize, u32) {
        const STEP: usize = 1 << 20;
        let size = size.next_multiple_of(STEP);
        let range = self.0.get()..self.0.get().saturating_add(size as u64);
        if range.end > HEAP.end
            || mapping::claim(&range, ProtFlags::READ | ProtFlags::WRITE).is_err()
        {
            return (null_mut(), 0, 0);
        }
        self.0.set(range.end);
        (with_exposed_provenance_mut(index(range.start)), size, 0)
    }

    fn remap(&self, _: *mut u8, _: usize, _: usize, _: bool) -> *mut u8 {
        null_mut()
    }

    fn free_part(&self, start: *mut u8, old_size: usize, new_size: usize) -> bool {
        let end = start.wrapping_add(new_size);
        let freed = start as u64 + old_size as u64 == self.0.get()
            // SAFETY: dlmalloc has given the pages up.
            && unsafe { mm::munmap(end.cast(), old_size - new_size) }.is_ok();
        if freed {
            self.0.set(end as u64);
        }
        freed
    }

    fn free(&self, _: *mut u8, _: usize) -> bool {
        false
    }

    fn can_release_part(&self, _: u32) -> bool {
        true
    }

    fn allocates_zeros(&self) -> bool {
        true
    }

    fn page_size(&self) -> usize {
        index(PAGE)
    }
}
