//! The entries of a log, which a replayer fetches by their offset, as each of its copies will.

use crate::replay::Halt;
use crate::replay::input::Input;
use crate::replay::timeline::ask;
use core::ops::Range;
use protocol::replay::{Reply, Report};
use rustix::buffer::spare_capacity;
use rustix::fd::OwnedFd;
use rustix::io::pread;

pub struct Feed {
    pub input: Input,
    /// How much of the log has gone into that.
    offset: u64,
    /// A file that holds these of the log's bytes.
    part: Option<(OwnedFd, Range<u64>)>,
}

impl Feed {
    pub fn new() -> Self {
        Self { input: Input::new(), offset: 0, part: None }
    }

    /// Goes over to the start of another log.
    pub fn restart(&mut self) {
        self.input.restart();
        (self.offset, self.part) = (0, None);
    }

    /// Fetches more, and says whether there was any.
    pub fn refill(&mut self) -> Result<bool, Halt> {
        if self.part.as_ref().is_none_or(|(_, held)| !held.contains(&self.offset)) {
            self.part = match ask(&Report::Entries(self.offset)) {
                (Reply::Entries(held), mut files) => files.pop().map(|file| (file, held)),
                _ => None,
            };
        }
        let Some((file, held)) = &self.part else { return Ok(false) };
        let at = self.offset - held.start;
        let length = self.input.refill(|bytes| pread(file, spare_capacity(bytes), at))?;
        self.offset += length as u64;
        Ok(length > 0)
    }
}
