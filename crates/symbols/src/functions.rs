//! The functions that a file's symbol tables define.

use crate::Parsed;
use object::elf::FileHeader64;
use object::read::elf::{Sym, SymbolTable};
use object::{LittleEndian, Object, ObjectSection, ReadCache, StringTable};
use std::fs::File;

pub(crate) struct Function<'a> {
    /// Its name as the linker sees it.
    pub symbol: &'a str,
    /// The address that it is linked for.
    pub address: u64,
    pub size: u64,
}

impl Function<'_> {
    pub fn contains(&self, address: u64) -> bool {
        address.checked_sub(self.address).is_some_and(|distance| distance < self.size)
    }
}

pub(crate) fn in_symtab<'a>(elf: &Parsed<'a>) -> impl Iterator<Item = Function<'a>> {
    in_table(elf, elf.elf_symbol_table())
}

/// Those of `.symtab`, then those of `.dynsym`. A function may be in both.
pub(crate) fn all<'a>(elf: &Parsed<'a>) -> impl Iterator<Item = Function<'a>> {
    in_symtab(elf).chain(in_table(elf, elf.elf_dynamic_symbol_table()))
}

fn in_table<'a>(
    elf: &Parsed<'a>,
    table: &SymbolTable<'a, FileHeader64<LittleEndian>, &'a ReadCache<File>>,
) -> impl Iterator<Item = Function<'a>> {
    // The table's own strings would be read from the file with two system calls each.
    let strings = elf.section_by_index(table.string_section()).and_then(|it| it.data());
    let strings = strings.unwrap_or_default();
    let strings = StringTable::new(strings, 0, strings.len() as u64);
    let defined = table.iter().filter(move |it| {
        it.st_type() == object::elf::STT_FUNC && it.is_definition(LittleEndian, strings)
    });
    defined.filter_map(move |it| {
        Some(Function {
            symbol: str::from_utf8(it.name(LittleEndian, strings).ok()?).ok()?,
            address: it.st_value(LittleEndian),
            size: it.st_size(LittleEndian),
        })
    })
}
