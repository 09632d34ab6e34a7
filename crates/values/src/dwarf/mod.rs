//! A file's DWARF, as entries that can name each other.

mod catalogue;
pub mod lines;
pub mod location;
mod types;

pub use catalogue::{Catalogue, Global};

use crate::types::Type;
use gimli::{AttributeValue, DwAt, Dwarf, Reader, UnitOffset, UnitRef, UnitType, constants as dw};
use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::ops::Range;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use symbols::Bytes;

/// Damaged DWARF may have entries that complete each other.
const MAX_LINKS: usize = 8;

pub type Entry = gimli::DebuggingInformationEntry<Bytes>;
pub type Attribute = AttributeValue<Bytes>;

/// Where an entry is: in which unit, and where in that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Die(pub usize, pub UnitOffset);

pub struct Info {
    this: Weak<Self>,
    dwarf: Arc<Dwarf<Bytes>>,
    /// Each with whether it is of the supplement.
    units: Vec<(gimli::Unit<Bytes>, bool)>,
    catalogue: OnceCell<Catalogue>,
    types: RefCell<HashMap<Die, Rc<Type>>>,
    rows: RefCell<HashMap<usize, Rc<[lines::Row]>>>,
}

impl Info {
    pub fn new(dwarf: &Arc<Dwarf<Bytes>>) -> Rc<Self> {
        let mut units = Vec::new();
        for (file, is_supplement) in
            [(&**dwarf, false)].into_iter().chain(dwarf.sup().zip(Some(true)))
        {
            let (mut own, mut types) = (file.units(), file.type_units());
            let headers = std::iter::from_fn(|| own.next().ok()?.or_else(|| types.next().ok()?));
            units.extend(headers.filter_map(|it| Some((file.unit(it).ok()?, is_supplement))));
        }
        let (dwarf, (catalogue, types, rows)) = (Arc::clone(dwarf), Default::default());
        Rc::new_cyclic(|this| Self { this: this.clone(), dwarf, units, catalogue, types, rows })
    }

    pub fn catalogue(&self) -> &Catalogue {
        self.catalogue.get_or_init(|| Catalogue::of(self))
    }

    pub fn unit_count(&self) -> usize {
        self.units.len()
    }

    pub fn unit(&self, index: usize) -> UnitRef<'_, Bytes> {
        let (unit, is_supplement) = &self.units[index];
        unit.unit_ref(self.dwarf.sup().filter(|_| *is_supplement).unwrap_or(&self.dwarf))
    }

    pub fn root(&self, unit: usize) -> Die {
        Die(unit, self.unit(unit).header.root_offset())
    }

    pub fn entry(&self, die: Die) -> Option<Entry> {
        self.unit(die.0).entry(die.1).ok()
    }

    pub fn is_rust(&self, unit: usize) -> bool {
        let language = self.own(self.root(unit), dw::DW_AT_language);
        matches!(language, Some(AttributeValue::Language(dw::DW_LANG_Rust)))
    }

    /// The entry that `value`, an attribute in `unit`, names.
    pub fn follow(&self, unit: usize, value: Attribute) -> Option<Die> {
        let (offset, in_supplement) = match value {
            AttributeValue::UnitRef(offset) => return Some(Die(unit, offset)),
            AttributeValue::DebugInfoRef(offset) => (offset, self.units[unit].1),
            AttributeValue::DebugInfoRefSup(offset) => (offset, true),
            AttributeValue::DebugTypesRef(wanted) => {
                return self.units.iter().zip(0..).find_map(|(it, index)| {
                    match it.0.header.type_() {
                        UnitType::Type { type_signature, type_offset }
                            if type_signature == wanted =>
                        {
                            Some(Die(index, type_offset))
                        }
                        _ => None,
                    }
                });
            }
            _ => return None,
        };
        let after = self.units.partition_point(|(unit, is_supplement)| {
            let start = unit.header.debug_info_offset().map_or(usize::MAX, |it| it.0);
            (*is_supplement, start) <= (in_supplement, offset.0)
        });
        let index = after.checked_sub(1)?;
        Some(Die(index, offset.to_unit_offset(&self.units[index].0.header)?))
    }

    /// An attribute of the entry itself.
    pub fn own(&self, die: Die, name: DwAt) -> Option<Attribute> {
        self.entry(die)?.attr_value(name)
    }

    /// The entry, and then those that it is an instance or the definition of.
    pub fn lineage(&self, die: Die) -> impl Iterator<Item = (Die, Entry)> {
        let next = |(die, entry): &(Die, Entry)| {
            let links = [dw::DW_AT_abstract_origin, dw::DW_AT_specification];
            let next =
                self.follow(die.0, links.into_iter().find_map(|it| entry.attr_value(it))?)?;
            Some((next, self.entry(next)?))
        };
        std::iter::successors(self.entry(die).map(|it| (die, it)), next).take(MAX_LINKS)
    }

    /// An attribute of any of those, with the one that has it.
    pub fn inherited(&self, die: Die, name: DwAt) -> Option<(Die, Attribute)> {
        self.lineage(die).find_map(|(die, entry)| Some((die, entry.attr_value(name)?)))
    }

    pub fn link(&self, die: Die, name: DwAt) -> Option<Die> {
        self.inherited(die, name).and_then(|(die, value)| self.follow(die.0, value))
    }

    pub fn number(&self, die: Die, name: DwAt) -> Option<u64> {
        let value = self.inherited(die, name)?.1;
        value.udata_value().or_else(|| value.sdata_value().map(i64::cast_unsigned))
    }

    pub fn string(&self, unit: usize, value: Attribute) -> Option<String> {
        Some(self.unit(unit).attr_string(value).ok()?.to_string_lossy().ok()?.into_owned())
    }

    pub fn text(&self, die: Die, name: DwAt) -> Option<String> {
        self.inherited(die, name).and_then(|(die, value)| self.string(die.0, value))
    }

    pub fn name(&self, die: Die) -> Option<String> {
        self.text(die, dw::DW_AT_name)
    }

    /// Its name, after those of the namespaces, types and functions that it is in.
    pub fn path(&self, die: Die) -> Option<String> {
        let (name, prefixes) = (self.name(die)?, &self.catalogue().prefixes);
        let prefix = self.lineage(die).filter_map(|it| prefixes.get(&it.0)).last();
        Some(prefix.map_or_else(|| name.clone(), |prefix| format!("{prefix}::{name}")))
    }

    /// What a function is called, as a stack would show it.
    pub fn function_name(&self, die: Die) -> Option<String> {
        let symbol = self.text(die, dw::DW_AT_linkage_name);
        symbol.map(|it| symbols::readable(&it)).or_else(|| self.path(die))
    }

    pub fn children(&self, die: Die) -> Vec<(Die, Entry)> {
        let (mut found, unit) = (Vec::new(), self.unit(die.0));
        if let Ok(mut tree) = unit.entries_tree(Some(die.1))
            && let Ok(root) = tree.root()
        {
            let mut children = root.children();
            while let Ok(Some(child)) = children.next() {
                found.push((Die(die.0, child.entry().offset()), child.entry().clone()));
            }
        }
        found
    }

    /// The code of an entry of `unit`. What the linker has dropped is left out.
    pub fn ranges(&self, unit: usize, entry: &Entry) -> Vec<Range<u64>> {
        let Ok(mut ranges) = self.unit(unit).die_ranges(entry) else { return Vec::new() };
        let all = std::iter::from_fn(|| ranges.next().ok()?).map(|it| it.begin..it.end);
        all.filter(|it| it.start > 1 && !it.is_empty()).collect()
    }
}
