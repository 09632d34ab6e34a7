//! One read or write, and what comparing two of them shows.

use recording::event::STREAM_TAIL;
use recording::moment::Moment;
use recording::process::LogId;
use serde::{Deserialize, Serialize};
use std::ops::AddAssign;

/// Bytes that one call moved through a pipe or a socket. It is stored JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transfer {
    /// The call's event.
    pub moment: Moment,
    /// The process of its log.
    pub pid: u32,
    /// Its thread.
    pub thread: u32,
    /// Its place in its recording's order.
    pub sequence: u64,
    /// Its time, by its own machine's clock.
    pub time: u64,
    /// Whether it is a write.
    pub is_sent: bool,
    /// How many bytes had gone that way before.
    pub offset: u64,
    /// How many it moved. 0 means that the other end was gone.
    pub length: u64,
    /// The hash of the last of them.
    pub tail: Option<u32>,
    /// The offset, length and hash of some runs of them.
    pub pieces: Vec<(u64, u64, u32)>,
    /// Those of a read, where they are at hand. They are never stored.
    #[serde(skip)]
    pub bytes: Vec<u8>,
}

/// What speaks for and against two ends having seen the same bytes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Evidence {
    /// How many bytes have the same hashes.
    pub agreed: u64,
    pub is_contradicted: bool,
}

impl AddAssign for Evidence {
    fn add_assign(&mut self, other: Self) {
        self.agreed = self.agreed.saturating_add(other.agreed);
        self.is_contradicted = self.is_contradicted || other.is_contradicted;
    }
}

pub(crate) fn hash(bytes: &[u8]) -> u32 {
    (xxhash_rust::xxh3::xxh3_64(bytes) & 0xffff_ffff) as u32
}

impl Transfer {
    pub(crate) fn empty() -> Self {
        let (pid, thread, sequence, time, is_sent, offset, length, tail, pieces, bytes) =
            Default::default();
        let moment = Moment::at_event(LogId(0), 0);
        Self { moment, pid, thread, sequence, time, is_sent, offset, length, tail, pieces, bytes }
    }

    /// The offset after its last byte.
    pub fn end(&self) -> u64 {
        self.offset.saturating_add(self.length)
    }

    /// Whether it wrote the last byte of `read`.
    pub(crate) fn covers(&self, read: &Self) -> bool {
        self.offset < read.end() && read.end() <= self.end()
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.offset < other.end() && other.offset < self.end()
    }

    fn tail_length(&self) -> u64 {
        self.length.min(STREAM_TAIL as u64)
    }

    /// The hash of a run of its bytes, if that can be had.
    fn hash_of(&self, offset: u64, length: u64) -> Option<u32> {
        let start = usize::try_from(offset.checked_sub(self.offset)?).ok()?;
        let bytes = self.bytes.get(start..start.checked_add(length.try_into().ok()?)?);
        let piece = || self.pieces.iter().find(|it| (it.0, it.1) == (offset, length));
        let is_tail = offset.saturating_add(length) == self.end() && length == self.tail_length();
        bytes.map(hash).or_else(|| Some(piece()?.2)).or(self.tail.filter(|_| is_tail))
    }

    /// Its pieces, and its tail as one.
    fn runs(&self) -> impl Iterator<Item = (u64, u64, u32)> {
        let (length, pieces) = (self.tail_length(), self.pieces.iter().copied());
        pieces.chain(self.tail.map(|tail| (self.end() - length, length, tail)))
    }

    /// Compares it with what the other end of a stream did at the same offsets.
    pub(crate) fn compare(&self, other: &Self) -> Evidence {
        let (read, write) = if self.is_sent { (other, self) } else { (self, other) };
        let mut evidence = Evidence::default();
        let checked = write.runs().filter_map(|it| Some((it, read.hash_of(it.0, it.1)?)));
        for ((_, length, written), read) in checked {
            evidence.agreed = evidence.agreed.max(if written == read { length } else { 0 });
            evidence.is_contradicted |= written != read;
        }
        evidence
    }

    /// Whether this write is as long as `read`, and yet known to have other bytes.
    pub(crate) fn differs(&self, read: &Self) -> bool {
        let other = |offset, length| read.hash_of(read.offset.checked_add(offset)?, length);
        self.length == read.length
            && self.pieces.iter().any(|&(offset, length, hash)| {
                other(offset.wrapping_sub(self.offset), length).is_some_and(|it| it != hash)
            })
    }

    /// How many bytes this write is known to end with that `read` ends with too.
    pub(crate) fn common_end(&self, read: &Self) -> u64 {
        let last = self.runs().filter(|it| it.0.saturating_add(it.1) == self.end());
        let is_common = |&(_, length, hash): &(u64, u64, u32)| {
            read.end().checked_sub(length).and_then(|it| read.hash_of(it, length)) == Some(hash)
        };
        last.filter(is_common).map(|it| it.1).max().unwrap_or(0)
    }
}
