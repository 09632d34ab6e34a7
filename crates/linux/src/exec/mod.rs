//! What `execve` reads and writes: the format of a file, the segments of an ELF program, and the
//! stack that a program starts on.

pub(crate) mod elf;
mod format;
mod image;
mod script;
mod stack;

pub use elf::Header;
pub use format::{Format, identify};
pub use image::{Image, Segment};
pub use stack::{auxiliary, first_stack};

#[cfg(test)]
mod tests;
