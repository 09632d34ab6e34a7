//! Opening files, and the files of `/proc/self` in which the engine would show instead of the guest.

use super::{Call, plain};
use crate::live::host::kernel;
use crate::live::task;
use crate::process::{checked, descriptor, failure};
use alloc::vec::Vec;
use alloc::{format, vec};
use linux_raw_sys::general::{
    __NR_creat, __NR_getdents64, __NR_newfstatat, __NR_open, __NR_openat, __NR_statx,
    AT_SYMLINK_NOFOLLOW, O_ACCMODE, O_CLOEXEC, O_RDONLY,
};
use machine::host::memory;
use machine::layout::index;
use rustix::fd::IntoRawFd;
use rustix::fs::{self, MemfdFlags, PROC_SUPER_MAGIC};
use rustix::io::{Errno, pwrite};

/// The rest of `path`, if it leads into this process's folder of `/proc`.
fn own(path: &[u8]) -> Option<&[u8]> {
    let path = path.strip_prefix(b"/proc/")?;
    let (folder, rest) = path.split_at(path.iter().position(|&byte| byte == b'/')?);
    (matches!(folder, b"self" | b"thread-self") || folder == format!("{}", task::pid()).as_bytes())
        .then(|| &rest[1..])
}

fn names(call: &Call, file: &[u8]) -> bool {
    call.path().is_some_and(|(_, path)| own(path) == Some(file))
}

/// The path of the guest's executable, if the call names it as `/proc/self/exe`.
pub fn executable(call: &Call) -> Option<Vec<u8>> {
    names(call, b"exe").then(|| call.turn.identity.program.clone())
}

/// Makes a call that follows links, with the guest's executable in place of the engine's.
fn follow(call: &mut Call) -> Option<i64> {
    let mut path = executable(call);
    if let Some((path, (argument, _))) = path.as_mut().zip(call.path()) {
        path.push(0);
        call.args[argument] = path.as_ptr() as u64;
    }
    plain::make(call)
}

pub fn open(call: &mut Call) -> Option<()> {
    let flags = match call.number {
        __NR_open => call.args[1],
        __NR_openat => call.args[2],
        __NR_creat => O_ACCMODE.into(),
        _ => memory::word(call.args[2]).unwrap_or(0),
    };
    let writes = flags & u64::from(O_ACCMODE) != u64::from(O_RDONLY);
    if !writes && names(call, b"auxv") {
        let result = copy(&call.turn.layout.auxv, flags & u64::from(O_CLOEXEC) != 0);
        return call.finish(result.map_or_else(failure, i64::from));
    }
    if let Ok(fd @ 0..) = i32::try_from(follow(call)?)
        && writes
    {
        call.task
            .process
            .borrow_mut()
            .streams
            .opened(fd, call.path().map_or(&[], |(_, path)| path));
    }
    Some(())
}

/// A descriptor from which `bytes` can be read.
fn copy(bytes: &[u8], close_on_exec: bool) -> Result<i32, Errno> {
    let file = fs::memfd_create(
        c"proc",
        if close_on_exec { MemfdFlags::CLOEXEC } else { MemfdFlags::empty() },
    )?;
    pwrite(&file, bytes, 0)?;
    Ok(file.into_raw_fd())
}

pub fn stat(call: &mut Call) -> Option<()> {
    let flags = match call.number {
        __NR_newfstatat => call.int(3),
        __NR_statx => call.int(2),
        _ => 0,
    };
    if flags.cast_unsigned() & AT_SYMLINK_NOFOLLOW == 0 { follow(call) } else { plain::make(call) }
        .map(drop)
}

pub fn readlink(call: &mut Call) -> Option<()> {
    let Some((path, (argument, _))) = executable(call).zip(call.path()) else {
        return plain::make(call).map(drop);
    };
    match (call.args[argument + 1], usize::try_from(call.int(argument + 2))) {
        (0, Ok(1..)) => call.fail(Errno::FAULT),
        (buffer, Ok(size @ 1..)) => {
            let link = &path[..size.min(path.len())];
            call.answer((link.len() as u64).cast_signed(), &[(buffer, link)])
        }
        _ => call.fail(Errno::INVAL),
    }
}

/// Lists a folder, leaving the engine's descriptors out if it is `/proc/self/fd`.
pub fn getdents(call: &mut Call) -> Option<()> {
    const NAME: usize = 19;
    let folder = descriptor(call.int(0));
    let is_own = fs::fstatfs(folder).is_ok_and(|system| system.f_type == PROC_SUPER_MAGIC)
        && fs::readlink(format!("/proc/self/fd/{}", call.int(0)), Vec::new()).is_ok_and(|path| {
            own(path.as_bytes())
                .is_some_and(|rest| rest.ends_with(b"fd") || rest.ends_with(b"fdinfo"))
        });
    if !is_own || call.args[1] == 0 {
        return plain::make(call).map(drop);
    }
    let hidden = call.task.process.borrow().hidden.range();
    let (mut read, mut shown) =
        (vec![0u8; (call.int(2).cast_unsigned() as usize).min(1 << 16)], Vec::new());
    while shown.is_empty() {
        let args = [call.args[0], read.as_mut_ptr() as u64, read.len() as u64];
        let mut entries = match checked(kernel::call(__NR_getdents64, &args)) {
            Ok(0) => break,
            Ok(length) => &read[..index(length)],
            Err(error) => return call.fail(error),
        };
        while let Some(&[low, high]) = entries.get(16..18) {
            let entry = entries.split_off(..usize::from(u16::from_le_bytes([low, high])))?;
            let name = entry[NAME..]
                .split(|&byte| byte == 0)
                .next()
                .and_then(|name| str::from_utf8(name).ok());
            if !name.and_then(|name| name.parse().ok()).is_some_and(|fd| hidden.contains(&fd)) {
                shown.extend_from_slice(entry);
            }
        }
    }
    call.answer((shown.len() as u64).cast_signed(), &[(call.args[1], &shown)])
}
