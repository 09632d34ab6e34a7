//! What only a walk over all of a unit's DWARF finds: its globals, and its uses of atomic macros.

use crate::dwarf::Bytes;
use gimli::{AttributeValue, DebuggingInformationEntry, DwLang, Dwarf, Operation, Reader};
use gimli::{Unit, UnitOffset, constants as dw};
use std::collections::BTreeMap;

/// GCC's macros are blocks that declare one of these.
const MACRO_VARIABLES: [&str; 2] = ["__atomic_load_ptr", "__atomic_store_ptr"];

pub(crate) type Entry = DebuggingInformationEntry<Bytes>;

#[derive(Default)]
pub(crate) struct Survey {
    units: Vec<Unit<Bytes>>,
    /// By each global's address, its unit and its type.
    globals: BTreeMap<u64, (usize, UnitOffset)>,
    /// By where the code of each macro begins, where it ends.
    macros: BTreeMap<u64, u64>,
}

impl Survey {
    /// Damage ends the walk of a unit, and what was found until then counts.
    pub fn of(dwarf: &Dwarf<Bytes>, is_wanted: impl Fn(DwLang) -> bool) -> Self {
        let (mut survey, mut headers) = (Self::default(), dwarf.units());
        while let Ok(Some(header)) = headers.next() {
            let Ok(unit) = dwarf.unit(header) else { continue };
            let root = unit.entries().next_dfs().ok().flatten().cloned();
            if let Some(AttributeValue::Language(language)) =
                root.and_then(|root| root.attr_value(dw::DW_AT_language))
                && is_wanted(language)
            {
                survey.walk(dwarf, &unit);
                survey.units.push(unit);
            }
        }
        survey
    }

    /// The type of the global that begins at `address`.
    pub fn type_at(&self, address: u64) -> Option<(&Unit<Bytes>, UnitOffset)> {
        self.globals.get(&address).map(|&(unit, offset)| (&self.units[unit], offset))
    }

    pub fn is_in_atomic_macro(&self, address: u64) -> bool {
        self.macros.range(..=address).next_back().is_some_and(|(_, &end)| address < end)
    }

    fn walk(&mut self, dwarf: &Dwarf<Bytes>, unit: &Unit<Bytes>) {
        let (mut entries, mut block) = (unit.entries(), None::<Entry>);
        while let Ok(Some(entry)) = entries.next_dfs() {
            if entry.tag() != dw::DW_TAG_variable {
                block = (entry.tag() == dw::DW_TAG_lexical_block).then(|| entry.clone());
            } else if let Some(address) = fixed_address(dwarf, unit, entry) {
                let found = inherited(unit, entry, dw::DW_AT_type).and_then(reference);
                self.globals.extend(found.map(|it| (address, (self.units.len(), it))));
            } else if let Some(block) = block.as_ref().filter(|it| it.depth() + 1 == entry.depth())
                && name(dwarf, unit, entry).is_some_and(|it| MACRO_VARIABLES.contains(&&*it))
                && let Ok(mut ranges) = dwarf.die_ranges(unit, block)
            {
                while let Ok(Some(range)) = ranges.next() {
                    let end = self.macros.entry(range.begin).or_default();
                    *end = range.end.max(*end);
                }
            }
        }
    }
}

fn fixed_address(dwarf: &Dwarf<Bytes>, unit: &Unit<Bytes>, entry: &Entry) -> Option<u64> {
    let location = entry.attr_value(dw::DW_AT_location)?.exprloc_value()?;
    let mut operations = location.operations(unit.encoding());
    let address = match operations.next().ok()?? {
        Operation::Address { address } => address,
        Operation::AddressIndex { index } => dwarf.address(unit, index).ok()?,
        _ => return None,
    };
    // With more, it is a pointer whose value that is.
    operations.next().ok()?.is_none().then_some(address)
}

/// An attribute of `entry`, or of the declaration that it completes.
fn inherited(
    unit: &Unit<Bytes>,
    entry: &Entry,
    name: gimli::DwAt,
) -> Option<AttributeValue<Bytes>> {
    entry.attr_value(name).or_else(|| {
        let links = [dw::DW_AT_specification, dw::DW_AT_abstract_origin];
        let link = links.into_iter().find_map(|link| entry.attr_value(link))?;
        unit.entry(reference(link)?).ok()?.attr_value(name)
    })
}

/// The entry that `value` names, if that is in the same unit.
pub(crate) fn reference(value: AttributeValue<Bytes>) -> Option<UnitOffset> {
    if let AttributeValue::UnitRef(offset) = value { Some(offset) } else { None }
}

pub(crate) fn name(dwarf: &Dwarf<Bytes>, unit: &Unit<Bytes>, entry: &Entry) -> Option<String> {
    let text = dwarf.attr_string(unit, inherited(unit, entry, dw::DW_AT_name)?).ok()?;
    Some(text.to_string_lossy().ok()?.into_owned())
}
