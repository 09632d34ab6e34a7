//! What a program header table asks of the loader, after the kernel's `load_elf_binary`.

use alloc::vec::Vec;
use core::ops::Range;

use linux_raw_sys::elf_uapi::{PF_R, PF_W, PF_X, PT_GNU_STACK, PT_INTERP, PT_LOAD};
use linux_raw_sys::general::{PATH_MAX, PROT_EXEC, PROT_READ, PROT_WRITE};

use super::elf::{Header, ProgramHeader, program_headers};

const PAGE: u64 = 4096;
/// The end of a program's address space: `TASK_SIZE`.
const ADDRESS_LIMIT: u64 = (1 << 47) - PAGE;

/// A `PT_LOAD` entry that isn't empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    /// Where it goes, before the load bias.
    pub address: u64,
    /// Where it lies in the file. Unless `file_size` is 0, this is `address` modulo the page size.
    pub offset: u64,
    /// How much comes from the file.
    pub file_size: u64,
    /// Its whole size. What doesn't come from the file is zero.
    pub memory_size: u64,
    /// `PROT_*` bits.
    pub protection: u32,
}

impl Segment {
    fn new(entry: &ProgramHeader) -> Option<Self> {
        let &ProgramHeader { address, offset, file_size, memory_size, flags, .. } = entry;
        let mappable = offset % PAGE == address % PAGE && offset.checked_add(file_size).is_some();
        let valid = (mappable || file_size == 0)
            && file_size <= memory_size
            && address.checked_add(memory_size)? <= ADDRESS_LIMIT;
        let protection = [(PF_R, PROT_READ), (PF_W, PROT_WRITE), (PF_X, PROT_EXEC)]
            .into_iter()
            .filter(|(flag, _)| flags & flag != 0)
            .fold(0, |all, (_, protection)| all | protection);
        valid.then_some(Self { address, offset, file_size, memory_size, protection })
    }

    fn address_of(&self, file_offset: u64) -> Option<u64> {
        let inside = file_offset.checked_sub(self.offset)?;
        (inside < self.file_size).then(|| self.address + inside)
    }
}

/// How to lay a program out in memory. Addresses are before the load bias.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    /// In the table's order, in which later ones are mapped over earlier ones.
    pub segments: Vec<Segment>,
    /// The file offset and size of the dynamic loader's path, which must end in a NUL.
    pub interpreter: Option<(u64, u64)>,
    /// Whether `PT_GNU_STACK` asks for that. Without the entry, a 64-bit program doesn't get it.
    pub executable_stack: bool,
    /// `AT_PHDR`, which is 0 if no segment holds the table.
    pub table_address: u64,
    /// The pages from the lowest segment to the highest.
    pub span: Range<u64>,
    /// What the load bias must be a multiple of: a power of two, and at least a page.
    pub alignment: u64,
}

impl Image {
    /// Reads the program header table that `header` points to. None if it is malformed.
    pub fn parse(header: &Header, table: &[u8]) -> Option<Image> {
        let mut segments = Vec::new();
        let mut interpreter = None;
        let mut executable_stack = false;
        let mut alignment = PAGE;
        for entry in program_headers(table.get(..header.table_size())?) {
            match entry.kind {
                PT_LOAD => {
                    segments.push(Segment::new(&entry)?);
                    if entry.alignment.is_power_of_two() {
                        alignment = alignment.max(entry.alignment);
                    }
                }
                PT_INTERP if interpreter.is_none() => {
                    entry.offset.checked_add(entry.file_size)?;
                    if !(2..=PATH_MAX.into()).contains(&entry.file_size) {
                        return None;
                    }
                    interpreter = Some((entry.offset, entry.file_size));
                }
                PT_GNU_STACK => executable_stack = entry.flags & PF_X != 0,
                _ => {}
            }
        }
        segments.retain(|segment| segment.memory_size != 0);
        let start = segments.iter().map(|segment| segment.address).min()?;
        let end = segments.iter().map(|segment| segment.address + segment.memory_size).max()?;
        let table_address = segments.iter().rev().find_map(|s| s.address_of(header.table_offset));
        Some(Image {
            segments,
            interpreter,
            executable_stack,
            table_address: table_address.unwrap_or(0),
            span: start - start % PAGE..end.next_multiple_of(PAGE),
            alignment,
        })
    }
}
