//! Finds translations by guest address, and guest instructions by host address.
//!
//! There is no entry for each instruction. A page has a bit for each, and lists its blocks; the
//! lengths in a block's sites give the rest.

use crate::layout::PAGE;
use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ops::Range;
use hashbrown::HashMap;
use translate::{Entry, Site, Starts};

#[derive(Default)]
pub struct Index {
    /// In the order of their host addresses.
    blocks: Vec<Placed>,
    sites: Vec<Site>,
    pages: HashMap<u64, Box<Page>>,
}

struct Placed {
    guest: u64,
    host: u64,
    sites: Range<u32>,
}

struct Page {
    starts: Starts,
    blocks: Vec<Listed>,
}

/// A block, and which offsets of its page it covers.
struct Listed {
    offsets: Range<u16>,
    block: u32,
}

/// A translated instruction.
pub struct Located {
    pub guest: u64,
    /// Where its header begins.
    pub host: u64,
    pub site: Site,
}

impl Located {
    /// The host address of `entry`, if the instruction has it.
    pub fn entry(&self, entry: Entry) -> Option<u64> {
        match entry {
            Entry::Plain => Some(self.host + u64::from(self.site.header)),
            _ => (self.site.entry == entry).then(|| self.host + u64::from(self.site.entry_offset)),
        }
    }
}

fn count(length: usize) -> u32 {
    u32::try_from(length).expect("the cache is smaller than that")
}

fn offset(address: u64) -> u16 {
    (address % PAGE) as u16
}

impl Index {
    pub fn clear(&mut self) {
        self.blocks.clear();
        self.sites.clear();
        self.pages.clear();
    }

    /// Adds a block that can be found only by its host addresses.
    pub fn push(&mut self, guest: u64, host: u64, sites: &[Site]) {
        let first = count(self.sites.len());
        self.sites.extend_from_slice(sites);
        self.blocks.push(Placed { guest, host, sites: first..count(self.sites.len()) });
    }

    /// Forgets the newest block, which was not published.
    pub fn pop(&mut self) {
        if let Some(block) = self.blocks.pop() {
            self.sites.truncate(block.sites.start as usize);
        }
    }

    /// Lets the newest block be found by its guest addresses too, and shows `landing` each of its
    /// instructions that has one.
    pub fn publish(&mut self, mut landing: impl FnMut(&Located)) {
        let number = self.blocks.len() - 1;
        let block = &self.blocks[number];
        let empty = || Box::new(Page { starts: Starts::NONE, blocks: Vec::new() });
        let page = self.pages.entry(block.guest / PAGE).or_insert_with(empty);
        let mut last = block.guest;
        for located in walk(block, &self.sites) {
            last = located.guest;
            page.starts.insert(last);
            if located.site.entry == Entry::Landing {
                landing(&located);
            }
        }
        page.blocks
            .push(Listed { offsets: offset(block.guest)..offset(last) + 1, block: count(number) });
    }

    /// Which instructions of the page of `address` are translated.
    pub fn starts(&self, address: u64) -> &Starts {
        self.pages.get(&(address / PAGE)).map_or(&Starts::NONE, |page| &page.starts)
    }

    /// Whether any published instruction may have a byte in `range`.
    pub fn overlaps(&self, range: &Range<u64>) -> bool {
        let pages = (range.start / PAGE).saturating_sub(1)..range.end.div_ceil(PAGE);
        let spills = |page: &Page| {
            page.blocks.iter().any(|listed| u64::from(listed.offsets.end) > PAGE - 15)
        };
        self.pages.iter().any(|(number, page)| {
            pages.contains(number) && (*number >= range.start / PAGE || spills(page))
        })
    }

    /// A translation of the instruction at `guest` that has `entry`. The newest block comes first,
    /// so that its branches stay inside it; then the oldest, which is not a copy.
    pub fn find(&self, guest: u64, entry: Entry) -> Option<Located> {
        let page = self.pages.get(&(guest / PAGE)).filter(|page| page.starts.contains(guest))?;
        let (newest, older) = page.blocks.split_last()?;
        let wanted = offset(guest);
        let search = |listed: &Listed| {
            let candidate = match entry {
                Entry::Tick => listed.offsets.start == wanted,
                _ => listed.offsets.contains(&wanted),
            };
            let mut sites =
                walk(candidate.then(|| &self.blocks[listed.block as usize])?, &self.sites);
            let located = sites.find(|located| located.guest >= guest)?;
            (located.guest == guest && located.entry(entry).is_some()).then_some(located)
        };
        search(newest).or_else(|| older.iter().find_map(search))
    }

    /// The instruction whose code holds `host`.
    pub fn locate(&self, host: u64) -> Option<Located> {
        let block = self.blocks.partition_point(|block| block.host <= host).checked_sub(1)?;
        walk(&self.blocks[block], &self.sites).find(|at| host < at.host + u64::from(at.site.host))
    }
}

#[inline]
fn walk(block: &Placed, sites: &[Site]) -> impl Iterator<Item = Located> {
    let (mut guest, mut host) = (block.guest, block.host);
    sites[block.sites.start as usize..block.sites.end as usize].iter().map(move |&site| {
        let located = Located { guest, host, site };
        guest += u64::from(site.guest);
        host += u64::from(site.host);
        located
    })
}
