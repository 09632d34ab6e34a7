//! Facts about the machine, its administration, and the numbers that have no call behind them.

use linux_raw_sys::errno::{ENOSYS, EPERM};
use linux_raw_sys::general::*;
use linux_raw_sys::system::{new_utsname, sysinfo};

use crate::calls::Arg::*;
use crate::calls::commands::{QUOTACTL, SYSFS, SYSLOG};
use crate::calls::output::{Room, bytes, filled, fixed, out, whole};
use crate::calls::{Call, names};

const PORTS: &str = "what is read from an I/O port would not be logged";

#[rustfmt::skip]
pub const SYSTEM: &[Call] = &[
    row!(__NR_uname, out::<new_utsname>()),
    row!(__NR_sysinfo, out::<sysinfo>()),
    row!(__NR_getrandom, filled(bytes(1)), Size, Named(&names::RANDOM)),
    row!(__NR_sethostname, Address, Int),
    row!(__NR_setdomainname, Address, Int),
    row!(__NR_syslog, Command(&SYSLOG), Varies, Varies),
    row!(__NR_acct, Text),
    row!(__NR_vhangup),
    row!(__NR_reboot, Hex, Hex, Hex, Address).may_block(),
    row!(__NR_kexec_load, Address, Size, Address, Hex),
    row!(__NR_kexec_file_load, Fd, Fd, Size, Address, Hex),
    row!(__NR_init_module, Address, Size, Text).may_block(),
    row!(__NR_finit_module, Fd, Text, Hex).may_block(),
    row!(__NR_delete_module, Text, Hex).may_block(),
    row!(__NR_swapon, Text, Hex).may_block(),
    row!(__NR_swapoff, Text).may_block(),

    row!(__NR_mount, Text, Text, Text, Hex, Address).may_block(),
    row!(__NR_umount2, Text, Hex).may_block(),
    row!(__NR_pivot_root, Text, Text),
    row!(__NR_open_tree, DirFd, Text, Hex),
    row!(__NR_open_tree_attr, DirFd, Text, Hex, Address, Size),
    row!(__NR_move_mount, DirFd, Text, DirFd, Text, Hex),
    row!(__NR_mount_setattr, DirFd, Text, Hex, Address, Size),
    row!(__NR_fsopen, Text, Hex),
    row!(__NR_fspick, DirFd, Text, Hex),
    row!(__NR_fsconfig, Fd, Int, Text, Address, Int).may_block(),
    row!(__NR_fsmount, Fd, Hex, Hex),
    row!(__NR_statmount, Address, whole(bytes(2)).always(), Size, Hex),
    row!(__NR_listmount, Address, filled(Room::Long { arg: 2, unit: 8, header: 0 }), Size, Hex),
    row!(__NR_ustat, Hex, fixed(32)),
    row!(__NR_sysfs, Command(&SYSFS), Varies, Varies),
    row!(__NR_quotactl, Command(&QUOTACTL), Text, Int, Varies),
    row!(__NR_quotactl_fd, Fd, Command(&QUOTACTL), Int, Varies),

    row!(__NR_bpf, Int, Address, Int).refused(ENOSYS, "what it writes depends on the maps and programs involved"),
    row!(__NR_perf_event_open, Address, Pid, Int, Fd, Hex).refused(ENOSYS, "it would measure the translator, and counters can be read without a call"),
    row!(__NR_uretprobe).refused(ENOSYS, "only the kernel's own trampoline may call it"),
    row!(__NR_uprobe = 336).refused(ENOSYS, "only the kernel's own trampoline may call it"),
    row!(__NR_iopl, Int).refused(EPERM, PORTS),
    row!(__NR_ioperm, Size, Size, Int).refused(EPERM, PORTS),
];

#[rustfmt::skip]
pub const ABSENT: &[Call] = &[
    row!(__NR_uselib).absent(),
    row!(__NR__sysctl).absent(),
    row!(__NR_create_module).absent(),
    row!(__NR_get_kernel_syms).absent(),
    row!(__NR_query_module).absent(),
    row!(__NR_nfsservctl).absent(),
    row!(__NR_getpmsg).absent(),
    row!(__NR_putpmsg).absent(),
    row!(__NR_afs_syscall).absent(),
    row!(__NR_tuxcall).absent(),
    row!(__NR_security).absent(),
    row!(__NR_set_thread_area).absent(),
    row!(__NR_get_thread_area).absent(),
    row!(__NR_lookup_dcookie).absent(),
    row!(__NR_epoll_ctl_old).absent(),
    row!(__NR_epoll_wait_old).absent(),
    row!(__NR_vserver).absent(),
];
