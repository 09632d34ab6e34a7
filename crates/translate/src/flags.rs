//! Whether a tick may clobber the status flags.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind};

/// How many instructions are looked at. The first few decide nearly every case.
const LOOKAHEAD: usize = 12;

/// Within how many of `bytes` all six status flags are set, if nothing can see them before. A fault
/// would show them to its handler, so no instruction on the way may touch memory.
pub fn dead_within(bytes: &[u8]) -> Option<usize> {
    let mut decoder = Decoder::new(64, bytes, DecoderOptions::NONE);
    for instruction in decoder.iter().take(LOOKAHEAD) {
        if instruction.flow_control() != FlowControl::Next || touches_memory(&instruction) {
            return None;
        }
        use Mnemonic as M;
        match instruction.mnemonic() {
            // The manuals leave AF undefined after the logical four; Intel and AMD both clear it.
            M::Add | M::Sub | M::Cmp | M::Neg | M::And | M::Or | M::Xor | M::Test => {
                return usize::try_from(instruction.next_ip()).ok();
            }
            M::Mov if instruction.op0_register().is_gpr() && !names_special(&instruction) => {}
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

/// Whether it reads a control or debug register, which faults.
fn names_special(instruction: &Instruction) -> bool {
    instruction.op1_kind() == OpKind::Register && !instruction.op1_register().is_gpr()
}
