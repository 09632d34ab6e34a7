//! A stretch of memory that holds everything a test's calls point to.

use std::cell::Cell;

use backspin_linux::Peek;
use backspin_linux::calls::{Plan, Refusal, lookup};

/// Fills what no one has written. No test's data contains it.
pub const CANARY: u8 = 0xa5;
/// Between allocations, so that an overrun doesn't land in another reported buffer.
const GAP: usize = 64;

pub struct Arena {
    bytes: Box<[Cell<u8>]>,
    used: Cell<usize>,
}

impl Arena {
    pub fn new() -> Self {
        Self { bytes: vec![Cell::new(CANARY); 1 << 16].into(), used: Cell::new(GAP) }
    }

    pub fn base(&self) -> u64 {
        self.bytes.as_ptr().expose_provenance() as u64
    }

    pub fn space(&self, size: usize) -> u64 {
        let offset = self.used.replace((self.used.get() + size + GAP).next_multiple_of(8));
        assert!(self.used.get() < self.bytes.len(), "the arena is full");
        self.base() + offset as u64
    }

    pub fn bytes(&self, bytes: &[u8]) -> u64 {
        let address = self.space(bytes.len());
        let cells = self.cells(address, bytes.len()).unwrap();
        cells.iter().zip(bytes).for_each(|(cell, &byte)| cell.set(byte));
        address
    }

    pub fn text(&self, text: &str) -> u64 {
        self.bytes(&[text.as_bytes(), &[0]].concat())
    }

    pub fn words(&self, words: &[u64]) -> u64 {
        self.bytes(&words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>())
    }

    pub fn int(&self, value: u32) -> u64 {
        self.bytes(&value.to_le_bytes())
    }

    pub fn read_int(&self, address: u64) -> u32 {
        let mut bytes = [0; 4];
        assert!(self.peek(address, &mut bytes));
        u32::from_le_bytes(bytes)
    }

    pub fn snapshot(&self) -> Vec<u8> {
        self.bytes.iter().map(Cell::get).collect()
    }

    pub fn plan(&self, number: u32, args: &[u64]) -> Result<Plan, Refusal> {
        let mut plan = Plan::default();
        plan.prepare(lookup(number.into()).unwrap(), &registers(args), self).map(|()| plan)
    }

    fn cells(&self, address: u64, length: usize) -> Option<&[Cell<u8>]> {
        let offset = usize::try_from(address.checked_sub(self.base())?).ok()?;
        self.bytes.get(offset..)?.get(..length)
    }
}

impl Peek for Arena {
    fn peek(&self, address: u64, into: &mut [u8]) -> bool {
        let Some(cells) = self.cells(address, into.len()) else { return false };
        into.iter_mut().zip(cells).for_each(|(byte, cell)| *byte = cell.get());
        true
    }
}

pub fn registers(args: &[u64]) -> [u64; 6] {
    std::array::from_fn(|index| args.get(index).copied().unwrap_or(0))
}
