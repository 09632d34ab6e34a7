//! The accesses to a mirror's real mapping, which other processes race and a truncation makes
//! fault.
//!
//! Translated code calls the routines here around each instruction that has reached mirrored
//! memory. They look its page up in a table. If it isn't there, the instruction runs on its own
//! address, and faults if that is mirrored after all. Otherwise it runs on the shadow: a load only
//! if the real mapping holds the same, and a store is then copied over. An atomic instruction is
//! both, and is undone if the real mapping has changed meanwhile. All else leaves the cache.

use super::arena::Arena;
use super::veil::Mirror;
use super::{gate, mapping, memory};
use crate::Register::{Flags, Rsp};
use crate::Registers;
use crate::layout::{DETOURS, PAGE, index};
use core::arch::global_asm;
use core::ops::Range;
use core::ptr::with_exposed_provenance_mut;
use rustix::io::Result;
use rustix::mm::{self, Advice, ProtFlags};
use translate::slots;

/// Where a store must be copied to, or 0.
const REAL: u32 = slots::MACHINE + 32;
/// The address of a word that keeps atomic instructions from running in the cache unless it is 0.
pub const BRAKE: u32 = slots::MACHINE + 40;
/// What undoes an atomic instruction: the general registers, with the flags in place of rsp as
/// `lahf` and `seto` give them, and then the operand.
const UNDO: u32 = slots::MACHINE + 256;

global_asm!(
    r"
    .macro backspin_detour_begin
        push rax
        lahf
        seto al
        push rcx
        push rdx
        push rsi
    .endm

    .macro backspin_detour_end
        pop rsi
        pop rdx
        pop rcx
        add al, 0x7f
        sahf
        pop rax
    .endm

    // Leaves the operand's place in the real mapping in rdx, and that in the shadow in rsi.
    .macro backspin_detour_find size, tag
        mov rdx, qword ptr [{address}]
        mov ecx, edx
        shr ecx, 12
        shl ecx, 5
        movabs rsi, {table}
        add rcx, rsi
        mov rsi, rdx
        or rsi, 0xfff
        cmp rsi, [rcx + \tag]
        jne 9f
        sub rsi, rdx
        cmp esi, \size - 1
        jb backspin_detour_leave
        mov rsi, [rcx + 24]
        add rsi, rdx
        add rdx, [rcx + 16]
        mov qword ptr [{address}], rsi
    .endm

    .macro backspin_detour_compare size, register
        .if \size <= 8
            mov \register, [rdx]
            cmp \register, [rsi]
            jne backspin_detour_leave
        .else
            .irp at, 0, 8, 16, 24
                .if \at < \size
                    mov rcx, [rdx + \at]
                    cmp rcx, [rsi + \at]
                    jne backspin_detour_leave
                .endif
            .endr
        .endif
    .endm

    .macro backspin_detour_keep at, register, rest:vararg
        .ifnb \register
            mov qword ptr [{undo} + \at], \register
            backspin_detour_keep (\at + 8), \rest
        .endif
    .endm

    .macro backspin_detour_exchange size, register
        .balign 16
        backspin_detour_\size\()_5:
        backspin_detour_begin
        mov rdx, qword ptr [{real}]
        test rdx, rdx
        jz 9f
        mov rsi, qword ptr [{address}]
        mov \register, [rsi]
        mov esi, eax
        mov rax, qword ptr [{undo} + 128]
        lock cmpxchg [rdx], \register
        mov eax, esi
        jne backspin_detour_conflict
    9:  backspin_detour_end
        ret
    .endm

    .macro backspin_detour_routines size, register
        .irp job, 0, 1, 2, 3
            .balign 16
            backspin_detour_\size\()_\job:
            backspin_detour_begin
            .if \job == 0
                backspin_detour_find \size, 0
            .else
                mov qword ptr [{real}], 0
                backspin_detour_find \size, 8
                mov qword ptr [{real}], rdx
            .endif
            .if \job == 3
                mov rcx, qword ptr [{brake}]
                jrcxz 8f
                cmp qword ptr [rcx], 0
                jne backspin_detour_leave
            8:
            .endif
            .if \job == 1
                mov cl, [rdx]
            .elseif \job == 3 && \size > 8
                jmp backspin_detour_leave
            .else
                backspin_detour_compare \size, \register
            .endif
            .if \job == 3
                mov qword ptr [{undo} + 128], rcx
                mov qword ptr [{undo} + 32], rax
                backspin_detour_end
                backspin_detour_keep 0, rax, rcx, rdx, rbx
                backspin_detour_keep 40, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
                ret
            .endif
        9:  backspin_detour_end
            ret
        .endr
    .endm

    .macro backspin_detour_publish size, register
        .balign 16
        backspin_detour_\size\()_4:
        push rcx
        mov rcx, qword ptr [{real}]
        jrcxz 9f
        push rdx
        mov rdx, qword ptr [{address}]
        .if \size <= 8
            mov \register, [rdx]
            mov [rcx], \register
        .else
            movups xmmword ptr [{stack} - 64], xmm0
            .irp at, 0, 16
                .if \at < \size
                    movups xmm0, [rdx + \at]
                    movups [rcx + \at], xmm0
                .endif
            .endr
            movups xmm0, xmmword ptr [{stack} - 64]
        .endif
        pop rdx
    9:  pop rcx
        ret
    .endm

    .globl backspin_detours, backspin_detour_before, backspin_detour_leave, backspin_detour_after
    .globl backspin_detour_atomic, backspin_detour_conflict
    .globl backspin_detour_wide, backspin_detour_lost_wide, backspin_detour_lost
    .globl backspin_racing_copy, backspin_racing_exchange, backspin_racing_fault

backspin_detour_before:
    backspin_detour_routines 1, cl
    backspin_detour_routines 2, cx
    backspin_detour_routines 4, ecx
    backspin_detour_routines 8, rcx
    backspin_detour_routines 16, rcx
    backspin_detour_routines 32, rcx
backspin_detour_leave:
    backspin_detour_end
    mov dword ptr [{exit}], {detoured}
2:  pop qword ptr [{transfer}]
    mov rsp, qword ptr [{rsp}]
    jmp backspin_leave

backspin_detour_atomic:
    backspin_detour_exchange 1, cl
    backspin_detour_exchange 2, cx
    backspin_detour_exchange 4, ecx
    backspin_detour_exchange 8, rcx
backspin_detour_16_5:
backspin_detour_32_5:
    ret
backspin_detour_conflict:
    backspin_detour_end
    mov dword ptr [{exit}], {conflict}
    jmp 2b

backspin_detour_after:
    backspin_detour_publish 1, dl
    backspin_detour_publish 2, dx
    backspin_detour_publish 4, edx
    backspin_detour_publish 8, rdx
backspin_detour_wide:
    backspin_detour_publish 16, rdx
    backspin_detour_publish 32, rdx
backspin_detour_lost_wide:
    movups xmm0, xmmword ptr [{stack} - 64]
backspin_detour_lost:
    pop rdx
    pop rcx
    mov dword ptr [{exit}], {unpublished}
    jmp 2b

backspin_racing_copy:
    jmp 3f
2:  movups xmm0, [rsi]
    movups [rdi], xmm0
    add rsi, 16
    add rdi, 16
    sub rdx, 16
3:  cmp rdx, 16
    jae 2b
    .macro backspin_racing_part size, register
        test edx, \size
        jz 9f
        mov \register, [rsi]
        mov [rdi], \register
        add rsi, \size
        add rdi, \size
    9:
    .endm
    backspin_racing_part 8, rax
    backspin_racing_part 4, eax
    backspin_racing_part 2, ax
    backspin_racing_part 1, al
    mov eax, 1
    ret

backspin_racing_exchange:
    mov rax, [rsi]
    mov r8, [rdx]
    .macro backspin_racing_try size, register
        cmp ecx, \size
        jne 9f
        lock cmpxchg [rdi], \register
        jmp 2f
    9:
    .endm
    backspin_racing_try 1, r8b
    backspin_racing_try 2, r8w
    backspin_racing_try 4, r8d
    backspin_racing_try 8, r8
    mov rcx, [rdx + 8]
    mov rdx, [rsi + 8]
    lock cmpxchg16b [rdi]
2:  sete al
    ret
backspin_racing_fault:
    mov eax, 2
    ret

    .pushsection .data.rel.ro
    .balign 8
backspin_detours:
    .irp job, 0, 1, 2, 3, 4, 5
        .quad backspin_detour_1_\job, backspin_detour_2_\job, backspin_detour_4_\job
        .quad backspin_detour_8_\job, backspin_detour_16_\job, backspin_detour_32_\job
    .endr
    .popsection
    ",
    address = const slots::ADDRESS,
    real = const REAL,
    brake = const BRAKE,
    undo = const UNDO,
    conflict = const gate::CONFLICT,
    rsp = const slots::RSP,
    stack = const slots::STACK,
    exit = const slots::EXIT,
    transfer = const slots::TRANSFER,
    table = const DETOURS.start,
    detoured = const gate::DETOURED,
    unpublished = const gate::UNPUBLISHED,
);

unsafe extern "C" {
    static backspin_detours: [u64; 36];
    static backspin_detour_before: u8;
    static backspin_detour_leave: u8;
    static backspin_detour_atomic: u8;
    static backspin_detour_conflict: u8;
    static backspin_detour_after: u8;
    static backspin_detour_wide: u8;
    static backspin_detour_lost_wide: u8;
    static backspin_detour_lost: u8;
    static backspin_racing_copy: u8;
    static backspin_racing_exchange: u8;
    static backspin_racing_fault: u8;
}

const SUCCEEDED: u8 = 1;
const FAULTED: u8 = 2;

/// Where to go on after a fault at `rip`, if that is in one of the routines.
pub(super) fn recovery(rip: u64) -> Option<u64> {
    let stretches = [
        [
            &raw const backspin_detour_atomic,
            &raw const backspin_detour_conflict,
            &raw const backspin_detour_conflict,
        ],
        [
            &raw const backspin_detour_before,
            &raw const backspin_detour_leave,
            &raw const backspin_detour_leave,
        ],
        [
            &raw const backspin_detour_after,
            &raw const backspin_detour_wide,
            &raw const backspin_detour_lost,
        ],
        [
            &raw const backspin_detour_wide,
            &raw const backspin_detour_lost_wide,
            &raw const backspin_detour_lost_wide,
        ],
        [
            &raw const backspin_racing_copy,
            &raw const backspin_racing_fault,
            &raw const backspin_racing_fault,
        ],
    ];
    let mut stretches = stretches.into_iter().map(|stretch| stretch.map(|label| label as u64));
    stretches.find(|&[start, end, _]| (start..end).contains(&rip)).map(|[_, _, recovery]| recovery)
}

/// Undoes the atomic instruction that has just left the cache, whose operand has `size` bytes.
pub fn undo(arena: &mut Arena, registers: &mut Registers, size: usize) {
    const STATUS_FLAGS: u64 = 0x8d5;
    let kept: [u64; 17] =
        core::array::from_fn(|i| *arena.slot(UNDO + 8 * u32::from(i.to_le_bytes()[0])));
    let (rsp, [overflow, others, ..]) = (registers[Rsp], kept[Rsp as usize].to_le_bytes());
    registers.values[..16].copy_from_slice(&kept[..16]);
    registers[Rsp] = rsp;
    registers[Flags] =
        registers[Flags] & !STATUS_FLAGS | u64::from(others) | u64::from(overflow) << 11;
    let _ = memory::write(*arena.slot(slots::ADDRESS), &kept[16].to_le_bytes()[..size]);
}

/// Calls one of the two routines that Rust uses.
///
/// # Safety
/// Rust must have no use for what it writes.
unsafe fn call(routine: *const u8, args: [u64; 4], rbx: u64) -> u8 {
    let result: u64;
    // SAFETY: each follows the C convention, but for the argument in rbx, and survives a fault.
    unsafe {
        core::arch::asm!(
            "xchg rbx, r12", "call r13", "mov rbx, r12",
            inout("r12") rbx => _, in("r13") routine,
            in("rdi") args[0], in("rsi") args[1], in("rdx") args[2], in("rcx") args[3],
            lateout("rax") result,
            clobber_abi("C"),
        );
    }
    result.to_le_bytes()[0]
}

/// Which copy of a mirror.
#[derive(Clone, Copy)]
pub enum Side {
    Real,
    Shadow,
}

impl Mirror {
    fn locate(self, side: Side, address: u64, length: usize) -> u64 {
        assert!(address + length as u64 <= self.end);
        address.wrapping_add(self.offsets[side as usize])
    }

    /// Fills `into`, and says whether it could. Up to 16 bytes that the CPU can load at once are.
    pub(crate) fn load(self, side: Side, address: u64, into: &mut [u8]) -> bool {
        let args = [
            into.as_mut_ptr() as u64,
            self.locate(side, address, into.len()),
            into.len() as u64,
            0,
        ];
        // SAFETY: it writes only `into`.
        unsafe { call(&raw const backspin_racing_copy, args, 0) == SUCCEEDED }
    }

    /// The same, the other way.
    pub(crate) fn store(self, side: Side, address: u64, bytes: &[u8]) -> bool {
        let args =
            [self.locate(side, address, bytes.len()), bytes.as_ptr() as u64, bytes.len() as u64, 0];
        // SAFETY: it writes only to the mirror, which is the guest's.
        unsafe { call(&raw const backspin_racing_copy, args, 0) == SUCCEEDED }
    }

    /// Replaces `old` with `new` in the real mapping, if it is there. Their length is a power of
    /// two up to 16. `None` if it faults.
    pub(crate) fn exchange(self, address: u64, old: &[u8], new: &[u8]) -> Option<bool> {
        let [old_value, new_value] = [old, new].map(|bytes| {
            let mut padded = [0; 16];
            padded[..bytes.len()].copy_from_slice(bytes);
            padded
        });
        let target = self.locate(Side::Real, address, old.len());
        let args = [target, old_value.as_ptr() as u64, new_value.as_ptr() as u64, old.len() as u64];
        let low = u64::from_le_bytes(new_value.as_chunks().0[0]);
        // SAFETY: it writes only to the mirror, which is the guest's.
        let result = unsafe { call(&raw const backspin_racing_exchange, args, low) };
        (result != FAULTED).then_some(result == SUCCEEDED)
    }
}

/// Owns [`DETOURS`]: for each value of a page number's low 20 bits, the last address of the page
/// if it may be read, the same if it may be written, and its mirror's offsets.
pub struct Table(());

impl Table {
    pub fn new(arena: &mut Arena) -> Result<Self> {
        mapping::claim(&DETOURS, ProtFlags::READ | ProtFlags::WRITE)?;
        // SAFETY: the assembly above defines it, and nothing writes it.
        for (slot, routine) in (slots::ROUTINES..).step_by(8).zip(unsafe { backspin_detours }) {
            *arena.slot(slot) = routine;
        }
        Ok(Self(()))
    }

    fn entry(&mut self, page: u64) -> &mut [u64; 4] {
        let offset = page / PAGE * 32 % (DETOURS.end - DETOURS.start);
        // SAFETY: it lies in the table, which guest code doesn't use during this borrow.
        unsafe { &mut *with_exposed_provenance_mut(index(DETOURS.start + offset)) }
    }

    pub fn contains(&mut self, page: u64) -> bool {
        self.entry(page)[0] == page + PAGE - 1
    }

    /// Adds a page that can be read.
    pub fn insert(&mut self, page: u64, is_writable: bool, mirror: Mirror) {
        let (tag, [real, shadow]) = (page + PAGE - 1, mirror.offsets);
        *self.entry(page) = [tag, if is_writable { tag } else { 0 }, real, shadow];
    }

    /// Takes out the pages of `range`, and returns how many were in.
    pub fn remove(&mut self, range: Range<u64>) -> u64 {
        if (range.end - range.start) / PAGE * 32 > DETOURS.end - DETOURS.start {
            self.clear();
            return 0;
        }
        let mut count = 0;
        for page in range.step_by(index(PAGE)) {
            if self.contains(page) {
                *self.entry(page) = [0; 4];
                count += 1;
            }
        }
        count
    }

    pub fn clear(&mut self) {
        let (start, length) =
            (with_exposed_provenance_mut(index(DETOURS.start)), index(DETOURS.end - DETOURS.start));
        // SAFETY: the table is ours, and zeros are an empty one.
        let _ = unsafe { mm::madvise(start, length, Advice::LinuxDontNeed) };
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        let (start, length) =
            (with_exposed_provenance_mut(index(DETOURS.start)), index(DETOURS.end - DETOURS.start));
        // SAFETY: the table is ours, and nothing borrowed from it outlives `self`.
        let _ = unsafe { mm::munmap(start, length) };
    }
}
