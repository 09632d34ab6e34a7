//! The text of a process's files in `/proc`, to be read and rewritten.

mod fields;
mod maps;

pub use fields::{field, number, rewrite_fields, rewrite_numbers};
pub use maps::Mapping;

#[cfg(test)]
mod tests;
