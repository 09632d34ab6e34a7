//! The code cache: where translations go, and how they are joined.
//!
//! Code, exit stubs and literals each fill an area of their own from its start, so that the hot
//! code is dense. Nothing is freed singly: when an area is full, or translated code is unmapped or
//! made writable, everything is dropped.
//!
//! Code in writable or shared pages is *volatile*. Its blocks are never joined, and are compared
//! with their source each time that they run, which is slow but needs no warning of a write.

mod index;

use crate::fetch::{self, MAX_FETCH};
use crate::host::arena::Arena;
use crate::host::gate;
use crate::layout::CACHE;
use crate::{Fault, Regions};
use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ops::Range;
use hashbrown::HashMap;
use index::{Index, Located};
use translate::{Block, Entry, LANDING_CHAIN, MAX_CODE, Mode, Request, STUB_SIZE, Target, slots};

const CODE: Range<u64> = CACHE.start..CACHE.start + (128 << 20);
const STUBS: Range<u64> = CODE.end + 64..CODE.end + (96 << 20);
const LITERALS: Range<u64> = STUBS.end..CACHE.end;
/// The stub of indirect transfers that found no landing.
const MISS: u64 = CODE.end;
const LEAVE: u64 = MISS + STUB_SIZE as u64;

/// How many addresses at which threads resumed are remembered.
const RECENT: usize = 128;

/// Bounds on the cache. They change its speed, and never what a guest does.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// How many bytes of code it holds before it starts afresh, though always one block.
    pub code: u64,
    /// The most instructions in a block.
    pub block: usize,
}

impl Default for Limits {
    /// With its stubs and tables, a full cache stays under 100 MB.
    fn default() -> Self {
        Self { code: 40 << 20, block: 256 }
    }
}

/// A jump that goes to the machine.
#[derive(Clone, Copy)]
pub struct Exit {
    pub rip: u64,
    pub target: Target,
    /// Where its displacement is, from the start of the code.
    offset: u32,
}

/// Code to run.
#[derive(Clone, Copy)]
pub struct Code {
    pub host: u64,
    /// Whether its exits may be joined to other blocks.
    pub joinable: bool,
}

/// How far each area is filled.
#[derive(Clone, Copy)]
pub struct Mark {
    code: u64,
    literals: u64,
    exits: usize,
}

pub struct Cache {
    pub arena: Arena,
    /// Whether any AVX-512 instruction was ever translated.
    pub wide_vectors: bool,
    limits: Limits,
    code: u64,
    literals: u64,
    exits: Vec<Exit>,
    index: Index,
    /// The host address and the source of each volatile block.
    volatile: HashMap<u64, (u64, Box<[u8]>)>,
    recent: [Option<(u64, u64)>; RECENT],
    /// Counts the times that everything was dropped.
    generation: u64,
    block: Block,
}

impl Cache {
    pub fn new(limits: Limits) -> rustix::io::Result<Self> {
        let mut arena = Arena::new()?;
        gate::prepare(&mut arena);
        arena.write(MISS, &translate::exit_stub(gate::MISS, MISS, LEAVE));
        arena.write(LEAVE, &translate::leave_stub());
        let mut cache = Self {
            arena,
            wide_vectors: false,
            limits,
            code: CODE.start,
            literals: LITERALS.start,
            exits: Vec::new(),
            index: Index::default(),
            volatile: HashMap::new(),
            recent: [None; RECENT],
            generation: 0,
            block: Block::default(),
        };
        cache.clear();
        Ok(cache)
    }

    fn clear(&mut self) {
        (self.code, self.literals) = (CODE.start, LITERALS.start);
        self.exits.clear();
        self.index.clear();
        self.volatile.clear();
        self.recent = [None; RECENT];
        self.arena.table().fill(MISS);
        self.generation += 1;
    }

    /// The code in `range` is about to be gone, or free to change.
    pub fn invalidate(&mut self, range: &Range<u64>) {
        if self.index.overlaps(range) {
            self.clear();
        }
    }

    pub fn exit(&self, stub: u32) -> Exit {
        self.exits[stub as usize]
    }

    /// The guest address of the instruction at `host`, and the register that it has borrowed.
    pub fn locate(&self, host: u64) -> (u64, Option<u8>) {
        let located = self.index.locate(host).expect("only translated instructions fault");
        (located.guest, located.site.scratch)
    }

    /// The code with which a thread goes on from `rip`.
    #[inline]
    pub fn resume(&mut self, regions: &Regions, rip: u64) -> Result<Code, Box<Fault>> {
        match self.recent[recent_index(rip)] {
            Some((guest, host)) if guest == rip => Ok(Code { host, joinable: true }),
            _ => self.resume_slowly(regions, rip),
        }
    }

    fn resume_slowly(&mut self, regions: &Regions, rip: u64) -> Result<Code, Box<Fault>> {
        Ok(match self.stable(regions, rip, Entry::Plain) {
            Some(located) => Code { host: self.remember(&located), joinable: true },
            None => Code { host: self.volatile(regions, rip)?, joinable: false },
        })
    }

    /// Notes that a thread is about to resume at `located`, and returns the plain entry.
    fn remember(&mut self, located: &Located) -> u64 {
        let host = located.host + u64::from(located.site.header);
        self.recent[recent_index(located.guest)] = Some((located.guest, host));
        host
    }

    /// Aims the jump of `exit` at its target, so that it is not an exit again.
    pub fn join(&mut self, regions: &Regions, exit: Exit, entry: Entry) {
        let generation = self.generation;
        let Some(located) = self.stable(regions, exit.rip, entry) else { return };
        self.remember(&located);
        if let Some(host) = located.entry(entry).filter(|_| generation == self.generation) {
            self.arena.aim(CODE.start + u64::from(exit.offset), host);
        }
    }

    /// Puts a landing for `rip`, which an indirect transfer has missed, first in its chain.
    pub fn add_landing(&mut self, regions: &Regions, rip: u64) {
        let Some(located) = self.stable(regions, rip, Entry::Landing) else { return };
        let end = self.remember(&located);
        let next = core::mem::replace(&mut self.arena.table()[table_index(rip)], located.host);
        if next != MISS {
            self.arena.aim(end - LANDING_CHAIN as u64, next);
        }
    }

    /// Translates the instruction at `rip` in `mode`, for one use before [`Self::release`].
    pub fn single(
        &mut self,
        regions: &Regions,
        rip: u64,
        mode: Mode,
    ) -> Result<(u64, Mark), Box<Fault>> {
        let mut buffer = [0; translate::MAX_INSTRUCTION];
        let bytes = fetch::fetch(regions, rip, &mut buffer).bytes;
        let mark = self.translate(rip, bytes, Entry::Plain, mode);
        let mark = mark.ok_or_else(|| fetch::fault(regions, rip + bytes.len() as u64))?;
        self.place_links(mark.code, false);
        Ok((mark.code, mark))
    }

    pub fn release(&mut self, mark: Mark) {
        (self.code, self.literals) = (mark.code, mark.literals);
        self.exits.truncate(mark.exits);
        self.index.pop();
    }

    /// A translation of `rip` that has `entry`, unless its code is volatile or can't be executed.
    fn stable(&mut self, regions: &Regions, rip: u64, entry: Entry) -> Option<Located> {
        if let Some(located) = self.index.find(rip, entry) {
            return Some(located);
        }
        let mut buffer = [0; MAX_FETCH];
        let fetched =
            Some(fetch::fetch(regions, rip, &mut buffer)).filter(|code| !code.volatile)?;
        let host = self.translate(rip, fetched.bytes, entry, Mode::Trace(self.limits.block))?.code;
        // A return site is usually needed soon, but only one that is may lengthen a chain.
        let table = self.arena.table();
        self.index.publish(|landing| {
            let first = &mut table[table_index(landing.guest)];
            if *first == MISS && landing.host != host {
                *first = landing.host;
            }
        });
        self.place_links(host, true);
        Some(Located { guest: rip, host, site: self.block.sites[0] })
    }

    fn volatile(&mut self, regions: &Regions, rip: u64) -> Result<u64, Box<Fault>> {
        let mut buffer = [0; 128];
        let bytes = fetch::fetch(regions, rip, &mut buffer).bytes;
        if let Some((host, source)) = self.volatile.get(&rip)
            && bytes.starts_with(source)
        {
            return Ok(*host);
        }
        let mark = self.translate(rip, bytes, Entry::Plain, Mode::Volatile);
        let host = mark.ok_or_else(|| fetch::fault(regions, rip + bytes.len() as u64))?.code;
        self.place_links(host, false);
        // What is invalid may be so because of the bytes after it.
        let length: usize = self.block.sites.iter().map(|site| usize::from(site.guest)).sum();
        let invalid = |link: &translate::Link| {
            matches!(link.target, Target::Trap(translate::Trap::Invalid, _))
        };
        if !self.block.links.iter().any(invalid) {
            self.volatile.insert(rip, (host, bytes[..length].into()));
        }
        Ok(host)
    }

    /// Translates into `self.block`, and puts that in the cache with its links not yet aimed.
    /// Returns how full the cache was before; `None` if `bytes` don't hold a whole instruction.
    fn translate(&mut self, address: u64, bytes: &[u8], entry: Entry, mode: Mode) -> Option<Mark> {
        if bytes.is_empty() {
            return None;
        }
        if self.is_full() {
            self.clear();
        }
        let mark = Mark { code: self.code, literals: self.literals, exits: self.exits.len() };
        let translated = self.index.starts(address);
        let Mark { code: host, literals, .. } = mark;
        let request =
            Request { address, bytes, entry, mode, translated, host, literals, miss: MISS };
        translate::translate(&request, &mut self.block).ok()?;
        self.wide_vectors |= self.block.wide_vectors;
        self.arena.write(host, &self.block.code);
        self.code += self.block.code.len() as u64;
        for literal in &self.block.literals {
            self.arena.write(self.literals, &literal.to_le_bytes());
            self.literals += 8;
        }
        self.index.push(address, host, &self.block.sites);
        Some(mark)
    }

    /// Whether a block might not fit. Each link and each literal takes 5 bytes of code or more.
    fn is_full(&self) -> bool {
        let most = MAX_CODE as u64;
        self.code - CODE.start > self.limits.code
            || self.code + most > CODE.end
            || stub_address(self.exits.len() + MAX_CODE / 5) > STUBS.end
            || self.literals + most / 5 * 8 > LITERALS.end
    }

    /// Aims the links of the block just placed at `host`: straight at what exists, if it may `join`,
    /// and otherwise at new stubs.
    fn place_links(&mut self, host: u64, join: bool) {
        for link in &self.block.links {
            let at = host + link.offset as u64;
            let entry = match link.target {
                Target::Plain if join => Some(Entry::Plain),
                Target::Tick if join => Some(Entry::Tick),
                _ => None,
            };
            let existing = entry.and_then(|entry| self.index.find(link.rip, entry)?.entry(entry));
            let target = existing.unwrap_or_else(|| {
                let stub = stub_address(self.exits.len());
                let [number, offset] = [self.exits.len() as u64, at - CODE.start]
                    .map(|value| u32::try_from(value).expect("the cache is smaller than that"));
                self.arena.write(stub, &translate::exit_stub(number, stub, LEAVE));
                self.exits.push(Exit { rip: link.rip, target: link.target, offset });
                stub
            });
            self.arena.aim(at, target);
        }
    }
}

fn stub_address(number: usize) -> u64 {
    STUBS.start + (number * STUB_SIZE) as u64
}

fn table_index(rip: u64) -> usize {
    crate::layout::index(rip % u64::from(slots::TABLE_ENTRIES))
}

fn recent_index(rip: u64) -> usize {
    crate::layout::index(rip ^ rip >> 7) % RECENT
}
