//! Checksummed frames, of which the journal and the logs are made.
//!
//! A frame's checksum is seeded with the recording, the file and the offset, so a frame that is
//! whole but in the wrong place is damage too.

use super::error::{Error, Problem, Result, check_length};
use crate::process::LogId;
use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// The checksum, the body's length and the kind.
pub const HEAD: usize = 13;
/// The longest body, and the most that one decompresses to.
pub const MAX_BODY: usize = 8 << 20;

/// The kind of a frame that holds a journal's record.
pub const RECORD: u8 = 1;
/// The kind of a frame that holds the next bytes of a log's entries.
pub const ENTRIES: u8 = 2;

/// Where a frame belongs.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub recording: u64,
    /// The log's number with the segment's above it, or 0 for the journal.
    pub file: u64,
    pub offset: u64,
}

impl Position {
    pub fn of_segment(recording: u64, log: LogId, segment: u32) -> Self {
        Self { recording, file: u64::from(segment) << 32 | u64::from(log.0), offset: 0 }
    }

    pub fn segment(self) -> u32 {
        (self.file >> 32) as u32
    }

    fn checksum(self, frame: &[u8]) -> [u8; 8] {
        let seed = [self.recording, self.file, self.offset].map(u64::to_le_bytes);
        xxh3_64_with_seed(&frame[8..], xxh3_64(seed.as_flattened())).to_le_bytes()
    }
}

/// Appends frames to a new file.
#[derive(Debug)]
pub struct FrameWriter {
    pub file: File,
    pub path: PathBuf,
    pub next: Position,
}

impl FrameWriter {
    pub fn create(path: PathBuf, next: Position) -> Result<Self> {
        let file = File::options().write(true).create_new(true).mode(0o600).open(&path);
        Ok(Self { file: file.map_err(Error::writing(&path))?, path, next })
    }

    /// Appends `frame`, whose body follows [`HEAD`] bytes that are filled in here.
    pub fn append(&mut self, kind: u8, frame: &mut [u8]) -> Result<()> {
        let length = u32::try_from(frame.len() - HEAD)
            .ok()
            .filter(|&length| length as usize <= MAX_BODY)
            .ok_or_else(|| Problem::Write(io::ErrorKind::FileTooLarge.into()).at(&self.path))?;
        frame[8..12].copy_from_slice(&length.to_le_bytes());
        frame[12] = kind;
        let checksum = self.next.checksum(frame);
        frame[..8].copy_from_slice(&checksum);
        if let Err(error) = self.file.write_all_at(frame, self.next.offset) {
            // A shorter frame written here later must not be followed by the rest of this one.
            let _ = self.file.set_len(self.next.offset);
            return Err(Problem::Write(error).at(&self.path));
        }
        self.next.offset += frame.len() as u64;
        Ok(())
    }
}

/// Opens one of a recording's files, and gives its length.
pub fn open(path: &Path) -> Result<(File, u64)> {
    // Opening a named pipe would otherwise wait for a writer.
    let flags = rustix::fs::OFlags::NONBLOCK.bits().cast_signed();
    let file = File::options().read(true).custom_flags(flags).open(path);
    let file = file.map_err(Error::reading(path))?;
    let metadata = file.metadata().map_err(Error::reading(path))?;
    if !metadata.is_file() {
        return Err(Problem::Damaged("it is not a regular file".into()).at(path));
    }
    Ok((file, metadata.len()))
}

/// The content size that the Zstandard frame at `offset` states.
pub fn content_length(file: &File, offset: u64) -> Option<u64> {
    const LONGEST_HEADER: usize = 18;
    let mut header = [0; LONGEST_HEADER];
    let length = file.read_at(&mut header, offset).ok()?;
    zstd::zstd_safe::get_frame_content_size(&header[..length]).ok()?
}

/// Reads the frames of a file, in order.
#[derive(Debug)]
pub struct FrameReader {
    file: File,
    path: PathBuf,
    pub next: Position,
    pub length: u64,
    /// Whether the writer reached the end. If not, it may have died in the middle of a frame.
    complete: bool,
    frame: Vec<u8>,
}

impl FrameReader {
    /// `expected` is the file's final length, if its writer got that far.
    pub fn new(path: PathBuf, file: File, next: Position, expected: Option<u64>) -> Result<Self> {
        let length = file.metadata().map_err(Error::reading(&path))?.len();
        expected.map_or(Ok(()), |expected| check_length(&path, length, expected))?;
        Ok(Self { file, path, next, length, complete: expected.is_some(), frame: Vec::new() })
    }

    /// The length of the next frame, if there is a whole one.
    fn measure(&self) -> Result<Option<usize>> {
        let left = self.length.saturating_sub(self.next.offset);
        if left == 0 {
            return Ok(None);
        }
        let mut length = HEAD;
        if left >= HEAD as u64 {
            let mut field = [0; 4];
            let read = self.file.read_exact_at(&mut field, self.next.offset + 8);
            read.map_err(Error::reading(&self.path))?;
            length += u32::from_le_bytes(field) as usize;
        }
        if length > HEAD + MAX_BODY || (self.complete && length as u64 > left) {
            return Err(self.bad_frame("has an impossible length"));
        }
        Ok((length as u64 <= left).then_some(length))
    }

    /// Passes the next frame unchecked, and says how many bytes its body decompresses to.
    pub fn skip(&mut self) -> Result<Option<u64>> {
        let Some(length) = self.measure()? else { return Ok(None) };
        let held = content_length(&self.file, self.next.offset + HEAD as u64);
        let held = held.filter(|&held| held <= MAX_BODY as u64);
        let held = held.ok_or_else(|| self.bad_frame("can't be decompressed"))?;
        self.next.offset += length as u64;
        Ok(Some(held))
    }

    /// The body of the next frame, which must be of this kind.
    pub fn next(&mut self, kind: u8) -> Result<Option<&[u8]>> {
        let Some(length) = self.measure()? else { return Ok(None) };
        self.frame.resize(length, 0);
        let read = self.file.read_exact_at(&mut self.frame, self.next.offset);
        read.map_err(Error::reading(&self.path))?;
        if self.frame[..8] != self.next.checksum(&self.frame) {
            return Err(self.bad_frame("doesn't match its checksum"));
        } else if self.frame[12] != kind {
            return Err(self.bad_frame("is of an unknown kind"));
        }
        self.next.offset += length as u64;
        Ok(Some(&self.frame[HEAD..]))
    }

    fn bad_frame(&self, what: &str) -> Error {
        self.damaged(format!("the frame at byte {} {what}", self.next.offset))
    }

    pub fn damaged(&self, evidence: String) -> Error {
        Problem::Damaged(evidence).at(&self.path)
    }
}
