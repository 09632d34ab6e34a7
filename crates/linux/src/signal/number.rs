//! What follows from a signal's number alone.

use alloc::format;
use alloc::string::String;

use linux_raw_sys::general::{
    SIGABRT, SIGBUS, SIGCHLD, SIGCONT, SIGFPE, SIGILL, SIGQUIT, SIGSEGV, SIGSTOP, SIGSYS, SIGTRAP,
    SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH, SIGXCPU, SIGXFSZ,
};

/// Signals 1 to 31, in order.
const NAMES: [&str; 31] = [
    "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2",
    "PIPE", "ALRM", "TERM", "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG",
    "XCPU", "XFSZ", "VTALRM", "PROF", "WINCH", "IO", "PWR", "SYS",
];

/// glibc keeps the kernel's first two real-time signals for itself.
const RTMIN: u32 = 34;
const RTMAX: u32 = 64;

/// The name that a C programmer knows: `SIGSEGV`, `SIGRTMIN+2`, or else `signal 99`.
pub fn name(signal: u32) -> String {
    match signal {
        1..=31 => format!("SIG{}", NAMES[signal as usize - 1]),
        RTMIN => "SIGRTMIN".into(),
        _ if (RTMIN..=RTMAX).contains(&signal) => format!("SIGRTMIN+{}", signal - RTMIN),
        _ => format!("signal {signal}"),
    }
}

/// The signal's bit in a mask, or no bit if there is no such signal.
pub const fn bit(signal: u32) -> u64 {
    match signal {
        1..=RTMAX => 1 << (signal - 1),
        _ => 0,
    }
}

/// What delivering a signal does under `SIG_DFL`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Default {
    /// The process ends.
    Terminate,
    /// The process ends, and dumps core.
    Core,
    /// Nothing.
    Ignore,
    /// The process stops.
    Stop,
}

/// `SIGCONT` is [`Default::Ignore`], since it wakes a process when sent, not when delivered.
pub fn default_action(signal: u32) -> Default {
    match signal {
        SIGQUIT | SIGILL | SIGTRAP | SIGABRT | SIGBUS | SIGFPE | SIGSEGV | SIGXCPU | SIGXFSZ
        | SIGSYS => Default::Core,
        SIGCHLD | SIGCONT | SIGURG | SIGWINCH => Default::Ignore,
        SIGSTOP | SIGTSTP | SIGTTIN | SIGTTOU => Default::Stop,
        _ => Default::Terminate,
    }
}
