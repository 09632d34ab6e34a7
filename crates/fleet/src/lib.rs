//! Many guards that share a store: a folder, or a bucket of S3. `docs/format.md` specifies what it
//! holds.
//!
//! Each guard has an [`agent`], which uploads its incidents, asks its peers to keep their windows,
//! and answers theirs. A reader opens the store as a [`Fleet`]. All that they share are whole
//! objects, and all that they need of the store is that a write can be read as soon as it is done.
//!
//! This crate replays nothing, and takes every byte that it reads for a stranger's.

pub mod agent;
mod archive;
mod documents;
mod error;
mod expiry;
mod groups;
mod id;
mod peers;
mod places;
mod reader;
mod s3;
mod seal;
mod store;
mod trace;
mod upload;

pub use documents::Summary;
pub use error::Error;
pub use expiry::Expired;
pub use groups::{Group, Member, Role};
pub use id::Id;
pub use peers::{Fate, Peer};
pub use reader::Fleet;
pub use s3::private_variables;
pub use store::Location;
pub use trace::{Found, Hop, Tracer};
