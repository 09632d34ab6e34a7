//! The functions and source lines at addresses in a file, from its DWARF and its symbol tables.

use crate::functions::{self, Function};
use crate::{Parsed, layout, names};
use addr2line::Context;
use gimli::{DwarfSections, EndianSlice, LittleEndian, SectionId};
use std::convert::Infallible;

type Lines<'a> = Context<EndianSlice<'a, LittleEndian>>;

/// One of the functions that an instruction is part of. With inlining there are several.
#[derive(Default)]
pub(crate) struct Description {
    pub function: Option<String>,
    pub source: Option<(String, u32)>,
}

/// For each linked address, at least one description, innermost first. They are asked for together
/// because loading the DWARF is most of the work.
pub(crate) fn describe(elf: &Parsed, addresses: &[u64]) -> Vec<Vec<Description>> {
    let Ok(sections) = DwarfSections::load(|id| {
        // These are large, and say only where variables are.
        let is_needed = !matches!(id, SectionId::DebugLoc | SectionId::DebugLocLists);
        let bytes = is_needed.then(|| layout::section(elf, id.name())).flatten();
        Ok::<_, Infallible>(bytes.unwrap_or_default())
    });
    let lines = Lines::from_dwarf(sections.borrow(|it| EndianSlice::new(it, LittleEndian))).ok();
    let functions: Vec<_> = functions::all(elf).collect();
    addresses.iter().map(|&address| describe_one(lines.as_ref(), &functions, address)).collect()
}

fn describe_one(lines: Option<&Lines>, functions: &[Function], address: u64) -> Vec<Description> {
    let mut found = lines.and_then(|it| from_dwarf(it, address)).unwrap_or_default();
    let mut outermost = found.pop().unwrap_or_default();
    // Of aliases such as `malloc` and `__libc_malloc`, the public one has the fewest underscores.
    let aliases = functions.iter().filter(|it| it.contains(address)).map(|it| it.symbol);
    let symbol = aliases.min_by_key(|it| it.bytes().take_while(|&byte| byte == b'_').count());
    // DWARF may give only the last part of a path, where a mangled symbol has all of it.
    let is_better = |symbol: &&str| match &outermost.function {
        Some(name) => names::is_mangled(symbol) && !names::is_mangled(name),
        None => true,
    };
    outermost.function = symbol.filter(is_better).map(str::to_owned).or(outermost.function);
    found.push(outermost);
    for description in &mut found {
        description.function = description.function.as_deref().map(names::readable);
    }
    found
}

/// The names in these are still mangled.
fn from_dwarf(lines: &Lines, address: u64) -> Option<Vec<Description>> {
    let mut frames = lines.find_frames(address).skip_all_loads().ok()?;
    let mut found = Vec::new();
    while let Some(frame) = frames.next().ok()? {
        found.push(Description {
            function: frame.function.and_then(|it| Some(it.raw_name().ok()?.into_owned())),
            source: frame.location.and_then(|it| Some((it.file?.to_owned(), it.line?))),
        });
    }
    Some(found)
}
