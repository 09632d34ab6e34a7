//! What a replayer evaluates by itself: a program for a small stack machine.

use alloc::vec::Vec;
use serde::{Deserialize, Serialize};

const DEPTH: usize = 32;

/// The first of two registers that hold what was taken earlier.
pub const KEPT: u8 = 20;
/// The register that is the low half of xmm0. The high half follows, and then xmm1.
pub const VECTORS: u8 = 32;

/// What a program looks at.
pub trait Subject {
    /// A register, if it is known.
    fn register(&self, index: u8) -> Option<u64>;

    /// Fills `into` from `address`, as far as can be read, and returns how far that is.
    fn read(&mut self, address: u64, into: &mut [u8]) -> usize;

    /// The number of `size` bytes at `address`.
    #[inline]
    fn load(&mut self, address: u64, size: u8) -> Option<u64> {
        let mut bytes = [0; 8];
        let length = self.read(address, bytes.get_mut(..size.into())?);
        (length == usize::from(size)).then(|| u64::from_le_bytes(bytes))
    }

    /// Does an `operation` in floating point.
    fn calculate(operation: &dyn Fn() -> u64) -> u64 {
        operation()
    }
}

/// As a condition, it holds if it leaves anything but 0 on top of the stack. Its jumps lead only
/// forwards, so it ends.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Program(pub Vec<Operation>);

/// One step of a [`Program`]. All values have 64 bits.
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
    /// The same for two doubles. It adds, subtracts, multiplies, divides or compares.
    Float(Binary),
    /// Converts the top.
    Convert(Conversion),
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

/// A conversion to a double, or from one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "each is named for what it does")]
pub enum Conversion {
    FromSigned,
    FromUnsigned,
    FromSingle,
    ToSigned,
    ToSingle,
}

impl Conversion {
    #[expect(clippy::cast_possible_truncation, reason = "that is what is asked for")]
    fn apply(self, a: u64) -> u64 {
        match self {
            Self::FromSigned => (a.cast_signed() as f64).to_bits(),
            Self::FromUnsigned => (a as f64).to_bits(),
            Self::FromSingle => f64::from(f32::from_bits(a as u32)).to_bits(),
            Self::ToSigned => (f64::from_bits(a) as i64).cast_unsigned(),
            Self::ToSingle => (f64::from_bits(a) as f32).to_bits().into(),
        }
    }
}

impl Binary {
    fn apply_to_doubles(self, a: u64, b: u64) -> u64 {
        let (a, b) = (f64::from_bits(a), f64::from_bits(b));
        match self {
            Self::Add => (a + b).to_bits(),
            Self::Subtract => (a - b).to_bits(),
            Self::Multiply => (a * b).to_bits(),
            Self::Equal => (a == b).into(),
            Self::Less | Self::LessSigned => (a < b).into(),
            _ => (a / b).to_bits(),
        }
    }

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

/// Registers, and a function that loads.
struct Plain<'r, L>(&'r [u64; 20], L);

impl<L: FnMut(u64, u8) -> Option<u64>> Subject for Plain<'_, L> {
    fn register(&self, index: u8) -> Option<u64> {
        self.0.get(usize::from(index)).copied()
    }

    fn read(&mut self, _: u64, _: &mut [u8]) -> usize {
        0
    }

    fn load(&mut self, address: u64, size: u8) -> Option<u64> {
        self.1(address, size)
    }
}

impl Program {
    /// Whether a condition on integers holds, or `None` if it can't be told. `load` gets an address
    /// and a size.
    #[inline]
    pub fn holds(
        &self,
        registers: &[u64; 20],
        load: impl FnMut(u64, u8) -> Option<u64>,
    ) -> Option<bool> {
        self.run(&mut Plain(registers, load)).ok().map(|[_, top]| top != 0)
    }

    /// The two values that it leaves on top, the topmost last. An error has the address that
    /// couldn't be read, if that was why.
    #[inline]
    pub fn run<S: Subject>(&self, subject: &mut S) -> Result<[u64; 2], Option<u64>> {
        let mut fault = None;
        self.evaluate(subject, &mut fault).ok_or(fault)
    }

    #[inline]
    fn evaluate<S: Subject>(&self, subject: &mut S, fault: &mut Option<u64>) -> Option<[u64; 2]> {
        let (mut stack, mut depth, mut next) = ([0; DEPTH], 0, 0);
        let unused = |bits: u8| 64u8.checked_sub(bits).filter(|&unused| unused < 64);
        while let Some(&operation) = self.0.get(next) {
            next += 1;
            let below = |depth: usize, by: u8| depth.checked_sub(1 + usize::from(by));
            let at = |by: u8| below(depth, by).map(|index| stack[index]);
            let (taken, result) = match operation {
                Operation::Constant(value) => (0, Some(value)),
                Operation::Register(index) => (0, Some(subject.register(index)?)),
                Operation::Load(size) => {
                    let loaded = subject.load(at(0)?, size);
                    *fault = at(0).filter(|_| loaded.is_none());
                    (1, Some(loaded?))
                }
                Operation::Float(binary) => {
                    let (a, b) = (at(1)?, at(0)?);
                    (2, Some(S::calculate(&|| binary.apply_to_doubles(a, b))))
                }
                Operation::Convert(conversion) => {
                    let a = at(0)?;
                    (1, Some(S::calculate(&|| conversion.apply(a))))
                }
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
        Some([stack[depth.saturating_sub(2)], *stack[..depth].last()?])
    }
}
