//! Where things are in a file: its segments, which tie offsets to the addresses that it is linked
//! for, and its sections.

use crate::Parsed;
use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;
use object::{CompressionFormat, Object, ObjectSection, ObjectSegment};
use std::borrow::Cow;
use std::ops::Range;

/// The most that a compressed section may grow to.
const MAX_INFLATED: usize = 1 << 30;
const PAGE: u64 = 4096;

/// Where `value` goes when the `size` values at `from` are moved to `to`.
fn moved(value: u64, from: u64, to: u64, size: u64) -> Option<u64> {
    to.checked_add(value.checked_sub(from).filter(|&distance| distance < size)?)
}

/// The offset of the byte that is linked for `address`.
pub(crate) fn offset(elf: &Parsed, address: u64) -> Option<u64> {
    elf.segments().find_map(|segment| {
        let (start, size) = segment.file_range();
        moved(address, segment.address(), start, size)
    })
}

/// The address that the byte at `offset` is linked for, if that byte is executable.
pub(crate) fn code_address(elf: &Parsed, offset: u64) -> Option<u64> {
    elf.segments().filter(|it| it.permissions().executable()).find_map(|segment| {
        let (start, size) = segment.file_range();
        moved(offset, start, segment.address(), size)
    })
}

/// The address that the first page of its image is linked for.
pub(crate) fn base(elf: &Parsed) -> Option<u64> {
    elf.segments().map(|segment| segment.address() & !(PAGE - 1)).min()
}

/// The address that the page at `offset` is linked for, if it has code.
pub(crate) fn page_address(elf: &Parsed, offset: u64) -> Option<u64> {
    elf.segments().filter(|it| it.permissions().executable()).find_map(|segment| {
        let (start, size) = segment.file_range();
        let lead = start % PAGE;
        moved(offset, start - lead, segment.address().checked_sub(lead)?, size.checked_add(lead)?)
    })
}

pub(crate) fn extent(elf: &Parsed) -> Option<Range<u64>> {
    Some(base(elf)?..elf.segments().map(|it| it.address().saturating_add(it.size())).max()?)
}

pub(crate) fn loads(elf: &Parsed, address: u64) -> bool {
    elf.segments().any(|segment| moved(address, segment.address(), 0, segment.size()).is_some())
}

/// The bytes from `address` to the end of their segment.
pub(crate) fn rest_of_segment<'a>(elf: &Parsed<'a>, address: u64) -> Option<&'a [u8]> {
    elf.segments().find_map(|segment| {
        let distance = moved(address, segment.address(), 0, segment.file_range().1)?;
        segment.data().ok()?.get(usize::try_from(distance).ok()?..)
    })
}

/// The contents of a section, which may be compressed with zlib or Zstandard.
pub(crate) fn section<'a>(elf: &Parsed<'a>, name: &str) -> Option<Cow<'a, [u8]>> {
    let older = || elf.section_by_name(&name.replacen(".debug", ".zdebug", 1));
    let stored = elf.section_by_name(name).or_else(older)?.compressed_data().ok()?;
    match stored.format {
        CompressionFormat::None => Some(stored.data.into()),
        CompressionFormat::Zlib => {
            decompress_to_vec_zlib_with_limit(stored.data, MAX_INFLATED).ok().map(Cow::Owned)
        }
        CompressionFormat::Zstandard => {
            let size = usize::try_from(stored.uncompressed_size).ok()?;
            zstd::bulk::decompress(stored.data, size.min(MAX_INFLATED)).ok().map(Cow::Owned)
        }
        _ => None,
    }
}
