//! Probes that follow all that threads do to memory.
//!
//! Every atomic instruction leaves the cache. Other accesses, and returns, do so only while their
//! *gate* is open, so the same translation serves a run that is followed closely and one that
//! isn't.

use crate::block::Target;
use crate::divert::is_atomic;
use crate::emit::{Emitter, RCX};
use crate::operand::number;
use crate::probe::{Touch, accesses, directions, strays};
use crate::{MAX_INSTRUCTION, slots};
use core::mem::offset_of;
use iced_x86::{
    Code, Decoder, DecoderOptions, Instruction, InstructionInfoFactory, Mnemonic, Register,
    UsedMemory,
};

/// Which instructions leave the cache while it is tracing. It lies at [`slots::GATES`].
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Gates {
    /// Those that touch memory, other than to push or pop, or by way of FS.
    pub accesses: bool,
    /// `ret`, and `call` too if the probes look at transfers.
    pub returns: bool,
}

/// An instruction that moves a return address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    /// A near `call`.
    Call,
    /// A near `ret`.
    Return,
}

impl Transfer {
    /// The one that `bytes` begin with, if any. It is far quicker than decoding them.
    #[inline]
    pub fn of(mut bytes: &[u8]) -> Option<Self> {
        loop {
            match bytes {
                [
                    0x26 | 0x2e | 0x36 | 0x3e | 0x40..=0x4f | 0x64..=0x67 | 0xf2 | 0xf3,
                    rest @ ..,
                ] => {
                    bytes = rest;
                }
                [0xc2 | 0xc3, ..] => return Some(Self::Return),
                [0xe8, ..] => return Some(Self::Call),
                [0xff, operand, ..] if operand >> 3 & 7 == 2 => return Some(Self::Call),
                _ => return None,
            }
        }
    }
}

/// An instruction, decoded once to be asked many times.
#[derive(Clone, Copy, Debug)]
pub struct Traced {
    /// Whether it is atomic, and more than a fence.
    pub is_atomic: bool,
    /// Whether it is `ret`.
    pub is_return: bool,
    /// Its length.
    pub length: u8,
    operand: Operand,
    bytes: [u8; MAX_INSTRUCTION],
}

#[derive(Clone, Copy, Debug)]
enum Operand {
    None,
    Simple {
        base: Option<u8>,
        index: Option<u8>,
        scale: u8,
        size: u8,
        displacement: u64,
        reads: bool,
        writes: bool,
    },
    /// It takes [`accesses`] to tell.
    Complex,
}

impl Traced {
    /// The instruction that `bytes` begin with, which are at `rip`.
    pub fn at(bytes: [u8; MAX_INSTRUCTION], rip: u64) -> Self {
        let instruction = Decoder::with_ip(64, &bytes, rip, DecoderOptions::NONE).decode();
        let operand = operand(&instruction);
        Self {
            is_atomic: is_atomic(&instruction) && !matches!(operand, Operand::None),
            is_return: instruction.code() == Code::Retnq,
            length: instruction.len().to_le_bytes()[0],
            operand,
            bytes,
        }
    }

    /// The bytes that it was decoded from.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.length.into()]
    }

    /// Shows `visit` what it touches, given registers as for [`accesses`].
    #[inline]
    pub fn touches(&self, registers: &[u64; 20], mut visit: impl FnMut(Touch)) {
        match self.operand {
            Operand::None => {}
            Operand::Simple { base, index, scale, size, displacement, reads, writes } => {
                let value = |it: Option<u8>| it.map_or(0, |it| registers[usize::from(it)]);
                let scaled = value(index).wrapping_mul(scale.into());
                let start = displacement.wrapping_add(value(base)).wrapping_add(scaled);
                visit(Touch { range: start..start.saturating_add(size.into()), reads, writes });
            }
            Operand::Complex => accesses(&self.bytes, registers, visit),
        }
    }
}

fn operand(instruction: &Instruction) -> Operand {
    // Compilers lock the top of the stack for a fence, and jump through the linker's table.
    let is_fence = instruction.has_lock_prefix()
        && instruction.memory_base() == Register::RSP
        && instruction.mnemonic() == Mnemonic::Or
        && instruction.try_immediate(1).is_ok_and(|it| it == 0);
    let is_linkage = instruction.is_ip_rel_memory_operand()
        && matches!(instruction.code(), Code::Jmp_rm64 | Code::Call_rm64);
    if is_fence || is_linkage || instruction.is_save_restore_instruction() {
        return Operand::None;
    }
    let is_wanted = |used: &&UsedMemory| {
        let is_own = used.segment() == Register::FS
            || instruction.is_stack_instruction() && used.base() == Register::RSP;
        !is_own && used.vsib_size() == 0 && directions(used) != (false, false)
    };
    let mut factory = InstructionInfoFactory::new();
    let mut wanted = factory.info(instruction).used_memory().iter().filter(is_wanted);
    let Some(used) = wanted.next() else { return Operand::None };
    let is_wide = |it: Register| it == Register::None || it.is_gpr64();
    let is_simple = wanted.next().is_none()
        && is_wide(used.base())
        && is_wide(used.index())
        && used.segment() != Register::GS
        && !strays(instruction);
    let numbered = |it: Register| it.is_gpr().then(|| number(it));
    let (reads, writes) = directions(used);
    match u8::try_from(used.memory_size().size()) {
        Ok(size @ 1..) if is_simple => Operand::Simple {
            base: numbered(used.base()),
            index: numbered(used.index()),
            scale: used.scale().to_le_bytes()[0],
            size,
            displacement: used.displacement(),
            reads,
            writes,
        },
        _ => Operand::Complex,
    }
}

/// Emits what tracing asks for before `instruction`.
pub(crate) fn emit(out: &mut Emitter, instruction: &Instruction) {
    let rip = instruction.ip();
    let gate = match operand(instruction) {
        _ if instruction.code() == Code::Retnq => offset_of!(Gates, returns),
        Operand::None => return,
        _ if is_atomic(instruction) => return out.jump(rip, Target::Probe { rcx_spilled: false }),
        _ => offset_of!(Gates, accesses),
    };
    emit_gate(out, rip, gate);
}

/// Emits what [`crate::Probes::transfers`] asks for before `instruction`.
pub(crate) fn emit_for_transfer(out: &mut Emitter, instruction: &Instruction) {
    let is_call = instruction.is_call_near() || instruction.is_call_near_indirect();
    if is_call || instruction.mnemonic() == Mnemonic::Ret {
        emit_gate(out, instruction.ip(), offset_of!(Gates, returns));
    }
}

fn emit_gate(out: &mut Emitter, rip: u64, gate: usize) {
    out.spill(RCX, slots::RCX);
    out.on_slot(&[0x0f, 0xb6], RCX, slots::GATES + u32::from(gate.to_le_bytes()[0])); // movzx ecx
    out.bytes(&[0xe3, 5]); // jrcxz
    out.jump(rip, Target::Probe { rcx_spilled: true });
    out.unspill(RCX, slots::RCX);
}
