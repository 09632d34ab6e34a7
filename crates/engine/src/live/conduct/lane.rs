//! A fork of a template, which forks one trial after another and learns from each.
//!
//! Its channel and the file in which a trial leaves its outcome take the places of the log's
//! descriptors, so that a trial has just the descriptors that the template has.

use super::ending::Legacy;
use super::inheritance::Inheritance;
use super::{Stage, conductor, points};
use crate::live::descriptors::CHANNEL_SLOT;
use crate::live::host::kernel;
use crate::live::space::Turn;
use crate::live::task::Task;
use crate::process::{self, checked, descriptor};
use linux_raw_sys::general::{
    __NR_close, __NR_kill, __NR_wait4, __WALL, CLONE_PIDFD, SIGKILL, WNOHANG,
};
use protocol::explore::{self, Order, Verdict};
use protocol::live::HANDOFF_SLOT;
use recording::process::Exit;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fd::{AsFd, OwnedFd};
use rustix::fs::{MemfdFlags, Mode, OFlags, memfd_create, open};
use rustix::io::{Result, read};
use rustix::process::{
    Signal, getpid, set_child_subreaper, set_parent_process_death_signal, setpgid,
};
use rustix::thread::{CpuSet, sched_setaffinity};

/// Returns in each trial, with its order.
pub fn run(task: &mut Task, turn: &mut Turn, channel: OwnedFd, inherited: &Inheritance) -> Order {
    serve(task, turn, channel, inherited).unwrap_or_else(|error| {
        process::fail(format_args!("a schedule can't be run: {}", process::reason(error)))
    })
}

fn serve(
    task: &mut Task,
    turn: &mut Turn,
    channel: OwnedFd,
    inherited: &Inheritance,
) -> Result<Order> {
    let hidden = task.process.borrow().hidden;
    turn.log.lose();
    turn.checkpoints = Default::default();
    task.checkpoints = 0;
    hidden.put(CHANNEL_SLOT, channel.as_fd())?;
    hidden.put(HANDOFF_SLOT, memfd_create(c"backspin-outcome", MemfdFlags::CLOEXEC)?.as_fd())?;
    drop(channel);
    let _ = set_child_subreaper(Some(getpid()));
    let (channel, legacy) = (hidden.get(CHANNEL_SLOT), hidden.get(HANDOFF_SLOT));
    conductor(turn).stage = Stage::Trial;
    while let Ok(Some((order, _))) = explore::receive::<Order>(channel) {
        points::set_sites(turn, &order.sites, false);
        let mut pidfd = 0;
        let trial = checked(turn.slots.fork(task.host, CLONE_PIDFD.into(), &mut pidfd))?;
        if trial == 0 {
            set_parent_process_death_signal(Some(Signal::KILL))?;
            setpgid(None, None)?;
            // Its threads take turns, and a turn is passed soonest on one CPU.
            let mut here = CpuSet::new();
            here.set(turn.log.clock.cpu() % CpuSet::MAX_CPU);
            let _ = sched_setaffinity(None, &here);
            inherited.take(task)?;
            return Ok(order);
        }
        let mut sources = [
            PollFd::from_borrowed_fd(descriptor(pidfd), PollFlags::IN),
            PollFd::from_borrowed_fd(channel, PollFlags::RDHUP),
        ];
        while poll(&mut sources, None).is_err() {}
        kernel::call(__NR_close, &[pidfd.cast_unsigned().into()]);
        let exit = reap(trial);
        let outcome = explore::take::<Legacy>(legacy).map(|(lessons, decoded, outcome)| {
            turn.machine.learn(&lessons);
            for rip in decoded {
                if turn.machine.regions().at(rip).is_some() {
                    conductor(turn).points.know(rip);
                }
            }
            outcome
        });
        if explore::send(channel, &Verdict { exit, outcome }, None).is_err() {
            break;
        }
    }
    process::exit(0)
}

/// Ends whatever is left of a trial, and returns how it ended.
fn reap(trial: u64) -> Exit {
    let mut status = [0u8; 4];
    for target in [trial, trial.wrapping_neg()] {
        kernel::call(__NR_kill, &[target, SIGKILL.into()]);
    }
    kernel::call(__NR_wait4, &[trial, status.as_mut_ptr() as u64, __WALL.into()]);
    while let Ok(ended) =
        checked(kernel::call(__NR_wait4, &[u64::MAX, 0, (__WALL | WNOHANG).into()]))
        && (ended != 0 || end_orphan().is_some())
    {}
    match status[0] & 0x7f {
        0 => Exit::Status(status[1]),
        signal => Exit::Signal(signal),
    }
}

/// Ends one of the trial's descendants, which have become this process's children.
fn end_orphan() -> Option<()> {
    let (path, mut text) = (c"/proc/thread-self/children", [0; 16]);
    let length = read(open(path, OFlags::CLOEXEC, Mode::empty()).ok()?, &mut text).ok()?;
    let orphan = str::from_utf8(&text[..length]).ok()?.split(' ').next()?.parse().ok()?;
    checked(kernel::call(__NR_kill, &[orphan, SIGKILL.into()])).ok()?;
    checked(kernel::call(__NR_wait4, &[orphan, 0, __WALL.into()])).ok().map(drop)
}
