//! The descriptors whose reads or writes can't be left to the kernel and the table of calls.

use super::procfs;
use crate::process::descriptor;
use alloc::rc::Rc;
use alloc::vec::Vec;
use core::cell::RefCell;
use core::ops::RangeInclusive;
use rustix::fs::{FileType, OFlags, fcntl_getfl, fstat};

/// Why a descriptor is watched.
#[derive(Clone)]
pub enum Watch {
    /// It shows the engine. Its duplicates share the view.
    Text(Rc<RefCell<View>>),
    /// It is the guest's memory.
    OwnMemory,
    /// It is the memory of another process, which must not be written.
    ForeignMemory,
    /// It has `O_DIRECT`, so a read may store more than it counts.
    Direct,
}

/// An open file of [`procfs`].
pub struct View {
    pub file: procfs::File,
    /// The thread that it is about.
    pub tid: u32,
    /// As of the last read from its start.
    pub text: Option<Vec<u8>>,
    pub position: u64,
}

#[derive(Default)]
pub struct Watched(Vec<(i32, Watch)>);

impl Watched {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn of(&self, fd: i32) -> Option<Watch> {
        self.0.iter().find(|known| known.0 == fd).map(|known| known.1.clone())
    }

    pub fn set(&mut self, fd: i32, watch: Option<Watch>) {
        self.0.retain(|known| known.0 != fd);
        self.0.extend(watch.map(|watch| (fd, watch)));
    }

    pub fn closed(&mut self, fds: RangeInclusive<u32>) {
        self.0.retain(|known| !fds.contains(&known.0.cast_unsigned()));
    }

    /// Watches `fd` if it has `O_DIRECT`, unless it is a pipe, where that flag means packets.
    pub fn check_direct(&mut self, fd: i32) {
        let is_pipe = |mode| FileType::from_raw_mode(mode) == FileType::Fifo;
        if fcntl_getfl(descriptor(fd)).is_ok_and(|flags| flags.contains(OFlags::DIRECT))
            && fstat(descriptor(fd)).is_ok_and(|status| !is_pipe(status.st_mode))
        {
            self.set(fd, Some(Watch::Direct));
        }
    }

    /// Those of a child, in which the files of `/proc` are still about its parent.
    pub fn for_child(&self) -> Self {
        let inherit = |(fd, watch): &(i32, Watch)| match watch {
            Watch::Text(_) => None,
            Watch::OwnMemory | Watch::ForeignMemory => Some((*fd, Watch::ForeignMemory)),
            Watch::Direct => Some((*fd, Watch::Direct)),
        };
        Self(self.0.iter().filter_map(inherit).collect())
    }
}
