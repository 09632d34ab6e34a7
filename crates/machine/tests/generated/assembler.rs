//! Lays out one function's instructions at their final addresses.

use backspin_machine::layout::index;
use iced_x86::{Encoder, IcedError, Instruction};

#[derive(Default)]
pub struct Assembler {
    pub start: u64,
    pub code: Vec<u8>,
}

/// A branch whose displacement, of this size, ends at this address.
#[must_use]
pub struct Branch {
    end: u64,
    size: usize,
}

impl Assembler {
    pub fn here(&self) -> u64 {
        self.start + self.code.len() as u64
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        self.code.extend(bytes);
    }

    pub fn emit(&mut self, instruction: Result<Instruction, IcedError>) {
        let mut encoder = Encoder::new(64);
        encoder.encode(&instruction.unwrap(), self.here()).unwrap();
        self.bytes(&encoder.take_buffer());
    }

    /// Emits `opcode` and a displacement of `size` bytes, which is still to be aimed.
    pub fn branch(&mut self, opcode: &[u8], size: usize) -> Branch {
        self.bytes(opcode);
        self.bytes(&[0; 4][..size]);
        Branch { end: self.here(), size }
    }

    pub fn branch_to(&mut self, opcode: &[u8], size: usize, target: u64) {
        let branch = self.branch(opcode, size);
        self.aim(branch, target);
    }

    /// Aims `branch` at the next instruction.
    pub fn land(&mut self, branch: Branch) {
        self.aim(branch, self.here());
    }

    fn aim(&mut self, Branch { end, size }: Branch, target: u64) {
        let distance = target.wrapping_sub(end).cast_signed();
        assert!(size == 4 || i8::try_from(distance).is_ok(), "too far for a short branch");
        let end = index(end - self.start);
        self.code[end - size..end].copy_from_slice(&distance.to_le_bytes()[..size]);
    }
}

/// Emits an instruction, given its `Code` and its operands.
macro_rules! emit {
    ($out:expr, $code:expr) => {{
        let instruction = iced_x86::Instruction::with($code);
        $out.emit(Ok(instruction))
    }};
    ($out:expr, $code:expr, $a:expr) => {{
        let instruction = iced_x86::Instruction::with1($code, $a);
        $out.emit(instruction)
    }};
    ($out:expr, $code:expr, $a:expr, $b:expr) => {{
        let instruction = iced_x86::Instruction::with2($code, $a, $b);
        $out.emit(instruction)
    }};
    ($out:expr, $code:expr, $a:expr, $b:expr, $c:expr) => {{
        let instruction = iced_x86::Instruction::with3($code, $a, $b, $c);
        $out.emit(instruction)
    }};
}
pub(crate) use emit;
