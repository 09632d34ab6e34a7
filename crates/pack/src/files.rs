//! Makes real files of the stored ones that an archive holds, since a replayer maps them.

use crate::error::{damaged, past_limit};
use recording::folder::{Archive, Error, Result};
use recording::process::ContentId;
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
use rustix::process::{Resource, getrlimit};
use std::collections::hash_map::{Entry, HashMap};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::{env, io};

/// Files that are opened are kept in memory up to this much in all, and past it in `$TMPDIR`.
const MAX_IN_MEMORY: u64 = 1 << 30;
/// Zeros of this length are left as a hole.
const HOLE: usize = 64 << 10;
const IN_MEMORY: &str = "a file in memory";

/// The files of an archive that have been opened, and how many bytes they have.
#[derive(Default)]
pub struct OpenFiles(Mutex<(HashMap<ContentId, File>, u64)>);

impl OpenFiles {
    /// Opens the file of `archive` that has this `content` and `length`.
    pub fn open(&self, archive: &dyn Archive, content: ContentId, length: u64) -> Result<File> {
        let (files, total) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Entry::Vacant(entry) = files.entry(content) {
            *total = total.saturating_add(length);
            entry.insert(extract(archive, content, *total <= MAX_IN_MEMORY)?);
        }
        // A duplicate shares its offset with the others, and so is second best.
        let file = &files[&content];
        let anew = File::open(format!("/proc/self/fd/{}", file.as_raw_fd()));
        anew.or_else(|_| file.try_clone()).map_err(Error::reading(IN_MEMORY.as_ref()))
    }
}

/// A copy that nobody can write to, since a replayer is given it.
fn extract(archive: &dyn Archive, content: ContentId, is_in_memory: bool) -> Result<File> {
    if is_in_memory {
        let path = Path::new(IN_MEMORY);
        let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
        let made = memfd_create(c"backspin-file", flags).map_err(io::Error::from);
        let file = File::from(made.map_err(Error::writing(path))?);
        archive.write_file(content, &file, path)?;
        let seals = SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK | SealFlags::SEAL;
        fcntl_add_seals(&file, seals).map_err(|it| Error::writing(path)(it.into()))?;
        return Ok(file);
    }
    let folder = env::temp_dir();
    let draft = tempfile::NamedTempFile::new_in(&folder).map_err(Error::writing(&folder))?;
    let file = File::open(draft.path()).map_err(Error::reading(draft.path()))?;
    archive.write_file(content, &draft.into_file(), &folder).map(|()| file)
}

/// Fills `target`, which is empty and is called `path`, with `parts`, and checks that they are the
/// file of this `content` and `length` that the archive at `source` claims to hold.
pub fn fill_file<P: AsRef<[u8]>>(
    (source, content, length): (&Path, ContentId, u64),
    parts: impl Iterator<Item = Result<P>>,
    target: &File,
    path: &Path,
) -> Result<()> {
    // Writing past this limit would kill us.
    if getrlimit(Resource::Fsize).current.is_some_and(|limit| limit < length) {
        return Err(past_limit(source, "a stored file is longer than `ulimit -f` allows"));
    }
    target.set_len(length).map_err(Error::writing(path))?;
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        let (bytes, start) = (part?, hasher.count());
        hasher.update(bytes.as_ref());
        for (run, offset) in bytes.as_ref().chunks(HOLE).zip((start..).step_by(HOLE)) {
            if run.iter().any(|&byte| byte != 0) {
                target.write_all_at(run, offset).map_err(Error::writing(path))?;
            }
        }
    }
    let mismatch = || damaged(source, "a stored file doesn't match its checksum");
    (hasher.finalize() == content.0).then_some(()).ok_or_else(mismatch)
}
