//! Reads location lists, with GCC's *views*.
//!
//! Optimised statements that have no code of their own lie at one address. Their rows there are
//! numbered as views, and a list may give a variable another place at each.

use super::{Die, Info};
use gimli::{
    AttributeValue, EndianSlice, Expression, LittleEndian, RawLocListEntry as Raw, Reader,
};
use std::ops::Range;
use symbols::Bytes;

/// An address, and a view of it.
pub type Point = (u64, u64);

impl Info {
    /// The entries of the list that `value`, an attribute of `die`, names. `section` is the one
    /// that holds lists, by the version of DWARF.
    pub fn list<'s>(
        &self,
        (die, value): (Die, super::Attribute),
        section: impl Fn(u16) -> &'s [u8],
    ) -> Option<Vec<(Range<Point>, Expression<Bytes>)>> {
        let unit = self.unit(die.0);
        let mut list = unit.raw_locations(unit.attr_locations_offset(value).ok()??).ok()?;
        let views = match self.own(die, gimli::DW_AT_GNU_locviews) {
            Some(AttributeValue::SecOffset(offset)) => section(unit.header.version()).get(offset..),
            _ => None,
        };
        let mut views = EndianSlice::new(views.unwrap_or_default(), LittleEndian);
        let (mut base, mut entries) = (unit.low_pc, Vec::new());
        while let Ok(Some(raw)) = list.next() {
            let address = |index| unit.address(index).ok();
            let (start, end, data) = match raw {
                Raw::BaseAddress { addr } => {
                    base = addr;
                    continue;
                }
                Raw::BaseAddressx { addr } => {
                    base = address(addr)?;
                    continue;
                }
                Raw::AddressOrOffsetPair { begin, end, data }
                | Raw::OffsetPair { begin, end, data } => {
                    (base.wrapping_add(begin), base.wrapping_add(end), data)
                }
                Raw::StartEnd { begin, end, data } => (begin, end, data),
                Raw::StartxEndx { begin, end, data } => (address(begin)?, address(end)?, data),
                Raw::StartLength { begin, length, data } => {
                    (begin, begin.wrapping_add(length), data)
                }
                Raw::StartxLength { begin, length, data } => {
                    (address(begin)?, address(begin)?.wrapping_add(length), data)
                }
                Raw::DefaultLocation { .. } => continue,
            };
            let [first, last] = [(); 2].map(|()| views.read_uleb128().unwrap_or(0));
            entries.push(((start, first)..(end, last), data));
        }
        Some(entries)
    }
}
