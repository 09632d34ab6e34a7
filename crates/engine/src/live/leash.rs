//! Holds back a program that is debugged live.
//!
//! Breakpoints are not here: the debugger has them in a replay that follows the log. So before the
//! program does anything that others could see, and now and then while it computes, it logs how far
//! it has come, and waits until that replay has got there with no hit. All its threads wait with
//! it.

use super::calls::Call;
use super::host::thread::HostThread;
use super::space::{self, Space};
use super::task::Task;
use linux::signal::{Info, bit};
use linux_raw_sys::general::{self as nr, SI_KERNEL, SI_USER, SIGCONT, SIGINT};
use rustix::process::getppid;

/// Nanoseconds for which the program computes ahead.
const SLACK: u64 = 10_000_000;
/// Nanoseconds in which threads drop the Ctrl-C that they had queued when the debugger left.
const AFTERMATH: u64 = 200_000_000;

#[derive(Default)]
pub struct Leash {
    /// When it is next taut.
    due: u64,
}

/// `task` is about to compute.
#[cold]
pub fn before_running(task: &Task, space: &mut Space) {
    if space.leash.as_ref().is_some_and(|leash| space.log.clock.now() >= leash.due) {
        space::mark_place(task, space);
        wait(space);
    }
}

/// `call` is about to be made.
#[cold]
pub fn before_calling(call: &mut Call) {
    let is_private = matches!(
        call.number,
        nr::__NR_clock_gettime
            | nr::__NR_gettimeofday
            | nr::__NR_time
            | nr::__NR_getcpu
            | nr::__NR_getpid
            | nr::__NR_gettid
            | nr::__NR_brk
            | nr::__NR_mmap
            | nr::__NR_munmap
            | nr::__NR_mprotect
            | nr::__NR_rt_sigprocmask
    );
    if !is_private {
        call.enter();
        wait(call.turn);
    }
}

fn wait(space: &mut Space) {
    space.log.tree.set_debugged_until(u64::MAX);
    let is_held = space.log.pause();
    let now = space.log.clock.now();
    space.leash = is_held.then_some(Leash { due: now + SLACK });
    if !is_held {
        space.log.tree.set_debugged_until(now + AFTERMATH);
    }
}

/// Whether a signal is meant for the debugger, as Ctrl-C is in every process of the recording, or
/// ends a stop of the debugger's.
pub fn is_debuggers(space: &mut Space, info: &Info) -> bool {
    let sender = (info.details()[0] & 0xffff_ffff) as u32;
    let is_parent = || getppid().is_some_and(|it| it.as_raw_pid().cast_unsigned() == sender);
    match (info.signal(), info.code().cast_unsigned()) {
        (SIGINT, SI_KERNEL) => space.log.tree.is_debugged(space.log.clock.now()),
        (SIGCONT, SI_USER) => space.leash.is_some() && is_parent(),
        _ => false,
    }
}

/// Whether a call that gave EINTR has only the debugger to thank for that.
#[cold]
pub fn has_interrupted(space: &mut Space, host: &HostThread) -> bool {
    // Being stopped and continued interrupts some calls, with no signal to show for it.
    let (queued, is_led) = (host.queued(), space.leash.is_some());
    let is_ours = |&signal: &u64| host.peek(signal).is_some_and(|info| is_debuggers(space, &info));
    let ours: u64 = [SIGINT, SIGCONT].map(bit).into_iter().filter(is_ours).sum();
    queued == ours && (ours != 0 || is_led)
}
