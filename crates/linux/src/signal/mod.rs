//! Signals as the kernel presents them: their numbers, the structures that describe them, and the
//! frame that a handler runs on.

mod action;
mod alt_stack;
mod frame;
mod info;
mod number;
mod words;
mod xsave;

pub use action::Action;
pub use alt_stack::AltStack;
pub use frame::{Context, Frame, Restored, Trap, restore};
pub use info::Info;
pub use number::{Default, bit, default_action, name};

#[cfg(test)]
mod tests;
