//! Which snapshots are taken, and which are kept.
//!
//! They are dense near the place that matters now, and ever sparser away from it. So a move costs
//! time in proportion to its length. The one to go is always that which leaves the smallest gap, as
//! seen from there.
//!
//! A snapshot is charged for the pages that its replayer had written since the snapshot before, and
//! takes over the charge of that one when it goes. This may count a page twice, but misses none.

use super::replayer::{Lineage, Replayer};
use crate::Error;
use protocol::steer::Position;
use std::collections::BTreeMap;
use std::ops::{Bound, RangeBounds};
use std::time::{Duration, Instant};

/// Each is a process. So many leave gaps of about a sixth of their distance, over an hour.
const MOST: usize = 128;
/// How long a replayer runs between two, if they are cheap. The first step back takes that long.
const INTERVAL: Duration = Duration::from_millis(25);
/// About what it costs to write a page that a snapshot shares.
const COPY: Duration = Duration::from_micros(2);
/// A run takes at least this many times as long as its snapshots cost.
const THRIFT: u32 = 4;
/// The pages that any process takes beside its own memory.
const OVERHEAD: u64 = 32;
const PAGE: u64 = 4096;

pub struct Snapshots {
    all: BTreeMap<Position, Snapshot>,
    budget: u64,
    /// How many have been taken.
    taken: u64,
    /// How long the latest fork took.
    forking: Duration,
    /// For each that is gone, the one that it descended from and the pages that it was charged for.
    /// A replayer that is under way may still descend from it.
    gone: BTreeMap<u64, (u64, u64)>,
}

struct Snapshot {
    replayer: Replayer,
    /// The snapshot that it descends from, or 0.
    parent: u64,
    /// The pages that it may not share with that.
    pages: u64,
    is_kept: bool,
}

impl Snapshots {
    /// Begins with one of `start`. The earliest always stays.
    pub fn new(start: &mut Replayer, budget: u64) -> Result<Self, Error> {
        let (all, forking, gone) = Default::default();
        let mut snapshots = Self { all, budget, taken: 0, forking, gone };
        snapshots.adopt(start).map(|()| snapshots)
    }

    /// Takes one of a new replayer, which shares no page with the others.
    pub fn adopt(&mut self, replayer: &mut Replayer) -> Result<(), Error> {
        replayer.lineage.dirtied = [replayer.lineage.resident, 0];
        self.take(replayer, None)
    }

    /// The latest in `range`.
    pub fn last_in(&self, range: impl RangeBounds<Position>) -> Option<protocol::steer::Instant> {
        Some(self.all.range(range).next_back()?.1.replayer.at())
    }

    pub fn budget(&self) -> u64 {
        self.budget
    }

    pub fn usage(&self) -> (usize, u64) {
        let tables = |it: &Snapshot| it.replayer.lineage.resident / 512 + OVERHEAD;
        (self.all.len(), self.all.values().map(|it| (it.pages + tables(it)) * PAGE).sum())
    }

    /// Or else the first, since a replayer may claim to be before that.
    pub fn at_or_before(&mut self, position: Position) -> &mut Replayer {
        let position = self.all.keys().next().map_or(position, |&first| position.max(first));
        let found = self.all.range_mut(..=position).next_back();
        &mut found.expect("the earliest always stays").1.replayer
    }

    pub fn before(&mut self, position: Position) -> Option<&mut Replayer> {
        Some(&mut self.all.range_mut(..position).next_back()?.1.replayer)
    }

    pub fn set_kept(&mut self, position: Position, is_kept: bool) {
        if let Some(snapshot) = self.all.get_mut(&position) {
            snapshot.is_kept = is_kept;
        }
    }

    /// Takes one of `replayer` if that is due, on its way to a `destination` if that is known.
    pub fn offer(
        &mut self,
        replayer: &mut Replayer,
        destination: Option<u64>,
    ) -> Result<(), Error> {
        let Lineage { ran, dirtied, .. } = replayer.lineage;
        let cost = self.forking + COPY * u32::try_from(dirtied[1]).unwrap_or(u32::MAX);
        if ran < INTERVAL.max(cost * THRIFT) {
            return Ok(());
        }
        let at = replayer.at();
        let gap = at.work.saturating_sub(self.at_or_before(at.position).at().work);
        if destination.is_some_and(|work| gap < work.saturating_sub(at.work) / 6) {
            return Ok(());
        }
        self.take(replayer, destination)
    }

    /// Takes one of `replayer`, and thins them out around `focus`, or else around that.
    pub fn take(&mut self, replayer: &mut Replayer, focus: Option<u64>) -> Result<(), Error> {
        let at = replayer.at();
        if self.all.contains_key(&at.position) {
            return Ok(());
        }
        let began = Instant::now();
        let mut copy = replayer.fork()?;
        // One fork that was held up says little of the next.
        self.forking = began.elapsed().min(2 * self.forking + INTERVAL / THRIFT / 2);
        let Lineage { snapshot: mut parent, dirtied: [mut pages, _], resident, .. } = copy.lineage;
        while let Some(&(grandparent, more)) = self.gone.get(&parent) {
            (parent, pages) = (grandparent, pages + more);
        }
        self.taken += 1;
        copy.lineage = Lineage { snapshot: self.taken, resident, ..Lineage::default() };
        replayer.lineage = copy.lineage;
        let pages = pages.min(resident);
        self.all.insert(at.position, Snapshot { replayer: copy, parent, pages, is_kept: false });
        while (self.all.len() > MOST || self.usage().1 > self.budget)
            && let Some(position) = self.least_missed(focus.unwrap_or(at.work))
        {
            self.remove(position);
        }
        Ok(())
    }

    fn least_missed(&self, focus: u64) -> Option<Position> {
        let work = |snapshot: &Snapshot| snapshot.replayer.at().work;
        let loss = |(before, (&position, it)): (&Snapshot, (&Position, &Snapshot))| {
            let after = self.all.range((Bound::Excluded(position), Bound::Unbounded)).next();
            let end = after.map_or(work(it).max(focus), |(_, after)| work(after));
            let gap = u128::from(end.saturating_sub(work(before))) << 32;
            (it.is_kept, gap / (u128::from(work(it).abs_diff(focus)) + 1), position)
        };
        self.all.values().zip(self.all.iter().skip(1)).map(loss).min().map(|least| least.2)
    }

    fn remove(&mut self, position: Position) {
        let Some(Snapshot { replayer, parent, pages, .. }) = self.all.remove(&position) else {
            return;
        };
        let number = replayer.lineage.snapshot;
        for child in self.all.values_mut().filter(|it| it.parent == number) {
            child.parent = parent;
            child.pages = (child.pages + pages).min(child.replayer.lineage.resident);
        }
        for descendant in self.gone.values_mut().filter(|it| it.0 == number) {
            *descendant = (parent, descendant.1 + pages);
        }
        if self.gone.len() == MOST {
            self.gone.pop_first();
        }
        self.gone.insert(number, (parent, pages));
    }
}
