//! Descriptors, the data that goes through them, and the file system.

use linux_raw_sys::errno::ENOSYS;
use linux_raw_sys::general::*;

use crate::calls::Arg::{self, *};
use crate::calls::commands::{FCNTL, IOCTL, TRACKED};
use crate::calls::output::{Amount, Room, bytes, filled, items, out, uint_bytes, whole};
use crate::calls::{Call, names};

const OPEN: Arg = Named(&names::OPEN);
const NEW_FD: Arg = Named(&names::NEW_FD);
const AT: Arg = Named(&names::AT);
/// An `open` with one of these waits for neither a FIFO's other end nor a lease.
const OPENS_AT_ONCE: u32 = O_NONBLOCK | O_DIRECTORY | O_PATH;
/// A position that is advanced. `sendfile` stores it even when it fails.
const OFFSET: Arg = out::<u64>().always();
/// The padding after each name is left as it was.
const ENTRIES: Arg = filled(uint_bytes(2)).amount(Amount::ReturnedWithGaps);
/// With too little room, the call fails and stores the size that is needed.
const HANDLE: Arg = whole(Room::Trailing { header: 8, count: 0, unit: 1 }).always();
const RELAYED: &str = "what it copies to standard output or error is logged";
const OURS: &str = "skips the recorder's own descriptors";
const ASYNCHRONOUS: &str = "the kernel would write results behind our back";

/// Stands in for the row of `vmsplice` if the descriptor is not open for writing.
pub static VMSPLICE_FROM_PIPE: Call =
    row!(__NR_vmsplice, Fd, ReceivedVector, Size, Hex).may_block().unless(3, SPLICE_F_NONBLOCK);

#[rustfmt::skip]
pub const DATA: &[Call] = &[
    row!(__NR_read, Fd, filled(bytes(2)), Size).may_block(),
    row!(__NR_pread64, Fd, filled(bytes(2)), Size, Long).may_block(),
    row!(__NR_readv, Fd, ReceivedVector, Int).may_block(),
    row!(__NR_preadv, Fd, ReceivedVector, Int, Long, Long).may_block(),
    row!(__NR_preadv2, Fd, ReceivedVector, Int, Long, Long, Hex).may_block().unless(5, RWF_NOWAIT),
    row!(__NR_write, Fd, Sent, Size).may_block(),
    row!(__NR_pwrite64, Fd, Sent, Size, Long).may_block(),
    row!(__NR_writev, Fd, SentVector, Int).may_block(),
    row!(__NR_pwritev, Fd, SentVector, Int, Long, Long).may_block(),
    row!(__NR_pwritev2, Fd, SentVector, Int, Long, Long, Hex).may_block().unless(5, RWF_NOWAIT),
    row!(__NR_sendfile, Fd, Fd, OFFSET, Size).may_block().emulated(RELAYED),
    row!(__NR_splice, Fd, OFFSET, Fd, OFFSET, Size, Hex).may_block().emulated(RELAYED),
    row!(__NR_tee, Fd, Fd, Size, Hex).may_block().unless(3, SPLICE_F_NONBLOCK).emulated(RELAYED),
    row!(__NR_copy_file_range, Fd, OFFSET, Fd, OFFSET, Size, Hex).may_block().emulated(RELAYED),
    row!(__NR_vmsplice, Fd, SentVector, Size, Hex).may_block().unless(3, SPLICE_F_NONBLOCK).emulated("the descriptor decides whether it reads or writes"),
    row!(__NR_lseek, Fd, Long, Named(&names::SEEK)),

    row!(__NR_open, Text, OPEN, Mode).may_block().unless(1, OPENS_AT_ONCE).emulated(TRACKED),
    row!(__NR_openat, DirFd, Text, OPEN, Mode).may_block().unless(2, OPENS_AT_ONCE).emulated(TRACKED),
    row!(__NR_openat2, DirFd, Text, Address, Size).may_block().emulated(TRACKED),
    row!(__NR_creat, Text, Mode).may_block().emulated(TRACKED),
    row!(__NR_open_by_handle_at, DirFd, Address, OPEN).may_block().unless(2, OPENS_AT_ONCE).emulated(TRACKED),
    row!(__NR_memfd_create, Text, Hex),
    row!(__NR_pipe, out::<[i32; 2]>()),
    row!(__NR_pipe2, out::<[i32; 2]>(), NEW_FD),
    row!(__NR_dup, Fd).emulated(TRACKED),
    row!(__NR_dup2, Fd, Fd).emulated(TRACKED),
    row!(__NR_dup3, Fd, Fd, NEW_FD).emulated(TRACKED),
    row!(__NR_close, Fd).emulated(TRACKED),
    row!(__NR_close_range, Fd, Fd, Hex).emulated(OURS),
    row!(__NR_fcntl, Fd, Command(&FCNTL), Varies),
    row!(__NR_ioctl, Fd, Command(&IOCTL), Varies),
    row!(__NR_flock, Fd, Named(&names::LOCK)).may_block().unless(1, LOCK_NB | LOCK_UN),

    row!(__NR_fsync, Fd).may_block(),
    row!(__NR_fdatasync, Fd).may_block(),
    row!(__NR_sync_file_range, Fd, Long, Long, Hex).may_block(),
    row!(__NR_syncfs, Fd).may_block(),
    row!(__NR_sync).may_block(),
    row!(__NR_truncate, Text, Long).may_block(),
    row!(__NR_ftruncate, Fd, Long),
    row!(__NR_fallocate, Fd, Hex, Long, Long).may_block(),
    row!(__NR_fadvise64, Fd, Long, Long, Int),
    row!(__NR_readahead, Fd, Long, Size).may_block(),
    row!(__NR_cachestat, Fd, Address, out::<cachestat>(), Hex),

    row!(__NR_io_setup, Int, Address).refused(ENOSYS, ASYNCHRONOUS),
    row!(__NR_io_destroy, Address).refused(ENOSYS, ASYNCHRONOUS),
    row!(__NR_io_submit, Address, Long, Address).refused(ENOSYS, ASYNCHRONOUS),
    row!(__NR_io_cancel, Address, Address, Address).refused(ENOSYS, ASYNCHRONOUS),
    row!(__NR_io_getevents, Address, Long, Long, Address, Address).refused(ENOSYS, ASYNCHRONOUS),
    row!(__NR_io_pgetevents, Address, Long, Long, Address, Address, Address).refused(ENOSYS, ASYNCHRONOUS),
    row!(__NR_io_uring_setup, Int, Address).refused(ENOSYS, ASYNCHRONOUS),
    row!(__NR_io_uring_enter, Fd, Int, Int, Hex, Address, Size).refused(ENOSYS, ASYNCHRONOUS),
    row!(__NR_io_uring_register, Fd, Int, Address, Int).refused(ENOSYS, ASYNCHRONOUS),
];

#[rustfmt::skip]
pub const METADATA: &[Call] = &[
    row!(__NR_stat, Text, out::<stat>()),
    row!(__NR_lstat, Text, out::<stat>()),
    row!(__NR_fstat, Fd, out::<stat>()),
    row!(__NR_newfstatat, DirFd, Text, out::<stat>(), AT),
    row!(__NR_statx, DirFd, Text, AT, Hex, out::<statx>()),
    row!(__NR_statfs, Text, out::<statfs>()),
    row!(__NR_fstatfs, Fd, out::<statfs>()),
    row!(__NR_access, Text, Named(&names::ACCESS)),
    row!(__NR_faccessat, DirFd, Text, Named(&names::ACCESS)),
    row!(__NR_faccessat2, DirFd, Text, Named(&names::ACCESS), AT),
    row!(__NR_readlink, Text, filled(items(2, 1)), Int),
    row!(__NR_readlinkat, DirFd, Text, filled(items(3, 1)), Int),
    row!(__NR_getdents, Fd, ENTRIES, Int).emulated(OURS),
    row!(__NR_getdents64, Fd, ENTRIES, Int).emulated(OURS),
    // The mount's id is 64 bits wide with `AT_HANDLE_MNT_ID_UNIQUE`.
    row!(__NR_name_to_handle_at, DirFd, Text, HANDLE, out::<u64>().always(), AT),

    row!(__NR_getcwd, filled(bytes(1)), Size),
    row!(__NR_chdir, Text),
    row!(__NR_fchdir, Fd),
    row!(__NR_umask, Mode),
    row!(__NR_mkdir, Text, Mode),
    row!(__NR_mkdirat, DirFd, Text, Mode),
    row!(__NR_rmdir, Text),
    row!(__NR_mknod, Text, Mode, Hex),
    row!(__NR_mknodat, DirFd, Text, Mode, Hex),
    row!(__NR_link, Text, Text),
    row!(__NR_linkat, DirFd, Text, DirFd, Text, AT),
    row!(__NR_symlink, Text, Text),
    row!(__NR_symlinkat, Text, DirFd, Text),
    row!(__NR_unlink, Text),
    row!(__NR_unlinkat, DirFd, Text, Named(&names::UNLINK)),
    row!(__NR_rename, Text, Text),
    row!(__NR_renameat, DirFd, Text, DirFd, Text),
    row!(__NR_renameat2, DirFd, Text, DirFd, Text, Named(&names::RENAME)),

    row!(__NR_chmod, Text, Mode),
    row!(__NR_fchmod, Fd, Mode),
    row!(__NR_fchmodat, DirFd, Text, Mode),
    row!(__NR_fchmodat2, DirFd, Text, Mode, AT),
    row!(__NR_chown, Text, Int, Int),
    row!(__NR_lchown, Text, Int, Int),
    row!(__NR_fchown, Fd, Int, Int),
    row!(__NR_fchownat, DirFd, Text, Int, Int, AT),
    row!(__NR_utime, Text, Address),
    row!(__NR_utimes, Text, Address),
    row!(__NR_futimesat, DirFd, Text, Address),
    row!(__NR_utimensat, DirFd, Text, Address, AT),
    row!(__NR_file_getattr, DirFd, Text, whole(bytes(3)), Size, AT),
    row!(__NR_file_setattr, DirFd, Text, Address, Size, AT),

    row!(__NR_getxattr, Text, Text, filled(bytes(3)), Size),
    row!(__NR_lgetxattr, Text, Text, filled(bytes(3)), Size),
    row!(__NR_fgetxattr, Fd, Text, filled(bytes(3)), Size),
    row!(__NR_getxattrat, DirFd, Text, AT, Text, Indirect { size: 16, pointer: 0, length: 8 }, Size),
    row!(__NR_listxattr, Text, filled(bytes(2)), Size),
    row!(__NR_llistxattr, Text, filled(bytes(2)), Size),
    row!(__NR_flistxattr, Fd, filled(bytes(2)), Size),
    row!(__NR_listxattrat, DirFd, Text, AT, filled(bytes(4)), Size),
    row!(__NR_setxattr, Text, Text, Address, Size, Hex),
    row!(__NR_lsetxattr, Text, Text, Address, Size, Hex),
    row!(__NR_fsetxattr, Fd, Text, Address, Size, Hex),
    row!(__NR_setxattrat, DirFd, Text, AT, Text, Address, Size),
    row!(__NR_removexattr, Text, Text),
    row!(__NR_lremovexattr, Text, Text),
    row!(__NR_fremovexattr, Fd, Text),
    row!(__NR_removexattrat, DirFd, Text, AT, Text),
];
