//! Memory that others can change, made deterministic.
//!
//! The guest only ever computes with the shadow of a mirror. Before each load the shadow is brought
//! up to date, and the world is told what that changed; after each store the real mapping is. So to
//! a replay, which has only the shadow, it is private memory with a few more writes in the log.
//!
//! Translated code does this itself while nothing has changed. For the rest, the machine runs the
//! instruction in one of three ways: [`operand`], [`bulk`] or [`stage`].

mod bulk;
mod operand;
mod stage;

use crate::Register::Rip;
use crate::host::detour::{BRAKE, Side, Table};
use crate::host::veil::{self, Mirror};
use crate::layout::{PAGE, index, page_down};
use crate::{Fault, Machine, Registers, Stop};
use alloc::vec::Vec;
use core::ops::Range;
use translate::MAX_INSTRUCTION;

/// How much is brought up to date around a byte that has changed. Neighbours are often read next.
const NEIGHBOURHOOD: u64 = 256;
/// How much is entered in the table at once.
const CHUNK: u64 = 64 << 10;
/// How large the shadows may grow before they start again as zeros.
const MAX_SHADOWS: u64 = 512 << 20;

/// Is told, with the thread's registers before its instruction, that an address now holds bytes.
pub type Changed<'a> = dyn FnMut(&Registers, u64, &[u8]) + 'a;

#[derive(Default)]
pub struct Mirrors {
    /// Made with the first mirror.
    table: Option<Table>,
    /// How much of the shadows may be in use.
    touched: u64,
    /// The address that the latest instruction faulted on.
    wanted: Option<u64>,
}

impl Mirrors {
    /// Ends the mirroring of `range`, as [`veil::unhide`] does.
    pub fn remove(&mut self, range: Range<u64>, restore: bool) -> Vec<Range<u64>> {
        self.reprotected(range.clone());
        veil::unhide(range, restore)
    }

    pub fn reprotected(&mut self, range: Range<u64>) {
        let Some(table) = &mut self.table else { return };
        for (part, _) in veil::mirrored(range) {
            self.touched = self.touched.saturating_sub(table.remove(part) * PAGE);
        }
    }
}

impl Machine {
    /// Mirrors the region that has just been mapped at `range`. As far as the guest has seen, it
    /// holds zeros.
    pub fn mirror(&mut self, range: &Range<u64>) -> rustix::io::Result<()> {
        if self.mirrors.table.is_none() {
            self.mirrors.table = Some(Table::new(&mut self.cache.arena)?);
        }
        self.contents_changed(range);
        veil::hide(range)
    }

    /// Puts the real mappings back at the mirrored parts of `range`, which it returns. They must be
    /// mirrored anew or unmapped before the guest runs.
    pub fn unmirror(&mut self, range: Range<u64>) -> Vec<Range<u64>> {
        self.mirrors.remove(range, true)
    }

    /// While the guest's word at `address` is not 0, each atomic instruction on mirrored memory
    /// stops with [`Stop::Shared`]. 0 is for never.
    #[inline]
    pub fn stop_atomics_on(&mut self, address: u64) {
        *self.cache.arena.slot(BRAKE) = address;
    }

    /// If the shadows take too much memory, makes them all zeros, and says so.
    pub fn trim_shadows(&mut self) -> bool {
        let is_full = self.mirrors.touched > MAX_SHADOWS;
        if let Some(table) = self.mirrors.table.as_mut().filter(|_| is_full) {
            table.clear();
            veil::empty_shadows();
            self.mirrors.touched = 0;
        }
        is_full
    }

    /// Goes on with the instruction at which a thread has stopped with [`Stop::Shared`]. It is done
    /// afterwards, or has faulted or trapped, or is a repeated one that has come some way.
    pub fn access_shared(&mut self, registers: &mut Registers, changed: &mut Changed) -> Stop {
        let rip = registers[Rip];
        let wanted = self.mirrors.wanted.take();
        for (code, mirror) in veil::mirrored(rip..rip.saturating_add(MAX_INSTRUCTION as u64)) {
            if !refresh(mirror, code.clone(), registers, changed) && code.start == rip {
                return Fault::bus_error(rip).into();
            }
        }
        self.access_operand(registers, changed)
            .or_else(|| self.access_in_bulk(registers, changed))
            .unwrap_or_else(|| self.access_staged(registers, wanted, changed))
    }

    /// Whether the instruction at `rip` faulted only because memory is mirrored.
    pub(crate) fn claim_fault(&mut self, rip: u64, fault: &Fault) -> bool {
        let address = fault.info.address();
        if veil::mirror_at(address).is_none() || !self.allows(address, fault.is_write()) {
            return false;
        }
        if !self.enter(address)
            && translate::Operand::at(&crate::machine::instruction_at(rip), rip).is_some()
        {
            self.cache.divert(rip);
        }
        self.mirrors.wanted = Some(address);
        true
    }

    fn allows(&self, address: u64, writes: bool) -> bool {
        self.regions
            .at(address)
            .is_some_and(|(_, region)| region.protection != 0 && (!writes || region.is_writable()))
    }

    /// Lets translated code find the mirrored pages around `address`. Says whether it couldn't.
    fn enter(&mut self, address: u64) -> bool {
        let Mirrors { table: Some(table), touched, .. } = &mut self.mirrors else { return false };
        if table.contains(page_down(address)) {
            return false;
        }
        let start = address & !(CHUNK - 1);
        for (part, mirror) in veil::mirrored(start..start + CHUNK) {
            for (pages, region) in
                self.regions.within(part).filter(|(_, region)| region.protection != 0)
            {
                *touched += pages.end - pages.start;
                pages
                    .step_by(index(PAGE))
                    .for_each(|page| table.insert(page, region.is_writable(), mirror));
            }
        }
        true
    }
}

/// Brings the shadow of `range` up to date, and says whether the real mapping could be read.
fn refresh(
    mirror: Mirror,
    range: Range<u64>,
    registers: &Registers,
    changed: &mut Changed,
) -> bool {
    let mut buffer = [0; index(PAGE)];
    range.clone().step_by(index(PAGE)).all(|start| {
        let real = &mut buffer[..index(PAGE.min(range.end - start))];
        let is_there = mirror.load(Side::Real, start, real);
        if is_there {
            adopt(mirror, start, real, registers, changed);
        }
        is_there
    })
}

/// Makes the shadow hold `real` at `start`, and tells of each run of 16-byte pieces that differed.
fn adopt(mirror: Mirror, start: u64, real: &[u8], registers: &Registers, changed: &mut Changed) {
    const PIECE: usize = 16;
    let mut at = 0;
    let differs = |at: usize| {
        let (mut seen, real) = ([0; PIECE], &real[at..real.len().min(at + PIECE)]);
        mirror.load(Side::Shadow, start + at as u64, &mut seen[..real.len()]);
        seen[..real.len()] != *real
    };
    while let Some(first) = (at..real.len()).step_by(PIECE).find(|&at| differs(at)) {
        at = (first + PIECE..real.len())
            .step_by(PIECE)
            .find(|&at| !differs(at))
            .unwrap_or(real.len());
        mirror.store(Side::Shadow, start + first as u64, &real[first..at]);
        changed(registers, start + first as u64, &real[first..at]);
    }
}

/// The addresses to bring up to date with `address`: its whole page, if that looks unseen.
fn neighbourhood(mirror: Mirror, address: u64) -> Range<u64> {
    let mut seen = [0; index(NEIGHBOURHOOD)];
    mirror.load(Side::Shadow, address & !(NEIGHBOURHOOD - 1), &mut seen);
    let size = if seen.iter().fold(0, |any, byte| any | byte) == 0 { PAGE } else { NEIGHBOURHOOD };
    let start = address & !(size - 1);
    start..start + size
}
