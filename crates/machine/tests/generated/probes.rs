//! Probes miss nothing, and change nothing. The reference is the machine's single steps, which have
//! none.

use crate::campaign::mean_over;
use crate::guest::Guest;
use crate::program::{Place, Program};
use backspin_machine::Register::Rip;
use backspin_machine::{Budget, Gates, Limits, Probes, Registers, Stop, Touch, Traced};
use fastrand::Rng;
use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::ops::Range;

/// The registers before each instruction, and what it touched, by ticks and rip.
type Steps = BTreeMap<(u64, u64), (Registers, Vec<Touch>)>;

fn step_through(program: &Program) -> (Steps, Vec<u8>) {
    let guest = Guest::load(program);
    let (mut machine, mut registers) =
        (guest.machine(Limits::default()), program.registers.clone());
    let (mut steps, mut memory) = (Steps::new(), guest.memory());
    loop {
        let (before, ticks, mut touches) = (registers.clone(), machine.ticks(), Vec::new());
        before.accesses(|touch| touches.push(touch));
        let stop = machine.step(&mut registers);
        let old = std::mem::replace(&mut memory, guest.memory());
        if old != memory {
            let bytes = program.place.memory().zip(old.iter().zip(&memory));
            for (address, _) in bytes.filter(|(_, (old, new))| old != new) {
                let is_told = touches.iter().any(|it| it.writes && it.range.contains(&address));
                assert!(is_told, "{:x} wrote {address:x}, and said {touches:x?}", before[Rip]);
            }
        }
        steps.insert((ticks, before[Rip]), (before, touches));
        if let Stop::Fault(_) = stop {
            return (steps, memory);
        }
    }
}

fn random_probes(random: &mut Rng, steps: &Steps) -> Probes {
    let touches: Vec<_> = steps.values().flat_map(|(_, touches)| touches).collect();
    let mut ranges = |most: usize| -> Vec<Range<u64>> {
        let count = random.usize(..=most);
        let near = |_| {
            let start =
                random.choice(&touches)?.range.start.wrapping_add(random.u64(..12)).wrapping_sub(4);
            Some(start..start.saturating_add(random.u64(1..10)))
        };
        (0..count).filter_map(near).collect()
    };
    let (writes, reads) = (ranges(4), ranges(2));
    let instructions = steps.keys().map(|&(_, rip)| rip).filter(|_| random.u8(..) == 0).collect();
    Probes { instructions, writes, reads, ..Probes::default() }
}

/// Returns how many probes had to be met.
fn check(seed: u64, program: &Program) -> usize {
    let random = &mut Rng::with_seed(seed);
    let (steps, memory) = step_through(program);
    let probes = random_probes(random, &steps);
    let guest = Guest::load(program);
    let mut machine =
        guest.machine(Limits { paired: random.bool(), debugged: true, ..Limits::default() });
    machine.set_probes(probes.clone());
    let (mut registers, mut met) = (program.registers.clone(), BTreeMap::new());
    machine.run_probed(&mut registers, Budget::AtLeast(NonZeroU32::MAX), |registers, ticks, _| {
        met.insert((ticks, registers[Rip]), registers.clone());
        false
    });
    assert_eq!(registers, steps.values().last().unwrap().0);
    assert!(guest.memory() == memory, "the memory differs with {probes:x?}");
    met.iter().for_each(|(at, registers)| assert_eq!(*registers, steps[at].0, "at {at:x?}"));

    let is_watched = |touch: &Touch| {
        let mut ranges = probes.reads.iter().chain(probes.writes.iter().filter(|_| touch.writes));
        ranges.any(|range| range.start.max(touch.range.start) < range.end.min(touch.range.end))
    };
    let is_due = |(at, (_, touches)): &(&(u64, u64), &(Registers, Vec<Touch>))| {
        probes.instructions.contains(&at.1) || touches.iter().any(is_watched)
    };
    let mut due = 0;
    for (at, (_, touches)) in steps.iter().filter(is_due) {
        assert!(met.contains_key(at), "{at:x?} touches {touches:x?}, and met none of {probes:x?}");
        due += 1;
    }
    due
}

#[test]
fn every_probe_is_met_with_the_registers_of_a_single_step() {
    let due = mean_over(150, &[Place::NEAR, Place::LOW, Place::FAR], &[], check);
    assert!(due > 5.0, "only {due} probes a program were due");
}

/// Returns how many accesses were traced.
fn check_tracing(seed: u64, program: &Program) -> usize {
    let random = &mut Rng::with_seed(seed);
    let (steps, memory) = step_through(program);
    let guest = Guest::load(program);
    let mut machine =
        guest.machine(Limits { paired: random.bool(), debugged: true, ..Limits::default() });
    machine.set_probes(Probes { traces: true, ..Probes::default() });
    let mut open = Gates { accesses: true, returns: true };
    machine.set_gates(open);
    let (mut registers, mut traced) = (program.registers.clone(), 0);
    machine.run_probed(
        &mut registers,
        Budget::AtLeast(NonZeroU32::MAX),
        |registers, ticks, gates| {
            let (stepped, touches) = &steps[&(ticks, registers[Rip])];
            assert_eq!(registers, stepped);
            let mut bytes = [0; 15];
            backspin_machine::host::memory::read(registers[Rip], &mut bytes);
            let instruction = Traced::at(bytes, registers[Rip]);
            assert!(
                instruction.is_atomic
                    || if instruction.is_return { open.returns } else { open.accesses }
            );
            instruction.touches(&registers.values, |touch| {
                assert!(touches.contains(&touch), "{touch:x?} is not among {touches:x?}");
                traced += 1;
            });
            open.returns = random.bool();
            *gates = open;
            false
        },
    );
    assert_eq!(registers, steps.values().last().unwrap().0);
    assert!(guest.memory() == memory, "the memory differs");
    traced
}

#[test]
fn tracing_shows_what_instructions_touch_and_changes_nothing() {
    let traced = mean_over(100, &[Place::NEAR, Place::LOW, Place::FAR], &[], check_tracing);
    assert!(traced > 20.0, "only {traced} accesses a program were traced");
}
