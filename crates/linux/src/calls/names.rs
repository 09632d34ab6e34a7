//! Symbolic names for the values of arguments.

use core::fmt::{self, Write};

use linux_raw_sys::general::*;
use linux_raw_sys::net::*;

/// The names for an argument that is a choice, a set of flags, or a choice with flags beside it.
#[derive(Debug)]
pub struct Names {
    /// The bits that hold the choice.
    field: u32,
    choices: &'static [(u32, &'static str)],
    /// A name of several bits comes before the names of its parts.
    flags: &'static [(u32, &'static str)],
}

impl Names {
    pub(super) const NONE: Self = flags(&[]);

    pub(super) fn write(&self, out: &mut impl Write, value: u32) -> fmt::Result {
        match self.choices.iter().find(|(choice, _)| *choice == value & self.field) {
            Some((_, name)) => {
                out.write_str(name)?;
                self.write_flags(out, value & !self.field, "|")
            }
            None if value == 0 => out.write_char('0'),
            None => self.write_flags(out, value, ""),
        }
    }

    /// Writes `separator` first, unless there is nothing to write.
    pub(super) fn write_flags(
        &self,
        out: &mut impl Write,
        mut value: u32,
        mut separator: &str,
    ) -> fmt::Result {
        for &(flag, name) in self.flags {
            if value & flag == flag {
                write!(out, "{separator}{name}")?;
                value &= !flag;
                separator = "|";
            }
        }
        if value == 0 { Ok(()) } else { write!(out, "{separator}{value:#x}") }
    }
}

type List = &'static [(u32, &'static str)];

const fn flags(flags: List) -> Names {
    Names { field: 0, choices: &[], flags }
}

const fn choice(choices: List) -> Names {
    Names { field: !0, choices, flags: &[] }
}

const fn both(field: u32, choices: List, flags: List) -> Names {
    Names { field, choices, flags }
}

macro_rules! list {
    ($($name:ident)*) => { &[$(($name, stringify!($name))),*] };
}

const SOCK_CLOEXEC: u32 = O_CLOEXEC;
const SOCK_NONBLOCK: u32 = O_NONBLOCK;
const MSG_WAITFORONE: u32 = 0x10000;

pub(super) const OPEN: Names = both(
    O_ACCMODE,
    list![O_RDONLY O_WRONLY O_RDWR],
    list![O_CREAT O_EXCL O_NOCTTY O_TRUNC O_APPEND O_NONBLOCK O_SYNC O_DSYNC O_DIRECT O_LARGEFILE
          O_TMPFILE O_DIRECTORY O_NOFOLLOW O_NOATIME O_CLOEXEC O_PATH FASYNC],
);
pub(super) const NEW_FD: Names = flags(list![O_NONBLOCK O_DIRECT O_CLOEXEC]);
pub(super) const FD: Names = flags(list![FD_CLOEXEC]);
pub(super) const ACCESS: Names = both(!0, list![F_OK], list![R_OK W_OK X_OK]);
pub(super) const AT: Names =
    flags(list![AT_SYMLINK_NOFOLLOW AT_SYMLINK_FOLLOW AT_NO_AUTOMOUNT AT_EMPTY_PATH]);
pub(super) const UNLINK: Names = flags(list![AT_REMOVEDIR]);
pub(super) const RENAME: Names = flags(list![RENAME_NOREPLACE RENAME_EXCHANGE RENAME_WHITEOUT]);
pub(super) const SEEK: Names = choice(list![SEEK_SET SEEK_CUR SEEK_END SEEK_DATA SEEK_HOLE]);
pub(super) const LOCK: Names = flags(list![LOCK_SH LOCK_EX LOCK_NB LOCK_UN]);

pub(super) const PROT: Names =
    both(!0, list![PROT_NONE], list![PROT_READ PROT_WRITE PROT_EXEC PROT_GROWSDOWN]);
pub(super) const MAP: Names = both(
    MAP_TYPE,
    list![MAP_SHARED MAP_PRIVATE MAP_SHARED_VALIDATE MAP_DROPPABLE],
    list![MAP_FIXED MAP_ANONYMOUS MAP_32BIT MAP_GROWSDOWN MAP_DENYWRITE MAP_LOCKED MAP_NORESERVE
          MAP_POPULATE MAP_NONBLOCK MAP_STACK MAP_HUGETLB MAP_SYNC MAP_FIXED_NOREPLACE],
);
pub(super) const REMAP: Names = flags(list![MREMAP_MAYMOVE MREMAP_FIXED MREMAP_DONTUNMAP]);
pub(super) const ADVICE: Names = choice(list![
    MADV_NORMAL MADV_RANDOM MADV_SEQUENTIAL MADV_WILLNEED MADV_DONTNEED MADV_FREE MADV_REMOVE
    MADV_DONTFORK MADV_DOFORK MADV_MERGEABLE MADV_UNMERGEABLE MADV_HUGEPAGE MADV_NOHUGEPAGE
    MADV_DONTDUMP MADV_DODUMP MADV_WIPEONFORK MADV_KEEPONFORK MADV_COLD MADV_PAGEOUT
    MADV_POPULATE_READ MADV_POPULATE_WRITE MADV_COLLAPSE MADV_GUARD_INSTALL MADV_GUARD_REMOVE
]);

pub(super) const CLONE: Names = flags(list![
    CLONE_VM CLONE_FS CLONE_FILES CLONE_SIGHAND CLONE_PIDFD CLONE_PTRACE CLONE_VFORK CLONE_PARENT
    CLONE_THREAD CLONE_NEWNS CLONE_SYSVSEM CLONE_SETTLS CLONE_PARENT_SETTID CLONE_CHILD_CLEARTID
    CLONE_UNTRACED CLONE_CHILD_SETTID CLONE_NEWCGROUP CLONE_NEWUTS CLONE_NEWIPC CLONE_NEWUSER
    CLONE_NEWPID CLONE_NEWNET CLONE_IO
]);
pub(super) const WAIT: Names =
    flags(list![WNOHANG WSTOPPED WEXITED WCONTINUED WNOWAIT __WNOTHREAD __WALL __WCLONE]);
pub(super) const ID_TYPE: Names = choice(list![P_ALL P_PID P_PGID P_PIDFD]);
pub(super) const RESOURCE: Names = choice(list![
    RLIMIT_CPU RLIMIT_FSIZE RLIMIT_DATA RLIMIT_STACK RLIMIT_CORE RLIMIT_RSS RLIMIT_NPROC
    RLIMIT_NOFILE RLIMIT_MEMLOCK RLIMIT_AS RLIMIT_LOCKS RLIMIT_SIGPENDING RLIMIT_MSGQUEUE
    RLIMIT_NICE RLIMIT_RTPRIO RLIMIT_RTTIME
]);
pub(super) const RANDOM: Names = flags(list![GRND_NONBLOCK GRND_RANDOM GRND_INSECURE]);
pub(super) const FUTEX: Names = flags(list![FUTEX_PRIVATE_FLAG FUTEX_CLOCK_REALTIME]);
pub(super) const MASK_CHANGE: Names = choice(list![SIG_BLOCK SIG_UNBLOCK SIG_SETMASK]);

pub(super) const CLOCK: Names = choice(list![
    CLOCK_REALTIME CLOCK_MONOTONIC CLOCK_PROCESS_CPUTIME_ID CLOCK_THREAD_CPUTIME_ID
    CLOCK_MONOTONIC_RAW CLOCK_REALTIME_COARSE CLOCK_MONOTONIC_COARSE CLOCK_BOOTTIME CLOCK_TAI
]);
pub(super) const TIMER: Names = flags(list![TIMER_ABSTIME]);
pub(super) const ITIMER: Names = choice(list![ITIMER_REAL ITIMER_VIRTUAL ITIMER_PROF]);
pub(super) const EPOLL: Names = choice(list![EPOLL_CTL_ADD EPOLL_CTL_DEL EPOLL_CTL_MOD]);

pub(super) const FAMILY: Names =
    choice(list![AF_UNSPEC AF_UNIX AF_INET AF_INET6 AF_NETLINK AF_PACKET AF_ALG AF_VSOCK]);
pub(super) const SOCKET: Names = both(
    0xf,
    list![SOCK_STREAM SOCK_DGRAM SOCK_RAW SOCK_SEQPACKET],
    list![SOCK_CLOEXEC SOCK_NONBLOCK],
);
pub(super) const MESSAGE: Names = flags(list![
    MSG_OOB MSG_PEEK MSG_DONTROUTE MSG_TRUNC MSG_DONTWAIT MSG_EOR MSG_WAITALL MSG_CONFIRM
    MSG_ERRQUEUE MSG_NOSIGNAL MSG_MORE MSG_WAITFORONE MSG_CMSG_CLOEXEC
]);
pub(super) const SHUTDOWN: Names = choice(list![SHUT_RD SHUT_WR SHUT_RDWR]);
