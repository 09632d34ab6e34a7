//! The entries of a log, decoded as their bytes come.

use super::Halt;
use crate::process;
use alloc::format;
use alloc::vec::Vec;
use recording::codec::{Decoder, MAX_ENTRY};
use recording::event::Entry;
use rustix::io::{self, retry_on_intr};

pub struct Input {
    bytes: Vec<u8>,
    /// How many of them are decoded.
    used: usize,
    decoder: Decoder,
}

impl Input {
    pub fn new() -> Self {
        Self { bytes: Vec::with_capacity(4 * MAX_ENTRY), used: 0, decoder: Decoder::default() }
    }

    /// Forgets all, because another log begins.
    pub fn restart(&mut self) {
        self.bytes.clear();
        self.used = 0;
        self.decoder = Decoder::default();
    }

    /// The next entry, if all of it has been read.
    #[inline]
    pub fn next(&mut self) -> Result<Option<Entry<'_>>, Halt> {
        let decoded = self.decoder.next(&self.bytes[self.used..]);
        let decoded = decoded.map_err(|error| Halt::Failed(format!("{error}")))?;
        Ok(decoded.map(|(entry, length)| {
            self.used += length;
            entry
        }))
    }

    /// Has `read` append more, within the capacity, and returns how much that was.
    pub fn refill(
        &mut self,
        mut read: impl FnMut(&mut Vec<u8>) -> io::Result<usize>,
    ) -> Result<usize, Halt> {
        self.bytes.drain(..self.used);
        self.used = 0;
        retry_on_intr(|| read(&mut self.bytes)).map_err(|error| {
            Halt::Failed(format!("the log can't be read: {}", process::reason(error)))
        })
    }
}
