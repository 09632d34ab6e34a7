//! What the kernel left on the stack when it started the engine.

#![allow(unsafe_code, reason = "the first stack is reached only by raw pointers")]

use core::ffi::CStr;
use core::ptr::with_exposed_provenance;
use core::slice;
use linux_raw_sys::auxvec::AT_EXECFN;
use machine::layout::{index, page_up};
use protocol::live::{ENGINE_SLOT, LOWEST_BASE};

/// The first stack. Its strings may be read only until the guest runs, which owns them.
pub struct Startup {
    /// The first stack pointer.
    pub(crate) stack: u64,
    /// The addresses of the arguments.
    pub(crate) args: &'static [u64],
    /// The addresses of the environment's strings.
    pub(crate) environment: &'static [u64],
    pub(crate) auxv: &'static [[u64; 2]],
}

impl Startup {
    /// # Safety
    /// `stack` must be the stack pointer with which the kernel started this process.
    pub unsafe fn read(stack: *const u64) -> Self {
        // SAFETY: the ABI puts there a count and three arrays, each ended by a zero.
        unsafe {
            let args = slice::from_raw_parts(stack.add(1), index(*stack));
            let environment = until(args.as_ptr_range().end.add(1), |&address| address == 0);
            let auxv =
                until(environment.as_ptr_range().end.add(1).cast::<[u64; 2]>(), |&[key, _]| {
                    key == 0
                });
            Self { stack: stack as u64, args, environment, auxv }
        }
    }

    pub(crate) fn auxiliary(&self, key: u32) -> Option<u64> {
        self.auxv.iter().find(|entry| entry[0] == u64::from(key)).map(|entry| entry[1])
    }

    pub(crate) fn arguments(&self) -> impl Iterator<Item = &[u8]> {
        self.args.iter().map(|&address| self.string(address))
    }

    /// The first of the engine's descriptors, if it was started on one of them to record.
    pub(crate) fn inherited_slots(&self) -> Option<i32> {
        let number = self.string(self.auxiliary(AT_EXECFN)?).strip_prefix(b"/dev/fd/")?;
        Some(str::from_utf8(number).ok()?.parse::<i32>().ok()? - ENGINE_SLOT)
            .filter(|&base| base >= LOWEST_BASE)
    }

    /// The end of the stack, below which the kernel puts the executable's name and one null word.
    pub(crate) fn stack_end(&self) -> u64 {
        let name = self.auxiliary(AT_EXECFN).expect("every kernel gives it");
        page_up(name + self.string(name).len() as u64 + 1)
    }

    fn string(&self, address: u64) -> &[u8] {
        // SAFETY: it is one of the kernel's pointers to the strings on this stack.
        unsafe { CStr::from_ptr(with_exposed_provenance(index(address))) }.to_bytes()
    }
}

/// # Safety
/// From `start` there must be values that live for ever, up to one that is the `last`.
unsafe fn until<T>(start: *const T, last: impl Fn(&T) -> bool) -> &'static [T] {
    // SAFETY: the caller promises an end.
    unsafe { slice::from_raw_parts(start, (0..).take_while(|&i| !last(&*start.add(i))).count()) }
}
