//! The floating-point part of a signal frame: a standard-format XSAVE image, described by software
//! bytes in its legacy area and closed by a magic number.

use alloc::vec;
use alloc::vec::Vec;
use core::ops::Range;

use super::words::{get_u32, get_u64, put_u32, put_u64};
use crate::Peek;

pub(super) const ALIGNMENT: u64 = 64;
const LEGACY_ALIGNMENT: u64 = 16;

const MXCSR: usize = 24;
const MXCSR_INITIAL: u32 = 0x1f80;
/// The bits that every processor accepts.
const MXCSR_VALID: u32 = 0xffff;

/// The end of the legacy area, which the processor never writes.
const UNWRITTEN: Range<usize> = 416..LEGACY_SIZE;
// `struct _fpx_sw_bytes`.
const SW_MAGIC: usize = 464;
const SW_EXTENDED_SIZE: usize = 468;
const SW_FEATURES: usize = 472;
const SW_SIZE: usize = 480;
const LEGACY_SIZE: usize = 512;

const XSTATE_BV: usize = 512;
const HEADER_RESERVED: Range<usize> = 520..MIN_SIZE;
/// XRSTOR takes an image for the standard format only if these bytes are zero.
const HEADER_CHECKED: Range<usize> = 520..536;
const MIN_SIZE: usize = 576;

const FIRST_MAGIC: u32 = 0x4650_5853;
const LAST_MAGIC: u32 = 0x4650_5845;
pub(super) const LAST_MAGIC_SIZE: usize = 4;

const X87_AND_SSE: u64 = 0b011;
const SSE_AND_AVX: u64 = 0b110;

/// Where each component ends, by its bit. Past AVX these are Intel's offsets; AMD's are lower.
const COMPONENT_ENDS: [(u32, usize); 10] = [
    (2, 832),
    (3, 1024),
    (4, 1088),
    (5, 1152),
    (6, 1664),
    (7, 2688),
    (9, 2696),
    (17, 2816),
    (18, 11008),
    (19, 1088),
];

/// Appends `image` to a frame. None if it is too short, or too long to describe.
pub(super) fn append(frame: &mut Vec<u8>, image: &[u8], features: u64) -> Option<()> {
    let size = u32::try_from(image.len()).ok().filter(|_| image.len() >= MIN_SIZE)?;
    let extended_size = u32::try_from(image.len() + LAST_MAGIC_SIZE).ok()?;
    let start = frame.len();
    frame.extend_from_slice(image);
    frame.extend_from_slice(&LAST_MAGIC.to_le_bytes());

    let area = &mut frame[start..];
    area[UNWRITTEN].fill(0);
    area[HEADER_RESERVED].fill(0);
    put_u32(area, SW_MAGIC, FIRST_MAGIC);
    put_u32(area, SW_EXTENDED_SIZE, extended_size);
    put_u64(area, SW_FEATURES, features);
    put_u32(area, SW_SIZE, size);
    // A handler that edits the legacy area needn't know about the header.
    put_u64(area, XSTATE_BV, get_u64(image, XSTATE_BV) & features | X87_AND_SSE);
    Some(())
}

/// Reads the area at `address`, as an image on which XRSTOR of `features` can't fault.
pub(super) fn read(
    memory: &impl Peek,
    address: u64,
    features: u64,
    limit: usize,
) -> Option<Vec<u8>> {
    let mut image = vec![0; MIN_SIZE];
    if limit < MIN_SIZE
        || !address.is_multiple_of(LEGACY_ALIGNMENT)
        || !memory.peek(address, &mut image[..LEGACY_SIZE])
    {
        return None;
    }

    let size = get_u32(&image, SW_SIZE) as usize;
    let extended = get_u32(&image, SW_MAGIC) == FIRST_MAGIC
        && (MIN_SIZE..=limit).contains(&size)
        && size <= get_u32(&image, SW_EXTENDED_SIZE) as usize
        && last_magic(memory, address, size)? == LAST_MAGIC;

    let mut present = X87_AND_SSE;
    if extended {
        image.resize(size, 0);
        if !address.is_multiple_of(ALIGNMENT)
            || !memory.peek(address + LEGACY_SIZE as u64, &mut image[LEGACY_SIZE..])
            || image[HEADER_CHECKED].iter().any(|&byte| byte != 0)
        {
            return None;
        }
        image[HEADER_RESERVED].fill(0);
        let wanted = get_u64(&image, SW_FEATURES);
        if wanted & SSE_AND_AVX == 0 {
            put_u32(&mut image, MXCSR, MXCSR_INITIAL);
        }
        let fitting = if size == limit { features } else { components_within(size) };
        present = get_u64(&image, XSTATE_BV) & wanted & fitting;
    }
    put_u64(&mut image, XSTATE_BV, present & features);
    (get_u32(&image, MXCSR) & !MXCSR_VALID == 0).then_some(image)
}

fn last_magic(memory: &impl Peek, area: u64, size: usize) -> Option<u32> {
    let mut magic = [0; LAST_MAGIC_SIZE];
    memory.peek(area.checked_add(size as u64)?, &mut magic).then(|| u32::from_le_bytes(magic))
}

fn components_within(size: usize) -> u64 {
    let fitting = COMPONENT_ENDS.iter().filter(|&&(_, end)| end <= size);
    fitting.fold(X87_AND_SSE, |mask, (bit, _)| mask | 1 << bit)
}
