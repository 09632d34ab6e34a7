//! Loads a file's DWARF, and lists the other files that it names.

use crate::{Elf, Parsed, layout};
use gimli::{Dwarf, EndianArcSlice, LittleEndian, Unit};
use std::collections::BTreeSet;
use std::convert::Infallible;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A section of DWARF, or a part of one.
pub type Bytes = EndianArcSlice<LittleEndian>;

/// A longer source is not kept with a binary.
pub const MAX_SOURCE: u64 = 16 << 20;
/// How many sources are kept at most.
pub const MAX_SOURCES: usize = 100_000;
/// How many bytes they have at most.
pub const MAX_SOURCES_SIZE: u64 = 1 << 30;
/// How many bytes of names are taken from one file. A few bytes of DWARF can name a long path.
const MAX_NAMES: usize = 64 << 20;

/// `supplement` holds what `dwz` moved out of `elf`.
pub(crate) fn load(elf: &Elf, supplement: Option<&Elf>) -> Dwarf<Bytes> {
    let elf = elf.parse();
    let Ok(mut dwarf) = Dwarf::load(|id| {
        let section = |elf: &Parsed| layout::section(elf, id.name()).map(Arc::from);
        let bytes = elf.as_ref().and_then(section);
        Ok::<_, Infallible>(Bytes::new(bytes.unwrap_or_default(), LittleEndian))
    });
    if let Some(supplement) = supplement {
        dwarf.set_sup(load(supplement, None));
    }
    dwarf
}

/// The part of a unit that `-gsplit-dwarf` left in a file of its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SplitUnit {
    /// The folder that it was compiled in.
    pub folder: PathBuf,
    /// The file, from there.
    pub name: PathBuf,
}

fn path(bytes: &Bytes) -> &Path {
    OsStr::from_bytes(bytes.bytes()).as_ref()
}

/// Those that can be read.
fn units(dwarf: &Dwarf<Bytes>) -> impl Iterator<Item = Unit<Bytes>> {
    let mut headers = dwarf.units();
    std::iter::from_fn(move || headers.next().ok()?).filter_map(|header| dwarf.unit(header).ok())
}

fn folder(unit: &Unit<Bytes>) -> &Path {
    unit.comp_dir.as_ref().map_or(Path::new(""), path)
}

impl Elf {
    /// The files in its line tables, each joined to the folder that it was compiled in. They may
    /// still be relative, and may have `..` in them.
    pub fn sources(&self, supplement: Option<&Elf>) -> BTreeSet<PathBuf> {
        let dwarf = load(self, supplement);
        let (mut names, mut room) = (BTreeSet::new(), MAX_NAMES);
        for unit in units(&dwarf) {
            let Some(header) = unit.line_program.as_ref().map(|it| it.header()) else { continue };
            let text = |value| dwarf.attr_string(&unit, value).ok();
            for file in header.file_names() {
                let mut name = folder(&unit).to_owned();
                // The first is that folder again.
                let inner = file.directory(header).filter(|_| file.directory_index() != 0);
                name.extend(inner.and_then(text).as_ref().map(path));
                let Some(last) = text(file.path_name()) else { continue };
                name.push(path(&last));
                let Some(left) = room.checked_sub(name.as_os_str().len()) else { return names };
                if names.insert(name) {
                    room = left;
                }
            }
        }
        names
    }

    /// Its units whose DWARF is in other files.
    pub fn split_units(&self) -> Vec<SplitUnit> {
        // They all have addresses here, so most programs' DWARF needn't be read.
        if !self.has_section(".debug_addr") {
            return Vec::new();
        }
        let (dwarf, mut room) = (load(self, None), MAX_NAMES);
        let split = |unit: Unit<Bytes>| {
            let name = dwarf.attr_string(&unit, unit.dwo_name().ok()??).ok()?;
            room = room.checked_sub(name.bytes().len() + folder(&unit).as_os_str().len())?;
            Some(SplitUnit { folder: folder(&unit).into(), name: path(&name).into() })
        };
        units(&dwarf).filter_map(split).collect()
    }
}
