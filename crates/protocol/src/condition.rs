//! A condition that a replayer evaluates by itself: a program for a small stack machine.

use alloc::vec::Vec;
use serde::{Deserialize, Serialize};

const DEPTH: usize = 32;

/// Holds if it leaves anything but 0 on the stack. Its jumps lead only forwards, so it ends.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Condition(pub Vec<Operation>);

/// One step of a [`Condition`]. All values have 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operation {
    /// Pushes this.
    Constant(u64),
    /// Pushes a register, as [`crate::steer::State`] numbers them.
    Register(u8),
    /// Replaces an address with the number of this many bytes that is there.
    Load(u8),
    /// Replaces two values with one. The second operand is on top.
    Binary(Binary),
    /// Replaces 0 with 1, and all else with 0.
    IsZero,
    /// Inverts every bit.
    Invert,
    /// Extends the sign of this many bits.
    SignExtend(u8),
    /// Keeps this many bits.
    ZeroExtend(u8),
    /// Pushes the value that is this far below the top.
    Pick(u8),
    /// Drops the top.
    Pop,
    /// Moves the top below this many others.
    Bury(u8),
    /// Skips this many operations.
    Skip(u16),
    /// Drops the top, and skips unless that was 0.
    SkipIf(u16),
}

/// An operation on two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "each is named for what it does")]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    DivideSigned,
    Remainder,
    RemainderSigned,
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    And,
    Or,
    Xor,
    Equal,
    Less,
    LessSigned,
}

impl Binary {
    #[inline]
    fn apply(self, a: u64, b: u64) -> Option<u64> {
        let (signed_a, signed_b) = (a.cast_signed(), b.cast_signed());
        Some(match self {
            Self::Add => a.wrapping_add(b),
            Self::Subtract => a.wrapping_sub(b),
            Self::Multiply => a.wrapping_mul(b),
            Self::Divide => a.checked_div(b)?,
            Self::DivideSigned => signed_a.checked_div(signed_b)?.cast_unsigned(),
            Self::Remainder => a.checked_rem(b)?,
            Self::RemainderSigned => signed_a.checked_rem(signed_b)?.cast_unsigned(),
            Self::ShiftLeft => a.checked_shl(b.try_into().ok()?)?,
            Self::ShiftRight => a.checked_shr(b.try_into().ok()?)?,
            Self::ShiftRightSigned => signed_a.checked_shr(b.try_into().ok()?)?.cast_unsigned(),
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Equal => (a == b).into(),
            Self::Less => (a < b).into(),
            Self::LessSigned => (signed_a < signed_b).into(),
        })
    }
}

impl Condition {
    /// Whether it holds, or `None` if it can't be told. `load` gets an address and a size.
    #[inline]
    pub fn holds(
        &self,
        registers: &[u64; 20],
        mut load: impl FnMut(u64, u8) -> Option<u64>,
    ) -> Option<bool> {
        let (mut stack, mut depth, mut next) = ([0; DEPTH], 0, 0);
        let unused = |bits: u8| 64u8.checked_sub(bits).filter(|&unused| unused < 64);
        while let Some(&operation) = self.0.get(next) {
            next += 1;
            let below = |depth: usize, by: u8| depth.checked_sub(1 + usize::from(by));
            let at = |by: u8| below(depth, by).map(|index| stack[index]);
            let (taken, result) = match operation {
                Operation::Constant(value) => (0, Some(value)),
                Operation::Register(index) => (0, Some(*registers.get(usize::from(index))?)),
                Operation::Load(size) => (1, Some(load(at(0)?, size)?)),
                Operation::Binary(binary) => (2, Some(binary.apply(at(1)?, at(0)?)?)),
                Operation::IsZero => (1, Some((at(0)? == 0).into())),
                Operation::Invert => (1, Some(!at(0)?)),
                Operation::SignExtend(bits) => {
                    let unused = unused(bits)?;
                    (1, Some(((at(0)? << unused).cast_signed() >> unused).cast_unsigned()))
                }
                Operation::ZeroExtend(bits) => (1, Some(at(0)? & u64::MAX >> unused(bits)?)),
                Operation::Pick(by) => (0, Some(at(by)?)),
                Operation::Pop => (1, None),
                Operation::Bury(by) => {
                    stack[below(depth, by)?..depth].rotate_right(1);
                    (0, None)
                }
                Operation::Skip(count) => {
                    next += usize::from(count);
                    (0, None)
                }
                Operation::SkipIf(count) => {
                    next += if at(0)? == 0 { 0 } else { usize::from(count) };
                    (1, None)
                }
            };
            depth = depth.checked_sub(taken)?;
            if let Some(result) = result {
                *stack.get_mut(depth)? = result;
                depth += 1;
            }
        }
        Some(*stack[..depth].last()? != 0)
    }
}
