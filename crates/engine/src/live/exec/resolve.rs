//! Finds out what an `exec` would run, and fails as the kernel would.

use crate::live::descriptors::with_room;
use crate::live::host::kernel;
use crate::process::{checked, descriptor};
use alloc::string::String;
use alloc::vec::Vec;
use alloc::{format, vec};
use linux::exec::{self, Format, Header, Image};
use linux_raw_sys::general::{__NR_faccessat2, AT_EACCESS, AT_EMPTY_PATH, PATH_MAX, X_OK};
use machine::layout::{self, index};
use rustix::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use rustix::fs::{self, Access, AtFlags, CWD, FileType, Mode, OFlags};
use rustix::io::{self, Errno, FdFlags, pread};

/// How many scripts may lie between an `exec` and a binary.
const MAX_SCRIPTS: usize = 5;

/// The file that an `exec` names.
pub struct Named<'a> {
    /// The folder that `path` starts from, or the file itself if that is empty.
    pub folder: Option<i32>,
    pub path: &'a [u8],
    pub follows_link: bool,
}

/// A program that can be recorded.
pub struct Resolved {
    /// The binary, and its ELF interpreter if it has one.
    pub files: Vec<OwnedFd>,
    /// The name by which it was started.
    pub name: Vec<u8>,
    /// If it was a script, what takes the place of the first argument.
    pub first_args: Vec<Vec<u8>>,
}

pub enum Problem {
    /// The kernel would fail with this.
    Error(Errno),
    /// The kernel may well run it, but we can't, for this reason.
    Unrecordable(String),
}

impl From<Errno> for Problem {
    fn from(error: Errno) -> Self {
        Self::Error(error)
    }
}

type Result<T> = core::result::Result<T, Problem>;

impl Named<'_> {
    /// What the kernel calls it, and gives to a script's interpreter.
    pub fn name(&self) -> Vec<u8> {
        match self.folder.filter(|_| !self.path.starts_with(b"/")) {
            None => self.path.into(),
            Some(fd) if self.path.is_empty() => format!("/dev/fd/{fd}").into(),
            Some(fd) => [format!("/dev/fd/{fd}/").as_bytes(), self.path].concat(),
        }
    }

    /// Whether an interpreter could not open it by its name.
    fn closes_on_exec(&self) -> bool {
        let flags = self
            .folder
            .filter(|_| !self.path.starts_with(b"/"))
            .map(|fd| io::fcntl_getfd(descriptor(fd)));
        flags.is_some_and(|flags| flags.is_ok_and(|flags| flags.contains(FdFlags::CLOEXEC)))
    }

    fn open(&self) -> Result<OwnedFd> {
        match self.folder {
            Some(fd) if self.path.is_empty() => {
                io::fcntl_getfd(descriptor(fd))?;
                match open(CWD, format!("/proc/thread-self/fd/{fd}").as_bytes(), true) {
                    Err(Problem::Error(Errno::NOENT)) => duplicate(descriptor(fd)),
                    opened => opened,
                }
            }
            folder => open(folder.map_or(CWD, descriptor), self.path, self.follows_link),
        }
    }
}

pub fn resolve(named: &Named) -> Result<Resolved> {
    let name = named.name();
    let (mut file, mut path, mut first_args) = (named.open()?, name.clone(), Vec::new());
    for _ in 0..=MAX_SCRIPTS {
        let mut start = [0; 256];
        let length = pread(&file, &mut start, 0)?;
        match exec::identify(&start[..length]) {
            Format::Elf(header) => {
                return Ok(Resolved { files: binary(file, &header)?, name, first_args });
            }
            Format::Foreign(what) => return Err(Problem::Unrecordable(format!("it is {what}"))),
            // Shells run such text themselves. Other formats may be registered with the kernel.
            Format::Unknown if !start[..length].contains(&0) => return Err(Errno::NOEXEC.into()),
            Format::Unknown => {
                return Err(Problem::Unrecordable("it is not an x86-64 ELF program".into()));
            }
            Format::Script { .. } if named.closes_on_exec() => return Err(Errno::NOENT.into()),
            Format::Script { interpreter, argument } => {
                let script = core::mem::replace(&mut path, interpreter.into());
                let added = [Some(path.clone()), argument.map(Vec::from), Some(script)];
                first_args.splice(..first_args.len().min(1), added.into_iter().flatten());
                file = open(CWD, interpreter, true)?;
            }
        }
    }
    Err(Errno::LOOP.into())
}

fn open(folder: BorrowedFd, path: &[u8], follows_link: bool) -> Result<OwnedFd> {
    let flags = if follows_link { AtFlags::empty() } else { AtFlags::SYMLINK_NOFOLLOW };
    match FileType::from_raw_mode(fs::statat(folder, path, flags)?.st_mode) {
        FileType::RegularFile => fs::accessat(folder, path, Access::EXEC_OK, AtFlags::EACCESS)?,
        FileType::Symlink => return Err(Errno::LOOP.into()),
        _ => return Err(Errno::ACCESS.into()),
    }
    with_room(|| fs::openat(folder, path, OFlags::CLOEXEC | OFlags::NONBLOCK, Mode::empty()))
        .map_err(|error| {
            Problem::Unrecordable(format!("it can't be read: {}", crate::process::reason(error)))
        })
}

/// Takes an open file as it is, where there is no `/proc` to open it anew.
fn duplicate(file: BorrowedFd) -> Result<OwnedFd> {
    if FileType::from_raw_mode(fs::fstat(file)?.st_mode) != FileType::RegularFile {
        return Err(Errno::ACCESS.into());
    }
    let (fd, flags) = (file.as_raw_fd().cast_unsigned(), AT_EACCESS | AT_EMPTY_PATH);
    let args = [fd.into(), c"".as_ptr() as u64, X_OK.into(), flags.into()];
    checked(kernel::call(__NR_faccessat2, &args))?;
    if fs::fcntl_getfl(file)?.contains(OFlags::PATH) {
        return Err(Problem::Unrecordable("it can't be read without /proc".into()));
    }
    Ok(with_room(|| io::fcntl_dupfd_cloexec(file, 0))?)
}

/// The files that make up the binary in `file`.
fn binary(file: OwnedFd, header: &Header) -> Result<Vec<OwnedFd>> {
    let image = image(file.as_fd(), header)?;
    let mode = Mode::from_raw_mode(fs::fstat(&file)?.st_mode);
    let obstacle = if mode.contains(Mode::SUID) {
        Some("it is setuid")
    } else if mode.contains(Mode::SGID | Mode::XGRP) {
        Some("it is setgid")
    } else if fs::fgetxattr(&file, c"security.capability", &mut [0u8; 0]).is_ok() {
        Some("it has file capabilities")
    } else if !header.relocatable && layout::is_reserved(&image.span) {
        Some("it must be loaded at addresses that backspin uses")
    } else {
        None
    };
    if let Some(obstacle) = obstacle {
        return Err(Problem::Unrecordable(obstacle.into()));
    }
    let Some((offset, size)) = image.interpreter else { return Ok(vec![file]) };
    let mut path = vec![0; index(size.min(PATH_MAX.into()))];
    if pread(&file, &mut path, offset)? as u64 != size || size < 2 || path.last() != Some(&0) {
        return Err(Errno::NOEXEC.into());
    }
    let interpreter = open(CWD, path.split(|&byte| byte == 0).next().unwrap_or_default(), true)?;
    elf(interpreter.as_fd()).map_err(|_| Errno::LIBBAD)?;
    Ok(vec![file, interpreter])
}

/// What is to be loaded from an ELF file.
pub fn elf(file: BorrowedFd) -> io::Result<(Header, Image)> {
    let mut start = [0; 64];
    let length = pread(file, &mut start, 0)?;
    let Format::Elf(header) = exec::identify(&start[..length]) else { return Err(Errno::NOEXEC) };
    image(file, &header).map(|image| (header, image))
}

fn image(file: BorrowedFd, header: &Header) -> io::Result<Image> {
    let mut table = vec![0; header.table_size()];
    let whole = pread(file, &mut table, header.table_offset) == Ok(header.table_size());
    Image::parse(header, &table).filter(|_| whole).ok_or(Errno::NOEXEC)
}
