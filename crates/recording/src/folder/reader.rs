//! Reading a recording.

use super::error::{Error, Problem, Result, check_length};
use super::frame::{self, FrameReader, Position};
use super::journal::JournalReader;
use super::log::{Events, LogReader};
use super::{Begun, Ended, Header, JOURNAL, Record, Text, Unrecorded};
use super::{content, content_path, home, log_path};
use crate::process::{ContentId, Exit, LogId, Origin};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

/// How far a recording's writer got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// To the end of every process.
    Finished,
    /// It is still writing.
    InProgress,
    /// It died or gave up.
    Unfinished,
}

/// What the journal says of one log.
#[derive(Clone, Debug)]
pub struct Log {
    /// Whose it is.
    pub begun: Begun,
    /// How it ended, if its end was recorded.
    pub ended: Option<Ended>,
}

/// A recording as its journal described it when it was opened.
#[derive(Debug)]
pub struct Recording {
    folder: PathBuf,
    id: u64,
    /// How far it got.
    pub state: State,
    /// What was recorded, and where.
    pub header: Header,
    /// Its logs. The parent of each is among them, and has a lower number.
    pub logs: BTreeMap<LogId, Log>,
    /// Its stored files, with their lengths and original paths.
    pub files: BTreeMap<ContentId, (u64, Text)>,
    /// The programs that ran natively.
    pub unrecorded: Vec<Unrecorded>,
    /// What the user was told while it was recorded.
    pub notes: Vec<String>,
    /// How the command's own process ended, as its parent saw it.
    pub root: Option<Exit>,
    /// Why the supervisor gave up, if it did and could still say so.
    pub stopped: Option<String>,
    /// When it was finished.
    pub finished: Option<u64>,
}

impl Recording {
    /// Reads and checks the journal of the recording in `folder`.
    pub fn open(folder: &Path) -> Result<Self> {
        let (mut journal, header) = open_journal(folder)?;
        let mut recording = Self {
            folder: folder.to_owned(),
            id: journal.recording,
            state: journal.state,
            header,
            logs: BTreeMap::new(),
            files: BTreeMap::new(),
            unrecorded: Vec::new(),
            notes: Vec::new(),
            root: None,
            stopped: None,
            finished: None,
        };
        let contradiction = || {
            Problem::Damaged("its records contradict each other".into()).at(&folder.join(JOURNAL))
        };
        while let Some(record) = journal.next()? {
            recording.apply(record).ok_or_else(contradiction)?;
        }
        let all_ended = recording.logs.values().all(|log| log.ended.is_some());
        if recording.state == State::Finished && (!all_ended || recording.logs.is_empty()) {
            return Err(contradiction());
        }
        Ok(recording)
    }

    pub(super) fn header_of(folder: &Path) -> Result<Header> {
        open_journal(folder).map(|(_, header)| header)
    }

    /// Returns `None` if `record` can't follow those before it.
    fn apply(&mut self, record: Record) -> Option<()> {
        match record {
            Record::Header(_) => return None,
            Record::Begun(begun) => {
                let rooted = match begun.origin {
                    Origin::Command => self.logs.is_empty(),
                    Origin::Fork { parent, .. } | Origin::Exec { parent, .. } => {
                        parent < begun.log && self.logs.contains_key(&parent)
                    }
                };
                if !rooted || self.logs.insert(begun.log, Log { begun, ended: None }).is_some() {
                    return None;
                }
            }
            Record::Ended(ended) => {
                let log = self.logs.get_mut(&ended.log)?;
                log.ended = Some(ended);
            }
            Record::File { content, length, path } => {
                self.files.insert(content, (length, path));
            }
            Record::Unrecorded(unrecorded) => {
                self.logs.get(&unrecorded.log)?;
                self.unrecorded.push(unrecorded);
            }
            Record::ExecFailed { pid } => {
                if let Some(last) = self.unrecorded.iter().rposition(|it| it.pid == pid) {
                    self.unrecorded.remove(last);
                }
            }
            Record::Note { text } => self.notes.push(text),
            Record::Root { exit } => self.root = Some(exit),
            Record::Stopped { reason } => self.stopped = Some(reason),
            Record::Finished { time } => self.finished = Some(time),
            Record::Unknown => {}
        }
        Some(())
    }

    /// The path that it was opened by.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Checks that every file is there and has its length, which is quick, and returns the bytes
    /// in the journal and the logs, and in the stored files.
    pub fn check_lengths(&self) -> Result<(u64, u64)> {
        let measure = |path: PathBuf, expected: Option<u64>| {
            let length = fs::metadata(&path).map_err(Error::reading(&path))?.len();
            check_length(&path, length, expected.unwrap_or(length)).map(|()| length)
        };
        let mut logs = measure(self.folder.join(JOURNAL), None)?;
        for (&id, log) in &self.logs {
            logs += measure(log_path(&self.folder, id), log.ended.as_ref().map(|it| it.length))?;
        }
        let mut files = 0;
        for (&content, &(length, _)) in &self.files {
            files += measure(content_path(&self.folder, content), Some(length))?;
        }
        Ok((logs, files))
    }

    /// Opens a log for its bytes.
    pub fn read_log(&self, log: LogId) -> Result<LogReader> {
        let path = log_path(&self.folder, log);
        let (file, _) = frame::open(&path)?;
        let length = self.logs.get(&log).and_then(|log| Some(log.ended.as_ref()?.length));
        let first = Position { recording: self.id, file: log.0, offset: 0 };
        FrameReader::new(path, file, first, length).map(LogReader)
    }

    /// Opens a log for its entries.
    pub fn events(&self, log: LogId) -> Result<Events> {
        self.read_log(log).map(Events::new)
    }

    /// Checks a stored file against its hash.
    pub fn check_file(&self, content: ContentId) -> Result<()> {
        content::check(&content_path(&self.folder, content), content)
    }

    /// Where a stored file is.
    pub fn file_path(&self, content: ContentId) -> PathBuf {
        content_path(&self.folder, content)
    }

    /// Opens a stored file, without checking it.
    pub fn open_file(&self, content: ContentId) -> Result<File> {
        frame::open(&content_path(&self.folder, content)).map(|(file, _)| file)
    }
}

fn open_journal(folder: &Path) -> Result<(JournalReader, Header)> {
    fs::metadata(folder).map_err(|error| Problem::Read(error).at(folder))?;
    let mut journal = JournalReader::open(folder).map_err(|error| match error.problem {
        Problem::Read(_) if folder.is_dir() => error,
        _ if home::is_recording(folder) => error,
        _ => Problem::NotARecording.at(folder),
    })?;
    match journal.next()? {
        Some(Record::Header(header)) => Ok((journal, header)),
        _ => Err(journal.frames.damaged("it has no header".into())),
    }
}
