//! A guard's folder. Only the names below are ever touched, so it may hold other things too.

use crate::Error;
use fleet::agent::Outbox;
use recording::folder::{Home, is_recording_now};
use std::collections::HashSet;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{io, thread};

/// The folder of incidents, inside a guard's.
pub const INCIDENTS: &str = "incidents";
/// How long a guard waits for one that has just been killed to let go.
const PATIENCE: Duration = Duration::from_millis(1500);
const MAX_DEPTH: usize = 8;

/// What a recording in `windows` is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    /// The window of a run.
    Run,
    /// A copy of one, which is to become an incident.
    Case,
    /// A copy for `save`.
    Save,
}

impl Use {
    fn prefix(self) -> &'static str {
        match self {
            Self::Run => "run-",
            Self::Case => "case-",
            Self::Save => "save-",
        }
    }
}

pub struct Folder {
    pub path: PathBuf,
    /// It carries the guard's lock.
    handle: File,
}

impl Folder {
    /// Opens one that a guard has used.
    pub fn open(dir: &Path) -> Result<Self, Error> {
        let folder = Self::at(dir)?;
        if folder.windows().is_dir() { Ok(folder) } else { Err(Error::NotAGuard(dir.into())) }
    }

    fn at(dir: &Path) -> Result<Self, Error> {
        let open = || {
            let path = fs::canonicalize(dir)?;
            File::open(path.join(".")).map(|handle| Self { path, handle })
        };
        open().map_err(Error::system::<io::Error>(format!("open {}", dir.display())))
    }

    /// Makes it if need be, and takes it for this guard.
    pub fn take(dir: &Path) -> Result<Self, Error> {
        make(dir).map_err(Error::system(format!("make the folder {}", dir.display())))?;
        let (folder, began) = (Self::at(dir)?, Instant::now());
        while matches!(folder.handle.try_lock(), Err(TryLockError::WouldBlock))
            || folder.recordings(Use::Run).iter().any(|window| is_recording_now(window))
        {
            if began.elapsed() > PATIENCE {
                return Err(Error::InUse(dir.into()));
            }
            thread::sleep(Duration::from_millis(20));
        }
        match folder.prepare() {
            Err(error)
                if !matches!(
                    error.kind(),
                    io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded
                ) =>
            {
                Err(Error::System(format!("write in {}", dir.display()), error))
            }
            _ => Ok(folder),
        }
    }

    /// Makes the folders inside it.
    pub fn prepare(&self) -> io::Result<()> {
        make(&self.windows()).and_then(|()| make(&self.incidents()))?;
        Ok(rustix::fs::access(self.windows(), rustix::fs::Access::WRITE_OK)?)
    }

    /// Whether a guard has it.
    pub fn is_taken(&self) -> bool {
        File::open(&self.path)
            .is_ok_and(|it| matches!(it.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub fn lock(&self) -> BorrowedFd<'_> {
        self.handle.as_fd()
    }

    pub fn incidents(&self) -> PathBuf {
        self.path.join(INCIDENTS)
    }

    fn windows(&self) -> PathBuf {
        self.path.join("windows")
    }

    pub fn ledger(&self) -> PathBuf {
        self.path.join("ledger.json")
    }

    pub fn outbox(&self) -> Outbox {
        Outbox::at(self.path.join("fleet"))
    }

    /// The guard's socket, by a path that is short enough for an address.
    pub fn control(&self) -> PathBuf {
        let short = PathBuf::from(format!("/proc/self/fd/{}", self.handle.as_raw_fd()));
        if short.is_dir() { short } else { self.path.clone() }.join("control.sock")
    }

    /// Its recordings share their mapped files as those in a home do.
    pub fn home(&self) -> Home {
        Home::at(&self.windows())
    }

    /// A name for a new recording.
    pub fn new_recording(&self, purpose: Use) -> PathBuf {
        self.windows().join(format!("{}{}", purpose.prefix(), supervisor::host::now()))
    }

    /// Oldest first.
    pub fn recordings(&self, purpose: Use) -> Vec<PathBuf> {
        let dated = |path: PathBuf| {
            let time: u64 =
                path.file_name()?.to_str()?.strip_prefix(purpose.prefix())?.parse().ok()?;
            Some((time, path))
        };
        let entries = fs::read_dir(self.windows()).into_iter().flatten().flatten();
        let mut found: Vec<_> = entries.filter_map(|entry| dated(entry.path())).collect();
        found.sort();
        found.into_iter().map(|(_, path)| path).collect()
    }

    /// Deletes one of its recordings, and the mapped files that no other has.
    pub fn delete(&self, recording: &Path) {
        let _ = fs::remove_dir_all(recording);
        self.home().sweep();
    }

    /// The bytes that its incidents take, and that all of it takes.
    pub fn usage(&self) -> [u64; 2] {
        let mut seen = HashSet::new();
        let incidents = usage(&self.incidents(), &mut seen, 0);
        [
            incidents,
            incidents + usage(&self.windows(), &mut seen, 0) + usage(&self.ledger(), &mut seen, 0),
        ]
    }

    /// What all takes that is not shared with `window`.
    pub fn usage_beside(&self, window: Option<&Path>) -> u64 {
        let mut seen = HashSet::new();
        window.inspect(|window| _ = usage(window, &mut seen, 0));
        [self.incidents(), self.windows()].iter().map(|path| usage(path, &mut seen, 0)).sum()
    }

    /// What its incidents would take without those of these names, beside the `shared` files.
    pub fn usage_without(&self, names: &[String], shared: impl Iterator<Item = PathBuf>) -> u64 {
        let mut seen = shared.filter_map(|path| Some(fs::metadata(path).ok()?.ino())).collect();
        let entries = fs::read_dir(self.incidents()).into_iter().flatten().flatten();
        let left = entries.filter(|entry| !names.iter().any(|name| entry.file_name() == **name));
        left.map(|entry| usage(&entry.path(), &mut seen, 1)).sum()
    }
}

fn make(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

pub fn usage_of(recording: &Path) -> u64 {
    usage(recording, &mut HashSet::new(), 0)
}

/// A file with several names counts once.
fn usage(path: &Path, seen: &mut HashSet<u64>, depth: usize) -> u64 {
    let Some(file) = fs::symlink_metadata(path).ok().filter(|file| seen.insert(file.ino())) else {
        return 0;
    };
    let entries = (file.is_dir() && depth < MAX_DEPTH).then(|| fs::read_dir(path).ok()).flatten();
    let inside =
        entries.into_iter().flatten().flatten().map(|it| usage(&it.path(), seen, depth + 1));
    file.blocks() * 512 + inside.sum::<u64>()
}
