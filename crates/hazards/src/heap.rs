//! The blocks of glibc's heap that have been freed, and not handed out again.
//!
//! The heap is left to reuse them as it would, so a stale pointer goes unnoticed once its block
//! has.

use crate::Access;
use alloc::collections::BTreeMap;
use core::ops::Range;
use linux::Peek;
use serde::{Deserialize, Serialize};

/// Something that was done to a freed block.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Misuse {
    /// Whether it was freed again, and not merely used.
    pub is_free: bool,
    /// Where.
    pub address: u64,
    /// The block.
    pub block: Range<u64>,
    /// The call that freed it, by its return address.
    pub freed: Access,
}

#[derive(Default)]
pub struct Heap(BTreeMap<u64, Freed>);

#[derive(Clone, Copy)]
struct Freed {
    end: u64,
    access: Access,
    /// That of the thread that freed it.
    epoch: u32,
}

/// The usable bytes of the block at `start`, by the size in its header. A block that has a mapping
/// to itself is left out, since that goes when it is freed.
pub fn block(start: u64, memory: &impl Peek) -> Option<Range<u64>> {
    const IS_MAPPED: u64 = 2;
    const FLAGS: u64 = 7;
    let mut header = [0; 8];
    memory.peek(start.checked_sub(8)?, &mut header).then_some(())?;
    let size = Some(u64::from_le_bytes(header)).filter(|size| size & IS_MAPPED == 0)?;
    Some(start..start.checked_add((size & !FLAGS).checked_sub(8)?)?)
}

impl Heap {
    #[inline]
    pub fn misuse(&self, address: u64, is_free: bool) -> Option<Misuse> {
        let (&start, &Freed { end, access, .. }) = self.0.range(..=address).next_back()?;
        (address < end).then_some(Misuse { is_free, address, block: start..end, freed: access })
    }

    /// The epoch in which the block of `misuse` was freed.
    pub fn epoch(&self, misuse: &Misuse) -> u32 {
        self.0.get(&misuse.block.start).map_or(0, |freed| freed.epoch)
    }

    pub fn free(&mut self, block: Range<u64>, access: Access, epoch: u32) {
        self.reuse(block.clone());
        self.0.insert(block.start, Freed { end: block.end, access, epoch });
    }

    /// Forgets the blocks that have a byte in `range`.
    pub fn reuse(&mut self, range: Range<u64>) {
        while let Some((&start, &Freed { end, .. })) = self.0.range(..range.end).next_back()
            && end > range.start
        {
            self.0.remove(&start);
        }
    }
}
