//! Puts programs together.

use protocol::program::{Binary, Operation, Program};

/// A program that leaves one value.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Code(pub Vec<Operation>);

impl Code {
    pub fn constant(value: u64) -> Self {
        Self(vec![Operation::Constant(value)])
    }

    pub fn register(index: u8) -> Self {
        Self(vec![Operation::Register(index)])
    }

    pub fn then(mut self, operations: impl IntoIterator<Item = Operation>) -> Self {
        self.0.extend(operations);
        self
    }

    pub fn with(self, binary: Binary, other: Self) -> Self {
        self.then(other.0).then([Operation::Binary(binary)])
    }

    pub fn by(self, binary: Binary, value: u64) -> Self {
        self.with(binary, Self::constant(value))
    }

    pub fn plus(mut self, offset: u64) -> Self {
        match &mut self.0[..] {
            _ if offset == 0 => self,
            [Operation::Constant(value)] => Self::constant(value.wrapping_add(offset)),
            _ => self.by(Binary::Add, offset),
        }
    }

    /// The lesser of it and `most`.
    pub fn at_most(self, most: u64) -> Self {
        use Operation::{Constant, Pick, Pop, SkipIf};
        self.then([
            Pick(0),
            Constant(most),
            Operation::Binary(Binary::Less),
            SkipIf(2),
            Pop,
            Constant(most),
        ])
    }

    /// Its low `bits`, with their sign or without.
    pub fn extend(self, bits: u64, is_signed: bool) -> Self {
        match u8::try_from(bits) {
            Ok(bits @ 1..64) if is_signed => self.then([Operation::SignExtend(bits)]),
            Ok(bits @ 1..64) => self.then([Operation::ZeroExtend(bits)]),
            _ => self,
        }
    }

    /// Of two truths, each 0 or 1: `other` runs only if this one isn't `enough`.
    pub fn unless(self, enough: bool, other: Self) -> Self {
        let length = u16::try_from(other.0.len() + 1).unwrap_or(u16::MAX);
        let test = [Operation::Pick(0)].into_iter().chain((!enough).then_some(Operation::IsZero));
        self.then(test).then([Operation::SkipIf(length), Operation::Pop]).then(other.0)
    }

    pub fn as_constant(&self) -> Option<u64> {
        if let [Operation::Constant(value)] = self.0[..] { Some(value) } else { None }
    }

    pub fn program(self) -> Program {
        Program(self.0)
    }
}
