//! Runs a conducted thread as far as its next point, or whatever else stops it.

use super::cast::Wait;
use super::points::Sight;
use super::turns::{self, Intent};
use super::{Conductor, Stage, conductor, ending, template};
use crate::live::space::{self, Space, Turn};
use crate::live::task::Task;
use core::num::NonZeroU32;
use hazards::{Hook, Role};
use machine::Register::{Rax, Rdi, Rip, Rsp};
use machine::{Budget, Stop};
use protocol::explore::{End, Marked, Mishap};
use schedule::{Action, Op};

/// Of a run of `pause` instructions with no point between them, one in so many yields.
const PAUSES: u32 = 64;

pub fn run(task: &mut Task, turn: &mut Turn, thread: u32) -> Stop {
    let Space { machine, conductor: Some(ours), .. } = &mut **turn else { return Stop::Stepped };
    let Conductor { cast, points, .. } = &mut **ours;
    let (player, before, mut sight) = (cast.player(thread), machine.ticks(), None);
    let budget = Budget::Exactly(NonZeroU32::new(player.pace.ticks).unwrap_or(NonZeroU32::MIN));
    machine.set_gates(points.observer.gates(thread));
    let stop = machine.run_probed(&mut task.registers, budget, |registers, _, gates| {
        sight = points.look(thread, &mut player.trail, registers, gates);
        sight.is_some()
    });
    let ticks = u32::try_from(machine.ticks() - before).unwrap_or(u32::MAX);
    player.pace.ticks = player.pace.ticks.saturating_sub(ticks);
    let rip = task.registers[Rip];
    match (stop, sight) {
        (Stop::Probed, Some(Sight::Point(op, hook))) => at_point(task, turn, thread, op, hook),
        (Stop::Probed, Some(Sight::Misuse(misuse))) => {
            ending::end(task, turn, End::Misuse(thread, misuse))
        }
        (Stop::Probed, Some(Sight::Freeing)) => turns::mark(task, turn, Marked::Freed),
        (Stop::Expired, _) => {
            let action =
                if points.role(rip) == Role::Libc { Action::Global } else { Action::Local };
            turns::offer(task, turn, Intent::new(Op::on(action, rip, 0)));
        }
        (Stop::Paused, _) => {
            player.trail.pauses += 1;
            if player.trail.pauses % PAUSES == 1 {
                let op = if points.role(rip) == Role::Libc {
                    player.trail.hooked
                } else {
                    Op::on(Action::Local, rip, 0)
                };
                turns::offer(task, turn, Intent { yields: true, ..Intent::new(op) });
            }
        }
        (stop, _) => return stop,
    }
    Stop::Stepped
}

fn at_point(task: &mut Task, turn: &mut Turn, thread: u32, op: Op, hook: Option<Hook>) {
    let (ours, object) = (conductor(turn), task.registers[Rdi]);
    let wait = match hook {
        Some(Hook::Lock) => Wait::Mutex(object),
        Some(Hook::Join) => {
            let joined =
                ours.cast.all().find(|&(other, player)| player.base == object && other != thread);
            joined.map_or(Wait::Nothing, |(other, _)| Wait::Join(other))
        }
        _ => Wait::Nothing,
    };
    let trail = &mut ours.cast.player(thread).trail;
    trail.pauses = 0;
    if hook.is_some() {
        trail.hooked = op;
    }
    if !turns::offer(task, turn, Intent { wait, ..Intent::new(op) }) {
        return;
    }
    if hook == Some(Hook::Wait)
        && conductor(turn).mishaps.strikes(thread, Mishap::Spurious, || true)
    {
        turns::mark(task, turn, Marked::Mishap(Mishap::Spurious));
        return return_at_once(task, turn);
    }
    let ours = conductor(turn);
    let trail = &mut ours.cast.player(thread).trail;
    trail.cleared = Some(task.registers[Rip]);
    if ours.stage == Stage::Performance {
        let mut word = (hook == Some(Hook::Touch)).then_some(object);
        if hook.is_none() && op.action == Action::Write {
            let known = ours.points.know(task.registers[Rip]);
            known.traced.touches(&task.registers.values, |touch| word = Some(touch.range.start));
        }
        ours.points.follow_locks(thread, trail, word);
    }
}

/// Returns 0 from the function at whose start `task` stands.
fn return_at_once(task: &mut Task, space: &mut Space) {
    let Some(address) = machine::host::memory::word(task.registers[Rsp]) else { return };
    space::mark_place(task, space);
    let (before, registers) = (task.registers.values, &mut task.registers);
    [registers[Rax], registers[Rsp], registers[Rip]] = [0, registers[Rsp] + 8, address];
    space.log.registers(&before, registers);
}

/// `task` has faulted. A test that does so before its first thread becomes a template here, so that
/// it is a find like any other.
pub fn before_fault(task: &mut Task, turn: &mut Turn) {
    let is_early = turn.conductor.as_ref().is_some_and(|ours| ours.stage == Stage::Prelude);
    if is_early {
        template::serve(task, turn);
    }
}
