//! A linked pack as a recording.

use crate::error::{damaged, past_limit};
use crate::index::stored_length;
use crate::item::{Item, Linked, within};
use crate::journal::Records;
use crate::name::Name;
use recording::folder::{Archive, Error, Object, Recording, Result, Sizes};
use recording::process::ContentId;
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
use rustix::process::{Resource, getrlimit};
use std::collections::hash_map::{Entry, HashMap};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::{env, fmt, io};

/// Files that are opened are kept in memory up to this much in all, and past it in `$TMPDIR`.
const MAX_IN_MEMORY: u64 = 1 << 30;
/// Zeros of this length are left as a hole.
const HOLE: usize = 64 << 10;

struct Pack {
    linked: Arc<Linked>,
    items: HashMap<Object, Item>,
    /// The files that have been opened, and how many bytes they have.
    opened: Mutex<(HashMap<ContentId, File>, u64)>,
}

pub fn open(linked: &Arc<Linked>) -> Result<Recording> {
    let (path, index) = (&linked.container.path, &linked.container.index);
    let items = index.objects.iter().filter_map(|it| Item::in_pack(linked, it.name));
    let items = items.filter(|it| it.name == Name::new(index.recording, it.name.object));
    let items = items.map(|item| (item.name.object, item)).collect();
    let pack = Arc::new(Pack { linked: Arc::clone(linked), items, opened: Mutex::default() });

    let records = Records::of(&linked.container);
    let recording = Recording::archived(path, index.recording, records, pack.clone())?;

    let length = |content| pack.items.get(&Object::File(content)).map(Item::length);
    let is_whole = recording.objects().count() == index.objects.len()
        && recording.objects().all(|object| pack.items.contains_key(&object))
        && recording.stored_files().into_iter().all(|it| length(it.0) == Some(it.1));
    is_whole
        .then_some(recording)
        .ok_or_else(|| damaged(path, "its objects are not those that its journal lists"))
}

impl Pack {
    fn path(&self) -> &Path {
        &self.linked.container.path
    }

    fn item(&self, object: Object) -> Result<&Item> {
        let item = self.items.get(&object);
        item.ok_or_else(|| damaged(self.path(), "it lacks a file that its log names"))
    }

    /// A copy that nobody can write to, since a replayer is given it.
    fn extract(&self, content: ContentId, is_in_memory: bool) -> Result<File> {
        if is_in_memory {
            let path = Path::new("a file in memory");
            let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
            let made = memfd_create(c"backspin-file", flags).map_err(io::Error::from);
            let file = File::from(made.map_err(Error::writing(path))?);
            self.write_file(content, &file, path)?;
            let seals = SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK | SealFlags::SEAL;
            fcntl_add_seals(&file, seals).map_err(|it| Error::writing(path)(it.into()))?;
            return Ok(file);
        }
        let folder = env::temp_dir();
        let draft = tempfile::NamedTempFile::new_in(&folder).map_err(Error::writing(&folder))?;
        let file = File::open(draft.path()).map_err(Error::reading(draft.path()))?;
        self.write_file(content, &draft.into_file(), &folder).map(|()| file)
    }
}

impl Archive for Pack {
    fn read(&self, object: Object, offset: u64, into: &mut Vec<u8>) -> Result<bool> {
        let item = self.item(object)?;
        if offset >= item.length() {
            return Ok(false);
        }
        let block = item.block_at(offset);
        into.extend(&item.load(block)?[within(offset - item.range(block).start)..]);
        Ok(true)
    }

    fn write_file(&self, content: ContentId, target: &File, path: &Path) -> Result<()> {
        let item = self.item(Object::File(content))?;
        // Writing past this limit would kill us.
        if getrlimit(Resource::Fsize).current.is_some_and(|limit| limit < item.length()) {
            return Err(past_limit(self.path(), "a stored file is longer than `ulimit -f` allows"));
        }
        target.set_len(item.length()).map_err(Error::writing(path))?;
        let mut hasher = blake3::Hasher::new();
        for block in 0..item.blocks() {
            let bytes = item.load(block)?;
            hasher.update(&bytes);
            for (part, offset) in bytes.chunks(HOLE).zip(item.range(block).step_by(HOLE)) {
                if part.iter().any(|&byte| byte != 0) {
                    target.write_all_at(part, offset).map_err(Error::writing(path))?;
                }
            }
        }
        let mismatch = || damaged(self.path(), "a stored file doesn't match its checksum");
        (hasher.finalize() == content.0).then_some(()).ok_or_else(mismatch)
    }

    fn open_file(&self, content: ContentId) -> Result<File> {
        let (files, total) = &mut *self.opened.lock().unwrap_or_else(PoisonError::into_inner);
        if let Entry::Vacant(entry) = files.entry(content) {
            *total += self.item(Object::File(content))?.length();
            entry.insert(self.extract(content, *total <= MAX_IN_MEMORY)?);
        }
        // A duplicate shares its offset with the others, and so is second best.
        let file = &files[&content];
        let anew = File::open(format!("/proc/self/fd/{}", file.as_raw_fd()));
        anew.or_else(|_| file.try_clone()).map_err(Error::reading(self.path()))
    }

    fn sizes(&self) -> Sizes {
        let container = &self.linked.container;
        let sum = |is_counted: fn(Object) -> bool| -> u64 {
            let objects = container.index.objects.iter().filter(|it| is_counted(it.name.object));
            objects.map(|it| stored_length(&it.blocks)).sum()
        };
        let checkpoints = sum(|it| matches!(it, Object::Chunk(_)));
        let files = sum(|it| matches!(it, Object::File(_)));
        Sizes { logs: container.length - checkpoints - files, checkpoints, files }
    }
}

impl fmt::Debug for Pack {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Pack").field(&self.path()).finish()
    }
}
