//! Asks a recording questions, by replaying it. This is where the timeline meets symbols.

mod stacks;

pub use stacks::Stacks;
