//! What a recording read from and wrote to pipes and sockets, and which write a read came from.
//!
//! A read and a write belong together if their [`Ends`] mirror each other, their offsets overlap,
//! and their hashes don't disagree. No clock takes part. Where addresses were translated, hashes
//! alone decide, and the match is only [inferred](Sender::is_inferred).
//!
//! This crate reads logs and nothing else: it replays nothing, and knows of no store.

mod ends;
mod input;
mod links;
mod scan;
mod search;
mod transfer;

pub use ends::{Address, Ends, Nearness};
pub use input::{last_input, last_inputs};
pub use links::{Link, Links};
pub use search::{Scope, Sender, find_senders};
pub use transfer::Transfer;
