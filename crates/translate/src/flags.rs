//! Whether a tick may clobber the status flags.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};

/// How many instructions are looked at. The first few decide nearly every case.
const LOOKAHEAD: usize = 12;

/// Within how many of `bytes` all six status flags are set, if nothing can see them before. A fault
/// would show them to its handler, so no instruction on the way may touch memory but the stack,
/// which faults only when it overflows.
pub fn dead_within(bytes: &[u8]) -> Option<usize> {
    let mut decoder = Decoder::new(64, bytes, DecoderOptions::NONE);
    for instruction in decoder.iter().take(LOOKAHEAD) {
        if instruction.flow_control() != FlowControl::Next || leaves_stack(&instruction) {
            return None;
        }
        use Mnemonic as M;
        match instruction.mnemonic() {
            // The manuals leave AF undefined after the logical four; Intel and AMD both clear it.
            M::Add | M::Sub | M::Cmp | M::Neg | M::And | M::Or | M::Xor | M::Test => {
                return usize::try_from(instruction.next_ip()).ok();
            }
            M::Mov | M::Push | M::Pop if !names_special(&instruction) => {}
            M::Lea | M::Movzx | M::Movsx | M::Movsxd | M::Cdqe | M::Not | M::Nop | M::Endbr64 => {}
            M::Inc | M::Dec | M::Shl | M::Shr | M::Sar | M::Rol | M::Ror | M::Imul => {}
            _ => return None,
        }
    }
    None
}

/// Whether it may read or write memory, the stack included.
pub fn touches_memory(instruction: &Instruction) -> bool {
    use Mnemonic as M;
    match instruction.mnemonic() {
        M::Lea | M::Nop => false,
        M::Clzero => true,
        _ => {
            instruction.is_stack_instruction()
                || instruction.op_kinds().any(|kind| kind >= OpKind::MemorySegSI)
        }
    }
}

/// Whether it may touch memory other than at a fixed distance from rsp.
fn leaves_stack(instruction: &Instruction) -> bool {
    let is_local = instruction.memory_base() == Register::RSP
        && instruction.memory_index() == Register::None
        && instruction.segment_prefix() == Register::None;
    let has_operand = instruction.op_kinds().any(|kind| kind >= OpKind::MemorySegSI);
    has_operand && !is_local && touches_memory(instruction)
}

/// Whether it names a segment, control or debug register, which traps or faults.
fn names_special(instruction: &Instruction) -> bool {
    (0..instruction.op_count()).any(|operand| {
        instruction.op_kind(operand) == OpKind::Register
            && !instruction.op_register(operand).is_gpr()
    })
}
