//! The journal: a fixed preamble, then one frame for each [`Record`].
//!
//! Finishing writes the journal's length into the preamble. Only that tells a finished journal
//! that was cut between two frames from one whose writer died there. The writer holds a lock on
//! the file for as long as it lives.

use super::error::{Error, Problem, Result};
use super::frame::{self, FrameReader, FrameWriter, HEAD, Position, RECORD};
use super::{JOURNAL, Record, State};
use std::fs::{self, TryLockError};
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::Path;
use xxhash_rust::xxh3::xxh3_64;

/// The version of the format that is written, and the newest that is read.
pub const VERSION: u32 = 1;

/// A journal that is being written anew.
const DRAFT: &str = "journal.new";
const MAGIC: &[u8; 8] = b"backspin";
/// The magic, the version and their checksum, which every version lays out alike.
const IDENTITY: usize = 20;
const PREAMBLE: usize = IDENTITY + 24;
/// Readers hold a whole journal in memory. This is room for a few million processes.
const MAX_LENGTH: u64 = 1 << 30;

/// `length` is the journal's once it is finished, and 0 until then.
fn preamble(recording: u64, length: u64) -> Vec<u8> {
    let mut bytes = [&MAGIC[..], &VERSION.to_le_bytes()].concat();
    bytes.extend(xxh3_64(&bytes).to_le_bytes());
    bytes.extend(recording.to_le_bytes());
    bytes.extend(length.to_le_bytes());
    bytes.extend(xxh3_64(&bytes).to_le_bytes());
    bytes
}

fn parse_preamble(bytes: &[u8]) -> std::result::Result<(u64, u64), Problem> {
    let number = |at: usize, size: usize| {
        bytes[at..at + size].iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
    };
    let check = |end: usize| {
        if bytes.len() < end {
            Err(Problem::Cut { length: bytes.len() as u64, expected: None })
        } else if number(end - 8, 8) != xxh3_64(&bytes[..end - 8]) {
            Err(Problem::Damaged("its preamble doesn't match its checksum".into()))
        } else {
            Ok(())
        }
    };
    check(IDENTITY)?;
    let version = u32::from_le_bytes([bytes[8], bytes[9], bytes[10], bytes[11]]);
    if !bytes.starts_with(MAGIC) || version == 0 {
        return Err(Problem::NotARecording);
    } else if version > VERSION {
        return Err(Problem::Newer(version));
    }
    check(PREAMBLE)?;
    Ok((number(IDENTITY, 8), number(IDENTITY + 8, 8)))
}

/// Whether `folder` has a journal that starts with the magic, whatever state the rest is in.
pub fn has_magic(folder: &Path) -> bool {
    let mut start = [0; MAGIC.len()];
    frame::open(&folder.join(JOURNAL))
        .is_ok_and(|(mut file, _)| file.read_exact(&mut start).is_ok())
        && start == *MAGIC
}

/// Whether a writer still has the journal in `folder`.
pub fn is_locked(folder: &Path) -> bool {
    frame::open(&folder.join(JOURNAL))
        .is_ok_and(|(file, _)| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

#[derive(Debug)]
pub struct JournalWriter(pub FrameWriter);

impl JournalWriter {
    /// Puts a journal of `records` in the place of any that `folder` has, in one step. It is on the
    /// disk first if it `is_synced`, and sealed first if the records say that it is finished.
    pub fn create(
        folder: &Path,
        recording: u64,
        records: impl Iterator<Item = Record>,
        is_synced: bool,
    ) -> Result<Self> {
        let (draft, path) = (folder.join(DRAFT), folder.join(JOURNAL));
        let _ = fs::remove_file(&draft);
        let first = Position { recording, file: 0, offset: PREAMBLE as u64 };
        let mut journal = Self(FrameWriter::create(draft.clone(), first)?);
        journal.0.path.clone_from(&path);
        // Where there are no locks, a recording in progress just looks unfinished.
        let _ = journal.0.file.lock();
        let fill = || {
            journal.write_preamble(0)?;
            for record in records {
                journal.append(&record)?;
                if matches!(record, Record::Finished { .. }) {
                    journal.seal()?;
                }
            }
            let synced = if is_synced { journal.0.file.sync_data() } else { Ok(()) };
            synced.and_then(|()| fs::rename(&draft, &path)).map_err(Error::writing(&path))
        };
        fill().inspect_err(|_| drop(fs::remove_file(&draft)))?;
        Ok(journal)
    }

    pub fn append(&mut self, record: &Record) -> Result<()> {
        let mut frame = vec![0; HEAD];
        serde_json::to_writer(&mut frame, record)
            .map_err(|error| Problem::Write(error.into()).at(&self.0.path))?;
        if self.0.next.offset + frame.len() as u64 > MAX_LENGTH {
            return Err(Problem::Write(std::io::ErrorKind::FileTooLarge.into()).at(&self.0.path));
        }
        self.0.append(RECORD, &mut frame)
    }

    pub fn seal(&self) -> Result<()> {
        self.write_preamble(self.0.next.offset)
    }

    fn write_preamble(&self, length: u64) -> Result<()> {
        let bytes = preamble(self.0.next.recording, length);
        self.0.file.write_all_at(&bytes, 0).map_err(Error::writing(&self.0.path))
    }
}

pub struct JournalReader {
    pub recording: u64,
    pub state: State,
    pub frames: FrameReader,
}

impl JournalReader {
    pub fn open(folder: &Path) -> Result<Self> {
        // Asked first, so that a writer that finishes meanwhile isn't taken for one that died.
        let locked = is_locked(folder);
        let path = folder.join(JOURNAL);
        let (file, length) = frame::open(&path)?;
        let mut bytes = Vec::new();
        (&file).take(PREAMBLE as u64).read_to_end(&mut bytes).map_err(Error::reading(&path))?;
        let (recording, sealed) = parse_preamble(&bytes).map_err(|problem| problem.at(&path))?;
        if length > MAX_LENGTH {
            return Err(Problem::Damaged("it is longer than the format allows".into()).at(&path));
        }
        let state = match (sealed, locked) {
            (0, true) => State::InProgress,
            (0, false) => State::Unfinished,
            _ => State::Finished,
        };
        let first = Position { recording, file: 0, offset: PREAMBLE as u64 };
        let frames = FrameReader::new(path, file, first, (sealed > 0).then_some(sealed))?;
        Ok(Self { recording, state, frames })
    }

    pub fn next(&mut self) -> Result<Option<Record>> {
        let Some(body) = self.frames.next(RECORD)? else { return Ok(None) };
        serde_json::from_slice(body)
            .map_err(|error| self.frames.damaged(format!("a record is malformed: {error}")))
            .map(Some)
    }
}
