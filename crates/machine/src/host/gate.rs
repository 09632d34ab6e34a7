//! Into the cache and out again.
//!
//! Nothing is ever pushed on the guest's stack: the engine's stack pointer waits in a slot.

use super::arena::Arena;
use crate::layout::CACHE;
use crate::{Fault, Registers};
use core::arch::{asm, global_asm};
use core::mem::offset_of;
use core::ptr::with_exposed_provenance_mut;
use translate::slots;

/// The exit of an indirect transfer that found no landing.
pub const MISS: u32 = u32::MAX;
const FAULT: u32 = u32::MAX - 1;
pub(super) const DETOURED: u32 = u32::MAX - 2;
pub(super) const UNPUBLISHED: u32 = u32::MAX - 3;
pub(super) const CONFLICT: u32 = u32::MAX - 4;

const HOST_RSP: u32 = slots::MACHINE;
const REGISTERS: u32 = slots::MACHINE + 8;
const TARGET: u32 = slots::MACHINE + 16;
const GUEST_RAX: u32 = slots::MACHINE + 24;
/// Holds a `(u64, Fault)`.
const FAULTED: u32 = slots::MACHINE + 64;

/// The direction, nested-task, alignment-check and identification flags. The engine runs with them
/// clear, and only they need `popfq`, which is slow.
const UNUSUAL_FLAGS: u32 = 0x24_4400;
/// Single-stepping would step the translation, so the trap flag is never set.
pub(super) const TRAP_FLAG: u32 = 0x100;

global_asm!(
    ".globl backspin_enter, backspin_leave",
    ".hidden backspin_enter, backspin_leave",
    ".balign 64",
    "backspin_enter:",
    ".irp r, rbx, rbp, r12, r13, r14, r15",
    "    push \\r",
    ".endr",
    "    mov qword ptr [{host_rsp}], rsp",
    "    mov qword ptr [{registers}], rdi",
    "    mov qword ptr [{target}], rsi",
    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
    "    movaps xmm\\n, [rdi + {xmm} + \\n * 16]",
    ".endr",
    "    mov rax, [rdi + 17 * 8]",
    "    test eax, {unusual_flags}",
    "    jnz 3f",
    // The overflow flag goes to bit 3 of al, and the sum overflows if that is set.
    "    xchg al, ah",
    "    and al, 8",
    "    add al, 0x7f",
    "    sahf",
    "2:",
    "    mov rax, [rdi]",
    "    mov rcx, [rdi + 8]",
    "    mov rdx, [rdi + 16]",
    "    mov rbx, [rdi + 24]",
    "    mov rsp, [rdi + 32]",
    "    mov rbp, [rdi + 40]",
    "    mov rsi, [rdi + 48]",
    ".irp n, 8, 9, 10, 11, 12, 13, 14, 15",
    "    mov r\\n, [rdi + \\n * 8]",
    ".endr",
    "    mov rdi, [rdi + 56]",
    "    jmp qword ptr [{target}]",
    "3:  and eax, ~{trap_flag}",
    "    push rax",
    "    popfq",
    "    jmp 2b",
    ".balign 64",
    "backspin_leave:",
    "    mov qword ptr [{guest_rax}], rax",
    "    mov rax, qword ptr [{registers}]",
    "    mov [rax + 8], rcx",
    "    mov [rax + 16], rdx",
    "    mov [rax + 24], rbx",
    "    mov [rax + 32], rsp",
    "    mov [rax + 40], rbp",
    "    mov [rax + 48], rsi",
    "    mov [rax + 56], rdi",
    ".irp n, 8, 9, 10, 11, 12, 13, 14, 15",
    "    mov [rax + \\n * 8], r\\n",
    ".endr",
    "    mov rcx, qword ptr [{guest_rax}]",
    "    mov [rax], rcx",
    "    mov rsp, qword ptr [{host_rsp}]",
    "    pushfq",
    "    pop rcx",
    "    mov [rax + 17 * 8], rcx",
    "    test ecx, {unusual_flags}",
    "    jz 2f",
    "    push 0",
    "    popfq",
    "2:",
    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
    "    movaps [rax + {xmm} + \\n * 16], xmm\\n",
    ".endr",
    ".irp r, r15, r14, r13, r12, rbp, rbx",
    "    pop \\r",
    ".endr",
    "    pop rax",
    "    jmp rax",
    host_rsp = const HOST_RSP,
    registers = const REGISTERS,
    target = const TARGET,
    guest_rax = const GUEST_RAX,
    xmm = const offset_of!(Registers, xmm),
    unusual_flags = const UNUSUAL_FLAGS,
    trap_flag = const TRAP_FLAG,
);

unsafe extern "C" {
    static backspin_leave: u8;
}

/// How the cache was left. The guest's rip is not yet known.
pub enum Exit {
    /// By the stub with this number.
    Stub(u32),
    /// By an indirect transfer, with registers as a landing expects them.
    Miss,
    /// By a fault, which [`fault`] describes.
    Fault,
    /// Before a diverted instruction that its routine can't deal with.
    Detoured,
    /// After a diverted instruction, whose store faulted in the real mapping.
    Unpublished,
    /// After an atomic instruction, whose result could not be exchanged into the real mapping.
    Conflict,
}

/// Tells the exit stubs where to go.
pub fn prepare(arena: &mut Arena) {
    *arena.slot(slots::LEAVE) = leave();
}

fn leave() -> u64 {
    (&raw const backspin_leave) as u64
}

/// Runs the translated code at `host`.
#[inline]
pub fn enter(arena: &mut Arena, registers: &mut Registers, host: u64) -> Exit {
    debug_assert!(CACHE.contains(&host));
    // SAFETY: translated code stays in the cache until it jumps to `backspin_leave`, which restores
    // all that the C calling convention asks, but for floating-point controls that we never use.
    // Jumps lead there and back, which leaves the CPU's stack of return addresses to the guest.
    unsafe {
        asm!("lea rax, [rip + 2f]", "push rax", "jmp backspin_enter", "2:", in("rdi") registers, in("rsi") host, clobber_abi("C"));
    }
    match *arena.half_slot(slots::EXIT) {
        MISS => Exit::Miss,
        FAULT => Exit::Fault,
        DETOURED => Exit::Detoured,
        UNPUBLISHED => Exit::Unpublished,
        CONFLICT => Exit::Conflict,
        stub => Exit::Stub(stub),
    }
}

/// The host address and the description of the fault by which the cache was left.
pub fn fault(arena: &mut Arena) -> (u64, Fault) {
    // SAFETY: it lies among the slots, and any bytes are a valid value.
    unsafe { core::ptr::from_mut(arena.slot(FAULTED)).cast::<(u64, Fault)>().read() }
}

/// Called in a signal handler: notes a fault at `rip`, and returns where the thread must go on.
/// `None` if it wasn't in the cache.
pub(super) fn divert(rip: u64, fault: Fault) -> Option<u64> {
    CACHE.contains(&rip).then(|| {
        // SAFETY: this thread was running in the cache, so the slots are mapped and are its own.
        unsafe {
            with_exposed_provenance_mut::<(u64, Fault)>(FAULTED as usize).write((rip, fault));
            with_exposed_provenance_mut::<u32>(slots::EXIT as usize).write(FAULT);
        }
        leave()
    })
}
