//! The stored pages that the next checkpoint may share.
//!
//! A chunk stays on the disk while any of its pages is needed. So one that has few pages left in
//! use is forgotten here: the next checkpoint stores those again, and the chunk can go with the old
//! ones.

use super::{CHUNK_PAGES, PageHash};
use crate::process::{ContentId, LogId};
use std::collections::HashMap;

/// A chunk is forgotten when less than this part of it is in use.
const WORN: usize = 3;
/// When there are more chunks than this of under a quarter of the full size, they are too.
const MAX_SMALL: usize = 64;

/// Where pages are stored, by their hashes.
#[derive(Default)]
pub struct KnownPages {
    pub(super) pages: HashMap<PageHash, (u32, u16)>,
    pub(super) chunks: HashMap<u32, Chunk>,
    /// How many chunks there have been.
    pub(super) count: u32,
    /// How many pages of each chunk the last checkpoint of each log uses.
    pub(super) uses: HashMap<LogId, HashMap<u32, usize>>,
}

pub(super) struct Chunk {
    /// `None` until it is stored.
    pub id: Option<ContentId>,
    pub pages: usize,
}

impl KnownPages {
    /// Forgets the chunks that are gone, and those that the logs which go on make little use of.
    pub fn tidy(&mut self, is_stored: impl Fn(ContentId) -> bool, goes_on: impl Fn(LogId) -> bool) {
        self.uses.retain(|&log, _| goes_on(log));
        let is_small = |chunk: &Chunk| chunk.pages < CHUNK_PAGES / 4;
        let is_crowded = self.chunks.values().filter(|it| is_small(it)).count()
            > MAX_SMALL + 4 * self.uses.len();
        let before = self.chunks.len();
        self.chunks.retain(|number, chunk| {
            let used: usize = self.uses.values().filter_map(|uses| uses.get(number)).sum();
            chunk.id.is_some_and(&is_stored)
                && used * WORN >= chunk.pages
                && !(is_crowded && is_small(chunk))
        });
        if self.chunks.len() < before {
            self.pages.retain(|_, (chunk, _)| self.chunks.contains_key(chunk));
        }
    }
}
