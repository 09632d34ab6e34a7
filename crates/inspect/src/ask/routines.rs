//! Lists a binary's functions, and tells the user's from those of libraries that are linked in.

use std::collections::BTreeMap;
use std::ops::Range;
use symbols::Author;
use values::Module;

/// With no DWARF, these begin the names of standard libraries' functions.
const STANDARD: [&str; 7] = ["std::", "core::", "alloc::", "<std::", "<core::", "<alloc::", "__"];
/// And these are the C runtime's.
const RUNTIME: [&str; 6] =
    ["_start", "_init", "_fini", "frame_dummy", "register_tm_clones", "deregister_tm_clones"];

/// A function, or a part that has been split off one.
pub struct Routine {
    /// The addresses that it is linked for.
    pub range: Range<u64>,
    /// Its symbols, the best first.
    pub symbols: Vec<String>,
    pub is_entry: bool,
    pub is_own: bool,
}

impl Routine {
    pub fn name(&self, module: &Module) -> String {
        let unnamed = || format!("{}+{:#x}", module.binary.name, self.range.start);
        let name = self.symbols.first().map_or_else(unnamed, |it| symbols::readable(it));
        // A library's generic arguments are long, and seldom matter.
        if self.is_own || name.contains("operator") { name } else { symbols::bare(&name) }
    }
}

/// Those of `module`, in order.
pub fn of(module: &Module) -> Vec<Routine> {
    let (binary, mut all) = (&module.binary, BTreeMap::<u64, Routine>::new());
    let new = |range, is_entry| Routine { range, symbols: Vec::new(), is_entry, is_own: false };
    all.extend(
        binary.elf.routines().into_iter().map(|it| (it.range.start, new(it.range, it.is_entry))),
    );
    let resolved = binary.elf.resolved().into_iter().map(|(name, entry)| (entry..entry + 1, name));
    for (range, symbol) in resolved.chain(binary.index().functions().iter().cloned()) {
        let routine = all.entry(range.start).or_insert_with(|| new(range, true));
        // A `.part` is called as any function is, but by the function that it was split off.
        routine.is_entry &= !symbols::is_piece(&symbol) || symbol.contains(".part");
        routine.symbols.push(symbol);
    }
    let source = |it: &Routine| module.declaration_of(module.loaded(it.range.start));
    let is_written = |it: &Routine| {
        source(it).is_some_and(|it| Author::of(&it.0.to_string_lossy()) == Author::User)
    };
    let is_described = module.is_own() && binary.has_dwarf() && all.values().any(is_written);
    for routine in all.values_mut() {
        routine
            .symbols
            .sort_by_key(|it| (it.bytes().take_while(|&byte| byte == b'_').count(), it.len()));
        let is_standard = |name: String| {
            STANDARD.iter().any(|it| name.starts_with(it)) || RUNTIME.contains(&&*name)
        };
        routine.is_own = module.is_own()
            && if is_described { is_written(routine) } else { !is_standard(routine.name(module)) };
    }
    all.into_values().collect()
}
