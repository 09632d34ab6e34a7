//! Logs what a thread finds in memory that others can change.

use super::log::Arrival;
use super::mapped::span;
use super::space::Space;
use super::task::Task;
use machine::Register::Rip;
use machine::host::veil;
use machine::{Registers, Stop};
use recording::event::{Effect, Kind, Place};

/// Goes on with the instruction at which `task` has stopped with [`Stop::Shared`].
pub fn access(task: &mut Task, space: &mut Space) -> Stop {
    space.robust.watch(task);
    let Space { machine, log, .. } = space;
    let (thread, ticks, mut is_logged) = (task.tid, machine.ticks(), false);
    let mut begin = |log: &mut super::log::Log, registers: &Registers| {
        if !core::mem::replace(&mut is_logged, true) {
            let place = Place { rip: registers[Rip], repeats: registers.repeats() };
            let arrival = Arrival { thread, ticks, check: registers.general_check() };
            log.event(arrival, Kind::Shared(place), None);
            // A replay may have taken the flags for dead, by the code that was here before.
            if veil::mirror_at(registers[Rip]).is_some() {
                log.registers(&registers.values, registers);
            }
        }
    };
    if machine.trim_shadows() {
        begin(log, &task.registers);
        for (part, _) in veil::mirrored(0..u64::MAX) {
            log.effect(Effect::Discard(span(&part)));
        }
    }
    machine.access_shared(&mut task.registers, &mut |registers, address, bytes| {
        begin(log, registers);
        log.effect(Effect::Write { address, bytes });
    })
}
