//! Why the machine handed control back.

use alloc::boxed::Box;
use linux::signal::{Info, Trap};
use linux_raw_sys::general::{BUS_ADRERR, SI_KERNEL, SIGBUS, SIGSEGV};
use translate::Opaque;

/// Why a thread stopped. Unless it says otherwise, the instruction at rip has not begun.
#[derive(Clone)]
pub enum Stop {
    /// Its budget is spent, and a tick has just been counted.
    Expired,
    /// The one instruction that was asked for is done.
    Stepped,
    /// It has just executed `pause`.
    Paused,
    /// It is at a probe.
    Probed,
    /// It is at `syscall`.
    Syscall,
    /// It is at an instruction, of this length, whose result the world must supply.
    Opaque(Opaque, u8),
    /// It is at an instruction that would leave 64-bit mode or its system calls.
    Foreign,
    /// It needs mirrored memory that may have changed: see [`crate::Machine::access_shared`].
    Shared,
    /// It faulted, and its registers are those that the CPU would have shown.
    Fault(Box<Fault>),
}

/// A fault, as the kernel would describe it to a handler.
#[derive(Clone, Copy)]
pub struct Fault {
    /// The signal.
    pub info: Info,
    /// The exception.
    pub trap: Trap,
}

impl Fault {
    /// A fault that the machine found itself: exception `number`, with no error code.
    pub fn new(signal: u32, code: u32, address: u64, number: u64) -> Self {
        let info = Info::fault(signal, code.cast_signed(), address);
        Self { info, trap: Trap { number, ..Trap::default() } }
    }

    /// An access to a page that its file doesn't have.
    pub fn bus_error(address: u64) -> Self {
        let mut fault = Self::new(SIGBUS, BUS_ADRERR, address, 14);
        (fault.trap.error, fault.trap.cr2) = (4, address);
        fault
    }

    /// Whether a page fault was of a write.
    pub(crate) fn is_write(&self) -> bool {
        self.trap.error & 2 != 0
    }

    /// A general protection fault.
    pub fn general_protection() -> Self {
        Self::new(SIGSEGV, SI_KERNEL, 0, 13)
    }
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Fault(Box::new(fault))
    }
}
