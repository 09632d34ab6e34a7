//! Makes a folder of a recording that an [`Archive`] holds.

use super::chunk::{self, Packed};
use super::error::{Error, Result};
use super::writer::make_folder;
use super::{Archive, Object, Record, Recording, State, Writer, chunk_path, content_path};
use crate::process::ContentId;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

impl Recording {
    /// Makes `folder`, which must not exist, a copy that depends on nothing. Its journal is written
    /// last. `progress` hears of the bytes of the objects as they are read.
    pub fn extract(&self, folder: &Path, progress: &mut dyn FnMut(u64)) -> Result<()> {
        let Some(archive) = self.archive.as_deref() else { return self.clone().rescue(folder) };
        make_folder(folder)?;
        self.fill(archive, folder, progress).inspect_err(|_| drop(fs::remove_dir_all(folder)))
    }

    fn fill(
        &self,
        archive: &dyn Archive,
        folder: &Path,
        progress: &mut dyn FnMut(u64),
    ) -> Result<()> {
        for (content, length) in self.stored_files() {
            let path = content_path(folder, content);
            let file = File::options().write(true).create_new(true).mode(0o400).open(&path);
            archive.write_file(content, &file.map_err(Error::writing(&path))?, &path)?;
            progress(length);
        }

        let mut copy = Self { folder: folder.into(), archive: None, ..self.clone() };
        let names = copy.store_chunks(self, progress)?;
        let checkpoints = copy.logs.values_mut().flat_map(|log| log.checkpoints.values_mut());
        checkpoints.flat_map(|it| &mut it.chunks).for_each(|chunk| *chunk = names[chunk]);

        let mut writer = Writer::resume(copy);
        for object in self.objects() {
            let Object::Segment(log, number) = object else { break };
            let (mut segment, mut offset) = (writer.begin_segment(log, number)?, 0);
            let mut entries = Vec::new();
            while archive.read(object, offset, &mut entries)? {
                writer.append(&mut segment, &entries)?;
                offset += entries.len() as u64;
                progress(entries.len() as u64);
                entries.clear();
            }
            writer.complete(segment)?;
        }
        writer.catch_up()?;
        match (self.state, self.finished, self.stopped.clone()) {
            (State::Finished, Some(time), _) => writer.finish(time),
            (.., Some(reason)) => writer.record(&Record::Stopped { reason }),
            _ => Ok(()),
        }
    }

    /// A chunk is named by its compressed bytes, so it may get a new name, which this returns.
    fn store_chunks(
        &mut self,
        source: &Self,
        progress: &mut dyn FnMut(u64),
    ) -> Result<BTreeMap<ContentId, ContentId>> {
        self.chunks.clear();
        let store = |&old: &ContentId| {
            let bytes = source.read_chunk(old, chunk::MAX_LENGTH)?;
            let packed = Packed::new(&self.folder, &bytes)?;
            let new = packed.id();
            if !chunk_path(&self.folder, new).exists() {
                packed.store(&self.folder, new, false)?;
            }
            self.chunks.insert(new, packed.length());
            progress(bytes.len() as u64);
            Ok((old, new))
        };
        source.chunks.keys().map(store).collect()
    }
}
