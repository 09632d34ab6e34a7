//! Asks a recording questions, by replaying it. This is where the timeline meets symbols.

pub mod belongings;
pub mod inventory;
pub mod lanes;
mod library;
pub mod races;
mod space;
mod stacks;
pub mod steps;

pub use library::Library;
pub use stacks::{Stacks, own_frame};
