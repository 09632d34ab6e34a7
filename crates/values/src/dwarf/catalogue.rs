//! Lists a file's functions, globals and types, in one walk of its DWARF.

use super::{Die, Entry, Info};
use gimli::{Operation, constants as dw};
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

#[derive(Default)]
pub struct Catalogue {
    /// The path of what each named entry is in, unless that is the unit.
    pub prefixes: HashMap<Die, Rc<str>>,
    /// The code of each function, in order.
    pub code: Vec<(Range<u64>, Die)>,
    /// Every function that has code, and every inlined call.
    pub instances: Vec<Die>,
    pub globals: Vec<Global>,
    /// Those that are defined, by their last names.
    pub types: HashMap<String, Vec<Die>>,
    /// The same for the values of enumerations: the type, and the value's own entry.
    pub enumerators: HashMap<String, (Die, Die)>,
}

/// A variable that outlasts any call, or a constant.
pub struct Global {
    pub die: Die,
    /// The last part of its name.
    pub name: String,
    /// Where it is linked for, if it is at one fixed place.
    pub address: Option<u64>,
}

/// An entry that the walk is inside.
struct Outer {
    die: Die,
    path: Option<Rc<str>>,
    is_in_function: bool,
}

impl Catalogue {
    pub fn of(info: &Info) -> Self {
        let mut catalogue = Self::default();
        (0..info.unit_count()).for_each(|unit| catalogue.walk(info, unit));
        catalogue.code.sort_by_key(|it| it.0.start);
        catalogue
    }

    /// The function that has the linked `address`.
    pub fn function_at(&self, address: u64) -> Option<Die> {
        let before = &self.code[..self.code.partition_point(|it| it.0.start <= address)];
        before.last().filter(|it| it.0.contains(&address)).map(|it| it.1)
    }

    fn walk(&mut self, info: &Info, index: usize) {
        let unit = info.unit(index);
        let (mut entries, mut outers) = (unit.entries(), Vec::<Outer>::new());
        while let Ok(Some(entry)) = entries.next_dfs() {
            outers.truncate(entry.depth().try_into().unwrap_or(0));
            let (die, outer) = (Die(index, entry.offset()), outers.last());
            let prefix = outer.and_then(|it| it.path.clone());
            let mut is_in_function = outer.is_some_and(|it| it.is_in_function);
            let own_name = || info.string(index, entry.attr_value(dw::DW_AT_name)?);
            let (mut is_named, mut scope) = (true, None);
            match entry.tag() {
                dw::DW_TAG_namespace => scope = own_name(),
                dw::DW_TAG_subprogram | dw::DW_TAG_inlined_subroutine => {
                    let ranges = info.ranges(index, entry);
                    self.instances.extend(ranges.first().map(|_| die));
                    if entry.tag() == dw::DW_TAG_subprogram {
                        self.code.extend(ranges.into_iter().map(|range| (range, die)));
                        scope = entry.has_children().then(|| info.name(die)).flatten();
                    }
                    is_in_function = true;
                }
                dw::DW_TAG_variable => {
                    is_named = self.add_variable(info, die, entry, is_in_function)
                }
                dw::DW_TAG_enumerator => {
                    self.enumerators.extend(own_name().zip(outer.map(|it| (it.die, die))));
                    is_named = false;
                }
                dw::DW_TAG_structure_type
                | dw::DW_TAG_class_type
                | dw::DW_TAG_union_type
                | dw::DW_TAG_enumeration_type
                | dw::DW_TAG_typedef
                | dw::DW_TAG_base_type => {
                    scope = own_name();
                    if let Some(name) =
                        scope.clone().filter(|_| !entry.has_attr(dw::DW_AT_declaration))
                    {
                        self.types.entry(name).or_default().push(die);
                    }
                    // A type is not known by the function that defines it.
                    is_named = !is_in_function;
                }
                dw::DW_TAG_member => is_named = entry.has_attr(dw::DW_AT_declaration),
                _ => is_named = false,
            }
            if let Some(prefix) =
                prefix.clone().filter(|_| is_named && entry.has_attr(dw::DW_AT_name))
            {
                self.prefixes.insert(die, prefix);
            }
            let path = match (scope.filter(|_| entry.has_children()), prefix) {
                (Some(name), Some(prefix)) => Some(format!("{prefix}::{name}").into()),
                (name, prefix) => name.map(Rc::from).or(prefix),
            };
            outers.push(Outer { die, path, is_in_function });
        }
    }

    /// Says whether it is more than a local.
    fn add_variable(&mut self, info: &Info, die: Die, entry: &Entry, is_in_function: bool) -> bool {
        let unit = info.unit(die.0);
        let location = entry.attr_value(dw::DW_AT_location).and_then(|it| it.exprloc_value());
        let mut all = location.map(|it| it.operations(unit.encoding()));
        let [first, second] = [(); 2].map(|()| all.as_mut()?.next().ok()?);
        let address = match (first, &second) {
            (Some(Operation::Address { address }), None) => Some(address),
            (Some(Operation::AddressIndex { index }), None) => unit.address(index).ok(),
            _ => None,
        };
        let is_global =
            address.is_some() || !is_in_function || matches!(second, Some(Operation::TLS));
        if is_global && address != Some(0) && !entry.has_attr(dw::DW_AT_declaration) {
            self.globals.extend(info.name(die).map(|name| Global { die, name, address }));
        }
        is_global
    }
}
