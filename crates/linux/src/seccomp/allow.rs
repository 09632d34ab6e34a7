//! Makes a filter out of a list of the calls that it allows.

use alloc::vec::Vec;

use linux_raw_sys::ptrace::{
    AUDIT_ARCH_X86_64, BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET,
    SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS,
};

use super::filter::{INSTRUCTION_SIZE, Instruction};

/// Offsets in a `seccomp_data`.
const NUMBER: u32 = 0;
const ARCH: u32 = 4;
const ARGS: u32 = 16;

/// A system call that is allowed, always or with some values of one argument.
#[derive(Clone, Copy)]
pub struct Allowed {
    number: u32,
    /// The argument's index, the bits of it that count, and what those may be.
    only: Option<(u32, u32, &'static [u32])>,
}

/// Allows the call of this number.
pub const fn allow(number: u32) -> Allowed {
    Allowed { number, only: None }
}

impl Allowed {
    /// Only if argument `index` is one of `values`.
    pub const fn only(self, index: u32, values: &'static [u32]) -> Self {
        self.only_apart_from(0, index, values)
    }

    /// The same, but these `bits` of it may be anything.
    pub const fn only_apart_from(self, bits: u32, index: u32, values: &'static [u32]) -> Self {
        Self { only: Some((index, !bits, values)), ..self }
    }

    /// What follows once the number has matched. It always returns.
    fn verdict(self) -> Vec<[u8; INSTRUCTION_SIZE]> {
        let Some((index, mask, values)) = self.only else { return [ret(SECCOMP_RET_ALLOW)].into() };
        let low = ARGS + 8 * index;
        let mut code = Vec::from(require(low + 4, 0));
        code.extend([load(low), Instruction::encode(BPF_ALU | BPF_AND, [0, 0], mask)]);
        code.extend(values.iter().flat_map(|&value| [unless(value, 1), ret(SECCOMP_RET_ALLOW)]));
        code.push(ret(SECCOMP_RET_KILL_PROCESS));
        code
    }
}

/// The array of `sock_filter` that kills the process at any call but those of `list`. Numbers are
/// matched whole, so one with the bit of the x32 ABI matches none.
pub fn allow_only(list: &[Allowed]) -> Vec<u8> {
    let mut code = Vec::from(require(ARCH, AUDIT_ARCH_X86_64));
    code.push(load(NUMBER));
    for allowed in list {
        let verdict = allowed.verdict();
        code.push(unless(allowed.number, verdict.len().try_into().expect("values are few")));
        code.extend(verdict);
    }
    code.push(ret(SECCOMP_RET_KILL_PROCESS));
    code.into_flattened()
}

/// Kills unless the word at `offset` is `value`.
fn require(offset: u32, value: u32) -> [[u8; INSTRUCTION_SIZE]; 3] {
    let is_equal = Instruction::encode(BPF_JMP | BPF_JEQ, [1, 0], value);
    [load(offset), is_equal, ret(SECCOMP_RET_KILL_PROCESS)]
}

fn load(offset: u32) -> [u8; INSTRUCTION_SIZE] {
    Instruction::encode(BPF_LD | BPF_ABS, [0, 0], offset)
}

/// Skips so many instructions unless the accumulator is `value`.
fn unless(value: u32, skipped: u8) -> [u8; INSTRUCTION_SIZE] {
    Instruction::encode(BPF_JMP | BPF_JEQ, [0, skipped], value)
}

fn ret(action: u32) -> [u8; INSTRUCTION_SIZE] {
    Instruction::encode(BPF_RET, [0, 0], action)
}

#[cfg(test)]
mod tests {
    use super::super::{Data, Filter, Verdict, judge};
    use super::*;

    #[test]
    fn only_the_listed_calls_and_values_are_allowed() {
        let list = [allow(1).only(2, &[5, 6]), allow(5), allow(9).only_apart_from(0xf0, 0, &[2])];
        let filter = Filter::new(&allow_only(&list)).unwrap();
        let allows = |data: Data| judge([&filter].into_iter(), &data) == Verdict::Allow;
        let call = |number, first, third| Data::new(number, 0, &[first, 0, third, 0, 0, 0]);

        assert!((0..600).filter(|&number| allows(call(number, 0, 0))).eq([5]));
        assert!((0..600).filter(|&third| allows(call(1, 0, third))).eq([5, 6]));
        assert!((0..600).filter(|&first| allows(call(9, first, 0))).eq((2..256).step_by(16)));
        assert!(!allows(call(1, 0, 1 << 32 | 5)));
        assert!(!allows(call(1 << 30 | 5, 0, 0)));
        let mut foreign = call(5, 0, 0);
        foreign.0[1] = linux_raw_sys::ptrace::AUDIT_ARCH_I386;
        assert!(!allows(foreign));
    }
}
