//! Asks a recording questions, by replaying it. This is where the timeline meets symbols.

mod ask;
pub mod belongings;
pub mod inventory;
pub mod lanes;
mod library;
pub mod races;
mod space;
mod stacks;
pub mod steps;

pub use ask::{Asker, Error, Location, Variable, calls, history, print, why};
pub use library::Library;
pub use stacks::{Stacks, own_frame};
