//! Reads a pack's journal a block at a time, so that a bad one is refused before it is all read.

use crate::container::{Container, decompress};
use crate::error::{damaged, past_limit};
use crate::index::{Block, MAX_RECORD};
use recording::folder::{Record, Result};
use std::io::{BufRead, Cursor};
use std::slice;

pub struct Records<'a> {
    container: &'a Container,
    /// The blocks that are left, and where the first of them lies.
    blocks: slice::Iter<'a, Block>,
    offset: u64,
    current: Cursor<Vec<u8>>,
}

impl<'a> Records<'a> {
    pub fn of(container: &'a Container) -> Self {
        let blocks = container.index.journal.iter();
        Self { container, blocks, offset: container.journal, current: Cursor::default() }
    }

    fn read(&mut self) -> Result<Option<Record>> {
        let (container, mut line) = (self.container, Vec::new());
        loop {
            self.current.read_until(b'\n', &mut line).expect("memory can be read");
            if line.len() > MAX_RECORD {
                let limit = format!("a record is over {} MiB", MAX_RECORD >> 20);
                return Err(past_limit(&container.path, limit));
            } else if line.ends_with(b"\n") {
                break;
            }
            let Some(&block) = self.blocks.next() else { break };
            let bytes = decompress(&container.block(self.offset, block)?, block.length as usize);
            let bytes = bytes.ok_or_else(|| container.bad_block(self.offset, "is malformed"))?;
            self.current = Cursor::new(bytes);
            self.offset += u64::from(block.stored);
        }
        let record = (!line.is_empty()).then(|| serde_json::from_slice(&line)).transpose();
        record.map_err(|error| damaged(&container.path, format!("a record is malformed: {error}")))
    }
}

impl Iterator for Records<'_> {
    type Item = Result<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}
