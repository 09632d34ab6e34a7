//! Recognizes this process's folders, by asking the kernel. Their paths would not tell: they may be
//! relative, lead through links, or lie in another mount or pid namespace's `/proc`.

use super::read_all;
use crate::live::descriptors::with_room;
use alloc::vec::Vec;
use linux::proc::field;
use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::fs::{self, AtFlags, Mode, OFlags, PROC_SUPER_MAGIC};

/// Opens `path`, which is empty or ends in a slash, if it is a folder of `/proc`.
fn open(start: BorrowedFd, path: &[u8]) -> Option<OwnedFd> {
    let (path, flags) = ([path, b"."].concat(), OFlags::PATH | OFlags::CLOEXEC);
    let folder = with_room(|| fs::openat(start, &path[..], flags, Mode::empty())).ok()?;
    (fs::fstatfs(&folder).ok()?.f_type == PROC_SUPER_MAGIC).then_some(folder)
}

/// The thread of this process that a folder describes, if any. `path` is empty or ends in a slash.
pub fn own_thread(start: BorrowedFd, path: &[u8]) -> Option<u32> {
    let folder = open(start, path)?;
    let own_id = [c"../self", c"../../../self"]
        .into_iter()
        .find_map(|link| fs::readlinkat(&folder, link, Vec::new()).ok())?;
    let file = with_room(|| fs::openat(&folder, c"status", OFlags::CLOEXEC, Mode::empty())).ok()?;
    let status = read_all(file.as_fd()).ok()?;
    // The last is the id in the thread's own namespace.
    let ids = field(&status, "NSpid").or_else(|| field(&status, "Pid"))?;
    let tid = ids.split_whitespace().next_back()?.parse().ok()?;
    (field(&status, "Tgid")?.as_bytes() == own_id.as_bytes()).then_some(tid)
}

/// Whether a folder is the `fd` or `fdinfo` of this process.
pub fn lists_own_descriptors(start: BorrowedFd, path: &[u8]) -> bool {
    open(start, path).is_some_and(|folder| {
        let inode = |path| fs::statat(&folder, path, AtFlags::empty()).ok().map(|it| it.st_ino);
        [c"../fd", c"../fdinfo"].map(inode).contains(&inode(c"."))
            && own_thread(folder.as_fd(), b"../").is_some()
    })
}
