//! Finds what a block can copy from the bases.
//!
//! An object that a base has under the same name is copied whole. For any other, the anchors give
//! candidates. The blocks of the bases that have the most are read, each once, and every candidate
//! in them is compared and extended both ways.

use super::anchors::Anchors;
use super::stock::Stock;
use crate::delta::Copy;
use crate::index::{Base, Need};
use crate::item::{Item, MAX_WORK, within};
use recording::folder::Result;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

/// A shorter copy takes more room than its bytes, once those are compressed.
const LEAST_COPY: usize = 48;
/// How much of the bases is searched for one block.
const MAX_SEARCHED: u64 = 32 << 20;
/// A reader may have the same bases in other blocks, so this is well below its limit.
const MAX_COST: u64 = MAX_WORK / 8;

pub struct Matcher {
    stock: Stock,
    anchors: Anchors,
    /// The offers that have anchors, by where they start among all those.
    starts: Vec<(u64, usize)>,
    /// The offers that have been copied from, each with its need's number.
    used: Mutex<HashMap<usize, u32>>,
}

/// Bytes of a block that an offer has too.
pub struct Match {
    pub target: Range<usize>,
    offer: usize,
    offset: u64,
}

impl Matcher {
    /// Reads all that `stock` has beside `items`, unless it has all of them.
    pub fn new(stock: Stock, items: &[Item]) -> Result<Self> {
        let has = |item: &&Item| {
            stock
                .places
                .get(&item.name)
                .is_some_and(|&it| stock.offers[it].item.length() >= item.length())
        };
        let shared: HashSet<_> = items.iter().filter(has).map(|item| item.name).collect();
        let (mut starts, mut length) = (Vec::new(), 0);
        for (place, offer) in stock.offers.iter().enumerate() {
            if shared.len() < items.len() && !shared.contains(&offer.item.name) {
                starts.push((length, place));
                length += offer.item.length();
            }
        }
        let mut anchors = Anchors::new(length);
        for &(start, place) in &starts {
            let item = &stock.offers[place].item;
            for block in 0..item.blocks() {
                anchors.add(&item.load(block)?, start + item.range(block).start);
            }
        }
        Ok(Self { stock, anchors, starts, used: Mutex::default() })
    }

    pub fn is_empty(&self) -> bool {
        self.stock.offers.is_empty()
    }

    /// The matches of `bytes`, which are at `offset` in `item`, in order, and what they cost.
    pub fn find(&self, item: &Item, offset: u64, bytes: &[u8]) -> Result<(Vec<Match>, u64)> {
        if let Some(&offer) = self.stock.places.get(&item.name) {
            let (same, mut theirs) = (&self.stock.offers[offer].item, vec![0; bytes.len()]);
            let last = same.block_at(offset + bytes.len() as u64 - 1);
            let blocks = same.block_at(offset)..same.blocks().min(last + 1);
            let cost = blocks.map(|block| same.cost(block)).sum();
            if cost <= MAX_COST
                && same.read(offset, &mut theirs, &mut { MAX_WORK })?
                && theirs == bytes
            {
                return Ok((vec![Match { target: 0..bytes.len(), offer, offset }], cost));
            }
        }
        let (mut matches, mut cost, mut searched) = (Vec::new(), 0, 0);
        for ((offer, block), places) in self.candidates(bytes) {
            let source = &self.stock.offers[offer].item;
            let range = source.range(block);
            if searched >= MAX_SEARCHED || cost + source.cost(block) > MAX_COST {
                continue;
            }
            let theirs = source.load_kept(block, &mut { MAX_WORK })?;
            let (before, mut end) = (matches.len(), 0);
            for (ours, there) in places {
                if ours >= end
                    && let Some((target, start)) = extend(bytes, ours, &theirs, there)
                {
                    end = target.end;
                    matches.push(Match { target, offer, offset: range.start + start as u64 });
                }
            }
            searched += theirs.len() as u64;
            cost += if matches.len() > before { source.cost(block) } else { 0 };
        }
        Ok((without_overlaps(matches), cost))
    }

    /// The offers' blocks that look like `bytes`, likeliest first, each with the pairs of places.
    #[expect(clippy::type_complexity, reason = "it is used once")]
    fn candidates(&self, bytes: &[u8]) -> Vec<((usize, usize), Vec<(usize, usize)>)> {
        let mut blocks = BTreeMap::<_, Vec<_>>::new();
        for (position, ours) in self.anchors.find(bytes) {
            let (start, offer) =
                self.starts[self.starts.partition_point(|it| it.0 <= position) - 1];
            let (item, offset) = (&self.stock.offers[offer].item, position - start);
            let block = item.block_at(offset);
            let there = within(offset - item.range(block).start);
            blocks.entry((offer, block)).or_default().push((ours, there));
        }
        let mut blocks = Vec::from_iter(blocks);
        blocks.sort_by_key(|it| Reverse(it.1.len()));
        blocks
    }

    /// Makes the pack need what `matches` copy from.
    pub fn copies(&self, matches: &[Match]) -> Vec<Copy> {
        let mut used = self.used.lock().unwrap_or_else(PoisonError::into_inner);
        let copy = |it: &Match| {
            let next = u32::try_from(used.len()).expect("an index has room for fewer");
            let need = *used.entry(it.offer).or_insert(next);
            Copy { target: it.target.clone(), need, offset: it.offset }
        };
        matches.iter().map(copy).collect()
    }

    pub fn into_needs(self) -> (Vec<Base>, Vec<Need>) {
        let mut used =
            Vec::from_iter(self.used.into_inner().unwrap_or_else(PoisonError::into_inner));
        used.sort_unstable_by_key(|it| it.1);
        self.stock.needs(&Vec::from_iter(used.into_iter().map(|it| it.0)))
    }
}

/// The bytes around a place in `ours` that are around one in `theirs` too, and where they start
/// there.
fn extend(ours: &[u8], here: usize, theirs: &[u8], there: usize) -> Option<(Range<usize>, usize)> {
    let is_same = |pair: &(&u8, &u8)| pair.0 == pair.1;
    let back =
        ours[..here].iter().rev().zip(theirs[..there].iter().rev()).take_while(is_same).count();
    let on = ours[here..].iter().zip(&theirs[there..]).take_while(is_same).count();
    (back + on >= LEAST_COPY).then_some((here - back..here + on, there - back))
}

fn without_overlaps(mut matches: Vec<Match>) -> Vec<Match> {
    matches.sort_unstable_by_key(|it| (it.target.start, Reverse(it.target.end)));
    let mut end = 0;
    matches.retain_mut(|it| {
        let overlap = end.max(it.target.start) - it.target.start;
        let is_kept = it.target.len() >= overlap + LEAST_COPY;
        if is_kept {
            it.target.start += overlap;
            it.offset += overlap as u64;
            end = it.target.end;
        }
        is_kept
    });
    matches
}
