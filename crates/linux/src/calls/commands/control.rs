//! The commands for descriptors, file systems and the kernel's log.

use linux_raw_sys::errno::EINVAL;
use linux_raw_sys::general::*;

use super::TRACKED;
use crate::calls::Arg::*;
use crate::calls::output::{filled, fixed, items, out};
use crate::calls::{Commands, Names, names};

#[rustfmt::skip]
pub const FCNTL: Commands = Commands::closed(EINVAL, &[
    row!(F_DUPFD, Int).emulated(TRACKED),
    row!(F_DUPFD_CLOEXEC, Int).emulated(TRACKED),
    row!(F_DUPFD_QUERY, Fd),
    row!(F_CREATED_QUERY),
    row!(F_GETFD),
    row!(F_SETFD, Named(&names::FD)),
    row!(F_GETFL),
    row!(F_SETFL, Named(&names::OPEN)).emulated(TRACKED),
    row!(F_GETLK, out::<flock>()),
    row!(F_SETLK, Address),
    row!(F_SETLKW, Address).may_block(),
    row!(F_OFD_GETLK, out::<flock>()),
    row!(F_OFD_SETLK, Address),
    row!(F_OFD_SETLKW, Address).may_block(),
    row!(F_GETOWN),
    row!(F_SETOWN, Pid),
    row!(F_GETOWN_EX, out::<f_owner_ex>()),
    row!(F_SETOWN_EX, Address),
    row!(F_GETOWNER_UIDS, out::<[u32; 2]>()),
    row!(F_GETSIG),
    row!(F_SETSIG, Signal),
    row!(F_GETLEASE),
    row!(F_SETLEASE, Int),
    row!(F_NOTIFY, Hex),
    row!(F_GETPIPE_SZ),
    row!(F_SETPIPE_SZ, Int),
    row!(F_GET_SEALS),
    row!(F_ADD_SEALS, Hex),
    row!(F_GET_RW_HINT, out::<u64>()),
    row!(F_SET_RW_HINT, Address),
    row!(F_GET_FILE_RW_HINT, out::<u64>()),
    row!(F_SET_FILE_RW_HINT, Address),
]);

/// The low byte is the type of quota.
#[rustfmt::skip]
pub const QUOTACTL: Commands = Commands::closed(EINVAL, &[
    row!(Q_SYNC = 0x8000_0100).may_block(),
    row!(Q_QUOTAON = 0x8000_0200, Address),
    row!(Q_QUOTAOFF = 0x8000_0300),
    row!(Q_GETFMT = 0x8000_0400, out::<u32>()),
    row!(Q_GETINFO = 0x8000_0500, fixed(24)),
    row!(Q_SETINFO = 0x8000_0600, Address),
    row!(Q_GETQUOTA = 0x8000_0700, fixed(72)),
    row!(Q_SETQUOTA = 0x8000_0800, Address),
    row!(Q_GETNEXTQUOTA = 0x8000_0900, fixed(72)),
]).with_flags(0xff, &Names::NONE);

#[rustfmt::skip]
pub const SYSFS: Commands = Commands::closed(EINVAL, &[
    row!(GETFSIND = 1, Address),
    // The call takes no size, and no file system has a name nearly this long.
    row!(GETFSTYP = 2, Int, fixed(256)),
    row!(GETNFSTYP = 3),
]);

#[rustfmt::skip]
pub const SYSLOG: Commands = Commands::closed(EINVAL, &[
    row!(SYSLOG_ACTION_CLOSE = 0),
    row!(SYSLOG_ACTION_OPEN = 1),
    row!(SYSLOG_ACTION_READ = 2, filled(items(2, 1)), Int).may_block(),
    row!(SYSLOG_ACTION_READ_ALL = 3, filled(items(2, 1)), Int),
    row!(SYSLOG_ACTION_READ_CLEAR = 4, filled(items(2, 1)), Int),
    row!(SYSLOG_ACTION_CLEAR = 5),
    row!(SYSLOG_ACTION_CONSOLE_OFF = 6),
    row!(SYSLOG_ACTION_CONSOLE_ON = 7),
    row!(SYSLOG_ACTION_CONSOLE_LEVEL = 8, Address, Int),
    row!(SYSLOG_ACTION_SIZE_UNREAD = 9),
    row!(SYSLOG_ACTION_SIZE_BUFFER = 10),
]);
