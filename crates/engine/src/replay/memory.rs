//! The effects that change memory.
//!
//! Protections are the guest's, so a stray access shows as a divergence, except that nothing is
//! executable: only translations run, and a recording may lie on a `noexec` file system.

use super::Halt;
use crate::process;
use alloc::format;
use core::ops::Range;
use linux_raw_sys::general::{PROT_EXEC, PROT_READ, PROT_WRITE};
use machine::host::{mapping, memory, veil};
use machine::layout::{page_down, page_up};
use machine::{Backing, Machine, Region};
use recording::event::Span;
use rustix::fd::BorrowedFd;
use rustix::io::{self, Errno};

fn range(span: Span) -> Range<u64> {
    span.start..span.end()
}

pub fn host(protection: u8) -> u8 {
    (mapping::host_protection(protection.into()) & !PROT_EXEC).to_le_bytes()[0]
}

fn explain(result: io::Result<()>, verb: &str, range: &Range<u64>) -> Result<(), Halt> {
    result.map_err(|error| {
        let reason = process::reason(error);
        Halt::Failed(format!(
            "memory at {:#x}-{:#x} can't be {verb}: {reason}",
            range.start, range.end
        ))
    })
}

#[inline]
pub fn write(machine: &mut Machine, address: u64, bytes: &[u8]) -> Result<(), Halt> {
    let is_writable = machine.regions().at(address).is_some_and(|(_, region)| region.is_writable());
    if is_writable && memory::write(address, bytes) {
        return Ok(());
    }
    let pages = page_down(address)..page_up(address.saturating_add(bytes.len() as u64));
    explain(write_protected(machine, &pages, address, bytes), "written", &pages)
}

#[cold]
fn write_protected(
    machine: &mut Machine,
    pages: &Range<u64>,
    address: u64,
    bytes: &[u8],
) -> io::Result<()> {
    machine.contents_changed(pages);
    veil::unguard(pages.clone());
    mapping::protect(pages, (PROT_READ | PROT_WRITE).to_le_bytes()[0])?;
    let written = memory::write(address, bytes);
    for (part, region) in machine.regions().within(pages.clone()) {
        mapping::protect(&part, host(region.protection))?;
    }
    if written { Ok(()) } else { Err(Errno::FAULT) }
}

pub fn map(
    machine: &mut Machine,
    span: Span,
    protection: u8,
    file: Option<(BorrowedFd, u64)>,
) -> Result<(), Halt> {
    let backing = if file.is_some() { Backing::File } else { Backing::Zeros };
    machine.set_region(range(span), Some(Region::new(protection, backing)));
    explain(mapping::map(&range(span), host(protection), file), "mapped", &range(span))
}

pub fn unmap(machine: &mut Machine, span: Span) -> Result<(), Halt> {
    machine.set_region(range(span), None);
    explain(mapping::unmap(&range(span)), "unmapped", &range(span))
}

pub fn protect(machine: &mut Machine, span: Span, protection: u8) -> Result<(), Halt> {
    machine.set_protection(range(span), protection);
    explain(mapping::protect(&range(span), host(protection)), "protected", &range(span))
}

pub fn discard(machine: &mut Machine, span: Span) -> Result<(), Halt> {
    machine.contents_changed(&range(span));
    explain(mapping::discard(&range(span)), "discarded", &range(span))
}

/// What is added to the end of a mapping is zeros.
pub fn relocate(machine: &mut Machine, from: Span, to: Span) -> Result<(), Halt> {
    let (old, new) = (range(from), range(to));
    let Some((_, region)) = machine.regions().at(old.start) else {
        return explain(Err(Errno::FAULT), "moved", &old);
    };
    veil::unguard(old.clone());
    machine.move_region(old.clone(), new.clone());
    if region.backing == Backing::Zeros && mapping::remap(&old, &new).is_ok() {
        return Ok(());
    }
    let kept = from.length.min(to.length);
    let added = new.start + kept..new.end;
    let moved = mapping::unmap(&(old.start + kept..old.end))
        .and_then(|()| mapping::relocate(old.start..old.start + kept, new.start))
        .and_then(|()| {
            if added.is_empty() {
                Ok(())
            } else {
                mapping::map(&added, host(region.protection), None)
            }
        });
    explain(moved, "moved", &old)
}
