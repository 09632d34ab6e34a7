//! Asks a recording questions, by replaying it. This is where the timeline meets symbols.

mod library;
mod space;
mod stacks;

pub use library::Library;
pub use stacks::Stacks;
