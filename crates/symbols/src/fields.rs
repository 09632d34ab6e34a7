//! Which field or element of a variable holds a byte.

use crate::dwarf::Bytes;
use crate::survey::{Entry, name, reference};
use gimli::{DwAt, Dwarf, Unit, UnitOffset, constants as dw};

/// Damaged DWARF may have a type that holds itself.
const MAX_DEPTH: usize = 32;

#[derive(Default)]
pub(crate) struct Part {
    /// Such as `.slots[3].next`. It stops at a union or an enum, whose variant is unknown.
    pub path: String,
    /// Where in that the byte is.
    pub offset: u64,
    /// Whether it is `_Atomic`, or within something that is.
    pub is_atomic: bool,
}

/// The innermost part at `offset` of a variable, whose type may be unknown.
pub(crate) fn part(
    dwarf: &Dwarf<Bytes>,
    of_type: Option<(&Unit<Bytes>, UnitOffset)>,
    offset: u64,
) -> Part {
    let mut part = Part { offset, ..Part::default() };
    if let Some((unit, outer)) = of_type {
        let types = Types { dwarf, unit };
        (0..MAX_DEPTH).try_fold(outer, |outer, _| types.enter(outer, &mut part));
    }
    part
}

struct Types<'a> {
    dwarf: &'a Dwarf<Bytes>,
    unit: &'a Unit<Bytes>,
}

fn number(entry: &Entry, name: DwAt) -> Option<u64> {
    entry.attr_value(name)?.udata_value()
}

fn type_of(entry: &Entry) -> Option<UnitOffset> {
    reference(entry.attr_value(dw::DW_AT_type)?)
}

impl Types<'_> {
    /// Narrows `part` by one step, and returns its new type.
    fn enter(&self, outer: UnitOffset, part: &mut Part) -> Option<UnitOffset> {
        let entry = self.unit.entry(outer).ok()?;
        match entry.tag() {
            dw::DW_TAG_typedef | dw::DW_TAG_const_type | dw::DW_TAG_volatile_type => {}
            dw::DW_TAG_atomic_type => part.is_atomic = true,
            dw::DW_TAG_array_type => {
                let size = self.size(type_of(&entry)?, MAX_DEPTH)?;
                let lengths = self.lengths(&entry);
                for dimension in 1..=lengths.len() {
                    let stride = product(size, &lengths[dimension..])?;
                    part.path += &format!("[{}]", part.offset.checked_div(stride)?);
                    part.offset %= stride;
                }
            }
            dw::DW_TAG_structure_type | dw::DW_TAG_class_type => {
                let members = self.children(&entry).into_iter();
                let holding = members.filter_map(|it| Some((self.within(&it, part.offset)?, it)));
                let (offset, member) = holding.min_by_key(|it| it.0)?;
                part.offset = offset;
                // A base class and an anonymous structure have no name.
                part.path.extend(name(self.dwarf, self.unit, &member).map(|it| format!(".{it}")));
                return type_of(&member);
            }
            _ => return None,
        }
        type_of(&entry)
    }

    /// Where in `member` the byte at `offset` of its structure is, if it is there.
    fn within(&self, member: &Entry, offset: u64) -> Option<u64> {
        let start = number(member, dw::DW_AT_data_member_location)
            .or_else(|| Some(number(member, dw::DW_AT_data_bit_offset)? / 8))?;
        let size = self.size(type_of(member)?, MAX_DEPTH)?;
        offset.checked_sub(start).filter(|&distance| distance < size)
    }

    fn size(&self, of_type: UnitOffset, depth: usize) -> Option<u64> {
        let entry = self.unit.entry(of_type).ok()?;
        number(&entry, dw::DW_AT_byte_size).or_else(|| match entry.tag() {
            dw::DW_TAG_pointer_type | dw::DW_TAG_reference_type => Some(8),
            _ => {
                product(self.size(type_of(&entry)?, depth.checked_sub(1)?)?, &self.lengths(&entry))
            }
        })
    }

    /// The length of each of an array's dimensions, if it is known.
    fn lengths(&self, array: &Entry) -> Vec<Option<u64>> {
        let length = |it: &Entry| {
            number(it, dw::DW_AT_count)
                .or(number(it, dw::DW_AT_upper_bound).and_then(|last| last.checked_add(1)))
        };
        let children = self.children(array);
        children.iter().filter(|it| it.tag() == dw::DW_TAG_subrange_type).map(length).collect()
    }

    fn children(&self, parent: &Entry) -> Vec<Entry> {
        let mut found = Vec::new();
        if let Ok(mut tree) = self.unit.entries_tree(Some(parent.offset()))
            && let Ok(root) = tree.root()
        {
            let mut children = root.children();
            while let Ok(Some(child)) = children.next() {
                found.push(child.entry().clone());
            }
        }
        found
    }
}

fn product(size: u64, lengths: &[Option<u64>]) -> Option<u64> {
    lengths.iter().try_fold(size, |size, &length| size.checked_mul(length?))
}
