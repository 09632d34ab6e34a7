//! Host signal handlers, and what they must do for the machine.
//!
//! Every host thread that runs the machine needs a signal stack, and must leave [`FAULTS`]
//! unblocked, with a handler that calls [`intercept`].

use super::{detour, gate, memory, syscall};
use crate::Fault;
use core::arch::naked_asm;
use core::ops::Range;
use linux::signal::{Action, Info, Trap, bit};
use linux_raw_sys::general::{
    __NR_rt_sigaction, __NR_rt_sigprocmask, __NR_rt_sigreturn, __NR_sigaltstack, SA_ONSTACK,
    SA_RESTORER, SA_SIGINFO, SIG_SETMASK, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP,
};

/// The signals that instructions raise.
pub const FAULTS: u64 = bit(SIGSEGV) | bit(SIGBUS) | bit(SIGFPE) | bit(SIGILL) | bit(SIGTRAP);

/// The handler that stands for the default action.
pub const DEFAULT: u64 = 0;
/// The handler that stands for ignoring a signal.
pub const IGNORE: u64 = 1;

/// The kernel's `ucontext`, whose changes take effect when the handler returns.
#[repr(C)]
pub struct Context {
    _head: [u64; 5],
    _general: [u64; 16],
    /// Where the thread was.
    pub rip: u64,
    flags: u64,
    _segments: u64,
    error: u64,
    trap_number: u64,
    _old_mask: u64,
    cr2: u64,
    _tail: [u64; 9],
    /// Its blocked signals.
    pub mask: u64,
}

/// A host signal handler. It runs on the signal stack, with every signal blocked.
pub type Handler = extern "C" fn(signal: u32, info: &[u8; 128], context: &mut Context);

/// What the host does with a signal.
#[derive(Clone, Copy)]
pub enum Disposition {
    /// The kernel's default.
    Default,
    /// Nothing.
    Ignore,
    /// Call this.
    Handle(Handler),
}

#[unsafe(naked)]
extern "C" fn restorer() {
    naked_asm!("mov eax, {}", "syscall", const __NR_rt_sigreturn)
}

/// Sets what the host does with `signal`, and these further `SA_*` flags.
pub fn set_disposition(signal: u32, disposition: Disposition, flags: u64) {
    let action = Action {
        handler: match disposition {
            Disposition::Default => DEFAULT,
            Disposition::Ignore => IGNORE,
            Disposition::Handle(handler) => handler as usize as u64,
        },
        flags: flags | u64::from(SA_ONSTACK | SA_RESTORER | SA_SIGINFO),
        restorer: restorer as *const () as u64,
        mask: u64::MAX,
    }
    .to_bytes();
    // SAFETY: a `Handler` is safe to call at any time.
    unsafe { syscall(__NR_rt_sigaction, [signal.into(), action.as_ptr() as u64, 0, 8, 0, 0]) };
}

/// Whether the host ignores `signal` on request.
pub fn is_ignored(signal: u32) -> bool {
    let mut action = [0; 32];
    // SAFETY: the kernel writes only `action`.
    unsafe { syscall(__NR_rt_sigaction, [signal.into(), 0, action.as_mut_ptr() as u64, 8, 0, 0]) };
    Action::from_bytes(&action).handler == IGNORE
}

/// Sets this host thread's blocked signals, and returns what they were.
pub fn set_mask(mask: u64) -> u64 {
    let mut old = 0u64;
    let args = [SIG_SETMASK.into(), (&raw const mask) as u64, (&raw mut old) as u64, 8, 0, 0];
    // SAFETY: the kernel writes only `old`.
    unsafe { syscall(__NR_rt_sigprocmask, args) };
    old
}

/// Makes `range` this host thread's signal stack.
///
/// # Safety
/// Nothing else may use that memory while the thread lives.
pub unsafe fn set_stack(range: Range<u64>) {
    let stack = [range.start, 0, range.end - range.start];
    // SAFETY: the caller gives up the memory.
    unsafe { syscall(__NR_sigaltstack, [stack.as_ptr() as u64, 0, 0, 0, 0, 0]) };
}

/// Whether an instruction of this thread raised the signal, rather than someone sending it.
pub fn is_fault(info: &Info) -> bool {
    bit(info.signal()) & FAULTS != 0 && info.code() > 0
}

/// Deals with a fault of translated code or of an access to guest memory, and says whether it was
/// one. The handler must then return.
pub fn intercept(info: &Info, context: &mut Context) -> bool {
    let trap = Trap { number: context.trap_number, error: context.error, cr2: context.cr2 };
    let recovery = || memory::recovery(context.rip).or_else(|| detour::recovery(context.rip));
    let divert = || gate::divert(context.rip, Fault { info: *info, trap });
    let Some(rip) = is_fault(info).then(|| recovery().or_else(divert)).flatten() else {
        return false;
    };
    context.rip = rip;
    context.flags &= !u64::from(gate::TRAP_FLAG);
    true
}

/// Handles [`FAULTS`] for a process that has no other use for them: any that is not the machine's
/// kills it.
pub fn handle_only_faults() {
    extern "C" fn handler(signal: u32, info: &[u8; 128], context: &mut Context) {
        if !intercept(&Info(*info), context) {
            set_disposition(signal, Disposition::Default, 0);
        }
    }
    for signal in (1..=64).filter(|&signal| bit(signal) & FAULTS != 0) {
        set_disposition(signal, Disposition::Handle(handler), 0);
    }
    set_mask(0);
}
