//! Generates operations that go straight on, and never fault.
//!
//! Any register but rsp may hold anything, so an operation first sets up those that it needs.

use crate::assembler::{Assembler, emit};
use crate::program::Place;
use fastrand::Rng;
use iced_x86::Code::{self, *};
use iced_x86::Register::{self, *};
use iced_x86::{Instruction, MemoryOperand};

/// No operation is longer than this, so that short branches can pass over two.
const LONGEST: u64 = 56;

#[rustfmt::skip]
const GENERAL: [Register; 15] =
    [RAX, RCX, RDX, RBX, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15];
/// Those that the translator borrows.
const BORROWED: [Register; 4] = [RCX, R11, RSI, RDI];

#[rustfmt::skip]
const LOADS: [Code; 15] = [
    Add_r64_rm64, Sub_r64_rm64, Adc_r64_rm64, Sbb_r64_rm64, Xor_r64_rm64, Or_r64_rm64,
    Cmp_r64_rm64, Mov_r64_rm64, Imul_r64_rm64, Popcnt_r64_rm64, Cmovb_r64_rm64, Cmovo_r64_rm64,
    Cmovle_r64_rm64, Cmovp_r64_rm64, Cmovs_r64_rm64,
];
#[rustfmt::skip]
const STORES: [Code; 8] = [
    Mov_rm64_r64, Add_rm64_r64, Adc_rm64_r64, And_rm64_r64, Test_rm64_r64, Xchg_rm64_r64,
    Xadd_rm64_r64, Cmpxchg_rm64_r64,
];
#[rustfmt::skip]
const WITH_IMMEDIATE: [Code; 10] = [
    Shl_rm64_imm8, Shr_rm64_imm8, Sar_rm64_imm8, Rol_rm64_imm8, Rcr_rm64_imm8, Btc_rm64_imm8,
    Add_rm64_imm8, Sbb_rm64_imm8, Xor_rm64_imm32, Mov_rm64_imm32,
];
const UNARY: [Code; 5] = [Inc_rm64, Dec_rm64, Neg_rm64, Not_rm64, Mul_rm64];
const SETS: [Code; 6] = [Seto_rm8, Setb_rm8, Sete_rm8, Sets_rm8, Setp_rm8, Setg_rm8];
const IMPLICIT: [Code; 6] = [Lahf, Sahf, Cmc, Stc, Cdqe, Cqo];
const SSE: [Code; 4] =
    [Paddq_xmm_xmmm128, Pxor_xmm_xmmm128, Pshufb_xmm_xmmm128, Movaps_xmm_xmmm128];

pub struct Operations {
    pub random: Rng,
    pub out: Assembler,
    pub place: Place,
}

pub fn relative(address: u64) -> MemoryOperand {
    MemoryOperand::with_base_displ(RIP, address.cast_signed())
}

fn low_half(register: Register) -> Register {
    EAX + u32::try_from(register.number()).unwrap()
}

impl Operations {
    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    pub fn register(&mut self) -> Register {
        if self.random.u8(..4) == 0 { self.pick(&BORROWED) } else { self.pick(&GENERAL) }
    }

    pub fn set(&mut self, register: Register, value: u64) {
        emit!(self.out, Mov_r64_imm64, register, value);
    }

    /// An address in the data, aligned for SSE, with 1 KB of data on either side.
    fn address(&mut self) -> u64 {
        self.place.memory().start + 1024 + 16 * self.random.u64(..32)
    }

    /// An operand that is aligned for SSE.
    fn aligned(&mut self) -> MemoryOperand {
        let address = self.address();
        if self.random.u8(..3) > 0 {
            return relative(address);
        }
        let base = self.register();
        self.set(base, address - 32);
        MemoryOperand::with_base_displ(base, 32)
    }

    fn memory(&mut self) -> MemoryOperand {
        let (base, index, address) = (self.register(), self.register(), self.address());
        match self.random.u8(..4) {
            0 => MemoryOperand::with_base_displ(RSP, self.random.i64(-128..=-8)),
            1 if base != index => {
                emit!(self.out, Movzx_r64_rm8, index, self.pick(&[AL, CL, DL, BL]));
                self.set(base, address);
                MemoryOperand::with_base_index_scale(base, index, 4)
            }
            _ => self.aligned(),
        }
    }

    pub fn operation(&mut self) {
        let start = self.out.here();
        let (a, b) = (self.register(), self.register());
        match self.random.u8(..24) {
            0..=3 => emit!(self.out, self.pick(&LOADS), a, b),
            4..=5 => emit!(self.out, self.pick(&LOADS), a, self.memory()),
            6..=7 => emit!(self.out, self.pick(&STORES), self.memory(), a),
            8..=9 => emit!(self.out, self.pick(&WITH_IMMEDIATE), a, self.random.i32(0..64)),
            10 => {
                emit!(self.out, self.pick(&WITH_IMMEDIATE), self.memory(), self.random.i32(0..64))
            }
            11 => emit!(self.out, self.pick(&[Shl_rm64_CL, Ror_rm64_CL, Rcl_rm64_CL]), a, CL),
            12 => emit!(self.out, self.pick(&UNARY), a),
            13 => emit!(self.out, self.pick(&SETS), self.memory()),
            14 => emit!(self.out, self.pick(&IMPLICIT)),
            15 => emit!(self.out, Lea_r64_m, a, self.memory()),
            16 => {
                let code = self.pick(&[Lea_r32_m, Add_r32_rm32, Cmovne_r32_rm32]);
                emit!(self.out, code, low_half(a), self.memory());
            }
            17 => {
                emit!(self.out, Xor_r8_rm8, self.pick(&[AH, CH, DH, BH]), relative(self.address()))
            }
            18 => {
                emit!(self.out, Push_rm64, self.memory());
                emit!(self.out, Pop_rm64, relative(self.address()));
            }
            19 => self.string(),
            20 if self.place.writable => self.rewrite(a),
            _ => self.vector(a),
        }
        assert!(self.out.here() - start <= LONGEST);
    }

    fn string(&mut self) {
        let (from, to, count) = (self.address(), self.address(), self.random.u64(..6));
        self.set(RSI, from);
        self.set(RDI, to);
        self.set(RCX, count);
        // The direction stays as it is left, so that it has to survive exits from the cache.
        if self.random.bool() {
            emit!(self.out, self.pick(&[Std, Cld]));
        }
        let instruction = self.pick(&[
            Instruction::with_rep_movsb,
            Instruction::with_rep_stosq,
            Instruction::with_repe_cmpsb,
            Instruction::with_repne_scasb,
            Instruction::with_rep_lodsq,
        ]);
        self.out.emit(instruction(64));
    }

    /// Changes the immediate of the very next instruction.
    fn rewrite(&mut self, register: Register) {
        const STORE_LENGTH: u64 = 6;
        const IMMEDIATE_OFFSET: u64 = 3;
        let immediate = relative(self.out.here() + STORE_LENGTH + IMMEDIATE_OFFSET);
        emit!(self.out, Mov_rm8_r8, immediate, self.pick(&[AL, CL, DL, BL]));
        emit!(self.out, Add_rm64_imm32, register, 0x1234_5678);
    }

    /// No result depends on the upper half of a ymm register. The machine relies on the engine to
    /// leave those alone, and here it calls libc's `memcpy` between any two instructions.
    fn vector(&mut self, general: Register) {
        let (x, y) = (self.random.u32(..16), self.random.u32(..16));
        let avx = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi1");
        match self.random.u8(..if avx { 8 } else { 5 }) {
            0 => emit!(self.out, self.pick(&SSE), XMM0 + x, XMM0 + y),
            1 => emit!(self.out, self.pick(&SSE), XMM0 + x, self.aligned()),
            2 => emit!(self.out, Movups_xmmm128_xmm, self.aligned(), XMM0 + x),
            3 => emit!(self.out, Movq_rm64_xmm, general, XMM0 + x),
            4 => emit!(self.out, Pinsrq_xmm_rm64_imm8, XMM0 + x, general, y & 1),
            5 => emit!(self.out, VEX_Vpaddd_ymm_ymm_ymmm256, YMM0 + x, YMM0 + y, self.memory()),
            6 => emit!(self.out, VEX_Vpermq_ymm_ymmm256_imm8, YMM0 + x, self.memory(), y * 17),
            _ => emit!(self.out, VEX_Andn_r64_r64_rm64, general, self.register(), self.memory()),
        }
    }
}
