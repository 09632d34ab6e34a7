//! Calls on paths, and the names in `/proc` under which the engine would show instead of the guest.

use super::{Call, plain};
use crate::live::descriptors::PROGRAM_SLOT;
use crate::live::host::kernel;
use crate::live::procfs::{self, lists_own_descriptors, own_thread};
use crate::live::watched::{View, Watch};
use crate::process::{checked, descriptor};
use alloc::rc::Rc;
use alloc::vec::Vec;
use alloc::{format, vec};
use core::cell::RefCell;
use linux::calls::Arg;
use linux_raw_sys::general::{
    __NR_getdents64, __NR_symlink, __NR_symlinkat, AT_FDCWD, O_ACCMODE, O_DIRECT, O_PATH, O_RDONLY,
};
use machine::layout::index;
use rustix::fd::{AsRawFd, BorrowedFd};
use rustix::fs::{CWD, PROC_SUPER_MAGIC, fstatfs};

/// The first path that a call names.
struct Path<'a> {
    argument: usize,
    start: BorrowedFd<'static>,
    /// Up to and including the last slash.
    folder: &'a [u8],
    name: &'a [u8],
}

impl<'a> Path<'a> {
    fn of(call: &'a Call) -> Option<Self> {
        let (argument, path) = call.path()?;
        let (folder, name) =
            path.split_at(path.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1));
        let start = match argument
            .checked_sub(1)
            .map(|before| (call.row.map(|row| row.args[before]), call.int(before)))
        {
            Some((Some(Arg::DirFd), fd)) if fd != AT_FDCWD => descriptor(fd),
            _ => CWD,
        };
        Some(Self { argument, start, folder, name })
    }
}

fn is_hidden(call: &Call, name: &[u8]) -> bool {
    let fd = str::from_utf8(name).ok().and_then(|name| name.parse().ok());
    fd.is_some_and(|fd| call.task.process.borrow().hidden.range().contains(&fd))
}

fn is_in_proc(fd: i32) -> bool {
    fstatfs(descriptor(fd)).is_ok_and(|system| system.f_type == PROC_SUPER_MAGIC)
}

/// Gives the kernel another path if the guest's would lead to the engine. The link `exe` becomes
/// the link to our descriptor of the program, which behaves the same even once that has no name.
pub fn divert(call: &mut Call) {
    let Some(Path { argument, start, folder, name }) = Path::of(call) else { return };
    let name = match name {
        // The first argument of these is only text.
        _ if matches!(call.number, __NR_symlink | __NR_symlinkat) => return,
        b"exe" if own_thread(start, folder).is_some() => {
            format!("fd/{}\0", call.task.process.borrow().hidden.get(PROGRAM_SLOT).as_raw_fd())
        }
        _ if is_hidden(call, name) && lists_own_descriptors(start, folder) => "closed\0".into(),
        _ => return,
    };
    call.task.buffers.path = [folder, name.as_bytes()].concat();
    call.args[argument] = call.task.buffers.path.as_ptr() as u64;
}

pub fn open(call: &mut Call) -> Option<()> {
    let flags = call.open_flags().unwrap_or(0);
    let Ok(fd @ 0..) = i32::try_from(plain::make(call)?) else { return Some(()) };
    if flags & O_PATH != 0 {
        return Some(());
    }
    let watch = Path::of(call).and_then(|path| watch(&path, fd));
    let mut process = call.task.process.borrow_mut();
    process.watched.set(fd, watch);
    if flags & O_DIRECT != 0 {
        process.watched.check_direct(fd);
    }
    if flags & O_ACCMODE != O_RDONLY {
        process.streams.opened(fd, call.path().map_or(&[], |(_, path)| path));
    }
    Some(())
}

/// Why `fd`, just opened by `path`, must be watched.
fn watch(path: &Path, fd: i32) -> Option<Watch> {
    let thread = || own_thread(path.start, path.folder);
    if path.name == b"mem" && is_in_proc(fd) {
        return Some(thread().map_or(Watch::ForeignMemory, |_| Watch::OwnMemory));
    }
    let file = procfs::File::named(path.name).filter(|_| is_in_proc(fd))?;
    Some(Watch::Text(Rc::new(RefCell::new(View { file, tid: thread()?, text: None, position: 0 }))))
}

/// Lists a folder, leaving the engine's descriptors out if it lists this process's.
pub fn getdents(call: &mut Call) -> Option<()> {
    let name_offset = if call.number == __NR_getdents64 { 19 } else { 18 };
    if call.args[1] == 0
        || !is_in_proc(call.int(0))
        || !lists_own_descriptors(descriptor(call.int(0)), b"")
    {
        return plain::make(call).map(drop);
    }
    let (mut read, mut shown) =
        (vec![0u8; (call.int(2).cast_unsigned() as usize).min(1 << 16)], Vec::new());
    while shown.is_empty() {
        let args = [call.args[0], read.as_mut_ptr() as u64, read.len() as u64];
        let mut entries = match checked(kernel::call(call.number, &args)) {
            Ok(0) => break,
            Ok(length) => &read[..index(length)],
            Err(error) => return call.fail(error),
        };
        while let Some(&[low, high]) = entries.get(16..18) {
            let entry = entries.split_off(..usize::from(u16::from_le_bytes([low, high])))?;
            if !is_hidden(call, entry[name_offset..].split(|&byte| byte == 0).next()?) {
                shown.extend_from_slice(entry);
            }
        }
    }
    call.answer((shown.len() as u64).cast_signed(), &[(call.args[1], &shown)])
}
