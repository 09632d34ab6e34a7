//! A temporary folder that goes even if a signal ends us. What it holds may be large, and secret.

use crate::error::{Error, Kind};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{io, thread};

/// The folders that exist. The thread that ends us never lets go of it, so whatever fails for lack
/// of a folder waits in its `drop`, and reports nothing.
static FOLDERS: Mutex<Option<Vec<PathBuf>>> = Mutex::new(None);

pub struct Scratch(PathBuf);

impl Scratch {
    /// Makes one in the folder that is to hold `output`, where there is likely to be room.
    pub fn beside(output: &Path) -> Result<Self, Error> {
        let parent =
            output.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(".".as_ref());
        let make = || {
            let mut folders = FOLDERS.lock().unwrap_or_else(PoisonError::into_inner);
            if folders.is_none() {
                watch_signals()?;
            }
            let mut builder = tempfile::Builder::new();
            builder.prefix(".backspin-").permissions(Permissions::from_mode(0o700));
            let path = builder.tempdir_in(parent)?.keep();
            folders.get_or_insert_default().push(path.clone());
            Ok(Self(path))
        };
        make().map_err(|error: io::Error| {
            Error::new(
                Kind::Failed,
                format!("can't make a folder in {}: {error}", parent.display()),
            )
            .hint("check that it exists, is yours and has room")
        })
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let mut folders = FOLDERS.lock().unwrap_or_else(PoisonError::into_inner);
        folders.get_or_insert_default().retain(|path| *path != self.0);
        let _ = fs::remove_dir_all(&self.0);
    }
}

fn watch_signals() -> io::Result<()> {
    let ignored = ignored_signals();
    let endings = [SIGHUP, SIGINT, SIGQUIT, SIGTERM].into_iter();
    let mut signals = Signals::new(endings.filter(|signal| ignored >> (signal - 1) & 1 == 0))?;
    let watch = move || {
        let Some(signal) = signals.forever().next() else { return };
        let folders = FOLDERS.lock().unwrap_or_else(PoisonError::into_inner);
        for path in folders.iter().flatten() {
            // The main thread may still be adding to it.
            let is_refilled = |error: io::Error| error.kind() == io::ErrorKind::DirectoryNotEmpty;
            while fs::remove_dir_all(path).is_err_and(is_refilled) {}
        }
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    };
    thread::Builder::new().spawn(watch).map(drop)
}

/// The mask of those that our caller had us ignore, as `nohup` does.
fn ignored_signals() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()).unwrap_or(0)
}
