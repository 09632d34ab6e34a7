//! Runs a thread to an event, and checks that it gets there as it did when recorded.

use alloc::format;
use alloc::string::String;
use core::num::NonZeroU32;
use machine::Register::{Rax, Rip};
use machine::{Budget, Machine, Registers, Stop};
use recording::event::{Event, Kind, Place};

/// On success the thread is ready for the event's effects. Else says what it did instead.
#[inline]
pub fn arrive(
    machine: &mut Machine,
    registers: &mut Registers,
    event: &Event,
) -> Result<(), String> {
    let start = machine.ticks();
    let arrived = match event.kind {
        Kind::Start | Kind::Return(..) => Ok(0),
        Kind::Switch(place) | Kind::Shared(place) | Kind::Signal(place, _) => {
            reach(machine, registers, event.ticks, place).map(|()| 0)
        }
        // One tick more than it needs, so that it goes on past the last.
        _ => {
            at_trap(event, run(machine, registers, event.ticks.saturating_add(1), Budget::AtLeast))
        }
    };
    conclude(registers, event, machine.ticks() - start, arrived)
}

/// If `stop` is what `event` is about, how many bytes of code that skips.
#[inline]
pub fn at_trap(event: &Event, stop: Stop) -> Result<u8, Stop> {
    match (stop, event.kind) {
        (Stop::Syscall, Kind::Call(..) | Kind::Enter(_)) => Ok(0),
        (Stop::Opaque(_, length), Kind::Instruction(_)) => Ok(length),
        (stop, _) => Err(stop),
    }
}

/// Checks a thread that has run for `ticks` towards `event`, and readies it for the effects.
#[inline]
pub fn conclude(
    registers: &mut Registers,
    event: &Event,
    ticks: u64,
    arrived: Result<u8, Stop>,
) -> Result<(), String> {
    let check = if let Kind::Shared(_) = event.kind {
        registers.general_check()
    } else {
        registers.check()
    };
    if arrived.is_err() || ticks != event.ticks || check != event.check {
        return Err(difference(arrived.err(), registers, ticks, event.ticks));
    }
    match event.kind {
        Kind::Call(_, result) | Kind::Return(_, result) => registers.finish_syscall(result),
        _ => registers[Rip] += u64::from(arrived.unwrap_or(0)),
    }
    Ok(())
}

/// Runs for `ticks`, or until something else stops the thread.
#[inline]
fn run(
    machine: &mut Machine,
    registers: &mut Registers,
    ticks: u64,
    budget: fn(NonZeroU32) -> Budget,
) -> Stop {
    let end = machine.ticks().saturating_add(ticks);
    while let Some(left) =
        NonZeroU32::new(u32::try_from(end.saturating_sub(machine.ticks())).unwrap_or(u32::MAX))
    {
        match machine.run(registers, budget(left)) {
            Stop::Expired | Stop::Paused => {}
            stop => return stop,
        }
    }
    Stop::Expired
}

/// Runs for `ticks`, and from there steps to `place`.
fn reach(
    machine: &mut Machine,
    registers: &mut Registers,
    ticks: u64,
    place: Place,
) -> Result<(), Stop> {
    match run(machine, registers, ticks, Budget::Exactly) {
        Stop::Expired => {}
        stop => return Err(stop),
    }
    let end = machine.ticks();
    while registers[Rip] != place.rip {
        let from = registers[Rip];
        let stop = machine.step_towards(registers, place.rip);
        // A breakpoint stops the thread after it has run, so a stop may be an arrival too.
        let arrived = registers[Rip] == place.rip && from != place.rip;
        if machine.ticks() != end || !(arrived || matches!(stop, Stop::Stepped | Stop::Paused)) {
            return Err(stop);
        }
    }
    match place.repeats.zip(registers.repeats()) {
        Some((left, now)) if left < now => match machine.repeat_until(registers, left) {
            Stop::Stepped => Ok(()),
            stop => Err(stop),
        },
        _ => Ok(()),
    }
}

#[cold]
pub fn difference(stop: Option<Stop>, registers: &Registers, ticks: u64, recorded: u64) -> String {
    let what = match stop {
        None if ticks == recorded => {
            return format!("it came to {:#x} with other values in its registers", registers[Rip]);
        }
        None => "it came to the event".into(),
        Some(Stop::Expired | Stop::Stepped | Stop::Paused | Stop::Probed) => {
            "it ran on past the event".into()
        }
        Some(Stop::Syscall) => format!("it made system call {}", registers[Rax]),
        Some(Stop::Opaque(..) | Stop::Foreign | Stop::Shared) => {
            "it met an instruction whose result the log lacks".into()
        }
        Some(Stop::Fault(fault)) => {
            format!("it raised {}", linux::signal::name(fault.info.signal()))
        }
    };
    format!(
        "{what} at {:#x}, after {ticks} ticks where the recording has {recorded}",
        registers[Rip]
    )
}
