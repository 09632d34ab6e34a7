//! Instructions that have reached shared memory, whose operand the machine may send elsewhere.
//!
//! The operand's address goes to a routine of the machine's, which leaves it alone if it is
//! private. The instruction then runs on the address that comes back, and if it writes, a second
//! routine follows. The routines run on a small stack among the slots, and change no register or
//! flag.

use crate::emit::Emitter;
use crate::operand::{Prefixes, number, unused_base};
use crate::slots;
use iced_x86::{
    Decoder, DecoderOptions, EncodingKind, FlowControl, Instruction, InstructionInfoFactory,
    Mnemonic, OpAccess, OpKind, Register,
};

const RSP: u8 = 4;

/// What an instruction does to its operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Reads it.
    Load,
    /// Overwrites all of it.
    Store,
    /// Reads it and then writes it.
    Update,
    /// Does both in one step, as far as other CPUs can tell.
    Atomic,
}

/// The only memory that an instruction touches.
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    /// What is done to it.
    pub access: Access,
    /// A power of two, up to 32.
    pub size: u8,
    base: Option<u8>,
    index: Option<u8>,
    scale: u32,
    /// The whole address, if that is relative to rip.
    displacement: u64,
}

impl Operand {
    /// That of the instruction at `rip`, if it can be diverted.
    pub fn at(bytes: &[u8], rip: u64) -> Option<Self> {
        Self::of(&Decoder::with_ip(64, bytes, rip, DecoderOptions::NONE).decode())
    }

    pub(crate) fn of(instruction: &Instruction) -> Option<Self> {
        use Mnemonic as M;
        let mut factory = InstructionInfoFactory::new();
        let [used] = factory.info(instruction).used_memory() else { return None };
        let size = u8::try_from(used.memory_size().size()).ok()?;
        let access = match used.access() {
            _ if is_atomic(instruction) => Access::Atomic,
            OpAccess::Read => Access::Load,
            OpAccess::Write => Access::Store,
            OpAccess::ReadWrite | OpAccess::ReadCondWrite => Access::Update,
            _ => return None,
        };
        // A bit number in a register reaches any distance from the operand.
        let strays = matches!(instruction.mnemonic(), M::Bt | M::Btc | M::Btr | M::Bts)
            && instruction.op1_kind() == OpKind::Register;
        let is_masked = matches!(
            instruction.mnemonic(),
            M::Vmaskmovps | M::Vmaskmovpd | M::Vpmaskmovd | M::Vpmaskmovq
        );
        let (base, index) = (instruction.memory_base(), instruction.memory_index());
        let is_plain = instruction.flow_control() == FlowControl::Next
            && matches!(instruction.encoding(), EncodingKind::Legacy | EncodingKind::VEX)
            && instruction.op_kinds().any(|kind| kind == OpKind::Memory)
            && !matches!(instruction.memory_segment(), Register::FS | Register::GS)
            && (base.is_gpr64()
                || base == Register::RIP
                || base == Register::None && index.is_gpr64())
            && (index.is_gpr64() || index == Register::None)
            && !instruction.is_stack_instruction();
        (is_plain && !strays && !is_masked && size.is_power_of_two() && size <= 32).then(|| Self {
            access,
            size,
            base: base.is_gpr64().then(|| number(base)),
            index: index.is_gpr64().then(|| number(index)),
            scale: instruction.memory_index_scale(),
            displacement: instruction.memory_displacement64(),
        })
    }

    /// Where it is. `general` is in hardware order.
    pub fn address(&self, general: &[u64; 16]) -> u64 {
        let value =
            |register: Option<u8>| register.map_or(0, |number| general[usize::from(number)]);
        let indexed = value(self.index).wrapping_mul(self.scale.into());
        value(self.base).wrapping_add(indexed).wrapping_add(self.displacement)
    }

    fn load_address(&self, out: &mut Emitter, register: u8) {
        if self.base.is_none() && self.index.is_none() {
            return out.constant(register, self.displacement);
        }
        let index = self.index.map(|index| (index, self.scale));
        out.load_address(true, register, self.base, index, self.displacement);
    }
}

pub(crate) fn is_atomic(instruction: &Instruction) -> bool {
    instruction.has_lock_prefix() || instruction.mnemonic() == Mnemonic::Xchg
}

/// Emits `instruction` between the machine's routines. Returns the register that it borrows.
pub(crate) fn guarded(
    out: &mut Emitter,
    instruction: &Instruction,
    bytes: &[u8],
    operand: &Operand,
) -> u8 {
    let base = borrow(out, instruction, bytes);
    operand.load_address(out, base);
    out.spill(base, slots::ADDRESS);
    call(out, slots::routine(operand.access as u32, operand.size));
    run_on_address(out, bytes, base);
    match operand.access {
        Access::Load => {}
        Access::Store | Access::Update => call(out, slots::routine(slots::PUBLISH, operand.size)),
        Access::Atomic => call(out, slots::routine(slots::EXCHANGE, operand.size)),
    }
    base
}

/// Emits `instruction` alone, for an address that the machine has put in its slot.
pub(crate) fn bare(out: &mut Emitter, instruction: &Instruction, bytes: &[u8]) -> u8 {
    let base = borrow(out, instruction, bytes);
    run_on_address(out, bytes, base);
    base
}

fn borrow(out: &mut Emitter, instruction: &Instruction, bytes: &[u8]) -> u8 {
    let base = unused_base(instruction, Prefixes::of(bytes).b);
    out.spill(base, slots::SCRATCH);
    base
}

fn call(out: &mut Emitter, routine: u32) {
    out.spill(RSP, slots::RSP);
    out.bytes(&[0xbc]); // mov esp, STACK
    out.bytes(&slots::STACK.to_le_bytes());
    out.bytes(&[0xff, 0x14, 0x25]); // call [routine]
    out.bytes(&routine.to_le_bytes());
    out.unspill(RSP, slots::RSP);
}

fn run_on_address(out: &mut Emitter, bytes: &[u8], base: u8) {
    let opcode = Prefixes::of(bytes).end;
    let at = opcode
        + match bytes[opcode..] {
            [0xc4, ..] => 4,
            [0xc5, ..] | [0x0f, 0x38 | 0x3a, ..] => 3,
            [0x0f, ..] => 2,
            _ => 1,
        };
    let (mode, rm) = (bytes[at] >> 6, bytes[at] & 7);
    let displacement = match mode {
        0 if rm == 5 || rm == 4 && bytes[at + 1] & 7 == 5 => 4,
        0 => 0,
        1 => 1,
        _ => 4,
    };
    out.unspill(base, slots::ADDRESS);
    out.bytes(&bytes[..at]);
    // These two bases have no form without a displacement.
    let modrm = bytes[at] & 0x38 | base & 7;
    out.bytes(&[modrm | if base & 7 == 5 { 0x40 } else { 0 }, 0][..1 + usize::from(base & 7 == 5)]);
    out.bytes(&bytes[at + 1 + usize::from(rm == 4) + displacement..]);
    out.unspill(base, slots::SCRATCH);
}
