//! What is remembered of each *granule*, which is 8 aligned bytes of memory.

use crate::Access;
use alloc::collections::BTreeSet;
use alloc::vec::Vec;
use core::ops::Range;
use hashbrown::HashMap;

pub const GRANULE: u64 = 8;
const PER_LINE: usize = 16;
const LINE: u64 = GRANULE * PER_LINE as u64;
/// How many lines are found with no search.
const RECENT: usize = 256;

/// An access that a later one may race with.
#[derive(Clone, Copy)]
pub struct Record {
    pub access: Access,
    pub epoch: u32,
    /// A bit for each byte that it touched.
    pub bytes: u8,
    pub is_atomic: bool,
}

/// Lists and clocks are numbered from 1, and 0 is none.
#[derive(Clone, Copy, Default)]
pub struct Cell {
    first: u32,
    /// The clock of its atomic bytes.
    pub clock: u32,
    /// A bit for each of those.
    pub atomic: u8,
}

/// Names a [`Cell`] until memory is next forgotten.
#[derive(Clone, Copy)]
pub struct Place(usize, usize);

#[derive(Default)]
pub struct Shadow {
    by_address: HashMap<u64, usize>,
    /// The keys of that, for finding the few lines in a large range.
    ordered: BTreeSet<u64>,
    recent: Vec<Option<(u64, usize)>>,
    lines: Vec<[Cell; PER_LINE]>,
    spare_lines: Vec<usize>,
    /// Each with the next of its list.
    records: Vec<(Record, u32)>,
    spare_records: u32,
}

/// The granules of `range`, each with a bit for each of its bytes that are in it.
#[inline]
pub fn granules(range: Range<u64>) -> impl Iterator<Item = (u64, u8)> {
    let numbers =
        range.start / GRANULE..if range.is_empty() { 0 } else { range.end.div_ceil(GRANULE) };
    numbers.map(move |number| {
        let start = number * GRANULE;
        let below = |end: u64| (1u16 << end.saturating_sub(start).min(GRANULE)) - 1;
        (start, (below(range.end) & !below(range.start)).to_le_bytes()[0])
    })
}

fn recent_index(line: u64) -> usize {
    usize::from((line ^ line >> 8).to_le_bytes()[0]) % RECENT
}

fn column(address: u64) -> usize {
    usize::from((address / GRANULE).to_le_bytes()[0]) % PER_LINE
}

impl Shadow {
    /// The cell of `address`, if anything near it is remembered.
    #[inline]
    pub fn find(&mut self, address: u64) -> Option<Place> {
        let line = address / LINE;
        let index = match self.recent.get(recent_index(line))? {
            &Some((known, index)) if known == line => index,
            _ => self.recent[recent_index(line)].insert((line, *self.by_address.get(&line)?)).1,
        };
        Some(Place(index, column(address)))
    }

    #[inline]
    pub fn make(&mut self, address: u64) -> Place {
        self.find(address).unwrap_or_else(|| {
            self.recent.resize(RECENT, None);
            let index = self.spare_lines.pop().unwrap_or_else(|| {
                self.lines.push(Default::default());
                self.lines.len() - 1
            });
            self.by_address.insert(address / LINE, index);
            self.ordered.insert(address / LINE);
            Place(index, column(address))
        })
    }

    #[inline]
    pub fn cell(&mut self, place: Place) -> &mut Cell {
        &mut self.lines[place.0][place.1]
    }

    /// Drops the records that `keeps` refuses.
    #[inline]
    pub fn retain(&mut self, place: Place, mut keeps: impl FnMut(&Record) -> bool) {
        let (mut previous, mut number) = (0, self.cell(place).first);
        while number != 0 {
            let (record, next) = self.records[number as usize - 1];
            if keeps(&record) {
                previous = number;
            } else {
                match previous {
                    0 => self.cell(place).first = next,
                    _ => self.records[previous as usize - 1].1 = next,
                }
                self.records[number as usize - 1].1 = self.spare_records;
                self.spare_records = number;
            }
            number = next;
        }
    }

    #[inline]
    pub fn push(&mut self, place: Place, record: Record) {
        let entry = (record, self.cell(place).first);
        self.cell(place).first = match self.spare_records {
            0 => {
                self.records.push(entry);
                u32::try_from(self.records.len()).expect("so many would not fit in memory")
            }
            spare => {
                self.spare_records = self.records[spare as usize - 1].1;
                self.records[spare as usize - 1] = entry;
                spare
            }
        };
    }

    /// Forgets the granules of `range`. `last` sees each record, and `spare` gets each clock.
    pub fn forget(
        &mut self,
        range: Range<u64>,
        mut last: impl FnMut(u64, &Record),
        spare: &mut Vec<u32>,
    ) {
        let numbers = range.start / LINE..range.end.max(range.start).div_ceil(LINE);
        let lines: Vec<_> =
            self.ordered.range(numbers).map(|&at| (at, self.by_address[&at])).collect();
        for (line, index) in lines {
            let whole = line * LINE..(line * LINE).saturating_add(LINE);
            let part = whole.start.max(range.start)..whole.end.min(range.end);
            for (address, _) in granules(part.clone()) {
                let place = Place(index, column(address));
                self.retain(place, |record| {
                    last(address, record);
                    false
                });
                spare.extend(Some(core::mem::take(self.cell(place)).clock).filter(|&it| it != 0));
            }
            if part == whole {
                self.by_address.remove(&line);
                self.ordered.remove(&line);
                self.recent[recent_index(line)] = None;
                self.spare_lines.push(index);
            }
        }
    }

    /// The bytes that it takes.
    pub fn size(&self) -> usize {
        /// What the two indices take for a line, with their slack.
        const ENTRY: usize = 48;
        self.by_address.len() * ENTRY
            + size_of_val(&self.lines[..])
            + size_of_val(&self.records[..])
    }
}
