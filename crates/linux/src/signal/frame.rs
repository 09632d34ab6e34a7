//! The kernel's `struct rt_sigframe`: building one for a handler, and returning through one.
//!
//! From the handler's `rsp` upwards lie a return address, a `ucontext`, a `siginfo`, padding, and
//! the XSAVE area.

use alloc::vec::Vec;

use linux_raw_sys::general::{SA_ONSTACK, SA_RESTORER, SA_SIGINFO, SIGKILL, SIGSTOP};

use super::words::{get_u64, put_u64};
use super::{Action, AltStack, Info, bit, xsave};
use crate::Peek;

// Offsets in a frame.
const RETURN_ADDRESS: usize = 0;
const UCONTEXT: usize = 8;
const INFO: usize = UCONTEXT + UCONTEXT_SIZE;
const FRAME_SIZE: usize = INFO + size_of::<Info>();

// Offsets in a `ucontext`.
const UC_FLAGS: usize = 0;
const STACK: usize = 16;
/// Of each register, in the hardware's order.
const GENERAL: [usize; 16] =
    [144, 152, 136, 128, 160, 120, 112, 104, 40, 48, 56, 64, 72, 80, 88, 96];
const RIP: usize = 168;
const RFLAGS: usize = 176;
const SELECTORS: usize = 184;
const ERROR: usize = 192;
const TRAP_NUMBER: usize = 200;
const OLD_MASK: usize = 208;
const CR2: usize = 216;
const FPSTATE: usize = 224;
const MASK: usize = 296;
const UCONTEXT_SIZE: usize = 304;

const RSP: usize = 4;
const RED_ZONE: u64 = 128;
/// `UC_FP_XSTATE | UC_SIGCONTEXT_SS | UC_STRICT_RESTORE_SS`.
const CONTEXT_FLAGS: u64 = 0b111;
/// `cs`, `gs`, `fs` and `ss` of a 64-bit program, 16 bits each.
const USER_SELECTORS: u64 = 0x33 | 0x2b << 48;
/// The flags that a frame can change: CF, PF, AF, ZF, SF, TF, DF, OF, RF and AC.
const RESTORED_FLAGS: u64 = 0x5_0dd5;

/// A thread's latest processor exception, which every frame reports, whatever its signal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Trap {
    /// The exception's vector.
    pub number: u64,
    /// Its error code.
    pub error: u64,
    /// The address of the latest page fault.
    pub cr2: u64,
}

/// The state that a signal interrupts, apart from floating-point and vector registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Context {
    /// In the hardware's order: `rax`, `rcx`, `rdx`, `rbx`, `rsp`, `rbp`, `rsi`, `rdi`, `r8`…
    pub general: [u64; 16],
    /// Where to resume.
    pub rip: u64,
    /// `rflags`.
    pub flags: u64,
    /// The blocked signals.
    pub mask: u64,
}

/// What to write on a stack before entering a handler.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// The handler's `rsp`.
    pub address: u64,
    /// All from `address` to the magic number after the XSAVE area. Padding is zero.
    pub bytes: Vec<u8>,
    /// The address of the `siginfo`, for `rsi`. It is filled in only under `SA_SIGINFO`.
    pub info: u64,
    /// The address of the `ucontext`, for `rdx`.
    pub context: u64,
}

impl Frame {
    /// Lays out a frame as the kernel's `get_sigframe` and `x64_setup_rt_frame` do.
    ///
    /// `xsave` is a standard-format XSAVE image of `features`, of 576 bytes or more. None is the
    /// kernel's forced `SIGSEGV`: the frame would overflow the alternate stack or the address
    /// space, or the action has no `SA_RESTORER`.
    pub fn build(
        context: &Context,
        trap: Trap,
        info: &Info,
        action: &Action,
        stack: &AltStack,
        xsave: &[u8],
        features: u64,
    ) -> Option<Frame> {
        if !action.has(SA_RESTORER) {
            return None;
        }
        let area_size = xsave.len() + xsave::LAST_MAGIC_SIZE;
        let (address, area) = place(context.general[RSP], action, stack, area_size)?;
        let below_area = usize::try_from(area - address).ok()?;

        let mut bytes = Vec::with_capacity(below_area + area_size);
        bytes.resize(below_area, 0);
        put_u64(&mut bytes, RETURN_ADDRESS, action.restorer);
        write_ucontext(&mut bytes[UCONTEXT..INFO], context, trap, stack, area);
        if action.has(SA_SIGINFO) {
            bytes[INFO..FRAME_SIZE].copy_from_slice(&info.0);
        }
        xsave::append(&mut bytes, xsave, features)?;
        Some(Frame {
            address,
            bytes,
            info: address + INFO as u64,
            context: address + UCONTEXT as u64,
        })
    }
}

/// The addresses of the frame and of its XSAVE area.
fn place(rsp: u64, action: &Action, stack: &AltStack, area_size: usize) -> Option<(u64, u64)> {
    // A wild `rsp` doesn't matter to a handler that leaves that stack.
    let switches = action.has(SA_ONSTACK) && stack.is_free(rsp.wrapping_sub(RED_ZONE));
    let top = if switches { stack.top()? } else { rsp.checked_sub(RED_ZONE)? };
    let area = top.checked_sub(area_size as u64)? & !(xsave::ALIGNMENT - 1);
    // The handler starts as if called from a 16-aligned stack.
    let frame = (area.checked_sub(FRAME_SIZE as u64)? & !15).checked_sub(8)?;
    let overflows = (switches || stack.in_use(rsp)) && !stack.contains(frame);
    (!overflows).then_some((frame, area))
}

fn write_ucontext(into: &mut [u8], context: &Context, trap: Trap, stack: &AltStack, area: u64) {
    let saved_stack = stack.saved();
    into[STACK..][..saved_stack.len()].copy_from_slice(&saved_stack);
    let others = [
        (UC_FLAGS, CONTEXT_FLAGS),
        (RIP, context.rip),
        (RFLAGS, context.flags),
        (SELECTORS, USER_SELECTORS),
        (ERROR, trap.error),
        (TRAP_NUMBER, trap.number),
        (OLD_MASK, context.mask),
        (CR2, trap.cr2),
        (FPSTATE, area),
        (MASK, context.mask),
    ];
    for (offset, value) in GENERAL.into_iter().zip(context.general).chain(others) {
        put_u64(into, offset, value);
    }
}

/// What `rt_sigreturn` takes from a frame.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Restored {
    /// Its flags are merged with the current ones, and its mask has no unblockable signal.
    pub context: Context,
    /// For [`AltStack::replace`], whose error the kernel ignores here.
    pub stack: [u8; 24],
    /// A standard-format image that is safe for XRSTOR, or None to reset those registers.
    pub xsave: Option<Vec<u8>>,
}

/// Reads the frame of an `rt_sigreturn` made with these `rsp` and `flags`. None for a bad frame.
///
/// `limit` is the size of an XSAVE image of `features`. The image returned has between 576 and
/// `limit` bytes, and names only components that are among `features` and lie wholly inside it.
pub fn restore(
    memory: &impl Peek,
    rsp: u64,
    flags: u64,
    features: u64,
    limit: usize,
) -> Option<Restored> {
    // The handler's `ret` has popped the return address.
    let mut ucontext = [0; UCONTEXT_SIZE];
    if !memory.peek(rsp, &mut ucontext) {
        return None;
    }
    let word = |offset| get_u64(&ucontext, offset);
    let context = Context {
        general: GENERAL.map(word),
        rip: word(RIP),
        flags: flags & !RESTORED_FLAGS | word(RFLAGS) & RESTORED_FLAGS,
        mask: word(MASK) & !(bit(SIGKILL) | bit(SIGSTOP)),
    };
    let xsave = match word(FPSTATE) {
        0 => None,
        area => Some(xsave::read(memory, area, features, limit)?),
    };
    Some(Restored { context, stack: core::array::from_fn(|i| ucontext[STACK + i]), xsave })
}
