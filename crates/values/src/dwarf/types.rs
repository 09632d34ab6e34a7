//! Reads types.

use super::{Die, Entry, Info};
use crate::types::{Choice, Kind, Member, Record, Target, Type};
use gimli::{AttributeValue, constants as dw};
use std::rc::Rc;

/// Damaged DWARF may have a type that holds itself.
const MAX_DEPTH: usize = 48;

impl Info {
    /// The type of a variable, a member or a function's result.
    pub fn type_of(&self, die: Die) -> Rc<Type> {
        self.inner(die, MAX_DEPTH)
    }

    /// The type that this entry describes.
    pub fn as_type(&self, die: Die) -> Rc<Type> {
        self.resolve(die, MAX_DEPTH)
    }

    fn inner(&self, die: Die, depth: usize) -> Rc<Type> {
        self.link(die, dw::DW_AT_type).map_or_else(Type::void, |it| self.resolve(it, depth))
    }

    fn resolve(&self, die: Die, depth: usize) -> Rc<Type> {
        if let Some(known) = self.types.borrow().get(&die) {
            return Rc::clone(known);
        }
        let read = depth.checked_sub(1).and_then(|depth| self.read(die, depth));
        let read = read.map_or_else(Type::void, Rc::new);
        self.types.borrow_mut().insert(die, Rc::clone(&read));
        read
    }

    fn read(&self, die: Die, depth: usize) -> Option<Type> {
        let (entry, name) = (self.entry(die)?, self.type_name(Some(die), depth));
        if let Some(definition) = self.definition(die, &entry, &name) {
            return Some(Type::clone(&self.resolve(definition, depth)));
        }
        let size = self.number(die, dw::DW_AT_byte_size);
        let (size, kind) = match entry.tag() {
            dw::DW_TAG_base_type => (size?, self.base(&entry, size?)?),
            dw::DW_TAG_pointer_type
            | dw::DW_TAG_reference_type
            | dw::DW_TAG_rvalue_reference_type => {
                let is_reference = entry.tag() != dw::DW_TAG_pointer_type;
                (8, Kind::Pointer { target: self.target(die), is_reference })
            }
            dw::DW_TAG_unspecified_type => return Some(Type::clone(&Type::void().pointer())),
            dw::DW_TAG_subroutine_type => (1, Kind::Function),
            dw::DW_TAG_array_type => return Some(Type { name, ..self.array(die, depth) }),
            dw::DW_TAG_enumeration_type => (size?, self.enumeration(die, depth)),
            dw::DW_TAG_structure_type | dw::DW_TAG_class_type | dw::DW_TAG_union_type => size
                .map_or((0, Kind::Incomplete), |it| {
                    (it, Kind::Record(self.record(die, depth).into()))
                }),
            _ => return Some(Type { name, ..Type::clone(&self.inner(die, depth)) }),
        };
        Some(Type { proper: name.clone(), name, size, kind, is_rust: self.is_rust(die.0) })
    }

    /// The entry that defines what `die` only declares.
    fn definition(&self, die: Die, entry: &Entry, name: &str) -> Option<Die> {
        if let Some(signature) = entry.attr_value(dw::DW_AT_signature) {
            return self.follow(die.0, signature);
        }
        entry.attr(dw::DW_AT_declaration)?;
        let namesakes = self.catalogue().types.get(&self.name(die)?)?.iter().copied();
        let mut records = namesakes.filter(|&it| self.own(it, dw::DW_AT_byte_size).is_some());
        records.find(|&it| self.type_name(Some(it), 1) == name)
    }

    fn target(&self, die: Die) -> Target {
        let target = self.link(die, dw::DW_AT_type);
        target
            .map_or_else(|| Target::Known(Type::void()), |it| Target::Unread(self.this.clone(), it))
    }

    fn base(&self, entry: &Entry, size: u64) -> Option<Kind> {
        let AttributeValue::Encoding(encoding) = entry.attr_value(dw::DW_AT_encoding)? else {
            return None;
        };
        Some(match encoding {
            _ if size == 0 => Kind::Void,
            dw::DW_ATE_boolean => Kind::Boolean,
            dw::DW_ATE_float => Kind::Float,
            dw::DW_ATE_signed_char => Kind::Character { is_signed: true },
            dw::DW_ATE_unsigned_char | dw::DW_ATE_UTF => Kind::Character { is_signed: false },
            dw::DW_ATE_signed => Kind::Integer { is_signed: true },
            dw::DW_ATE_unsigned => Kind::Integer { is_signed: false },
            _ => Kind::Incomplete,
        })
    }

    fn lengths(&self, array: Die) -> Vec<u64> {
        let length = |(die, _): (Die, Entry)| {
            let last = || self.number(die, dw::DW_AT_upper_bound)?.checked_add(1);
            self.number(die, dw::DW_AT_count).or_else(last).unwrap_or(0)
        };
        let dimensions = self.children(array).into_iter();
        dimensions.filter(|it| it.1.tag() == dw::DW_TAG_subrange_type).map(length).collect()
    }

    fn array(&self, die: Die, depth: usize) -> Type {
        let lengths = self.lengths(die).into_iter().take(MAX_DEPTH).rev();
        Rc::unwrap_or_clone(
            lengths.fold(self.inner(die, depth), |element, length| element.array(length)),
        )
    }

    fn enumeration(&self, die: Die, depth: usize) -> Kind {
        let is_scoped = self.is_rust(die.0) || self.own(die, dw::DW_AT_enum_class).is_some();
        let prefix = match is_scoped {
            true => self.path(die),
            false => self.catalogue().prefixes.get(&die).map(|it| it.to_string()),
        };
        let prefix = prefix.map(|it| it + "::").unwrap_or_default();
        let value = |(die, _): (Die, Entry)| {
            Some((prefix.clone() + &self.name(die)?, self.number(die, dw::DW_AT_const_value)?))
        };
        let values = self.children(die).into_iter().filter_map(value).collect();
        Kind::Enumeration { is_signed: self.inner(die, depth).is_signed(), values }
    }

    fn record(&self, die: Die, depth: usize) -> Record {
        let (mut record, name) = (Record::default(), self.name(die).unwrap_or_default());
        let destructor = format!("~{}", name.split('<').next().unwrap_or(&name));
        record.is_passed_in_memory = matches!(
            self.own(die, dw::DW_AT_calling_convention),
            Some(AttributeValue::CallingConvention(dw::DW_CC_pass_by_reference))
        );
        for (child, entry) in self.children(die) {
            match entry.tag() {
                dw::DW_TAG_member | dw::DW_TAG_inheritance => {
                    record.members.extend(self.member(child, depth));
                }
                dw::DW_TAG_variant_part => record.choice = Some(self.choice(child, depth)),
                dw::DW_TAG_template_type_parameter if record.parameter.is_none() => {
                    record.parameter = Some(self.target(child));
                }
                dw::DW_TAG_subprogram if !entry.has_attr(dw::DW_AT_defaulted) => {
                    record.is_passed_in_memory |= self.name(child).as_ref() == Some(&destructor);
                }
                _ => {}
            }
        }
        record
    }

    fn choice(&self, die: Die, depth: usize) -> Choice {
        let variant = |(die, entry): (Die, Entry)| {
            let only = self.children(die).pop().filter(|_| entry.tag() == dw::DW_TAG_variant)?;
            Some((self.number(die, dw::DW_AT_discr_value), self.member(only.0, depth)?))
        };
        Choice {
            tag: self.link(die, dw::DW_AT_discr).and_then(|it| self.member(it, depth)),
            variants: self.children(die).into_iter().filter_map(variant).collect(),
        }
    }

    /// `None` for one that is static, or a virtual base.
    fn member(&self, die: Die, depth: usize) -> Option<Member> {
        let entry = self.entry(die).filter(|it| !it.has_attr(dw::DW_AT_declaration))?;
        let start = entry
            .attr_value(dw::DW_AT_data_member_location)
            .map_or(Some(0), |it| it.udata_value())?;
        let (ty, width) = (self.inner(die, depth), self.number(die, dw::DW_AT_bit_size));
        let bit = match (self.number(die, dw::DW_AT_bit_offset), width) {
            // The older form counts from the top of its word.
            (Some(above), Some(width)) => {
                let size = self.number(die, dw::DW_AT_byte_size).unwrap_or(ty.size);
                size.wrapping_mul(8).wrapping_sub(above).wrapping_sub(width)
            }
            _ => self.number(die, dw::DW_AT_data_bit_offset).unwrap_or(0),
        };
        Some(Member {
            name: self.name(die).unwrap_or_default(),
            offset: start.checked_add(bit / 8)?,
            bits: width.filter(|it| (1..=64 - bit % 8).contains(it)).map(|width| (bit % 8, width)),
            is_base: entry.tag() == dw::DW_TAG_inheritance,
            ty,
        })
    }

    /// As gdb writes it.
    fn type_name(&self, die: Option<Die>, depth: usize) -> String {
        let Some((die, entry)) = die.and_then(|it| Some((it, self.entry(it)?))) else {
            return "void".into();
        };
        let Some(depth) = depth.checked_sub(1) else { return "?".into() };
        let inner = || self.type_name(self.link(die, dw::DW_AT_type), depth);
        let is_c = || {
            let language = self.own(self.root(die.0), dw::DW_AT_language);
            let c =
                [dw::DW_LANG_C, dw::DW_LANG_C89, dw::DW_LANG_C99, dw::DW_LANG_C11, dw::DW_LANG_C17];
            matches!(language, Some(AttributeValue::Language(it)) if c.contains(&it))
        };
        let tagged = |tag: &str| match self.path(die) {
            Some(path) if !is_c() => path,
            path => format!("{tag} {}", path.unwrap_or_else(|| "{...}".into())),
        };
        let qualified = |word: &str| match inner() {
            inner if inner.ends_with('*') => format!("{inner} {word}"),
            // An array and its elements may both have it.
            inner if inner.split(' ').next() == Some(word) && !inner.contains('*') => inner,
            inner => format!("{word} {inner}"),
        };
        match entry.tag() {
            dw::DW_TAG_pointer_type if self.is_rust(die.0) => format!("*mut {}", inner()),
            dw::DW_TAG_pointer_type => Type::pointer_name(&inner()),
            dw::DW_TAG_reference_type => inner() + " &",
            dw::DW_TAG_rvalue_reference_type => inner() + " &&",
            dw::DW_TAG_const_type => qualified("const"),
            dw::DW_TAG_volatile_type => qualified("volatile"),
            dw::DW_TAG_atomic_type => qualified("_Atomic"),
            dw::DW_TAG_restrict_type => qualified("restrict"),
            dw::DW_TAG_structure_type | dw::DW_TAG_class_type => tagged("struct"),
            dw::DW_TAG_union_type => tagged("union"),
            dw::DW_TAG_enumeration_type => tagged("enum"),
            dw::DW_TAG_array_type if self.is_rust(die.0) => {
                format!("[{}; {}]", inner(), self.lengths(die).first().unwrap_or(&0))
            }
            dw::DW_TAG_array_type => {
                self.lengths(die).iter().fold(inner() + " ", |name, it| format!("{name}[{it}]"))
            }
            dw::DW_TAG_subroutine_type => {
                let parameters = self.children(die).into_iter().take(16);
                let name = |it: (Die, Entry)| {
                    self.type_name(self.link(it.0, dw::DW_AT_type), depth.min(4))
                };
                let all = parameters.map(name).collect::<Vec<_>>().join(", ");
                format!("{} ({})", inner(), if all.is_empty() { "void" } else { &all })
            }
            _ => self.path(die).map_or_else(inner, |name| usual_name(&name).into()),
        }
    }
}

/// GCC's names for integers, as people write them.
fn usual_name(name: &str) -> &str {
    match name {
        "long int" => "long",
        "short int" => "short",
        "long long int" => "long long",
        "long unsigned int" => "unsigned long",
        "short unsigned int" => "unsigned short",
        "long long unsigned int" => "unsigned long long",
        name => name,
    }
}
