//! The ways in which a generated program can fault.

use crate::assembler::emit;
use crate::operations::{Operations, relative};
use iced_x86::Code::*;
use iced_x86::Register::{RCX, RSI, RSP, XMM3};
use iced_x86::{Instruction, MemoryOperand};

/// Emits code that is sure to fault.
pub type Plant = fn(&mut Operations);

/// An address at which nothing is ever mapped.
const UNMAPPED: u64 = 0x10;

/// Faults of an instruction that was copied, or whose operand was moved.
pub const OF_OPERATIONS: &[Plant] = &[
    |ops| emit!(ops.out, Add_r64_rm64, ops.register(), relative(ops.place.guard().start)),
    |ops| emit!(ops.out, Xadd_rm64_r64, relative(ops.place.tables().start), ops.register()),
    |ops| emit!(ops.out, Mov_rm64_r64, relative(ops.place.guard().start - 4), ops.register()),
    |ops| emit!(ops.out, Pop_rm64, relative(ops.place.guard().start)),
    |ops| emit!(ops.out, Movaps_xmm_xmmm128, XMM3, relative(ops.place.memory().start + 1)),
    |ops| {
        let base = ops.register();
        ops.set(base, UNMAPPED);
        emit!(ops.out, Mov_r64_rm64, ops.register(), MemoryOperand::with_base(base));
    },
    |ops| {
        let zero = relative(ops.place.memory().start);
        emit!(ops.out, Mov_rm64_imm32, zero, 0);
        emit!(ops.out, Div_rm64, zero);
    },
    // A fast `rep movs` may stop anywhere short of the fault, but `lods` goes a word at a time.
    |ops| {
        ops.set(RSI, ops.place.guard().start - 24);
        ops.set(RCX, 10);
        emit!(ops.out, Cld);
        ops.out.emit(Instruction::with_rep_lodsq(64));
    },
    |ops| emit!(ops.out, Ud2),
    |ops| emit!(ops.out, Hlt),
    |ops| emit!(ops.out, Int3),
    |ops| emit!(ops.out, Int_imm8, 3),
    |ops| emit!(ops.out, Int_imm8, 0x21),
    // `push es`, which 64-bit mode lacks.
    |ops| ops.out.bytes(&[0x06, 0x90]),
];

/// Faults in the middle of a transfer's host code, or at its target.
pub const OF_TRANSFERS: &[Plant] = &[
    |ops| emit!(ops.out, ops.pick(&[Jmp_rm64, Call_rm64]), relative(ops.place.guard().start)),
    |ops| {
        ops.set(RSP, ops.place.guard().start);
        emit!(ops.out, Retnq_imm16, 16);
    },
    |ops| {
        ops.set(RSP, ops.place.guard().end);
        ops.out.branch_to(&[0xe8], 4, ops.out.start);
    },
    |ops| {
        ops.set(RSP, ops.place.guard().end);
        transfer(ops, &[Call_rm64], ops.out.start);
    },
    |ops| transfer(ops, &[Jmp_rm64, Call_rm64], UNMAPPED),
    |ops| transfer(ops, &[Jmp_rm64, Call_rm64], ops.place.memory().start),
    |ops| ops.out.branch_to(&[0xe9], 4, ops.place.memory().start),
];

/// A transfer to an address that is not canonical, which faults before it has done anything.
pub const OF_WILD_TRANSFERS: &[Plant] = &[
    |ops| transfer(ops, &[Jmp_rm64, Call_rm64], 0x4141_4141_4141_4141),
    |ops| {
        ops.set(RSI, 0x4141_4141_4141_4141);
        emit!(ops.out, Push_r64, RSI);
        emit!(ops.out, Retnq);
    },
];

/// A fetch from a page that allows no access, and so is not present.
pub const OF_ABSENT_CODE: &[Plant] = &[|ops| transfer(ops, &[Jmp_rm64], ops.place.guard().start)];

/// `int1`, which is a debug exception and not a breakpoint.
pub const OF_INT1: &[Plant] = &[|ops| emit!(ops.out, Int1)];

fn transfer(ops: &mut Operations, codes: &[iced_x86::Code], target: u64) {
    let register = ops.register();
    ops.set(register, target);
    emit!(ops.out, ops.pick(codes), register);
}
