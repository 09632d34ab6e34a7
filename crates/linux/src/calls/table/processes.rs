//! Processes and threads: their lives, their scheduling and their rights.

use linux_raw_sys::errno::{EINTR, ENOSYS};
use linux_raw_sys::general::*;

use crate::calls::Arg::{self, *};
use crate::calls::commands::{ARCH_PRCTL, KEYCTL, PRCTL, SECCOMP, TRACKED};
use crate::calls::output::{Room, When, filled, items, out, uint_bytes, whole};
use crate::calls::{Call, names};

const CLONE: Arg = Named(&names::CLONE);
const WAIT: Arg = Named(&names::WAIT);
const RESOURCE: Arg = Named(&names::RESOURCE);
const PARENT_TID: Arg = out::<i32>().always().only_if(0, CLONE_PARENT_SETTID | CLONE_PIDFD);
const CHILD_TID: Arg = out::<i32>().only_if(0, CLONE_CHILD_SETTID);
const STATUS: Arg = out::<i32>().when(When::Above(0));
const USAGE: Arg = out::<rusage>().when(When::Above(0));

const NEW_TASK: &str =
    "a new thread takes turns with the others, and a new process gets its own log";
const NEW_PROGRAM: &str = "the new program is loaded under the recorder";
const LIMITS: &str = "the recorder's descriptors and the recorded stack follow the limits";
const ALONE: &str = "first waits for joined threads to leave the kernel";
const ROBUST: &str = "the recorder releases a dead thread's locks, not the kernel";

#[rustfmt::skip]
pub const PROCESSES: &[Call] = &[
    row!(__NR_clone, CLONE, Address, PARENT_TID, CHILD_TID, Address).emulated(NEW_TASK),
    row!(__NR_clone3, CloneArgs, Size).emulated(NEW_TASK),
    row!(__NR_fork).emulated("the child gets its own log"),
    row!(__NR_vfork).emulated("the child gets its own log once it runs a program"),
    row!(__NR_execve, Text, Address, Address).emulated(NEW_PROGRAM),
    row!(__NR_execveat, DirFd, Text, Address, Address, Named(&names::AT)).emulated(NEW_PROGRAM),
    row!(__NR_exit, Int).emulated("the recorder clears the thread's id and wakes its waiters"),
    row!(__NR_exit_group, Int).emulated("the log is finished first"),
    row!(__NR_wait4, Pid, STATUS, WAIT, USAGE).waits().unless(2, WNOHANG),
    // Even a failure clears some fields of the `siginfo`.
    row!(__NR_waitid, Named(&names::ID_TYPE), Who, out::<siginfo>().always(), WAIT, out::<rusage>()).waits().unless(3, WNOHANG),
    row!(__NR_restart_syscall).quietly_refused(EINTR, "only the kernel has a call to restart"),

    row!(__NR_set_tid_address, Address).emulated("the recorder clears the word when the thread ends, not the kernel"),
    row!(__NR_set_robust_list, Address, Size).emulated(ROBUST),
    row!(__NR_get_robust_list, Tid, out::<u64>(), out::<u64>()).emulated(ROBUST),
    row!(__NR_arch_prctl, Command(&ARCH_PRCTL), Varies).emulated("the segment bases are part of a thread's recorded state"),
    row!(__NR_prctl, Command(&PRCTL), Varies, Varies, Varies, Varies),
    row!(__NR_personality, Hex),
    row!(__NR_rseq, Address, Int, Hex, Hex).quietly_refused(ENOSYS, "the kernel would write memory and redirect execution at each preemption"),
    row!(__NR_rseq_slice_yield = 471).quietly_refused(ENOSYS, "it belongs to `rseq`"),
    row!(__NR_modify_ldt, Int, Address, Size).refused(ENOSYS, "only flat 64-bit segments are translated"),

    row!(__NR_getpid),
    row!(__NR_getppid),
    row!(__NR_gettid),
    row!(__NR_getpgrp),
    row!(__NR_getpgid, Pid),
    row!(__NR_setpgid, Pid, Pid),
    row!(__NR_getsid, Pid),
    row!(__NR_setsid),
    row!(__NR_pidfd_open, Pid, Hex),
    row!(__NR_pidfd_getfd, Fd, Int, Hex).emulated(TRACKED),
    row!(__NR_kcmp, Pid, Pid, Int, Long, Long),
    row!(__NR_ptrace, Long, Tid, Address, Address).emulated("threads of the same address space can be stopped and looked at, as LeakSanitizer does; all else fails with `EPERM`"),
    row!(__NR_unshare, CLONE).emulated(ALONE),
    row!(__NR_setns, Fd, CLONE).emulated(ALONE),
    row!(__NR_listns = 470, Address, filled(Room::Long { arg: 2, unit: 8, header: 0 }), Size, Hex),

    row!(__NR_getrlimit, RESOURCE, out::<rlimit>()),
    row!(__NR_setrlimit, RESOURCE, Address).emulated(LIMITS),
    row!(__NR_prlimit64, Pid, RESOURCE, Address, out::<rlimit64>()).emulated(LIMITS),
    row!(__NR_getrusage, Int, out::<rusage>()),
];

/// A structure of the wrong size gets the kernel's size stored in its first field.
const SCHED_ATTR_SIZE: Arg = out::<u32>().always();

#[rustfmt::skip]
pub const SCHEDULING: &[Call] = &[
    row!(__NR_sched_yield).emulated("the next thread gets its turn"),
    row!(__NR_getcpu, out::<u32>(), out::<u32>(), Address).emulated("logged, also when asked through the vDSO"),
    row!(__NR_sched_getaffinity, Tid, Int, filled(uint_bytes(1))),
    row!(__NR_sched_setaffinity, Tid, Int, Address),
    row!(__NR_sched_getparam, Tid, out::<i32>()),
    row!(__NR_sched_setparam, Tid, Address),
    row!(__NR_sched_getscheduler, Tid),
    row!(__NR_sched_setscheduler, Tid, Int, Address),
    row!(__NR_sched_getattr, Tid, whole(Room::Int { arg: 2, unit: 1, max: 4096 }), Int, Hex),
    row!(__NR_sched_setattr, Tid, SCHED_ATTR_SIZE, Hex),
    row!(__NR_sched_get_priority_max, Int),
    row!(__NR_sched_get_priority_min, Int),
    row!(__NR_sched_rr_get_interval, Tid, out::<timespec>()),
    row!(__NR_getpriority, Int, Who),
    row!(__NR_setpriority, Int, Who, Int),
    row!(__NR_ioprio_get, Int, Who),
    row!(__NR_ioprio_set, Int, Who, Hex),
];

const ID: Arg = out::<u32>();
/// An unknown version is replaced by the kernel's own.
const CAP_VERSION: Arg = out::<u32>().always();
const LSM_LIST: Arg = whole(Room::Negotiated { unit: 1 }).always();

#[rustfmt::skip]
pub const CREDENTIALS: &[Call] = &[
    row!(__NR_getuid),
    row!(__NR_geteuid),
    row!(__NR_getgid),
    row!(__NR_getegid),
    row!(__NR_getresuid, ID, ID, ID),
    row!(__NR_getresgid, ID, ID, ID),
    row!(__NR_getgroups, Int, filled(items(0, 4))),
    row!(__NR_setuid, Int),
    row!(__NR_setgid, Int),
    row!(__NR_setreuid, Int, Int),
    row!(__NR_setregid, Int, Int),
    row!(__NR_setresuid, Int, Int, Int),
    row!(__NR_setresgid, Int, Int, Int),
    row!(__NR_setfsuid, Int),
    row!(__NR_setfsgid, Int),
    row!(__NR_setgroups, Int, Address),
    row!(__NR_capget, CAP_VERSION, out::<[__user_cap_data_struct; 2]>()),
    row!(__NR_capset, CAP_VERSION, Address),

    row!(__NR_add_key, Text, Text, Address, Size, Int),
    row!(__NR_request_key, Text, Text, Text, Int).may_block(),
    row!(__NR_keyctl, Command(&KEYCTL), Varies, Varies, Varies, Varies),

    row!(__NR_chroot, Text),
    row!(__NR_seccomp, Command(&SECCOMP), Hex, Varies),
    row!(__NR_landlock_create_ruleset, Address, Size, Hex),
    row!(__NR_landlock_add_rule, Fd, Int, Address, Hex),
    row!(__NR_landlock_restrict_self, Fd, Hex),
    row!(__NR_lsm_get_self_attr, Int, LSM_LIST, Address, Hex),
    row!(__NR_lsm_set_self_attr, Int, Address, Int, Hex),
    row!(__NR_lsm_list_modules, LSM_LIST, Address, Hex),
];
