//! Chunks: the compressed files that checkpoints are made of, each named by its hash.

use super::error::{Error, Problem, Result};
use super::{CHUNKS, chunk_path, frame, log};
use crate::process::ContentId;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

/// Pages are compressed once and kept for long, so they get more effort than a log does.
const LEVEL: i32 = 1;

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

/// Checks a chunk, and gives what it holds, which may be up to `limit` bytes.
pub fn read(folder: &Path, id: ContentId, limit: usize) -> Result<Vec<u8>> {
    let path = chunk_path(folder, id);
    let (mut packed, mut bytes) = (Vec::new(), Vec::new());
    let most = zstd::zstd_safe::compress_bound(limit) as u64;
    frame::open(&path)?.0.take(most).read_to_end(&mut packed).map_err(Error::reading(&path))?;
    let packed = Packed(packed);
    let evidence = if packed.id() != id {
        "its content doesn't match its checksum"
    } else if !log::decompress(&packed.0, limit, &mut bytes) {
        "it can't be decompressed"
    } else {
        return Ok(bytes);
    };
    Err(Problem::Damaged(evidence.into()).at(&path))
}
