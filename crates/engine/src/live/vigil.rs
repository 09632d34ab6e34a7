//! What only the engine can see of a guarded process's health.

use super::space::Space;
use protocol::live::Report;
use recording::event::{FAULTS, HANDLER_EVENTS};
use recording::process::Exit;

/// Nanoseconds for which threads must take the core from one another before that is said, and the
/// longest pause in that.
const CROWDED: u64 = 3_000_000_000;
const LULL: u64 = 100_000_000;

#[derive(Default)]
pub struct Vigil {
    /// How many threads are in waits that only another thread of the address space can end.
    pub sleepers: u32,
    /// The event before the last fault or abort.
    fault: Option<u64>,
    /// When the first and the last of a run of slices ended.
    crowded: [u64; 2],
}

/// Tells the supervisor if all threads are sleepers. One may just have been woken, so that counts
/// only if nothing is logged for a while.
pub fn count_sleepers(space: &mut Space) {
    if space.vigil.sleepers == space.tasks {
        space.log.commit();
        space.log.ring().inspect(|ring| ring.set_stuck());
    }
}

/// A signal is about to be delivered. If it `passes_on`, it is fatal or a process has sent it, as a
/// crash handler does when it is done.
pub fn signalled(space: &mut Space, signal: u32, passes_on: bool) {
    if FAULTS.map(u32::from).contains(&signal) {
        if !passes_on || !has_faulted(space) {
            // A handler may take longer than the window.
            let now = space.log.clock.now();
            space.log.ring().inspect(|ring| ring.set_faulted(Some(now)));
        }
        space.vigil.fault = Some(space.log.position().1);
    }
}

fn has_faulted(space: &Space) -> bool {
    space.vigil.fault.is_some_and(|fault| space.log.position().1 - fault <= HANDLER_EVENTS)
}

/// Withdraws a fault that the process has got over.
pub fn review(space: &Space) {
    space.log.ring().filter(|_| !has_faulted(space)).inspect(|ring| ring.set_faulted(None));
}

pub fn before_ending(space: &mut Space, exit: Exit) {
    if space.log.duties.is_guarded && exit != Exit::Status(0) && has_faulted(space) {
        space.log.report(&Report::Crashed);
    }
}

/// A thread has used up its slice while others waited.
pub fn slice_ended(space: &mut Space, now: u64) {
    if !space.log.duties.is_guarded || space.preempted == 0 {
        return;
    }
    let [first, last] = &mut space.vigil.crowded;
    if now.abs_diff(core::mem::replace(last, now)) > LULL {
        *first = now;
    } else if now.abs_diff(*first) > CROWDED {
        *first = now;
        let note = "the program's threads want more than the one core that a recorded process gets";
        space.log.note(note.into());
    }
}
