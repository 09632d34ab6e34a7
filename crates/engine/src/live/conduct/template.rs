//! A test at the end of its prelude, from which trials are forked, and which then goes on itself.

use super::inheritance::{keep_input, survey};
use super::lane;
use super::{Stage, conductor, ending, points, turns};
use crate::live::descriptors::with_room;
use crate::live::host::kernel;
use crate::live::space::{Space, Turn};
use crate::live::task::Task;
use crate::process::checked;
use alloc::rc::Rc;
use alloc::vec::Vec;
use linux::signal::bit;
use linux_raw_sys::general::{
    __NR_rt_sigtimedwait, __NR_wait4, __WALL, SIGHUP, SIGINT, SIGQUIT, SIGTERM,
};
use machine::Probes;
use machine::host::signals::{FAULTS, set_mask};
use protocol::channel;
use protocol::explore::{self, Directive, Greeting, Mapped, Order};
use protocol::live::Report;
use rustix::fd::{AsFd, OwnedFd};

/// Sends `greeting` to the explorer, and returns the channel that it went on.
pub fn greet(space: &mut Space, greeting: &Greeting) -> Option<OwnedFd> {
    let (ours, theirs) = with_room(channel::pair).ok()?;
    explore::send(ours.as_fd(), greeting, None).ok()?;
    space.log.commit();
    space.log.send(&Report::Greeting, &[theirs.as_fd()]);
    Some(ours)
}

/// Returns in each trial, and at last in the template.
#[cold]
pub fn serve(task: &mut Task, turn: &mut Turn) {
    set_mask(!FAULTS);
    task.host.set_attention(true);
    let mut inherited = survey(task, turn);
    let mappings = turn.log.contents.mappings(turn.machine.regions(), 0);
    let mapped = mappings.filter_map(|(range, region, content)| {
        let (content, offset) = content?;
        Some(Mapped { range, is_executable: region.is_executable(), content, offset })
    });
    let greeting = Greeting::Template(turn.log.position().0, mapped.collect());
    let (channel, mut lanes) = (greet(turn, &greeting), Vec::new());
    let performance = loop {
        let Some(ours) = &channel else { break None };
        match explore::receive(ours.as_fd()) {
            Ok(Some((Directive::Prepare(code, scopes), _))) => {
                conductor(turn).points.prepare(code, scopes);
                points::set_sites(turn, &[], true);
                turns::add_player(turn, Rc::clone(&task.thread), &task.registers);
            }
            Ok(Some((Directive::Lane, Some(lane)))) => {
                match checked(turn.slots.fork(task.host, 0, &mut 0)) {
                    Ok(0) => {
                        drop(channel);
                        let order = lane::run(task, turn, lane, &inherited);
                        return begin(task, turn, &order);
                    }
                    forked => lanes.extend(forked),
                }
            }
            Ok(Some((Directive::KeepInput, _))) => {
                let is_kept = keep_input(ours.as_fd()).is_ok();
                inherited = survey(task, turn);
                let _ = explore::send(ours.as_fd(), &is_kept, None);
            }
            Ok(Some((Directive::Perform { order, is_launcher }, _))) => {
                break Some((order, is_launcher));
            }
            Ok(Some((Directive::Overlook, _))) => drop_interruptions(),
            Ok(Some((Directive::Quit, _))) => ending::die(task, turn),
            _ => break None,
        }
    };
    for lane in lanes {
        kernel::call(__NR_wait4, &[lane, 0, __WALL.into()]);
    }
    turn.log.duties.explores = performance.as_ref().is_some_and(|it| it.1);
    match performance {
        Some((order, _)) => {
            conductor(turn).stage = Stage::Performance;
            points::set_sites(turn, &order.sites, false);
            begin(task, turn, &order);
        }
        None => {
            turn.conductor = None;
            turn.machine.set_probes(Probes::default());
        }
    }
}

fn begin(task: &mut Task, space: &mut Space, order: &Order) {
    space.machine.take_lessons();
    let ours = conductor(space);
    ours.cast.obey(order);
    ours.points.obey(order);
    ours.mishaps.obey(order);
    (ours.progress.limit, ours.is_alone, task.player) = (order.steps, order.is_alone, Some(0));
}

/// Takes those that are pending, so that the program never gets them.
fn drop_interruptions() {
    let set = [SIGINT, SIGTERM, SIGHUP, SIGQUIT].into_iter().fold(0, |set, it| set | bit(it));
    let at_once = [0u64; 2];
    let args = [(&raw const set) as u64, 0, at_once.as_ptr() as u64, 8];
    while checked(kernel::call(__NR_rt_sigtimedwait, &args)).is_ok() {}
}
