//! Making a recording.
//!
//! Nothing is buffered or synced: what a call has written survives the writer's death, though not
//! the machine's. A file is written before the record that names it.

use super::content::{self, Added};
use super::error::{Error, Problem, Result};
use super::frame::{FrameWriter, Position};
use super::journal::JournalWriter;
use super::log::{Compressor, LogWriter};
use super::{Begun, Ended, FILES, Header, Home, LOGS, Outcome, Record, Text, log_path};
use crate::process::ContentId;
use std::fs::{self, DirBuilder, File};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

/// A recording that is being made. Dropping it leaves the recording unfinished.
pub struct Writer {
    folder: PathBuf,
    home: Option<Home>,
    store: Option<PathBuf>,
    journal: JournalWriter,
    compressor: Compressor,
}

impl Writer {
    /// Makes `folder`, which must not exist. Mapped files are shared through `home` if possible.
    pub fn create(folder: &Path, header: &Header, home: Option<Home>) -> Result<Self> {
        let make = |path: &Path| DirBuilder::new().mode(0o700).create(path);
        make(folder).map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => Problem::Exists.at(folder),
            _ => Problem::Write(error).at(folder),
        })?;
        let fill = || {
            let folder = fs::canonicalize(folder).map_err(Error::writing(folder))?;
            let id = RandomState::new().hash_one(header.time);
            let mut journal = JournalWriter::create(&folder, id)?;
            journal.append(&Record::Header(header.clone()))?;
            for path in [folder.join(LOGS), folder.join(FILES)] {
                make(&path).map_err(Error::writing(&path))?;
            }
            let store = home.as_ref().and_then(Home::make_store);
            Ok(Self { folder, home, store, journal, compressor: Compressor::default() })
        };
        fill().inspect_err(|_| drop(fs::remove_dir_all(folder)))
    }

    /// The recording's absolute path.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The one descriptor that a writer holds. It carries the lock that marks the recording as
    /// in progress.
    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.journal.0.file.as_fd()
    }

    /// Appends a record to the journal.
    pub fn record(&mut self, record: &Record) -> Result<()> {
        self.journal.append(record)
    }

    /// Makes this the recording that `latest` names.
    pub fn mark_latest(&self) {
        if let Some(home) = &self.home {
            home.set_latest(&self.folder);
        }
    }

    /// Begins a log.
    pub fn begin_log(&mut self, begun: Begun) -> Result<LogWriter> {
        let log = begun.log;
        let first = Position { file: log.0, offset: 0, ..self.journal.0.next };
        let frames = FrameWriter::create(log_path(&self.folder, log), first)?;
        self.record(&Record::Begun(begun))?;
        Ok(LogWriter { log, frames, entries_length: 0 })
    }

    /// Appends encoded entries to a log.
    pub fn append(&mut self, log: &mut LogWriter, entries: &[u8]) -> Result<()> {
        log.append(entries, &mut self.compressor)
    }

    /// Ends a log.
    pub fn end_log(&mut self, writer: LogWriter, outcome: Outcome, time: u64) -> Result<()> {
        let LogWriter { log, frames, entries_length } = writer;
        let length = frames.next.offset;
        self.record(&Record::Ended(Ended { log, outcome, length, entries_length, time }))
    }

    /// Stores all of `file`, which was found at `path`, without moving its offset. Returns `None`
    /// if it can't be read.
    pub fn store(&mut self, file: &File, path: Text) -> Result<Option<ContentId>> {
        match content::add(&self.folder, self.store.as_deref(), file)? {
            Added::Unreadable => Ok(None),
            Added::Known(content) => Ok(Some(content)),
            Added::New(content, length) => {
                self.record(&Record::File { content, length, path })?;
                Ok(Some(content))
            }
        }
    }

    /// Marks the recording as finished. Every log must have ended.
    pub fn finish(&mut self, time: u64) -> Result<()> {
        self.record(&Record::Finished { time })?;
        self.journal.seal()?;
        if let Some(home) = &self.home {
            home.sweep();
        }
        Ok(())
    }

    /// Deletes the recording.
    pub fn discard(&self) {
        let _ = fs::remove_dir_all(&self.folder);
        if let Some(home) = &self.home {
            home.sweep();
        }
    }
}
