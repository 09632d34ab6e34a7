//! Gives replayers what they ask of a recording: stored files, and any part of a log.

use crate::Error;
use recording::folder::{LogReader, Recording};
use recording::process::{ContentId, LogId};
use rustix::fs::{MemfdFlags, memfd_create};
use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet, VecDeque};
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd};

/// A part has frames until it is this long.
const PART: usize = 1 << 20;
/// How many parts of a log are kept.
const KEPT: usize = 8;

pub struct Supply {
    pub recording: Recording,
    /// The stored files that have matched their hashes.
    checked: HashSet<ContentId>,
    logs: HashMap<LogId, Parts>,
}

struct Parts {
    reader: LogReader,
    /// Where each frame that was reached begins: among the entries, and in the file.
    frames: Vec<(u64, u64)>,
    /// The latest parts, decompressed.
    kept: VecDeque<(Range<u64>, File)>,
}

impl Supply {
    pub fn new(recording: Recording) -> Self {
        Self { recording, checked: HashSet::new(), logs: HashMap::new() }
    }

    pub fn file(&mut self, content: ContentId) -> Result<File, Error> {
        if !self.checked.contains(&content) {
            self.recording.check_file(content)?;
            self.checked.insert(content);
        }
        Ok(self.recording.open_file(content)?)
    }

    pub fn extend(&mut self, log: LogId, length: u64) -> Result<(), Error> {
        self.parts(log).map(|parts| parts.reader.set_length(length))
    }

    /// A file that holds the entries of `log` from `offset` on, and which of them it holds.
    pub fn entries(
        &mut self,
        log: LogId,
        offset: u64,
    ) -> Result<Option<(Range<u64>, BorrowedFd<'_>)>, Error> {
        let parts = self.parts(log)?;
        if !parts.kept.iter().any(|(held, _)| held.contains(&offset)) {
            parts.load(offset)?;
        }
        let found = parts.kept.iter().find(|(held, _)| held.contains(&offset));
        Ok(found.map(|(held, file)| (held.clone(), file.as_fd())))
    }

    fn parts(&mut self, log: LogId) -> Result<&mut Parts, Error> {
        Ok(match self.logs.entry(log) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let reader = self.recording.read_log(log)?;
                new.insert(Parts { reader, frames: vec![(0, 0)], kept: VecDeque::new() })
            }
        })
    }
}

impl Parts {
    /// An engine reads on from where a part ended, so `offset` is in or just after a known frame.
    fn load(&mut self, offset: u64) -> Result<(), Error> {
        let (start, position) = self.frames[self.frames.partition_point(|it| it.0 <= offset) - 1];
        self.reader.seek(position);
        let mut bytes = Vec::new();
        while bytes.len() < PART && self.reader.read(&mut bytes)? {
            let next = (start + bytes.len() as u64, self.reader.position());
            if self.frames.last().is_some_and(|last| last.1 < next.1) {
                self.frames.push(next);
            }
        }
        if !bytes.is_empty() {
            let create = || {
                let mut file = File::from(memfd_create(c"backspin-log", MemfdFlags::CLOEXEC)?);
                file.write_all(&bytes).map(|()| file)
            };
            let file = create().map_err(Error::system("hand a log to an engine"))?;
            self.kept.truncate(KEPT - 1);
            self.kept.push_front((start..start + bytes.len() as u64, file));
        }
        Ok(())
    }
}
