//! An incident in a store as a recording, whose chunks are fetched as they are needed.

use crate::Id;
use crate::documents::{CHUNK, Manifest, chunk_hash, chunk_key, hash_in};
use crate::error::Error;
use crate::store::Store;
use pack::{Identities, OpenFiles};
use recording::folder::{Archive, Error as FileError, Object, Problem, Recording, Result, Sizes};
use recording::process::ContentId;
use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::{fmt, io};

/// The most bytes of chunks that are kept after they have been read.
const CACHED: usize = 256 << 20;

/// A chunk's name, and where it ends in its object.
type Placed = (Id, u64);

struct Remote {
    store: Arc<Store>,
    keys: Arc<Identities>,
    path: PathBuf,
    salt: String,
    objects: HashMap<Object, Vec<Placed>>,
    /// Oldest first.
    cache: Mutex<VecDeque<(Id, Arc<[u8]>)>>,
    files: OpenFiles,
}

/// `path` is what the user calls it.
pub fn open(
    store: &Arc<Store>,
    keys: &Arc<Identities>,
    path: PathBuf,
    manifest: Manifest,
) -> Result<Recording> {
    let Manifest { recording: id, journal, salt, objects } = manifest;
    let placed = |(part, chunks): (crate::documents::Part, Vec<(Id, u32)>)| {
        let chunks = chunks.into_iter().scan(0, |end, (name, length)| {
            *end += u64::from(length);
            Some((name, *end))
        });
        Some((part.object()?, chunks.collect()))
    };
    let objects = objects.into_iter().filter_map(placed).collect();
    let (store, keys, (cache, files)) = (Arc::clone(store), Arc::clone(keys), Default::default());
    let remote = Arc::new(Remote { store, keys, path, salt, objects, cache, files });
    let recording =
        Recording::archived(&remote.path, id, journal.into_iter().map(Ok), remote.clone())?;
    let has_length = |(content, length)| remote.length(Object::File(content)).ok() == Some(length);
    let is_whole = recording.objects().all(|object| remote.objects.contains_key(&object))
        && recording.stored_files().into_iter().all(has_length);
    is_whole.then_some(recording).ok_or_else(|| remote.lack())
}

impl Remote {
    fn lack(&self) -> FileError {
        Problem::Damaged("its objects are not those that its journal lists".into()).at(&self.path)
    }

    fn chunks(&self, object: Object) -> Result<&[Placed]> {
        self.objects.get(&object).map(Vec::as_slice).ok_or_else(|| self.lack())
    }

    fn length(&self, object: Object) -> Result<u64> {
        Ok(self.chunks(object)?.last().map_or(0, |it| it.1))
    }

    /// Chunk `index` of these, checked.
    fn fetch(&self, chunks: &[Placed], index: usize) -> Result<Vec<u8>> {
        let ((name, end), start) = (&chunks[index], chunks[..index].last().map_or(0, |it| it.1));
        let key = chunk_key(name.as_str());
        let path = self.store.path(&key);
        let bytes = self.store.unseal(&key, CHUNK, &self.keys).map_err(|error| match error {
            Error::Recording(error) => error,
            error => Problem::Read(io::Error::other(error)).at(&self.path),
        })?;
        let bytes = bytes.ok_or_else(|| Problem::Missing.at(&path))?;
        let is_right = bytes.len() as u64 == end - start
            && chunk_hash(&self.salt, &bytes).as_str() == hash_in(name.as_str());
        let mismatch =
            || Problem::Damaged("its content doesn't match its checksum".into()).at(&path);
        is_right.then_some(bytes).ok_or_else(mismatch)
    }

    fn load(&self, chunks: &[Placed], index: usize) -> Result<Arc<[u8]>> {
        let cache = || self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        let name = &chunks[index].0;
        if let Some((_, bytes)) = cache().iter().rfind(|it| it.0 == *name) {
            return Ok(Arc::clone(bytes));
        }
        let (bytes, mut cache) = (Arc::<[u8]>::from(self.fetch(chunks, index)?), cache());
        cache.push_back((name.clone(), Arc::clone(&bytes)));
        while cache.len() > 1024 || cache.iter().map(|it| it.1.len()).sum::<usize>() > CACHED {
            cache.pop_front();
        }
        Ok(bytes)
    }
}

impl Archive for Remote {
    fn read(&self, object: Object, offset: u64, into: &mut Vec<u8>) -> Result<bool> {
        let chunks = self.chunks(object)?;
        let index = chunks.partition_point(|it| it.1 <= offset);
        let Some(&(_, end)) = chunks.get(index) else { return Ok(false) };
        let bytes = self.load(chunks, index)?;
        let start =
            usize::try_from(end - offset).ok().and_then(|rest| bytes.len().checked_sub(rest));
        into.extend(&bytes[start.ok_or_else(|| self.lack())?..]);
        Ok(true)
    }

    fn write_file(&self, content: ContentId, target: &File, path: &Path) -> Result<()> {
        let (chunks, length) =
            (self.chunks(Object::File(content))?, self.length(Object::File(content))?);
        let parts = (0..chunks.len()).map(|index| self.fetch(chunks, index));
        pack::fill_file((&self.path, content, length), parts, target, path)
    }

    fn open_file(&self, content: ContentId) -> Result<File> {
        self.files.open(self, content, self.length(Object::File(content))?)
    }

    fn sizes(&self) -> Sizes {
        let mut sizes = Sizes { logs: 0, checkpoints: 0, files: 0 };
        for (object, chunks) in &self.objects {
            *match object {
                Object::Segment(..) => &mut sizes.logs,
                Object::Chunk(_) => &mut sizes.checkpoints,
                Object::File(_) => &mut sizes.files,
            } += chunks.last().map_or(0, |it| it.1);
        }
        sizes
    }
}

impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Remote").field(&self.path).finish()
    }
}
