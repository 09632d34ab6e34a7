//! Notices the first entry of one function and the next return of another, in any process.
//!
//! All is logged, and the supervisor keeps what lies between. A return is a thread's coming to the
//! address that it found on its stack at an entry, with that stack as it was before the call.

use super::checkpoint;
use super::host::tree::Phase;
use super::space::{self, Space};
use super::task::Task;
use alloc::collections::BTreeSet;
use core::ops::Range;
use machine::Register::{Rip, Rsp};
use machine::host::memory;
use machine::{Probes, Stop};
use protocol::live::{Bounds, Report};

#[derive(Default)]
pub struct Probed {
    from: BTreeSet<u64>,
    to: BTreeSet<u64>,
    /// Where calls of `to` have returned or will.
    returns: BTreeSet<u64>,
    /// Those that are under way, each as the stack pointer and the address that it will return
    /// with.
    calls: BTreeSet<(u64, u64)>,
}

/// A file with these `bounds` has been mapped at `range`, from `offset`.
pub fn mapped(space: &mut Space, range: &Range<u64>, offset: u64, bounds: &Bounds) {
    let Probed { from, to, .. } = &mut space.bounds;
    if from.len() + to.len() + bounds.from.len() + bounds.to.len() == 0 {
        return;
    }
    for (addresses, offsets) in [(from, &bounds.from), (to, &bounds.to)] {
        addresses.retain(|address| !range.contains(address));
        let mapped =
            offsets.iter().filter_map(|at| range.start.checked_add(at.checked_sub(offset)?));
        addresses.extend(mapped.filter(|address| range.contains(address)));
    }
    set_probes(space);
}

/// `task` has stopped at a probe. Takes it past that.
#[cold]
pub fn cross(task: &mut Task, space: &mut Space) -> Stop {
    let (rip, rsp, tree) = (task.registers[Rip], task.registers[Rsp], space.log.tree);
    let begun = if space.log.duties.awaits_entry { Phase::Entered } else { Phase::First };
    if space.bounds.calls.remove(&(rsp, rip)) && tree.advance(begun, Phase::Returned) {
        space::mark_place(task, space);
        space.log.commit();
        space.log.ask(&Report::Returned, &[]);
    }
    if space.bounds.from.contains(&rip) && tree.advance(Phase::First, Phase::Entered) {
        space.log.ask(&Report::Entered, &[]);
        checkpoint::before_running(task, space);
    }
    let probed = &mut space.bounds;
    let mut has_changed = false;
    if let Some(address) = probed.to.contains(&rip).then(|| memory::word(rsp)).flatten() {
        probed.calls.insert((rsp.wrapping_add(8), address));
        has_changed = probed.returns.insert(address);
    }
    if has_changed || !probed.from.is_empty() || tree.is_in(Phase::Returned) {
        set_probes(space);
    }
    space.machine.step(&mut task.registers)
}

fn set_probes(space: &mut Space) {
    let (probed, tree) = (&mut space.bounds, space.log.tree);
    if tree.is_in(Phase::Returned) {
        *probed = Probed::default();
    } else if tree.is_in(Phase::Entered) {
        probed.from.clear();
    }
    let instructions = [&probed.from, &probed.to, &probed.returns].into_iter().flatten().copied();
    space.machine.set_probes(Probes { instructions: instructions.collect(), ..Probes::default() });
}
