//! There is one clock: however a program is run, each count of ticks finds it in the same state.
//!
//! The reference is the CPU, single-stepped, with the definition of a tick applied to its steps.

use crate::campaign::mean_over;
use crate::guest::{Guest, limits};
use crate::native;
use crate::program::{Place, Program};
use backspin_machine::Register::{Flags, Rip};
use backspin_machine::layout::index;
use backspin_machine::{Budget, Limits, Machine, Registers, Stop};
use fastrand::Rng;
use iced_x86::{FlowControl, Instruction};
use std::collections::HashMap;
use std::num::NonZeroU32;

const DIRECTION_FLAG: u64 = 0x400;

/// What a program does on the CPU.
struct Reference {
    /// Its registers just after each tick.
    at_ticks: Vec<Registers>,
    at_end: Registers,
}

/// Whether `instruction` ticked, given that it led to `next`.
fn ticks(instruction: &Instruction, next: u64) -> bool {
    use FlowControl as F;
    match instruction.flow_control() {
        F::IndirectBranch | F::IndirectCall | F::Return => true,
        F::ConditionalBranch | F::UnconditionalBranch | F::Call => {
            next == instruction.near_branch_target() && next <= instruction.ip()
        }
        _ => false,
    }
}

/// Leaves out the status flags, which a tick may clobber if they are dead.
fn comparable(registers: &Registers) -> Registers {
    let mut registers = registers.clone();
    registers[Flags] &= DIRECTION_FLAG;
    registers
}

impl Reference {
    fn of(program: &Program) -> Self {
        let _guest = Guest::load(program);
        let steps = native::steps(&program.registers);
        let code: HashMap<_, _> = program.instructions().map(|it| (it.ip(), it)).collect();
        let ticking = steps.windows(2).filter(|pair| ticks(&code[&pair[0][Rip]], pair[1][Rip]));
        let at_end = comparable(steps.last().unwrap());
        assert_eq!(at_end[Rip], program.end);
        Self { at_ticks: ticking.map(|pair| comparable(&pair[1])).collect(), at_end }
    }

    /// Runs `program` to its end by repeating `advance`, and checks each tick that it stops at.
    fn check(
        &self,
        program: &Program,
        limits: Limits,
        mut advance: impl FnMut(&mut Machine, &mut Registers) -> Stop,
    ) {
        let guest = Guest::load(program);
        let mut machine = guest.machine(limits);
        let mut registers = program.registers.clone();
        loop {
            let before = machine.ticks();
            let stop = advance(&mut machine, &mut registers);
            let (now, state) = (index(machine.ticks()), comparable(&registers));
            if let Stop::Fault(_) = stop {
                assert_eq!((now, &state), (self.at_ticks.len(), &self.at_end), "with {limits:?}");
                return;
            }
            if machine.ticks() != before {
                let expected = self.at_ticks.get(now - 1);
                assert!(
                    Some(&state) == expected,
                    "at tick {now}, with {limits:?}\nmachine: {state:x?}\nCPU: {expected:x?}"
                );
            }
        }
    }

    /// The same, with budgets that `budget` chooses.
    fn check_sliced(&self, program: &Program, limits: Limits, mut budget: impl FnMut() -> u32) {
        self.check(program, limits, |machine, registers| {
            let (before, budget) = (machine.ticks(), budget());
            let stop = machine.run(registers, Budget::Exactly(NonZeroU32::new(budget).unwrap()));
            let used = machine.ticks() - before;
            match stop {
                Stop::Expired => assert_eq!(used, budget.into(), "with {limits:?}"),
                Stop::Fault(_) => assert!(used < budget.into(), "overran, with {limits:?}"),
                _ => panic!("stopped at {:x} for another reason", registers[Rip]),
            }
            stop
        });
    }
}

/// Counts are small, since each step of the reference costs a signal.
fn for_programs(count: u64, property: impl Fn(&Reference, &Program, &mut Rng)) {
    let ticks = mean_over(count, &Place::all(), &[], |seed, program| {
        let reference = Reference::of(program);
        property(&reference, program, &mut Rng::with_seed(seed));
        reference.at_ticks.len()
    });
    assert!(ticks >= 30.0, "a program had only {ticks} ticks on average");
}

#[test]
fn the_clock_is_the_same_under_any_limits() {
    for_programs(7, |reference, program, random| {
        for code in [0, 300, 4000, Limits::default().code] {
            for block in [1, 2, 3, 7, Limits::default().block] {
                reference.check_sliced(program, limits(code, block, random.bool()), || 1);
                reference.check_sliced(program, limits(code, block, random.bool()), || {
                    random.u32(1..40)
                });
            }
        }
    });
}

#[test]
fn the_clock_is_the_same_however_the_budget_is_sliced() {
    for_programs(14, |reference, program, random| {
        for slice in [1, 2, 3, 7, u32::MAX] {
            reference.check_sliced(program, Limits::default(), || slice);
        }
        reference.check_sliced(program, Limits::default(), || random.u32(1..20));
    });
}

#[test]
fn the_clock_is_the_same_when_a_budget_may_be_overrun() {
    for_programs(14, |reference, program, random| {
        reference.check(program, Limits::default(), |machine, registers| {
            let (before, budget) = (machine.ticks(), random.u32(1..6));
            let stop = machine.run(registers, Budget::AtLeast(NonZeroU32::new(budget).unwrap()));
            let allowed = u64::from(budget)..=u64::from(budget) * 32;
            assert!(
                matches!(stop, Stop::Fault(_)) || allowed.contains(&(machine.ticks() - before))
            );
            stop
        });
    });
}

#[test]
fn the_clock_is_the_same_when_stepping() {
    for_programs(14, |reference, program, _| {
        reference.check(program, Limits::default(), Machine::step);
    });
}

#[test]
fn the_clock_is_the_same_when_steps_and_runs_alternate() {
    for_programs(14, |reference, program, random| {
        let limits = limits(random.u64(..8000), random.usize(1..20), random.bool());
        reference.check(program, limits, |machine, registers| {
            match NonZeroU32::new(random.u32(..12).saturating_sub(8)) {
                Some(budget) => machine.run(registers, Budget::Exactly(budget)),
                None => machine.step(registers),
            }
        });
    });
}
