//! A recording as one file, which `docs/format.md` specifies.
//!
//! A pack holds a recording's journal and its *objects*: segments, chunks and files. Each is a run
//! of *blocks*, which are read singly, so nothing is unpacked. A block is compressed bytes, or a
//! *delta* that copies from the objects of *bases*. An index at the end says where each block is,
//! and what is needed of the bases.
//!
//! This crate runs nothing, and takes every byte that it reads for a stranger's.

mod archive;
mod container;
mod delta;
mod error;
mod files;
mod index;
mod item;
mod journal;
mod keys;
mod link;
mod loose;
mod name;
mod shelf;
mod write;

pub use container::{is_pack, list};
pub use error::Error;
pub use files::{OpenFiles, fill_file};
pub use index::Base;
pub use keys::{Identities, Recipients};
pub use link::{Opened, Opener};
pub use write::{Extra, Options, Progress, Written};
