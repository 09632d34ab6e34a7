//! System calls on the guest's behalf.
//!
//! Their pointers are the guest's, or lead to memory set aside for the call. A guest can harm the
//! engine through one, but no more than with a store.

use super::thread::HostThread;
use core::arch::{asm, global_asm};
use machine::host::syscall;

// It is entered and left by jumps, since the kernel may empty the CPU's stack of return addresses.
// rcx points to the attention word. It goes on at r12, with rcx 0 if the call was not made.
global_asm!(
    ".globl backspin_guarded, backspin_guarded_made, backspin_guarded_unmade",
    ".hidden backspin_guarded, backspin_guarded_made, backspin_guarded_unmade",
    "backspin_guarded:",
    "    cmp dword ptr [rcx], 0",
    "    jne backspin_guarded_unmade",
    "    syscall",
    "backspin_guarded_made:",
    "    jmp r12",
    "backspin_guarded_unmade:",
    "    xor ecx, ecx",
    "    jmp r12",
);

unsafe extern "C" {
    static backspin_guarded: u8;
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
#[inline(always)]
pub fn interruptible(thread: &HostThread, number: u32, args: &[u64; 6]) -> Option<i64> {
    let (result, made): (i64, u64);
    // SAFETY: see the module.
    unsafe {
        asm!(
            "lea r12, [rip + 2f]",
            "jmp backspin_guarded",
            "2:",
            inlateout("rax") u64::from(number) => result,
            inout("rcx") thread.attention().as_ptr() as u64 => made,
            in("rdi") args[0], in("rsi") args[1], in("rdx") args[2],
            in("r10") args[3], in("r8") args[4], in("r9") args[5],
            out("r11") _, out("r12") _,
            options(nostack),
        );
    }
    (made != 0).then_some(result)
}

/// Where a thread must go on that a signal found at `rip`. Between the check and the call, where
/// the kernel also puts it back for a restart, it would block with the signal unseen.
pub(super) fn after_signal(rip: u64) -> u64 {
    let window = (&raw const backspin_guarded) as u64..(&raw const backspin_guarded_made) as u64;
    if window.contains(&rip) { (&raw const backspin_guarded_unmade) as u64 } else { rip }
}
