//! Seccomp filters: which ones the kernel accepts, what they say about a call, and making one.

mod allow;
mod filter;

pub use allow::{Allowed, allow, allow_only};
pub use filter::{Filter, INSTRUCTION_SIZE};

use linux_raw_sys::ptrace::{
    AUDIT_ARCH_X86_64, SECCOMP_RET_ACTION_FULL, SECCOMP_RET_ALLOW, SECCOMP_RET_DATA,
    SECCOMP_RET_ERRNO, SECCOMP_RET_KILL_THREAD, SECCOMP_RET_LOG, SECCOMP_RET_TRACE,
    SECCOMP_RET_TRAP, SECCOMP_RET_USER_NOTIF,
};

const MAX_ERRNO: u32 = 4095;

/// What a filter sees of a call: a `seccomp_data`.
pub struct Data([u32; 16]);

impl Data {
    /// `rip` is the address after the `syscall` instruction.
    pub fn new(number: u32, rip: u64, args: &[u64; 6]) -> Self {
        let mut words = [0; 16];
        words[..2].copy_from_slice(&[number, AUDIT_ARCH_X86_64]);
        for (pair, value) in words[2..].as_chunks_mut().0.iter_mut().zip([rip].iter().chain(args)) {
            *pair = halves(*value);
        }
        Self(words)
    }
}

/// The low and the high half.
fn halves(value: u64) -> [u32; 2] {
    [(value & 0xffff_ffff) as u32, (value >> 32) as u32]
}

/// What becomes of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It is made.
    Allow,
    /// It returns this error, or zero.
    Fail(u32),
    /// It raises SIGSYS, with this `si_errno`.
    Trap(u32),
    /// It ends the thread.
    KillThread,
    /// It ends the process.
    KillProcess,
}

/// Runs `filters`, which come oldest first, for a thread with neither a tracer nor a listener.
pub fn judge<'a>(filters: impl DoubleEndedIterator<Item = &'a Filter>, data: &Data) -> Verdict {
    // The lowest action wins, and among equals the newest filter.
    let answers = filters.rev().map(|filter| filter.run(data));
    let answer = answers.min_by_key(|answer| (answer & SECCOMP_RET_ACTION_FULL).cast_signed());
    let answer = answer.unwrap_or(SECCOMP_RET_ALLOW);
    match answer & SECCOMP_RET_ACTION_FULL {
        SECCOMP_RET_ALLOW | SECCOMP_RET_LOG => Verdict::Allow,
        SECCOMP_RET_ERRNO => Verdict::Fail((answer & SECCOMP_RET_DATA).min(MAX_ERRNO)),
        SECCOMP_RET_TRACE | SECCOMP_RET_USER_NOTIF => Verdict::Fail(linux_raw_sys::errno::ENOSYS),
        SECCOMP_RET_TRAP => Verdict::Trap(answer & SECCOMP_RET_DATA),
        SECCOMP_RET_KILL_THREAD => Verdict::KillThread,
        _ => Verdict::KillProcess,
    }
}
