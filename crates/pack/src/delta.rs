//! A block that is made of literal bytes and of copies from the objects of bases.
//!
//! Decompressed, it has the XXH3 of the block that it stands for, the number of its copies, the
//! copies, and then the literal bytes.

use std::ops::Range;
use xxhash_rust::xxh3::xxh3_64;

const COPY: usize = 20;

/// Bytes that a base has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Copy {
    /// Where they go in the block.
    pub target: Range<usize>,
    /// An index of the pack's needs.
    pub need: u32,
    /// Where they are in that object.
    pub offset: u64,
}

fn small(length: usize) -> [u8; 4] {
    u32::try_from(length).expect("a block is short").to_le_bytes()
}

/// `copies` are in the order of their targets, which don't overlap.
pub fn encode(block: &[u8], copies: &[Copy]) -> Vec<u8> {
    let mut delta = [&xxh3_64(block).to_le_bytes()[..], &small(copies.len())].concat();
    let (mut literals, mut end, mut source) = (Vec::new(), 0, 0u64);
    for copy in copies {
        literals.extend(&block[end..copy.target.start]);
        delta.extend(small(copy.target.start - end));
        delta.extend(small(copy.target.len()));
        delta.extend(copy.need.to_le_bytes());
        delta.extend(copy.offset.wrapping_sub(source).to_le_bytes());
        (end, source) = (copy.target.end, copy.offset + copy.target.len() as u64);
    }
    [&delta, &literals, &block[end..]].concat()
}

/// A block whose copies are yet to be made.
pub struct Draft {
    pub block: Vec<u8>,
    /// In the order of their sources, so that each of those is read once.
    pub copies: Vec<Copy>,
    check: u64,
}

impl Draft {
    /// That of a block of `length` bytes, if `delta` is one.
    pub fn new(mut delta: &[u8], length: usize) -> Option<Self> {
        fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
            bytes.split_off(..N)?.try_into().ok()
        }
        let count = |bytes: &mut &[u8]| Some(u32::from_le_bytes(take(bytes)?) as usize);
        let check = u64::from_le_bytes(take(&mut delta)?);
        let rows = count(&mut delta)? * COPY;
        let (mut rows, mut literals) = delta.split_at_checked(rows)?;
        let (mut block, mut copies, mut source) = (Vec::with_capacity(length), Vec::new(), 0u64);
        while !rows.is_empty() {
            block.extend(literals.split_off(..count(&mut rows)?)?);
            let target = block.len()..block.len() + count(&mut rows)?;
            let need = u32::from_le_bytes(take(&mut rows)?);
            let offset = source.wrapping_add(u64::from_le_bytes(take(&mut rows)?));
            source = offset.checked_add(target.len() as u64).filter(|_| target.end <= length)?;
            block.resize(target.end, 0);
            copies.push(Copy { target, need, offset });
        }
        block.extend(literals);
        copies.sort_unstable_by_key(|copy| (copy.need, copy.offset));
        (block.len() == length).then_some(Self { block, copies, check })
    }

    /// The block, if the copies made it what it was.
    pub fn finish(self) -> Option<Vec<u8>> {
        (xxh3_64(&self.block) == self.check).then_some(self.block)
    }
}
