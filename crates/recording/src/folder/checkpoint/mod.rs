//! Stored checkpoints.
//!
//! A checkpoint is an *image* and pages. The image holds entries that make the threads and
//! mappings, and says in which chunk each page is. A page is stored once, whichever process or
//! address has it.

mod image;
mod known;
mod writer;

pub use image::Image;
pub use known::KnownPages;
pub use writer::{CheckpointWriter, Stored};

/// The size of a page.
pub const PAGE: usize = 4096;
/// The most pages in a chunk.
const CHUNK_PAGES: usize = 1024;

/// Tells pages apart while a recording is made. It is not stored.
pub type PageHash = [u8; 16];

/// Pages that follow one another both in memory and in a chunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Run {
    /// An index of the checkpoint's chunks.
    chunk: u32,
    address: u64,
    /// The first page's place in the chunk.
    slot: u16,
    count: u16,
}
