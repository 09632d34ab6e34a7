//! Logs what a new mapping holds.
//!
//! A file is stored whole, once, and the log names it. Only a small window on a large file, or a
//! mapping that is not of a regular file, has its bytes in the log.

use super::space::Space;
use crate::process::descriptor;
use alloc::vec;
use core::ops::Range;
use machine::host::memory;
use machine::layout::{PAGE, index};
use machine::{Backing, Region};
use recording::event::{Effect, MAX_PAYLOAD, Span};
use recording::process::ContentId;
use rustix::fs::{FileType, fstat};

/// The mark of a region whose first contents replay can't get back by discarding its pages.
pub const LOGGED: u8 = 1;
/// The mark of a region that a forked child lacks.
pub const NOT_FORKED: u8 = 2;
/// The mark of a region that is zeros in a forked child.
pub const WIPED_ON_FORK: u8 = 4;

/// A file of up to this size is stored whole, however little of it is mapped.
const SMALL_FILE: u64 = 1 << 20;
const DEV_ZERO: u64 = 0x105;

/// The file behind a mapping.
#[derive(Clone, Copy)]
pub struct Source {
    pub fd: i32,
    pub offset: u64,
    /// Whether it is a program or a library, which a debugger will want whole.
    pub is_program: bool,
}

pub fn span(range: &Range<u64>) -> Span {
    Span { start: range.start, length: range.end - range.start }
}

/// `range` has just been mapped, from `source` or as zeros.
pub fn record(
    space: &mut Space,
    range: Range<u64>,
    protection: u8,
    shared: bool,
    source: Option<Source>,
) {
    let status = source.and_then(|source| fstat(descriptor(source.fd)).ok());
    let is_regular = status
        .is_some_and(|status| FileType::from_raw_mode(status.st_mode) == FileType::RegularFile);
    let source =
        source.filter(|_| is_regular || status.is_none_or(|status| status.st_rdev != DEV_ZERO));
    let backing = match source {
        _ if shared => Backing::Shared,
        Some(_) => Backing::File,
        None => Backing::Zeros,
    };
    let mut region = Region::new(protection, backing);
    let span = span(&range);
    let size = status.map_or(0, |status| status.st_size.cast_unsigned());
    // What is shared and may be written is often grown afterwards, past the end of a stored copy.
    let is_whole = |source: &Source| {
        let covered = source.offset.saturating_add(span.length) < size + PAGE;
        is_regular
            && (source.is_program
                || (covered || !shared) && (size <= SMALL_FILE || span.length >= size / 2))
    };
    let content =
        source.filter(is_whole).and_then(|source| Some((store(space, source.fd)?, source.offset)));
    space.log.effect(Effect::Map { span, protection, content });
    if let Some(source) = source.filter(|_| content.is_none()) {
        region.marks |= LOGGED;
        if is_regular {
            let file = descriptor(source.fd);
            contents(space, &range, |at, into| {
                rustix::io::pread(file, into, source.offset + at).unwrap_or(0)
            });
        } else {
            contents_in_memory(space, &range);
        }
    }
    space.machine.set_region(range, Some(region));
}

fn store(space: &mut Space, fd: i32) -> Option<ContentId> {
    let known = space.last_mapped.filter(|last| last.0 == fd).map(|last| last.1);
    let id = known.or_else(|| space.log.store(descriptor(fd)))?;
    space.last_mapped = Some((fd, id));
    Some(id)
}

/// Logs what `range` holds, where replay has zeros.
pub fn contents_in_memory(space: &mut Space, range: &Range<u64>) {
    contents(space, range, |at, into| memory::read(range.start + at, into));
}

/// Logs the bytes of `range` that are not zero. `read` gets them from an offset, until it is short.
fn contents(space: &mut Space, range: &Range<u64>, read: impl Fn(u64, &mut [u8]) -> usize) {
    let mut buffer = vec![0; MAX_PAYLOAD.min(index(range.end - range.start))];
    for address in range.clone().step_by(MAX_PAYLOAD) {
        let wanted = buffer.len().min(index(range.end - address));
        let length = read(address - range.start, &mut buffer[..wanted]);
        if buffer[..length].iter().fold(0, |any, byte| any | byte) != 0 {
            space.log.bytes(address, &buffer[..length]);
        }
        if length < wanted || space.log.is_lost() {
            return;
        }
    }
}
