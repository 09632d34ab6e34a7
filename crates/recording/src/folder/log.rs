//! A log's file: its entries, compressed a run at a time, each run in a frame of its own.

use super::error::{Error, Problem, Result};
use super::frame::{ENTRIES, FrameReader, FrameWriter, HEAD, MAX_BODY};
use crate::codec::Decoder;
use crate::event::Entry;
use crate::process::LogId;
use std::cell::RefCell;
use std::io;
use zstd::zstd_safe::{self, CCtx, DCtx};

/// The supervisor takes its cycles from the recorded program, so speed comes before size.
const LEVEL: i32 = -4;
/// Leaves room within [`MAX_BODY`] for bytes that compression makes longer.
const MAX_RUN: usize = MAX_BODY / 2;

/// What compressing needs, shared by all the logs of a recording.
#[derive(Default)]
pub(super) struct Compressor {
    context: CCtx<'static>,
    frame: Vec<u8>,
}

/// The file of a log that is being recorded.
#[derive(Debug)]
pub struct LogWriter {
    pub(super) log: LogId,
    pub(super) frames: FrameWriter,
    pub(super) entries_length: u64,
}

impl LogWriter {
    /// The length of the file so far.
    pub fn length(&self) -> u64 {
        self.frames.next.offset
    }

    pub(super) fn append(&mut self, entries: &[u8], compressor: &mut Compressor) -> Result<()> {
        let Compressor { context, frame } = compressor;
        for run in entries.chunks(MAX_RUN) {
            frame.resize(frame.len().max(HEAD + zstd_safe::compress_bound(run.len())), 0);
            let length = context.compress(&mut frame[HEAD..], run, LEVEL).map_err(|code| {
                let error = io::Error::other(zstd_safe::get_error_name(code));
                Problem::Write(error).at(&self.frames.path)
            })?;
            self.frames.append(ENTRIES, &mut frame[..HEAD + length])?;
            self.entries_length += run.len() as u64;
        }
        Ok(())
    }
}

thread_local! {
    /// Making a context costs more than reading a short log.
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::default();
}

/// Reads the bytes of a log's entries.
#[derive(Debug)]
pub struct LogReader(pub(super) FrameReader);

impl LogReader {
    /// Appends the next run of bytes to `into`, or returns false at the end of the log.
    pub fn read(&mut self, into: &mut Vec<u8>) -> Result<bool> {
        let Some(body) = self.0.next(ENTRIES)? else { return Ok(false) };
        let length = zstd_safe::get_frame_content_size(body).ok().flatten();
        let length = length.and_then(|length| usize::try_from(length).ok());
        let whole = length.filter(|&length| length <= MAX_BODY).is_some_and(|length| {
            let start = into.len();
            into.resize(start + length, 0);
            DECOMPRESSOR.with_borrow_mut(|context| context.decompress(&mut into[start..], body))
                == Ok(length)
        });
        if whole { Ok(true) } else { Err(self.damaged("a frame can't be decompressed")) }
    }

    /// Where in the file the next run begins.
    pub fn position(&self) -> u64 {
        self.0.next.offset
    }

    /// Goes to a position that it has been at.
    pub fn seek(&mut self, position: u64) {
        self.0.next.offset = position;
    }

    /// Takes a file that is still being written to have this length.
    pub fn set_length(&mut self, length: u64) {
        self.0.length = length;
    }

    fn damaged(&self, evidence: &str) -> Error {
        self.0.damaged(evidence.into())
    }
}

/// Reads a log's entries.
#[derive(Debug)]
pub struct Events {
    reader: LogReader,
    decoder: Decoder,
    bytes: Vec<u8>,
    /// How many of `bytes` have been decoded.
    used: usize,
    events: u64,
    offset: u64,
}

impl Events {
    pub(super) fn new(reader: LogReader) -> Self {
        let decoder = Decoder::default();
        Self { reader, decoder, bytes: Vec::new(), used: 0, events: 0, offset: 0 }
    }

    /// Gives `visit` the next entry and the number of the event that it is or belongs to. Returns
    /// `None` at the end of the log, where an entry that was cut short is dropped.
    pub fn next<T>(&mut self, visit: impl FnOnce(u64, Entry) -> T) -> Result<Option<T>> {
        loop {
            match self.decoder.next(&self.bytes[self.used..]) {
                Ok(Some((entry, length))) => {
                    self.used += length;
                    self.offset += length as u64;
                    self.events += u64::from(matches!(entry, Entry::Event(_)));
                    let event = self.events.checked_sub(1);
                    let event =
                        event.ok_or_else(|| self.reader.damaged("it starts in mid-event"))?;
                    return Ok(Some(visit(event, entry)));
                }
                Ok(None) => {}
                Err(_) => return Err(self.reader.damaged("an entry is malformed")),
            }
            self.bytes.drain(..self.used);
            self.used = 0;
            if !self.reader.read(&mut self.bytes)? {
                return Ok(None);
            }
        }
    }

    /// The uncompressed length of the entries read so far.
    pub fn offset(&self) -> u64 {
        self.offset
    }
}
