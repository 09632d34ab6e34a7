//! Gives replayers what they ask of a recording: stored files, and any part of a stretch.

use crate::Error;
use crate::engine::require_listed;
use recording::folder::{Cursor, LogReader, Recording, Stretch};
use recording::process::{ContentId, LogId};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Resource, getrlimit};
use std::cell::RefCell;
use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet, VecDeque};
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd};
use std::rc::Rc;

/// A part has frames until it is this long.
const PART: usize = 1 << 20;
/// How many parts are kept.
const KEPT: usize = 8;

pub type Given = Rc<RefCell<HashSet<ContentId>>>;

pub struct Supply {
    pub recording: Recording,
    /// The stored files that have matched their hashes, and been handed out.
    pub given: Given,
    stretches: HashMap<Stretch, Parts>,
    /// The latest parts, decompressed.
    kept: VecDeque<(Stretch, Range<u64>, File)>,
}

struct Parts {
    reader: LogReader,
    /// Where each frame that was reached begins: among the entries, and in the files.
    frames: Vec<(u64, Cursor)>,
}

impl Supply {
    pub fn new(recording: Recording) -> Self {
        Self {
            recording,
            given: Given::default(),
            stretches: HashMap::new(),
            kept: VecDeque::new(),
        }
    }

    pub fn file(&mut self, log: LogId, content: ContentId) -> Result<File, Error> {
        if !self.given.borrow().contains(&content) {
            require_listed(&self.recording, log, content)?;
            self.recording.check_file(content)?;
            self.given.borrow_mut().insert(content);
        }
        Ok(self.recording.open_file(content)?)
    }

    pub fn extend(&mut self, stretch: &Stretch, length: u64) -> Result<(), Error> {
        Ok(self.parts(stretch)?.reader.set_length(length)?)
    }

    /// A file that holds the entries of `stretch` from `offset` on, and which of them it holds.
    pub fn entries(
        &mut self,
        stretch: &Stretch,
        offset: u64,
    ) -> Result<Option<(Range<u64>, BorrowedFd<'_>)>, Error> {
        let holds =
            |part: &&(Stretch, Range<u64>, File)| part.0 == *stretch && part.1.contains(&offset);
        if !self.kept.iter().any(|part| holds(&part))
            && let Some((held, file)) = self.parts(stretch)?.load(offset)?
        {
            self.kept.truncate(KEPT - 1);
            self.kept.push_front((stretch.clone(), held, file));
        }
        Ok(self.kept.iter().find(holds).map(|(_, held, file)| (held.clone(), file.as_fd())))
    }

    fn parts(&mut self, stretch: &Stretch) -> Result<&mut Parts, Error> {
        Ok(match self.stretches.entry(stretch.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let reader = self.recording.read(stretch)?;
                new.insert(Parts { frames: vec![(0, reader.position())], reader })
            }
        })
    }
}

impl Parts {
    /// An engine reads on from where a part ended, so `offset` is in or just after a known frame.
    fn load(&mut self, offset: u64) -> Result<Option<(Range<u64>, File)>, Error> {
        let (start, position) = self.frames[self.frames.partition_point(|it| it.0 <= offset) - 1];
        self.reader.seek(position);
        let mut bytes = Vec::new();
        while bytes.len() < PART && self.reader.read(&mut bytes)? {
            let next = (start + bytes.len() as u64, self.reader.position());
            if self.frames.last().is_some_and(|last| last.1 < next.1) {
                self.frames.push(next);
            }
        }
        if bytes.is_empty() {
            return Ok(None);
        }
        let create = || {
            // Writing past this limit would kill us.
            if getrlimit(Resource::Fsize).current.is_some_and(|limit| limit < bytes.len() as u64) {
                return Err(rustix::io::Errno::FBIG.into());
            }
            let mut file = File::from(memfd_create(c"backspin-log", MemfdFlags::CLOEXEC)?);
            file.write_all(&bytes).map(|()| file)
        };
        let file = create().map_err(Error::system("hand a log to an engine"))?;
        Ok(Some((start..start + bytes.len() as u64, file)))
    }
}
