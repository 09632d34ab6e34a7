//! Chunks: the compressed files that checkpoints are made of, each named by its hash.

use super::error::{Error, Problem, Result};
use super::{Archive, CHUNKS, Object, Recording, chunk_path, frame, log};
use crate::process::ContentId;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

/// Pages are compressed once and kept for long, so they get more effort than a log does.
const LEVEL: i32 = 1;
/// The most that one holds. As an image, this is room for 256 GB of pages with no two neighbours.
pub const MAX_LENGTH: usize = 1 << 30;

/// A chunk that is not stored yet.
pub struct Packed(Vec<u8>);

impl Packed {
    pub fn new(folder: &Path, bytes: &[u8]) -> Result<Self> {
        zstd::bulk::compress(bytes, LEVEL).map(Self).map_err(Error::writing(&folder.join(CHUNKS)))
    }

    pub fn length(&self) -> u64 {
        self.0.len() as u64
    }

    pub fn id(&self) -> ContentId {
        ContentId(blake3::hash(&self.0).into())
    }

    /// Puts it in the recording in `folder`, as `id`. It is on the disk first if it `is_synced`.
    pub fn store(&self, folder: &Path, id: ContentId, is_synced: bool) -> Result<()> {
        let (draft, path) = (folder.join(CHUNKS).join("incoming"), chunk_path(folder, id));
        let write = || {
            let mut file = File::options().write(true).create_new(true).mode(0o400).open(&draft)?;
            file.write_all(&self.0)?;
            if is_synced {
                file.sync_data()?;
            }
            fs::rename(&draft, &path)
        };
        write().inspect_err(|_| drop(fs::remove_file(&draft))).map_err(Error::writing(&path))
    }
}

/// Checks a chunk that holds up to `limit` bytes, and gives it as it is stored.
pub fn read_packed(folder: &Path, id: ContentId, limit: usize) -> Result<Vec<u8>> {
    let (path, mut packed) = (chunk_path(folder, id), Packed(Vec::new()));
    let most = zstd::zstd_safe::compress_bound(limit) as u64;
    frame::open(&path)?.0.take(most).read_to_end(&mut packed.0).map_err(Error::reading(&path))?;
    if packed.id() != id {
        return Err(Problem::Damaged("its content doesn't match its checksum".into()).at(&path));
    }
    Ok(packed.0)
}

/// How many bytes a chunk claims to hold.
pub fn length(folder: &Path, id: ContentId) -> Result<u64> {
    let path = chunk_path(folder, id);
    let length = frame::content_length(&frame::open(&path)?.0, 0);
    length.filter(|&length| length <= MAX_LENGTH as u64).ok_or_else(|| undecompressable(&path))
}

fn undecompressable(path: &Path) -> Error {
    Problem::Damaged("it can't be decompressed".into()).at(path)
}

impl Recording {
    /// Checks a chunk, and gives what it holds, which may be up to `limit` bytes.
    pub fn read_chunk(&self, id: ContentId, limit: usize) -> Result<Vec<u8>> {
        read(&self.folder, self.archive.as_deref(), id, limit)
    }
}

/// The same for the recording at `path`.
pub fn read(
    path: &Path,
    archive: Option<&dyn Archive>,
    id: ContentId,
    limit: usize,
) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let Some(archive) = archive else {
        let is_whole = log::decompress(&read_packed(path, id, limit)?, limit, &mut bytes);
        return is_whole.then_some(bytes).ok_or_else(|| undecompressable(&chunk_path(path, id)));
    };
    while archive.read(Object::Chunk(id), bytes.len() as u64, &mut bytes)? {
        if bytes.len() > limit {
            return Err(Problem::Limit(format!("a chunk holds more than {limit} bytes")).at(path));
        }
    }
    Ok(bytes)
}
