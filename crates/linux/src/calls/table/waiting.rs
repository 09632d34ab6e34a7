//! Signals, time, and waiting for something to happen.

use linux_raw_sys::general::*;

use crate::calls::Arg::{self, *};
use crate::calls::commands::FUTEX;
use crate::calls::output::{INT_MAX, Room, When, filled, fixed, out, whole};
use crate::calls::{Call, names};

const NEW_FD: Arg = Named(&names::NEW_FD);
const QUEUED: &str = "a signal may be waiting in the recorder";
const SIGSET: Arg = out::<u64>();

#[rustfmt::skip]
pub const SIGNALS: &[Call] = &[
    row!(__NR_rt_sigaction, Signal, Address, out::<kernel_sigaction>(), Size).emulated("the recorder catches signals, and runs the program's handlers at a logged moment"),
    row!(__NR_rt_sigprocmask, Named(&names::MASK_CHANGE), Address, SIGSET, Size).emulated("the recorder keeps each thread's mask"),
    row!(__NR_rt_sigreturn).emulated("the recorder restores the frame that it built"),
    row!(__NR_sigaltstack, Address, out::<sigaltstack>()).emulated("the recorder keeps each thread's signal stack"),
    row!(__NR_rt_sigpending, SIGSET, Size).emulated(QUEUED),
    row!(__NR_rt_sigsuspend, Mask, Size).waits(),
    row!(__NR_rt_sigtimedwait, Address, out::<siginfo>(), Timeout, Size).waits().emulated(QUEUED),
    row!(__NR_pause).waits(),
    row!(__NR_signalfd, Fd, Address, Size),
    row!(__NR_signalfd4, Fd, Address, Size, NEW_FD),
    row!(__NR_kill, Pid, Signal),
    row!(__NR_tkill, Tid, Signal),
    row!(__NR_tgkill, Pid, Tid, Signal),
    row!(__NR_rt_sigqueueinfo, Pid, Signal, Address),
    row!(__NR_rt_tgsigqueueinfo, Pid, Tid, Signal, Address),
    row!(__NR_pidfd_send_signal, Fd, Signal, Address, Hex),
];

const CLOCK: Arg = Named(&names::CLOCK);
const TIMER: Arg = Named(&names::TIMER);
const REMAINDER: Arg = out::<timespec>().when(When::Interrupted);
const TIMEX: Arg = fixed(208).always();
const VDSO: &str = "logged, also when asked through the vDSO";

#[rustfmt::skip]
pub const TIME: &[Call] = &[
    row!(__NR_clock_gettime, CLOCK, out::<timespec>()).emulated(VDSO),
    row!(__NR_gettimeofday, out::<timeval>(), out::<timezone>()).emulated(VDSO),
    row!(__NR_time, out::<i64>()).emulated(VDSO),
    row!(__NR_clock_getres, CLOCK, out::<timespec>()).emulated(VDSO),
    // The result is a counter, which can look like an error.
    row!(__NR_times, out::<[i64; 4]>().always()),
    row!(__NR_clock_settime, CLOCK, Address),
    row!(__NR_settimeofday, Address, Address),
    row!(__NR_adjtimex, TIMEX),
    row!(__NR_clock_adjtime, CLOCK, TIMEX),
    row!(__NR_nanosleep, Timeout, REMAINDER).waits(),
    row!(__NR_clock_nanosleep, CLOCK, TIMER, Timeout, REMAINDER).waits(),

    row!(__NR_alarm, Int),
    row!(__NR_getitimer, Named(&names::ITIMER), out::<itimerval>()),
    row!(__NR_setitimer, Named(&names::ITIMER), Address, out::<itimerval>()),
    // The id is stored before the clock is asked for the timer, which can fail.
    row!(__NR_timer_create, CLOCK, Address, out::<i32>().always()),
    row!(__NR_timer_settime, Int, TIMER, Address, out::<itimerspec>()),
    row!(__NR_timer_gettime, Int, out::<itimerspec>()),
    row!(__NR_timer_getoverrun, Int),
    row!(__NR_timer_delete, Int),
    row!(__NR_timerfd_create, CLOCK, NEW_FD),
    row!(__NR_timerfd_settime, Fd, Hex, Address, out::<itimerspec>()),
    row!(__NR_timerfd_gettime, Fd, out::<itimerspec>()),
];

/// A signal still leaves every `revents` cleared.
const POLLFDS: Arg =
    whole(Room::Int { arg: 1, unit: 8, max: INT_MAX / 8 }).when(When::SucceededOrInterrupted);
const FD_SET: Arg = whole(Room::Bits { arg: 0 });
const READY: Arg = filled(Room::Int { arg: 2, unit: 12, max: INT_MAX / 12 });
const FUTEX2: &str = "`FUTEX2_NUMA` is refused, since the kernel would write beside the word";

#[rustfmt::skip]
pub const EVENTS: &[Call] = &[
    row!(__NR_futex, Address, Command(&FUTEX), Varies, Varies, Varies, Varies),
    row!(__NR_futex_wait, Address, Long, Long, Hex, Timeout, CLOCK).waits().emulated(FUTEX2),
    row!(__NR_futex_waitv, Address, Int, Hex, Timeout, CLOCK).waits().emulated(FUTEX2),
    row!(__NR_futex_wake, Address, Long, Int, Hex).emulated(FUTEX2),
    row!(__NR_futex_requeue, Address, Hex, Int, Int).emulated(FUTEX2),

    row!(__NR_poll, POLLFDS, Int, Millis).waits(),
    row!(__NR_ppoll, POLLFDS, Int, Countdown, Mask, Size).waits(),
    row!(__NR_select, Int, FD_SET, FD_SET, FD_SET, Countdown).waits(),
    row!(__NR_pselect6, Int, FD_SET, FD_SET, FD_SET, Countdown, MaskAndSize).waits(),
    row!(__NR_epoll_create, Int),
    row!(__NR_epoll_create1, NEW_FD),
    row!(__NR_epoll_ctl, Fd, Named(&names::EPOLL), Fd, Address),
    row!(__NR_epoll_wait, Fd, READY, Int, Millis).waits(),
    row!(__NR_epoll_pwait, Fd, READY, Int, Millis, Mask, Size).waits(),
    row!(__NR_epoll_pwait2, Fd, READY, Int, Timeout, Mask, Size).waits(),

    row!(__NR_eventfd, Int),
    row!(__NR_eventfd2, Int, NEW_FD),
    row!(__NR_inotify_init),
    row!(__NR_inotify_init1, NEW_FD),
    row!(__NR_inotify_add_watch, Fd, Text, Hex),
    row!(__NR_inotify_rm_watch, Fd, Int),
    row!(__NR_fanotify_init, Hex, Named(&names::OPEN)),
    row!(__NR_fanotify_mark, Fd, Hex, Long, DirFd, Text),
];
