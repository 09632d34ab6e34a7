//! Holds back a program that is debugged live.
//!
//! Breakpoints are not here: the debugger has them in a replay that follows the log. So before the
//! program does anything that others could see, and now and then while it computes, it logs how far
//! it has come, and waits until that replay has got there with no hit. All its threads wait with it.

use super::calls::Call;
use super::host::thread::HostThread;
use super::space::{self, Space};
use super::task::Task;
use linux::signal::{Info, bit};
use linux_raw_sys::general::{self as nr, SI_KERNEL, SI_USER, SIGCONT, SIGINT};

/// Nanoseconds for which the program computes ahead.
const SLACK: u64 = 10_000_000;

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
    let is_held = space.log.pause();
    space.leash = is_held.then(|| Leash { due: space.log.clock.now() + SLACK });
}

/// Whether a signal is meant for the debugger, as Ctrl-C is, or ends a stop of the debugger's.
pub fn is_debuggers(info: &Info) -> bool {
    let sender = (info.details()[0] & 0xffff_ffff) as u32;
    let is_parent =
        || rustix::process::getppid().is_some_and(|it| it.as_raw_pid().cast_unsigned() == sender);
    match (info.signal(), info.code().cast_unsigned()) {
        (SIGINT, SI_KERNEL) => true,
        (SIGCONT, SI_USER) => is_parent(),
        _ => false,
    }
}

/// Whether a call that gave EINTR has only the debugger to thank for that.
#[cold]
pub fn has_interrupted(host: &HostThread) -> bool {
    let is_ours = |signal| host.peek(bit(signal)).is_some_and(|info| is_debuggers(&info));
    let ours = [SIGINT, SIGCONT].into_iter().filter(|&signal| is_ours(signal));
    ours.fold(host.queued(), |others, signal| others & !bit(signal)) == 0
}
