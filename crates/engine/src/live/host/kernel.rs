//! System calls on the guest's behalf.
//!
//! Their pointers are the guest's, or lead to memory set aside for the call. A guest can harm the
//! engine through one, but no more than with a store.

use super::thread::HostThread;
use core::arch::global_asm;
use core::sync::atomic::AtomicU32;
use machine::host::syscall;

global_asm!(
    ".globl backspin_guarded, backspin_guarded_check, backspin_guarded_made, backspin_guarded_unmade",
    "backspin_guarded:",
    "    mov r11, rdi",
    "    mov eax, esi",
    "    mov rdi, [rdx]",
    "    mov rsi, [rdx + 8]",
    "    mov r10, [rdx + 24]",
    "    mov r8, [rdx + 32]",
    "    mov r9, [rdx + 40]",
    "    mov rdx, [rdx + 16]",
    "backspin_guarded_check:",
    "    cmp dword ptr [r11], 0",
    "    jne backspin_guarded_unmade",
    "    syscall",
    "backspin_guarded_made:",
    "    mov edx, 1",
    "    ret",
    "backspin_guarded_unmade:",
    "    xor edx, edx",
    "    ret",
);

#[repr(C)]
struct Guarded {
    result: i64,
    made: u64,
}

unsafe extern "C" {
    fn backspin_guarded(attention: &AtomicU32, number: u32, args: &[u64; 6]) -> Guarded;
    static backspin_guarded_check: u8;
    static backspin_guarded_made: u8;
    static backspin_guarded_unmade: u8;
}

/// Makes a call that doesn't block, and returns its result or negated error number.
#[inline]
pub fn call(number: u32, args: &[u64]) -> i64 {
    let mut all = [0; 6];
    all[..args.len()].copy_from_slice(args);
    // SAFETY: see the module.
    unsafe { syscall(number, all) }
}

/// Makes a call, unless a signal for `thread` comes first or the kernel would restart it after
/// one. Then the result is `None`, and the guest must make it again after its handler.
#[inline]
pub fn interruptible(thread: &HostThread, number: u32, args: &[u64; 6]) -> Option<i64> {
    // SAFETY: see the module.
    let guarded = unsafe { backspin_guarded(thread.attention(), number, args) };
    (guarded.made != 0).then_some(guarded.result)
}

/// Where a thread must go on that a signal found at `rip`. Between the check and the call, where
/// the kernel also puts it back for a restart, it would block with the signal unseen.
pub(super) fn after_signal(rip: u64) -> u64 {
    let window =
        (&raw const backspin_guarded_check) as u64..(&raw const backspin_guarded_made) as u64;
    if window.contains(&rip) { (&raw const backspin_guarded_unmade) as u64 } else { rip }
}
