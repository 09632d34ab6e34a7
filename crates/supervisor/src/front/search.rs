//! Finds a command as a shell does.

use crate::Error;
use rustix::fs::{Access, AtFlags, CWD, accessat};
use rustix::io::Errno;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// The file that `command` names, given the value of `PATH`.
pub fn find(command: &OsStr, search: Option<&OsStr>) -> Result<PathBuf, Error> {
    let not_found = || Error::NotFound(command.to_owned());
    if command.as_bytes().contains(&b'/') {
        return match check(command.as_ref()) {
            Ok(()) => Ok(command.into()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(not_found()),
            Err(error) => Err(Error::NotExecutable(command.into(), error)),
        };
    }
    let mut refused = None;
    for folder in env::split_paths(search.unwrap_or(DEFAULT_PATH.as_ref())) {
        let folder = if folder.as_os_str().is_empty() { ".".into() } else { folder };
        let path = folder.join(command);
        match check(&path) {
            Ok(()) => return Ok(path),
            Err(error) if refused.is_none() && path.is_file() => {
                refused = Some(Error::NotExecutable(path, error));
            }
            Err(_) => {}
        }
    }
    Err(refused.unwrap_or_else(not_found))
}

fn check(path: &Path) -> io::Result<()> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(if metadata.is_dir() { Errno::ISDIR } else { Errno::ACCESS }.into());
    }
    Ok(accessat(CWD, path, Access::EXEC_OK, AtFlags::EACCESS)?)
}
