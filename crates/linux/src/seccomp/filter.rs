//! Classic BPF, as far as seccomp has it.
//!
//! The checks are those of the kernel's `bpf_check_classic` and `seccomp_check_filter`. They leave
//! only programs that jump forwards and end in a return, so running one can't fail.

use alloc::vec::Vec;
use core::ops::Range;

use linux_raw_sys::ptrace::{
    BPF_A, BPF_ABS, BPF_ADD, BPF_ALU, BPF_AND, BPF_DIV, BPF_IMM, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JGT,
    BPF_JMP, BPF_JSET, BPF_LD, BPF_LDX, BPF_LEN, BPF_LSH, BPF_MAXINSNS, BPF_MEM, BPF_MEMWORDS,
    BPF_MISC, BPF_MUL, BPF_NEG, BPF_OR, BPF_RET, BPF_RSH, BPF_ST, BPF_STX, BPF_SUB, BPF_TAX,
    BPF_TXA, BPF_X, BPF_XOR, SECCOMP_RET_ALLOW,
};

use super::{Data, halves};

/// The size of a `sock_filter`.
pub const INSTRUCTION_SIZE: usize = 8;
const DATA_SIZE: u32 = 64;
const RIP_OFFSET: u32 = 8;

#[derive(Clone, Copy)]
pub(super) struct Instruction {
    class: u32,
    /// The rest of the opcode.
    operation: u32,
    /// How many instructions a condition skips if it holds, and if it doesn't.
    skips: [u8; 2],
    k: u32,
}

impl Instruction {
    fn decode(&[low, high, taken, untaken, k @ ..]: &[u8; INSTRUCTION_SIZE]) -> Self {
        let code = u32::from(u16::from_le_bytes([low, high]));
        let k = u32::from_le_bytes(k);
        Self { class: code & 7, operation: code & !7, skips: [taken, untaken], k }
    }

    pub(super) fn encode(code: u32, skips: [u8; 2], k: u32) -> [u8; INSTRUCTION_SIZE] {
        let ([low, high, ..], [a, b, c, d]) = (code.to_le_bytes(), k.to_le_bytes());
        [low, high, skips[0], skips[1], a, b, c, d]
    }

    fn is_valid(self) -> bool {
        let Self { class, operation, k, .. } = self;
        match (class, operation) {
            (BPF_LD, BPF_ABS) => k < DATA_SIZE && k % 4 == 0,
            (BPF_LD | BPF_LDX, BPF_MEM) | (BPF_ST | BPF_STX, 0) => k < BPF_MEMWORDS,
            (BPF_ALU, BPF_DIV) => k != 0,
            (BPF_ALU, BPF_LSH | BPF_RSH) => k < 32,
            (BPF_LD | BPF_LDX, BPF_IMM | BPF_LEN)
            | (BPF_ALU, BPF_NEG)
            | (BPF_JMP, BPF_JA)
            | (BPF_RET, 0 | BPF_A)
            | (BPF_MISC, BPF_TAX | BPF_TXA) => true,
            (BPF_ALU, _) => {
                [BPF_ADD, BPF_SUB, BPF_MUL, BPF_DIV, BPF_AND, BPF_OR, BPF_XOR, BPF_LSH, BPF_RSH]
                    .contains(&(operation & !BPF_X))
            }
            (BPF_JMP, _) => matches!(operation & !BPF_X, BPF_JEQ | BPF_JGT | BPF_JGE | BPF_JSET),
            _ => false,
        }
    }
}

/// A program that the kernel would accept.
pub struct Filter(Vec<[u8; INSTRUCTION_SIZE]>);

impl Filter {
    /// Takes an array of `sock_filter`, unless the kernel would fail with `EINVAL`.
    pub fn new(bytes: &[u8]) -> Option<Self> {
        let (code, []) = bytes.as_chunks() else { return None };
        if code.len() > BPF_MAXINSNS as usize || Instruction::decode(code.last()?).class != BPF_RET
        {
            return None;
        }
        // For each instruction, the scratch words that every jump to it has stored.
        let mut stored_at = alloc::vec![u16::MAX; code.len()];
        let mut stored = 0;
        for (index, instruction) in code.iter().map(Instruction::decode).enumerate() {
            instruction.is_valid().then_some(())?;
            stored &= stored_at[index];
            match (instruction.class, instruction.operation) {
                (BPF_ST | BPF_STX, _) => stored |= 1 << instruction.k,
                (BPF_LD | BPF_LDX, BPF_MEM) if stored & 1 << instruction.k == 0 => return None,
                (BPF_JMP, operation) => {
                    let conditional = instruction.skips.map(u32::from);
                    for skip in if operation == BPF_JA { [instruction.k; 2] } else { conditional } {
                        *stored_at.get_mut(index + 1 + skip as usize)? &= stored;
                    }
                    stored = u16::MAX;
                }
                _ => {}
            }
        }
        Some(Self(code.into()))
    }

    /// Its array of `sock_filter`.
    pub fn bytes(&self) -> &[u8] {
        self.0.as_flattened()
    }

    /// The array for a filter like this one that allows any call made from `code`, which must not
    /// cross a multiple of 4 GiB.
    pub fn exempting(&self, code: &Range<u64>) -> Vec<u8> {
        let ([start, high], [end, _]) = (halves(code.start), halves(code.end));
        let prefix = [
            Instruction::encode(BPF_LD | BPF_ABS, [0, 0], RIP_OFFSET + 4),
            Instruction::encode(BPF_JMP | BPF_JEQ, [0, 4], high),
            Instruction::encode(BPF_LD | BPF_ABS, [0, 0], RIP_OFFSET),
            Instruction::encode(BPF_JMP | BPF_JGE, [0, 2], start),
            Instruction::encode(BPF_JMP | BPF_JGE, [1, 0], end),
            Instruction::encode(BPF_RET, [0, 0], SECCOMP_RET_ALLOW),
            // A filter starts with zero in its accumulator.
            Instruction::encode(BPF_LD | BPF_IMM, [0, 0], 0),
        ];
        [prefix.as_flattened(), self.bytes()].concat()
    }

    pub(super) fn run(&self, data: &Data) -> u32 {
        let (mut a, mut x, mut scratch, mut next) = (0u32, 0u32, [0; BPF_MEMWORDS as usize], 0);
        loop {
            let Instruction { class, operation, skips, k } = Instruction::decode(&self.0[next]);
            next += 1;
            let operand = if operation & BPF_X == 0 { k } else { x };
            match class {
                BPF_LD | BPF_LDX => {
                    *if class == BPF_LD { &mut a } else { &mut x } = match operation {
                        BPF_ABS => data.0[k as usize / 4],
                        BPF_MEM => scratch[k as usize],
                        BPF_LEN => DATA_SIZE,
                        _ => k,
                    };
                }
                BPF_ST => scratch[k as usize] = a,
                BPF_STX => scratch[k as usize] = x,
                BPF_ALU => {
                    a = match operation & !BPF_X {
                        BPF_ADD => a.wrapping_add(operand),
                        BPF_SUB => a.wrapping_sub(operand),
                        BPF_MUL => a.wrapping_mul(operand),
                        BPF_DIV if operand == 0 => return 0,
                        BPF_DIV => a / operand,
                        BPF_AND => a & operand,
                        BPF_OR => a | operand,
                        BPF_XOR => a ^ operand,
                        BPF_LSH => a.wrapping_shl(operand),
                        BPF_RSH => a.wrapping_shr(operand),
                        _ => a.wrapping_neg(),
                    };
                }
                BPF_JMP if operation == BPF_JA => next += k as usize,
                BPF_JMP => {
                    let holds = match operation & !BPF_X {
                        BPF_JEQ => a == operand,
                        BPF_JGT => a > operand,
                        BPF_JGE => a >= operand,
                        _ => a & operand != 0,
                    };
                    next += usize::from(skips[usize::from(!holds)]);
                }
                BPF_RET => return if operation == BPF_A { a } else { k },
                _ if operation == BPF_TAX => x = a,
                _ => a = x,
            }
        }
    }
}
