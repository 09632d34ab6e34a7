//! Between the copy of a process that a checkpoint is taken from, and the supervisor.
//!
//! The supervisor sends a seed for hashes, as a `u64`. The copy then sends its [`Part`]s, and exits
//! after the last or when it finds the channel closed.

use alloc::vec::Vec;
use recording::process::ContentId;
use serde::{Deserialize, Serialize};

/// Both ends work at this niceness, so that the program has its core whenever it wants it.
pub const NICENESS: i32 = 10;
/// The most pages in one [`Part::Hashes`].
pub const MAX_HASHES: usize = 4096;
/// The most bytes in any other part.
pub const MAX_BYTES: usize = 96 << 10;

/// From the copy.
#[derive(Debug, Serialize, Deserialize)]
pub enum Part {
    /// More of the entries that start its threads and make its mappings.
    Entries(#[serde(with = "serde_bytes")] Vec<u8>),
    /// A stored file that it maps.
    File(ContentId),
    /// The next pages that are not as they were mapped, by address. Answered with a `Vec<bool>` of
    /// those whose bytes are wanted.
    Hashes(Vec<(u64, [u8; 16])>),
    /// The next of those bytes.
    Pages(#[serde(with = "serde_bytes")] Vec<u8>),
    /// Last: it has too many addresses to look through.
    TooLarge,
    /// Last, with its auxiliary vector.
    End(Vec<u8>),
}
