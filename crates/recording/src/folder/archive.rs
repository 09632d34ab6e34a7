//! A recording whose stored objects are somewhere else than in a folder, and what it takes to put
//! them there.

use super::error::Result;
use super::frame::{self, ENTRIES, FrameReader, Position};
use super::{Problem, Record, Recording, Sizes, State, chunk, segment_path};
use crate::process::{ContentId, LogId};
use std::fmt::Debug;
use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

/// One of the things that a recording stores beside its journal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Object {
    /// The entries of this segment of a log.
    Segment(LogId, u32),
    /// What a chunk holds.
    Chunk(ContentId),
    /// A mapped or attached file.
    File(ContentId),
}

/// Holds the objects of a recording. It checks all that it gives.
pub trait Archive: Debug + Send + Sync {
    /// Appends some bytes of `object` from `offset` on, or returns false at its end.
    fn read(&self, object: Object, offset: u64, into: &mut Vec<u8>) -> Result<bool>;

    /// Fills `target`, which is empty and is called `path`, with a stored file.
    fn write_file(&self, content: ContentId, target: &File, path: &Path) -> Result<()>;

    /// A stored file, which can't be written to.
    fn open_file(&self, content: ContentId) -> Result<File>;

    /// The room that its objects take.
    fn sizes(&self) -> Sizes;
}

impl Recording {
    /// The recording with this `id` that `records` describe and `archive`, at `path`, holds.
    pub fn archived(
        path: &Path,
        id: u64,
        mut records: impl Iterator<Item = Result<Record>>,
        archive: Arc<dyn Archive>,
    ) -> Result<Self> {
        let Some(Record::Header(header)) = records.next().transpose()? else {
            return Err(Problem::Damaged("it has no header".into()).at(path));
        };
        let mut recording = Self::empty(path, id, State::Unfinished, *header);
        recording.apply_all(records, path)?;
        if recording.finished.is_some() {
            recording.state = State::Finished;
        }
        recording.check_ends(path)?;
        Ok(Self { archive: Some(archive), is_received: true, ..recording })
    }

    /// What tells it from other recordings. Its copies and packs have the same.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The fewest records that describe it.
    pub fn journal(&self) -> impl Iterator<Item = Record> {
        let finished = self.finished.filter(|_| self.state == State::Finished);
        self.records()
            .chain(self.stopped.clone().map(|reason| Record::Stopped { reason }))
            .chain(finished.map(|time| Record::Finished { time }))
    }

    /// All that it stores.
    pub fn objects(&self) -> impl Iterator<Item = Object> {
        let segments = self.logs.values().flat_map(|log| log.segments.values());
        (segments.map(|it| Object::Segment(it.log, it.number)))
            .chain(self.chunks.keys().copied().map(Object::Chunk))
            .chain(self.stored_files().into_keys().map(Object::File))
    }

    /// Tells `visit` of each frame of a folder's segment: where it ends in the file, and how many
    /// bytes of entries it claims to hold. It reads little, and checks nothing.
    pub fn outline(&self, log: LogId, number: u32, mut visit: impl FnMut(u64, u64)) -> Result<()> {
        let mut frames = self.frames(log, number)?;
        while let Some(length) = frames.skip()? {
            visit(frames.next.offset, length);
        }
        Ok(())
    }

    /// The Zstandard frames in this part of a folder's segment, checked and joined.
    pub fn packed_entries(&self, log: LogId, number: u32, part: Range<u64>) -> Result<Vec<u8>> {
        let (mut frames, mut packed) = (self.frames(log, number)?, Vec::new());
        frames.next.offset = part.start;
        while frames.next.offset < part.end
            && let Some(body) = frames.next(ENTRIES)?
        {
            packed.extend(body);
        }
        Ok(packed)
    }

    fn frames(&self, log: LogId, number: u32) -> Result<FrameReader> {
        let path = segment_path(&self.folder, log, number);
        let length = self.logs.get(&log).and_then(|it| it.segments.get(&number)?.length);
        let file = frame::open(&path)?.0;
        FrameReader::new(path, file, Position::of_segment(self.id, log, number), length)
    }

    /// How many bytes a folder's chunk claims to hold.
    pub fn chunk_length(&self, id: ContentId) -> Result<u64> {
        chunk::length(&self.folder, id)
    }

    /// A folder's chunk as the Zstandard frame that it is, checked.
    pub fn packed_chunk(&self, id: ContentId) -> Result<Vec<u8>> {
        chunk::read_packed(&self.folder, id, chunk::MAX_LENGTH)
    }
}
