//! Finds a symbol in a mapped vDSO, through the `DT_HASH` table that every x86-64 kernel's has.

use alloc::vec;
use alloc::vec::Vec;

use linux_raw_sys::elf_uapi::{
    DT_HASH, DT_NULL, DT_STRTAB, DT_SYMTAB, PT_DYNAMIC, PT_LOAD, SHN_UNDEF, STT_FUNC,
};

use super::{DYNAMIC_ENTRY_SIZE, SYMBOL_SIZE, elf_hash};
use crate::Peek;
use crate::exec::elf::{HEADER_SIZE, Header, field, program_headers};

// Far more than a vDSO has. They bound the work on a damaged image.
const MAX_DYNAMIC_SIZE: u64 = 4096;
const MAX_CHAIN_LENGTH: usize = 1024;

/// The address of the function `name` in the vDSO that is mapped at `base`.
pub fn find(memory: &impl Peek, base: u64, name: &[u8]) -> Option<u64> {
    let Tables { bias, hash, symbols, strings } = Tables::locate(memory, base)?;
    // The table is a count of buckets, a count of symbols, the buckets, and a link for each symbol.
    let hash_word = |index: u64| read(memory, hash.checked_add(index * 4)?).map(u32::from_le_bytes);
    let buckets = hash_word(0)?;
    let mut index = hash_word(2 + u64::from(elf_hash(name).checked_rem(buckets)?))?;

    let mut text = vec![0; name.len() + 1];
    for _ in 0..MAX_CHAIN_LENGTH {
        if index == 0 {
            break;
        }
        let symbol: [u8; SYMBOL_SIZE] =
            read(memory, symbols.checked_add(u64::from(index) * SYMBOL_SIZE as u64)?)?;
        let name_offset = u32::from_le_bytes(field(&symbol, 0));
        let section = u16::from_le_bytes(field(&symbol, 6));
        if u32::from(symbol[4] & 0xf) == STT_FUNC
            && u32::from(section) != SHN_UNDEF
            && memory.peek(strings.checked_add(name_offset.into())?, &mut text)
            && text.strip_suffix(&[0]) == Some(name)
        {
            return Some(bias.wrapping_add(u64::from_le_bytes(field(&symbol, 8))));
        }
        index = hash_word(2 + u64::from(buckets) + u64::from(index))?;
    }
    None
}

/// Where the dynamic section's tables are mapped.
struct Tables {
    bias: u64,
    hash: u64,
    symbols: u64,
    strings: u64,
}

impl Tables {
    fn locate(memory: &impl Peek, base: u64) -> Option<Self> {
        let header = Header::parse(&read::<HEADER_SIZE>(memory, base)?)?;
        let table = read_vec(memory, base.checked_add(header.table_offset)?, header.table_size())?;
        let segment = |kind| program_headers(&table).find(|entry| entry.kind == kind);
        let (load, dynamic) = (segment(PT_LOAD)?, segment(PT_DYNAMIC)?);
        let bias = base.wrapping_add(load.offset).wrapping_sub(load.address);

        let size = usize::try_from(dynamic.file_size.min(MAX_DYNAMIC_SIZE)).ok()?;
        let entries = read_vec(memory, base.checked_add(dynamic.offset)?, size)?;
        let address = |wanted: u32| {
            entries
                .chunks_exact(DYNAMIC_ENTRY_SIZE)
                .map(|entry| [0, 8].map(|offset| u64::from_le_bytes(field(entry, offset))))
                .take_while(|&[tag, _]| tag != DT_NULL.into())
                .find(|&[tag, _]| tag == wanted.into())
                .map(|[_, value]| bias.wrapping_add(value))
        };
        Some(Self {
            bias,
            hash: address(DT_HASH)?,
            symbols: address(DT_SYMTAB)?,
            strings: address(DT_STRTAB)?,
        })
    }
}

fn read<const N: usize>(memory: &impl Peek, address: u64) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    memory.peek(address, &mut bytes).then_some(bytes)
}

fn read_vec(memory: &impl Peek, address: u64, size: usize) -> Option<Vec<u8>> {
    let mut bytes = vec![0; size];
    memory.peek(address, &mut bytes).then_some(bytes)
}
