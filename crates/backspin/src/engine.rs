//! The engine's executable, which is built with this package and carried inside it.

use crate::error::{Error, Kind};
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;

static ENGINE: &[u8] = include_bytes!(env!("BACKSPIN_ENGINE"));

/// The engine as a file that nobody can change, and that is closed on exec.
pub fn executable() -> Result<OwnedFd, Error> {
    load().map_err(|error| {
        let hint = match error.kind() {
            io::ErrorKind::FileTooLarge => "the limit on file size counts it; raise `ulimit -f`",
            _ => "it runs from a memfd, which the sysctl vm.memfd_noexec must allow",
        };
        Error::new(Kind::Failed, format!("can't load the engine: {error}")).hint(hint)
    })
}

fn load() -> io::Result<OwnedFd> {
    // Writing past this limit would kill us.
    if getrlimit(Resource::Fsize).current.is_some_and(|limit| limit < ENGINE.len() as u64) {
        return Err(Errno::FBIG.into());
    }
    let create = |flags| {
        memfd_create(c"backspin-engine", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING | flags)
    };
    let mut file = File::from(match create(MemfdFlags::EXEC) {
        // Before Linux 6.3 the flag is unknown, and every memfd is executable.
        Err(Errno::INVAL) => create(MemfdFlags::empty())?,
        created => created?,
    });
    file.write_all(ENGINE)?;
    fcntl_add_seals(
        &file,
        SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK | SealFlags::SEAL,
    )?;
    Ok(file.into())
}
