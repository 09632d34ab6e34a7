//! Puts an incident in a store. It can be tried any number of times, and sends only the chunks that
//! the store lacks. [`crate::expiry`] says why the steps are in this order.

use crate::Id;
use crate::documents::{CHUNK, CLAIMS, INCIDENTS, MANIFESTS, SWEEPS};
use crate::documents::{Manifest, Names, Part, Summary, chunk_hash, chunk_key};
use crate::error::{Error, Result};
use crate::expiry::ABANDONED;
use crate::seal::seal;
use crate::store::{Store, in_parallel};
use pack::Recipients;
use recording::folder::{Error as FileError, Object, Recording, Stretch};
use std::collections::{BTreeSet, HashSet};
use std::io::Read;
use std::time::SystemTime;

/// An incident that has been cut into chunks.
pub struct Upload<'a> {
    store: &'a Store,
    recording: &'a Recording,
    to: &'a Recipients,
    salt: String,
    /// Each object, with the hash and length of each of its chunks.
    objects: Vec<(Object, Vec<(Id, u32)>)>,
}

/// An upload whose chunks no sweep will delete, if they have other names than these.
pub struct Claimed<'a> {
    upload: Upload<'a>,
    doomed: HashSet<Id>,
    began: SystemTime,
}

impl<'a> Upload<'a> {
    pub fn new(store: &'a Store, recording: &'a Recording, to: &'a Recipients) -> Result<Self> {
        let (salt, mut objects) = (to.fingerprint(), Vec::new());
        for object in recording.objects() {
            let mut chunks = Vec::new();
            each_chunk(recording, object, |bytes| {
                chunks.push((chunk_hash(&salt, bytes), bytes.len().try_into().unwrap_or(u32::MAX)));
                Ok(())
            })?;
            objects.push((object, chunks));
        }
        Ok(Self { store, recording, to, salt, objects })
    }

    pub fn claim(self, id: &Id) -> Result<Claimed<'a>> {
        let (store, began) = (self.store, SystemTime::now());
        let hashes: BTreeSet<_> =
            self.objects.iter().flat_map(|it| &it.1).map(|it| it.0.clone()).collect();
        let key = format!("{CLAIMS}/{id}.{}", Id::random());
        store.write(&key, &Names(hashes.into_iter().collect()), None)?;
        let mut doomed = HashSet::new();
        for sweep in store.list(SWEEPS)? {
            let names = store.read::<Names>(&format!("{SWEEPS}/{}", sweep.name));
            // It is no fault of the incident, which is to be tried again.
            let names = names.map_err(|error| Error::Store(error.to_string()))?;
            doomed.extend(names.into_iter().flat_map(|it| it.0));
        }
        Ok(Claimed { upload: self, doomed, began })
    }
}

impl Claimed<'_> {
    fn name(&self, hash: &Id) -> Id {
        let others = (1..).map(|number: u64| Id::like(&format!("{hash}-{number}")));
        let mut names = std::iter::once(hash.clone()).chain(others);
        names.find(|name| !self.doomed.contains(name)).expect("there are names without end")
    }

    /// Sends the chunks, and then what makes them an incident.
    pub fn finish(self, id: &Id, summary: &Summary) -> Result<()> {
        let Upload { store, recording, to, ref salt, ref objects } = self.upload;
        let named = in_parallel(objects, |(object, chunks)| {
            let chunks: Vec<_> =
                chunks.iter().map(|(hash, length)| (self.name(hash), *length)).collect();
            let mut names = chunks.iter();
            each_chunk(recording, *object, |bytes| {
                match names.next().map(|it| chunk_key(it.0.as_str())) {
                    Some(key) if store.head(&key)?.is_none() => {
                        store.put(&key, seal(bytes, Some(to), &store.path(&key))?)
                    }
                    _ => Ok(()),
                }
            })?;
            Ok((Part::of(*object), chunks))
        })?;
        let journal = recording.journal().collect();
        let manifest =
            Manifest { recording: recording.id(), journal, salt: salt.clone(), objects: named };
        store.write(&format!("{MANIFESTS}/{id}"), &manifest, Some(to))?;
        if self.began.elapsed().is_ok_and(|it| it > ABANDONED / 2) {
            return Err(Error::Store(format!(
                "the upload of {id} took so long that it begins again"
            )));
        }
        store.write(&format!("{INCIDENTS}/{id}"), summary, Some(to))
    }
}

fn each_chunk(
    recording: &Recording,
    object: Object,
    mut visit: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let mut bytes = Vec::new();
    match object {
        Object::Chunk(id) => bytes = recording.read_chunk(id, 1 << 30)?,
        Object::Segment(log, number) => {
            let segments = number..number.saturating_add(1);
            let mut reader = recording.read_segments(&Stretch { log, segments });
            while reader.read(&mut bytes)? {
                let whole = bytes.len() - bytes.len() % CHUNK;
                bytes[..whole].chunks(CHUNK).try_for_each(&mut visit)?;
                bytes.drain(..whole);
            }
        }
        Object::File(content) => {
            let (file, path) = (recording.open_file(content)?, recording.file_path(content));
            let read = |into: &mut _| (&file).take(CHUNK as u64).read_to_end(into);
            while read(&mut bytes).map_err(FileError::reading(&path))? == CHUNK {
                visit(&bytes)?;
                bytes.clear();
            }
        }
    }
    bytes.chunks(CHUNK).try_for_each(visit)
}
