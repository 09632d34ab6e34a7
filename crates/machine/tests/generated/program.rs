//! A generated program, and where its parts lie.

use backspin_machine::Registers;
use backspin_machine::layout::{NEAR, PAGE};
use iced_x86::{Decoder, DecoderOptions, Instruction};
use std::fmt;
use std::ops::Range;

/// How many functions a program has, the first of which is its entry.
pub const FUNCTIONS: u64 = 4;
/// Functions are this far apart, so that their landings share a chain.
pub const FUNCTION_SPACING: u64 = 1 << 16;

/// Where a program lies. The translator reaches operands and return addresses differently in each.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub base: u64,
    /// Whether the code is in writable pages, and rewrites itself.
    pub writable: bool,
}

impl Place {
    pub const NEAR: Self = Self { base: NEAR.start + 0x10_0000, writable: false };
    pub const LOW: Self = Self { base: 0x1000_0000, writable: false };
    /// Its addresses fit in 32 bits, but not once they are sign-extended.
    pub const ABOVE_2_GB: Self = Self { base: 0x9000_0000, writable: false };
    pub const FAR: Self = Self { base: 0x2000_0000_0000, writable: false };

    pub const STABLE: [Self; 4] = [Self::NEAR, Self::LOW, Self::ABOVE_2_GB, Self::FAR];
    pub const WRITABLE: [Self; 3] =
        [Self::NEAR.writable(), Self::LOW.writable(), Self::FAR.writable()];

    pub fn all() -> Vec<Self> {
        [&Self::STABLE[..], &Self::WRITABLE].concat()
    }

    const fn writable(self) -> Self {
        Self { writable: true, ..self }
    }

    pub fn code(self) -> Range<u64> {
        self.base..self.base + FUNCTIONS * FUNCTION_SPACING
    }

    /// The targets of indirect transfers, read-only. GS points here.
    pub fn tables(self) -> Range<u64> {
        self.code().end..self.code().end + 2 * PAGE
    }

    /// The data, and then the stack.
    pub fn memory(self) -> Range<u64> {
        self.tables().end..self.tables().end + 2 * PAGE
    }

    /// A page that can't be accessed.
    pub fn guard(self) -> Range<u64> {
        self.memory().end..self.memory().end + PAGE
    }
}

pub struct Program {
    pub place: Place,
    /// The address and the code of each function.
    pub functions: Vec<(u64, Vec<u8>)>,
    pub tables: Vec<u64>,
    /// The registers and the contents of [`Place::memory`] with which it starts.
    pub registers: Registers,
    pub memory: Vec<u8>,
    /// The address of the `ud2` with which it ends.
    pub end: u64,
}

impl Program {
    pub fn instructions(&self) -> impl Iterator<Item = Instruction> {
        let functions = self.functions.iter();
        functions.flat_map(|(start, code)| Decoder::with_ip(64, code, *start, DecoderOptions::NONE))
    }
}

impl fmt::Display for Program {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.instructions().try_for_each(|it| writeln!(out, "{:x}  {it}", it.ip()))
    }
}
