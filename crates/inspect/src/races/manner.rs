//! Tells an atomic load or store from a plain one, by the function that it was compiled from. On
//! x86 both are the same `mov`.

use hazards::Manner;
use symbols::Description;

/// The ends of the paths of the sources that implement atomics.
const ATOMIC_SOURCES: [&str; 7] = [
    "/core/src/sync/atomic.rs",
    "/bits/atomic_base.h",
    "/bits/atomic_wait.h",
    "/bits/atomic_futex.h",
    "/ext/atomicity.h",
    "/__atomic/cxx_atomic_impl.h",
    "/atomic",
];
/// The starts of the names of such functions, for when there are only symbols.
const ATOMIC_FUNCTIONS: [&str; 6] = [
    "core::sync::atomic::",
    "<core::sync::atomic::",
    "std::atomic<",
    "std::atomic_flag::",
    "std::__atomic_",
    "std::__1::__cxx_atomic_",
];
/// Rust has no atomic copy of any type, so queues and sequence locks race with these on purpose.
const TOLERANT_FUNCTIONS: [&str; 2] = ["read_volatile", "write_volatile"];

/// That of an instruction with these inlined functions. Only the innermost counts, since an atomic
/// operation may call the program back.
pub fn of(functions: &[Description]) -> Manner {
    let Some(Description { function, source }) = functions.first() else { return Manner::Plain };
    let function = function.as_deref().unwrap_or_default();
    let file = source.as_ref().map_or("", |(file, _)| file);
    // Line tables alone give a name no path.
    let last =
        function.split('<').next().and_then(|path| path.rsplit("::").find(|it| !it.is_empty()));
    let last = last.unwrap_or_default();
    if ATOMIC_SOURCES.iter().any(|it| file.ends_with(it))
        || ATOMIC_FUNCTIONS.iter().any(|it| function.starts_with(it))
        || matches!(last, "atomic_load" | "atomic_store")
    {
        Manner::Atomic
    } else if TOLERANT_FUNCTIONS.contains(&last) {
        Manner::Tolerant
    } else {
        Manner::Plain
    }
}
