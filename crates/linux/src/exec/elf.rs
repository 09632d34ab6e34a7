//! The two headers of a 64-bit ELF file that loading it needs.

use linux_raw_sys::elf_uapi::{EM_X86_64, ET_DYN, ET_EXEC};

pub(crate) const MAGIC: &[u8; 4] = b"\x7fELF";
pub(crate) const HEADER_SIZE: usize = 64;
pub(crate) const PROGRAM_HEADER_SIZE: usize = 56;
const MAX_TABLE_SIZE: usize = 65536;

/// The `N` bytes at `offset`, which are zero past the end, as in the kernel's buffer.
pub(crate) fn field<const N: usize>(bytes: &[u8], offset: usize) -> [u8; N] {
    core::array::from_fn(|i| bytes.get(offset + i).copied().unwrap_or(0))
}

/// The ELF header of an x86-64 program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// The first instruction's address, before the load bias.
    pub entry: u64,
    /// Whether the loader chooses the address (`ET_DYN`).
    pub relocatable: bool,
    /// Where the program header table lies in the file.
    pub table_offset: u64,
    /// How many entries that table has.
    pub table_entries: u16,
}

impl Header {
    /// The size of the program header table in bytes.
    pub fn table_size(&self) -> usize {
        usize::from(self.table_entries) * PROGRAM_HEADER_SIZE
    }

    /// Like the kernel, this looks at neither the class nor the byte order that a file claims.
    pub(crate) fn parse(start: &[u8]) -> Option<Self> {
        let half = |offset| u16::from_le_bytes(field(start, offset));
        let (kind, machine, entry_size) = (u32::from(half(16)), u32::from(half(18)), half(54));
        let header = Self {
            entry: u64::from_le_bytes(field(start, 24)),
            relocatable: kind == ET_DYN,
            table_offset: u64::from_le_bytes(field(start, 32)),
            table_entries: half(56),
        };
        let loadable = start.starts_with(MAGIC)
            && matches!(kind, ET_EXEC | ET_DYN)
            && machine == EM_X86_64
            && usize::from(entry_size) == PROGRAM_HEADER_SIZE
            && (1..=MAX_TABLE_SIZE).contains(&header.table_size());
        loadable.then_some(header)
    }
}

/// An `Elf64_Phdr`.
pub(crate) struct ProgramHeader {
    pub kind: u32,
    pub flags: u32,
    pub offset: u64,
    pub address: u64,
    pub file_size: u64,
    pub memory_size: u64,
    pub alignment: u64,
}

/// The whole entries of a program header table.
pub(crate) fn program_headers(table: &[u8]) -> impl Iterator<Item = ProgramHeader> {
    table.chunks_exact(PROGRAM_HEADER_SIZE).map(|entry| {
        let word = |offset| u64::from_le_bytes(field(entry, offset));
        ProgramHeader {
            kind: u32::from_le_bytes(field(entry, 0)),
            flags: u32::from_le_bytes(field(entry, 4)),
            offset: word(8),
            address: word(16),
            file_size: word(32),
            memory_size: word(40),
            alignment: word(48),
        }
    })
}
