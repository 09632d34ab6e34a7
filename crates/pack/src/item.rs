//! An object, wherever it is kept, as a run of blocks that can be read singly.

use crate::container::{Container, decompress, open_regular, stated_length};
use crate::delta::Draft;
use crate::error::{damaged, past_limit};
use crate::index::{Block, MAX_BLOCK};
use crate::name::Name;
use recording::folder::{Error, Object, Recording, Result};
use std::cell::RefCell;
use std::collections::VecDeque;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// About how long blocks are made. Longer ones compress little better, and are slower to seek in.
pub const BLOCK: u64 = 1 << 20;
/// A chunk of pages is one block, so that it needn't be compressed again.
const CHUNK_BLOCK: u64 = 4 << 20;
/// The most bytes of bases that are read for one block. Deltas of deltas could ask for any amount.
pub const MAX_WORK: u64 = 2 << 30;
/// What reading any block counts as, at least.
const LEAST_WORK: u64 = 4096;
/// How much of the bases' blocks each thread keeps.
const KEPT: (usize, usize) = (64, 16 << 20);

/// A pack whose needs have been found.
pub struct Linked {
    pub container: Container,
    /// One for each need.
    pub sources: Vec<Arc<Item>>,
}

pub struct Item {
    pub name: Name,
    /// Where each block ends in the object.
    ends: Vec<u64>,
    place: Place,
    /// Tells it from all others.
    serial: u64,
}

enum Place {
    /// With each block and where it lies.
    Pack(Arc<Linked>, Vec<(u64, Block)>),
    /// With where each block ends in the file.
    Segment(Arc<Recording>, Vec<u64>),
    Chunk(Arc<Recording>),
    File(PathBuf),
}

/// The ends of blocks of `size` that make up `length`.
fn even_ends(length: u64, size: u64) -> Vec<u64> {
    (1..=length.div_ceil(size)).map(|count| length.min(count * size)).collect()
}

fn part(ends: &[u64], index: usize) -> Range<u64> {
    index.checked_sub(1).map_or(0, |before| ends[before])..ends[index]
}

/// A distance within a block.
pub fn within(distance: u64) -> usize {
    usize::try_from(distance).expect("a block is short")
}

impl Item {
    fn new(name: Name, ends: Vec<u64>, place: Place) -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        Self { name, ends, place, serial: COUNT.fetch_add(1, Relaxed) }
    }

    pub fn in_file(name: Name, path: PathBuf, length: u64) -> Self {
        Self::new(name, even_ends(length, BLOCK), Place::File(path))
    }

    pub fn in_pack(pack: &Arc<Linked>, name: Name) -> Option<Self> {
        let &(place, mut offset) = pack.container.places.get(&name)?;
        let (mut ends, mut blocks) = (Vec::new(), Vec::new());
        for &block in &pack.container.index.objects[place].blocks {
            ends.push(ends.last().unwrap_or(&0) + u64::from(block.length));
            blocks.push((offset, block));
            offset += u64::from(block.stored);
        }
        Some(Self::new(name, ends, Place::Pack(Arc::clone(pack), blocks)))
    }

    /// An object that the folder of `recording` has.
    pub fn in_recording(recording: &Arc<Recording>, name: Name) -> Result<Self> {
        let (ends, place) = match name.object {
            Object::File(content) => {
                let path = recording.file_path(content);
                let length = path.metadata().map_err(Error::reading(&path))?.len();
                crate::index::check_file_length(&path, length)?;
                return Ok(Self::in_file(name, path, length));
            }
            Object::Chunk(id) => {
                let ends = even_ends(recording.chunk_length(id)?, CHUNK_BLOCK);
                (ends, Place::Chunk(Arc::clone(recording)))
            }
            Object::Segment(log, number) => {
                let (mut ends, mut offsets) = (Vec::new(), Vec::new());
                let (mut start, mut end) = ((0, 0), 0);
                recording.outline(log, number, |offset, length| {
                    if length > 0 {
                        end += length;
                        if ends.last().is_some_and(|&last| last > start.0) {
                            ends.pop();
                            offsets.pop();
                        }
                        ends.push(end);
                        offsets.push(offset);
                        if (end - start.0).max(offset - start.1) >= BLOCK {
                            start = (end, offset);
                        }
                    }
                })?;
                (ends, Place::Segment(Arc::clone(recording), offsets))
            }
        };
        Ok(Self::new(name, ends, place))
    }

    pub fn length(&self) -> u64 {
        self.ends.last().copied().unwrap_or(0)
    }

    pub fn blocks(&self) -> usize {
        self.ends.len()
    }

    /// The bytes of the object that a block holds.
    pub fn range(&self, block: usize) -> Range<u64> {
        part(&self.ends, block)
    }

    /// The block that holds `offset`, or [`Self::blocks`] past the end.
    pub fn block_at(&self, offset: u64) -> usize {
        self.ends.partition_point(|&end| end <= offset)
    }

    /// How many bytes are read for a block, at most.
    pub fn cost(&self, block: usize) -> u64 {
        let range = self.range(block);
        let copied =
            if let Place::Pack(_, blocks) = &self.place { blocks[block].1.cost } else { 0 };
        (range.end - range.start).max(LEAST_WORK) + copied.min(MAX_WORK)
    }

    pub fn path(&self) -> &Path {
        match &self.place {
            Place::Pack(pack, _) => &pack.container.path,
            Place::Segment(recording, _) | Place::Chunk(recording) => recording.folder(),
            Place::File(path) => path,
        }
    }

    /// A block as Zstandard frames, checked, if that is how it is kept.
    pub fn packed(&self, block: usize) -> Result<Option<Vec<u8>>> {
        match (&self.place, self.name.object) {
            (Place::Pack(pack, blocks), _) if !blocks[block].1.is_delta() => {
                pack.container.block(blocks[block].0, blocks[block].1).map(Some)
            }
            (Place::Segment(recording, offsets), Object::Segment(log, number)) => {
                recording.packed_entries(log, number, part(offsets, block)).map(Some)
            }
            (Place::Chunk(recording), Object::Chunk(id)) if self.blocks() == 1 => {
                recording.packed_chunk(id).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// The bytes of a block.
    pub fn load(&self, block: usize) -> Result<Vec<u8>> {
        self.load_within(block, &mut { MAX_WORK })
    }

    fn load_within(&self, block: usize, work: &mut u64) -> Result<Vec<u8>> {
        let range = self.range(block);
        let length = within(range.end - range.start);
        *work = work.checked_sub((length as u64).max(LEAST_WORK)).ok_or_else(|| {
            past_limit(self.path(), format!("one block takes over {} GiB to read", MAX_WORK >> 30))
        })?;
        let unpack = |frames: &[u8], length| {
            decompress(frames, length)
                .ok_or_else(|| damaged(self.path(), "a block can't be decompressed"))
        };
        match (&self.place, self.name.object) {
            (Place::File(path), _) => {
                let mut bytes = vec![0; length];
                let read =
                    open_regular(path).and_then(|it| it.read_exact_at(&mut bytes, range.start));
                read.map(|()| bytes).map_err(Error::reading(path))
            }
            (Place::Chunk(recording), Object::Chunk(id)) if self.blocks() > 1 => {
                *work = work.saturating_sub(self.length());
                let whole = unpack(&recording.packed_chunk(id)?, within(self.length()))?;
                Ok(whole[within(range.start)..][..length].into())
            }
            (Place::Pack(pack, blocks), _) if blocks[block].1.is_delta() => {
                pack.expand(blocks[block], work)
            }
            _ => {
                let frames = self.packed(block)?.unwrap_or_default();
                // Frames may be far longer than what they hold.
                *work = work.saturating_sub(frames.len().saturating_sub(length) as u64);
                unpack(&frames, length)
            }
        }
    }

    /// The bytes of a block, which are kept for a while.
    pub fn load_kept(&self, block: usize, work: &mut u64) -> Result<Rc<Vec<u8>>> {
        type Kept = VecDeque<((u64, usize), Rc<Vec<u8>>)>;
        thread_local! {
            static LATEST: RefCell<Kept> = RefCell::default();
        }
        let key = (self.serial, block);
        let kept = LATEST.with_borrow_mut(|it| it.remove(it.iter().position(|it| it.0 == key)?));
        let bytes = match kept {
            Some((_, bytes)) => bytes,
            None => Rc::new(self.load_within(block, work)?),
        };
        LATEST.with_borrow_mut(|latest| {
            latest.truncate(KEPT.0);
            while latest.iter().map(|it| it.1.len()).sum::<usize>() > KEPT.1 {
                latest.pop_back();
            }
            latest.push_front((key, Rc::clone(&bytes)));
        });
        Ok(bytes)
    }

    /// Fills `target` from `offset` on, and says whether the object goes that far.
    pub fn read(&self, mut offset: u64, mut target: &mut [u8], work: &mut u64) -> Result<bool> {
        while !target.is_empty() && offset < self.length() {
            let block = self.block_at(offset);
            let bytes = self.load_kept(block, work)?;
            let rest = &bytes[within(offset - self.range(block).start)..];
            let (filled, left) = target.split_at_mut(rest.len().min(target.len()));
            filled.copy_from_slice(&rest[..filled.len()]);
            (offset, target) = (offset + filled.len() as u64, left);
        }
        Ok(target.is_empty())
    }
}

impl Linked {
    fn expand(&self, (offset, block): (u64, Block), work: &mut u64) -> Result<Vec<u8>> {
        let malformed = || self.container.bad_block(offset, "is malformed");
        let stored = self.container.block(offset, block)?;
        let length = stated_length(&stored).filter(|&it| it <= MAX_BLOCK).ok_or_else(malformed)?;
        *work = work.saturating_sub(length.max(stored.len()) as u64);
        let draft =
            decompress(&stored, length).and_then(|it| Draft::new(&it, block.length as usize));
        let mut draft = draft.ok_or_else(malformed)?;
        for copy in &draft.copies {
            let source = self.sources.get(copy.need as usize).ok_or_else(malformed)?;
            if !source.read(copy.offset, &mut draft.block[copy.target.clone()], work)? {
                return Err(malformed());
            }
        }
        let first = draft.copies.first().map(|copy| self.sources[copy.need as usize].path());
        draft.finish().ok_or_else(|| {
            let base =
                first.map(|path| format!(", such as {}", path.display())).unwrap_or_default();
            self.container.bad_block(offset, &format!("is not what it was; check its bases{base}"))
        })
    }
}
