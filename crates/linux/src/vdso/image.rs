//! Writes our vDSO. It is linked at 0 and mapped whole, so an offset in it is also an address.
//!
//! Loaders need only its dynamic section. Unwinders need its call frame information, to get out of
//! a signal that lands in it, and debuggers need its section headers.

use alloc::vec;
use alloc::vec::Vec;

use linux_raw_sys::elf_uapi::{
    DT_HASH, DT_NULL, DT_SONAME, DT_STRSZ, DT_STRTAB, DT_SYMENT, DT_SYMTAB, DT_VERDEF,
    DT_VERDEFNUM, DT_VERSYM, ELFCLASS64, ELFDATA2LSB, EM_X86_64, ET_DYN, EV_CURRENT, PF_R, PF_X,
    PT_DYNAMIC, PT_GNU_EH_FRAME, PT_LOAD, SHF_ALLOC, SHF_EXECINSTR, SHT_DYNAMIC, SHT_DYNSYM,
    SHT_HASH, SHT_PROGBITS, SHT_STRTAB, STB_GLOBAL, STB_WEAK, STT_FUNC, VER_FLG_BASE,
};
use linux_raw_sys::general::{
    __NR_clock_getres, __NR_clock_gettime, __NR_getcpu, __NR_gettimeofday, __NR_time,
};

use super::{DYNAMIC_ENTRY_SIZE, SYMBOL_SIZE, elf_hash};
use crate::exec::elf::{HEADER_SIZE, MAGIC, PROGRAM_HEADER_SIZE};

const SIZE: usize = 4096;
const SONAME: &str = "linux-vdso.so.1";
const VERSION: &str = "LINUX_2.6";
/// Index 1 is the definition that names the object itself.
const VERSION_INDEX: u32 = 2;

/// Each function is exported under this prefix, and weakly without it.
const PREFIX: &str = "__vdso_";
const FUNCTIONS: [(&str, u32); 5] = [
    ("clock_gettime", __NR_clock_gettime),
    ("gettimeofday", __NR_gettimeofday),
    ("time", __NR_time),
    ("getcpu", __NR_getcpu),
    ("clock_getres", __NR_clock_getres),
];
const FUNCTION_SIZE: usize = 8;
/// Symbol 0 is null.
const SYMBOLS: usize = 1 + 2 * FUNCTIONS.len();

const SEGMENTS: usize = 3;
const SECTION_HEADER_SIZE: usize = 64;
const SECTION_ALIGNMENT: usize = 8;
const SHT_GNU_VERDEF: u32 = 0x6fff_fffd;
const SHT_GNU_VERSYM: u32 = 0x6fff_ffff;

/// One page: a shared object whose functions are each `mov eax, NR; syscall; ret`.
pub fn image() -> Vec<u8> {
    let mut object = Object::new();
    let text = object.text();
    let frames = object.call_frames(text);
    let frame_index = object.call_frame_index(text, frames);
    let symbols = object.symbols(text);
    let hash = object.hash(symbols);
    let symbol_versions = object.symbol_versions(symbols);
    let soname = object.string(&[SONAME]);
    let versions = object.versions(soname);
    let dynamic = object.dynamic(&[
        (DT_SONAME, soname),
        (DT_HASH, hash.offset),
        (DT_SYMTAB, symbols.offset),
        (DT_SYMENT, SYMBOL_SIZE),
        (DT_STRTAB, STRINGS.offset),
        (DT_STRSZ, STRINGS.size),
        (DT_VERSYM, symbol_versions.offset),
        (DT_VERDEF, versions.offset),
        (DT_VERDEFNUM, VERSION_INDEX as usize),
        (DT_NULL, 0),
    ]);
    object.finish(dynamic, frame_index)
}

/// Where a section was put.
#[derive(Clone, Copy)]
struct Place {
    index: usize,
    offset: usize,
    size: usize,
}

/// The names of symbols and of sections. Room is set aside, since every other section adds to it.
const STRINGS: Place =
    Place { index: 1, offset: HEADER_SIZE + SEGMENTS * PROGRAM_HEADER_SIZE, size: 256 };

/// The fields of a section header that don't depend on its place.
#[derive(Default)]
struct Section {
    name: &'static str,
    kind: u32,
    flags: u32,
    link: usize,
    info: usize,
    entry_size: usize,
}

/// Little-endian fields, appended in turn.
#[derive(Default)]
struct Fields(Vec<u8>);

impl Fields {
    /// Appends the low `WIDTH` bytes of each value.
    fn put<const WIDTH: usize>(&mut self, values: &[usize]) -> &mut Self {
        for value in values {
            self.raw(&(*value as u64).to_le_bytes()[..WIDTH]);
        }
        self
    }

    fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }
}

struct Object {
    bytes: Vec<u8>,
    strings: Vec<u8>,
    section_headers: Fields,
}

impl Object {
    fn new() -> Self {
        let mut bytes = Vec::with_capacity(SIZE);
        bytes.resize(STRINGS.offset, 0);
        let section_headers = Fields(vec![0; SECTION_HEADER_SIZE]);
        let mut object = Self { bytes, strings: vec![0], section_headers };
        let section = Section { name: ".dynstr", kind: SHT_STRTAB, ..Section::default() };
        object.add(&section, &Fields(vec![0; STRINGS.size]));
        object
    }

    fn string(&mut self, parts: &[&str]) -> usize {
        let offset = self.strings.len();
        self.strings.extend(parts.iter().flat_map(|part| part.bytes()).chain([0]));
        offset
    }

    /// Adds a section at `self.bytes.len()`, which is always aligned.
    fn add(&mut self, section: &Section, content: &Fields) -> Place {
        let index = self.section_headers.0.len() / SECTION_HEADER_SIZE;
        let (offset, size) = (self.bytes.len(), content.0.len());
        self.bytes.extend_from_slice(&content.0);
        self.bytes.resize((offset + size).next_multiple_of(SECTION_ALIGNMENT), 0);
        let name = self.string(&[section.name]);
        self.section_headers
            .put::<4>(&[name, section.kind as usize])
            .put::<8>(&[(SHF_ALLOC | section.flags) as usize, offset, offset, size])
            .put::<4>(&[section.link, section.info])
            .put::<8>(&[SECTION_ALIGNMENT, section.entry_size]);
        Place { index, offset, size }
    }

    fn text(&mut self) -> Place {
        let mut code = Fields::default();
        for (_, number) in FUNCTIONS {
            code.raw(&[0xb8]).raw(&number.to_le_bytes()).raw(&[0x0f, 0x05, 0xc3]);
        }
        let (kind, flags) = (SHT_PROGBITS, SHF_EXECINSTR);
        self.add(&Section { name: ".text", kind, flags, ..Section::default() }, &code)
    }

    /// No function touches the stack, so the rules at entry hold for all of the text.
    fn call_frames(&mut self, text: Place) -> Place {
        let start_field = self.bytes.len() + COMMON_ENTRY.len() + 8;
        let mut frames = Fields::default();
        frames
            .raw(&COMMON_ENTRY)
            // The length, the way back to the common entry, and the code that is covered.
            .put::<4>(&[20, COMMON_ENTRY.len() + 4])
            .put::<4>(&[text.offset.wrapping_sub(start_field), text.size])
            // No augmentation or instructions, and then an empty entry to end the section.
            .raw(&[0; 12]);
        self.add(&Section { name: ".eh_frame", kind: SHT_PROGBITS, ..Section::default() }, &frames)
    }

    fn call_frame_index(&mut self, text: Place, frames: Place) -> Place {
        let here = self.bytes.len();
        let mut index = Fields::default();
        index
            .raw(&[1, PC_RELATIVE_I32, ABSOLUTE_U32, DATA_RELATIVE_I32])
            .put::<4>(&[frames.offset.wrapping_sub(here + 4), 1])
            .put::<4>(&[text.offset.wrapping_sub(here)])
            .put::<4>(&[(frames.offset + COMMON_ENTRY.len()).wrapping_sub(here)]);
        let section = Section { name: ".eh_frame_hdr", kind: SHT_PROGBITS, ..Section::default() };
        self.add(&section, &index)
    }

    fn symbols(&mut self, text: Place) -> Place {
        let mut table = Fields(vec![0; SYMBOL_SIZE]);
        for (i, (name, _)) in FUNCTIONS.iter().enumerate() {
            let prefixed = self.string(&[PREFIX, name]);
            for (name, binding) in [(prefixed, STB_GLOBAL), (prefixed + PREFIX.len(), STB_WEAK)] {
                table
                    .put::<4>(&[name])
                    .put::<1>(&[(binding << 4 | STT_FUNC) as usize, 0])
                    .put::<2>(&[text.index])
                    .put::<8>(&[text.offset + i * FUNCTION_SIZE, FUNCTION_SIZE]);
            }
        }
        let section = Section {
            name: ".dynsym",
            kind: SHT_DYNSYM,
            link: STRINGS.index,
            // The first symbol that isn't local.
            info: 1,
            entry_size: SYMBOL_SIZE,
            ..Section::default()
        };
        self.add(&section, &table)
    }

    /// One bucket, whose chain runs through all the symbols.
    fn hash(&mut self, symbols: Place) -> Place {
        let links: [usize; SYMBOLS] = core::array::from_fn(|i| i.saturating_sub(1));
        let mut table = Fields::default();
        table.put::<4>(&[1, SYMBOLS, SYMBOLS - 1]).put::<4>(&links);
        let (kind, link) = (SHT_HASH, symbols.index);
        let section = Section { name: ".hash", kind, link, entry_size: 4, ..Section::default() };
        self.add(&section, &table)
    }

    fn symbol_versions(&mut self, symbols: Place) -> Place {
        let mut table = Fields::default();
        table.put::<2>(&[0]).put::<2>(&[VERSION_INDEX as usize; SYMBOLS - 1]);
        let (name, kind, link) = (".gnu.version", SHT_GNU_VERSYM, symbols.index);
        self.add(&Section { name, kind, link, entry_size: 2, ..Section::default() }, &table)
    }

    fn versions(&mut self, soname: usize) -> Place {
        const DEFINITION_SIZE: usize = 20;
        const NAME_SIZE: usize = 8;
        let definitions = [
            (VER_FLG_BASE, 1, SONAME, soname, DEFINITION_SIZE + NAME_SIZE),
            (0, VERSION_INDEX, VERSION, self.string(&[VERSION]), 0),
        ];
        let mut table = Fields::default();
        for (flags, index, name, name_offset, next) in definitions {
            table
                // The structure's revision comes first, and the count of names last.
                .put::<2>(&[1, flags as usize, index as usize, 1])
                .put::<4>(&[elf_hash(name.as_bytes()) as usize, DEFINITION_SIZE, next])
                .put::<4>(&[name_offset, 0]);
        }
        let (name, kind, info) = (".gnu.version_d", SHT_GNU_VERDEF, definitions.len());
        self.add(&Section { name, kind, link: STRINGS.index, info, ..Section::default() }, &table)
    }

    fn dynamic(&mut self, entries: &[(u32, usize)]) -> Place {
        let mut table = Fields::default();
        for &(tag, value) in entries {
            table.put::<8>(&[tag as usize, value]);
        }
        let (kind, link, entry_size) = (SHT_DYNAMIC, STRINGS.index, DYNAMIC_ENTRY_SIZE);
        let section = Section { name: ".dynamic", kind, link, entry_size, ..Section::default() };
        self.add(&section, &table)
    }

    fn finish(mut self, dynamic: Place, frame_index: Place) -> Vec<u8> {
        let sections = self.section_headers.0.len() / SECTION_HEADER_SIZE;
        let mut headers = Fields::default();
        headers
            .raw(MAGIC)
            .put::<1>(&[ELFCLASS64 as usize, ELFDATA2LSB as usize, EV_CURRENT as usize])
            .raw(&[0; 9])
            .put::<2>(&[ET_DYN as usize, EM_X86_64 as usize])
            .put::<4>(&[EV_CURRENT as usize])
            // No entry point, the offsets of the two tables, and no flags.
            .put::<8>(&[0, HEADER_SIZE, self.bytes.len()])
            .put::<4>(&[0])
            .put::<2>(&[HEADER_SIZE, PROGRAM_HEADER_SIZE, SEGMENTS])
            .put::<2>(&[SECTION_HEADER_SIZE, sections, STRINGS.index]);
        let segments: [_; SEGMENTS] = [
            (PT_LOAD, PF_R | PF_X, 0, SIZE, SIZE),
            (PT_DYNAMIC, PF_R, dynamic.offset, dynamic.size, SECTION_ALIGNMENT),
            (PT_GNU_EH_FRAME, PF_R, frame_index.offset, frame_index.size, SECTION_ALIGNMENT),
        ];
        for (kind, flags, offset, size, alignment) in segments {
            headers
                .put::<4>(&[kind as usize, flags as usize])
                .put::<8>(&[offset, offset, offset, size, size, alignment]);
        }

        self.bytes[..STRINGS.offset].copy_from_slice(&headers.0);
        let room = &mut self.bytes[STRINGS.offset..][..STRINGS.size];
        room[..self.strings.len()].copy_from_slice(&self.strings);
        self.bytes.extend_from_slice(&self.section_headers.0);
        self.bytes.resize(SIZE, 0);
        self.bytes
    }
}

// DWARF's pointer encodings.
const ABSOLUTE_U32: u8 = 0x03;
const PC_RELATIVE_I32: u8 = 0x1b;
const DATA_RELATIVE_I32: u8 = 0x3b;

/// The DWARF common information entry for a function that has pushed nothing.
#[rustfmt::skip]
const COMMON_ENTRY: [u8; 24] = [
    20, 0, 0, 0, 0, 0, 0, 0, // length and id
    1, b'z', b'R', 0,        // version and augmentation
    1, 0x78, 16,             // code factor 1, data factor -8, and rip's number
    1, PC_RELATIVE_I32,      // augmentation data
    0x0c, 7, 8,              // the frame's address is rsp + 8
    0x90, 1,                 // rip is saved just below that
    0, 0,
];
