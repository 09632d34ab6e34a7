//! What a steered engine's answers must be like to be passed on.
//!
//! The guest may have taken the engine over, so no answer is known to be true. Those that pass are
//! well-formed and bounded, which is all that their users rely on.

use protocol::steer::{Instant, Mapping, Ran, State, Thread};
use recording::process::ContentId;
use std::collections::HashSet;

/// The most threads, and the most mappings. By default Linux allows a sixteenth as many mappings.
const MOST: usize = 1 << 20;
/// A name's 16 bytes, if each had to be replaced.
const MAX_NAME: usize = 48;
/// Decades of it, and sums of a few can't overflow.
const MAX_WORK: u64 = 1 << 61;
/// All that an address space has.
const MAX_PAGES: u64 = 1 << 35;

/// Whether a run that began at `from` can have ended in this way.
pub fn is_run(from: Instant, ran: &Ran) -> bool {
    let Instant { position, work } = ran.at;
    is_bounded(ran) && position.event >= from.position.event && work >= from.work
}

/// The same for a move in any direction.
pub fn is_bounded(ran: &Ran) -> bool {
    let hit = ran.hit.map_or(0, |hit| hit.at.work);
    ran.at.work.max(hit) <= MAX_WORK && ran.dirtied.max(ran.resident) <= MAX_PAGES
}

/// Whether these can be the first threads, given that those before `new` can.
pub fn are_threads(all: &[Thread], new: usize) -> bool {
    let is_named_briefly = |it: &Thread| it.name.as_ref().is_none_or(|name| name.len() <= MAX_NAME);
    all.len() <= MOST
        && all[new.saturating_sub(1)..].is_sorted_by(|one, next| one.id < next.id)
        && all[new..].iter().all(is_named_briefly)
}

/// The same for the mappings of an engine that has been `given` these files.
pub fn are_mappings(all: &[Mapping], new: usize, given: &HashSet<ContentId>) -> bool {
    let is_whole = |Mapping { range, content, .. }: &Mapping| {
        !range.is_empty() && content.is_none_or(|(id, _)| given.contains(&id))
    };
    all.len() <= MOST
        && all[new.saturating_sub(1)..].is_sorted_by(|one, next| one.range.end <= next.range.start)
        && all[new..].iter().all(is_whole)
}

/// Whether it can be a thread's.
pub fn is_state(state: &State) -> bool {
    state.vectors.len() == State::VECTORS_SIZE
}
