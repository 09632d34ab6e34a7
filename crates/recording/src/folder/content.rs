//! Mapped files, stored once by content.
//!
//! A recording's copy is a hard link to the same inode as the home's store has, where the file
//! system allows. It is never a link to the original, which may be rewritten in place.

use super::error::{Error, Problem, Result};
use super::{FILES, content_name, content_path, frame};
use crate::process::ContentId;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

/// Small enough to stay in the cache between being read and being hashed.
const CHUNK: usize = 128 << 10;

/// Reads a whole file without moving its offset, showing each chunk to `each`.
fn read_all(
    file: &File,
    mut each: impl FnMut(&[u8], u64) -> io::Result<()>,
) -> io::Result<(ContentId, u64)> {
    // A file that keeps growing must not keep us reading.
    let end = file.metadata()?.len();
    let mut hasher = blake3::Hasher::new();
    let mut chunk = vec![0; CHUNK];
    let mut offset = 0;
    while offset < end {
        let length = match file.read_at(&mut chunk, offset) {
            Ok(0) => break,
            Ok(length) => length,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Err(error) => return Err(error),
        };
        hasher.update(&chunk[..length]);
        each(&chunk[..length], offset)?;
        offset += length as u64;
    }
    Ok((ContentId(hasher.finalize().into()), offset))
}

fn hash(file: &File) -> io::Result<(ContentId, u64)> {
    read_all(file, |_, _| Ok(()))
}

/// The name that `file` would be stored by, if it can be read.
pub fn identify(file: &File) -> Option<ContentId> {
    hash(file).ok().map(|(content, _)| content)
}

/// Fails unless the file at `path` holds `content`.
pub fn check(path: &Path, content: ContentId) -> Result<()> {
    let (file, _) = frame::open(path)?;
    if hash(&file).map_err(Error::reading(path))?.0 != content {
        return Err(Problem::Damaged("its content doesn't match its checksum".into()).at(path));
    }
    Ok(())
}

/// What became of a file that was to be stored.
pub enum Added {
    Unreadable,
    Known(ContentId),
    New(ContentId, u64),
}

/// Puts what `source` holds into the recording in `folder`, sharing it through `store`.
pub fn add(folder: &Path, store: Option<&Path>, source: &File) -> Result<Added> {
    let Ok((content, length)) = hash(source) else { return Ok(Added::Unreadable) };
    let path = content_path(folder, content);
    if path.exists() {
        return Ok(Added::Known(content));
    }
    if let Some(shared) = store.map(|store| store.join(content_name(content)))
        && fs::hard_link(&shared, &path).is_ok()
    {
        if check(&path, content).is_ok() {
            return Ok(Added::New(content, length));
        }
        let _ = fs::remove_file(&shared);
        fs::remove_file(&path).map_err(Error::writing(&path))?;
    }

    // The copy is named by its own hash, since the source may have changed meanwhile.
    let incoming = folder.join(FILES).join("incoming");
    let (content, length) = copy(source, &incoming).map_err(|error| {
        let _ = fs::remove_file(&incoming);
        Problem::Write(error).at(&path)
    })?;
    let path = content_path(folder, content);
    if path.exists() {
        fs::remove_file(&incoming).map_err(Error::writing(&incoming))?;
        return Ok(Added::Known(content));
    }
    fs::rename(&incoming, &path).map_err(Error::writing(&path))?;
    if let Some(store) = store {
        // Sharing only saves room, and can't be had across file systems.
        let _ = fs::hard_link(&path, store.join(content_name(content)));
    }
    Ok(Added::New(content, length))
}

fn copy(source: &File, path: &Path) -> io::Result<(ContentId, u64)> {
    let target = File::options().read(true).write(true).create_new(true).mode(0o400).open(path)?;
    if rustix::fs::ioctl_ficlone(&target, source).is_ok() {
        return hash(&target);
    }
    // Zeros are left as holes, so that a sparse file stays one.
    let (content, length) = read_all(source, |chunk, offset| {
        if chunk.iter().all(|&byte| byte == 0) {
            Ok(())
        } else {
            target.write_all_at(chunk, offset)
        }
    })?;
    target.set_len(length)?;
    Ok((content, length))
}
