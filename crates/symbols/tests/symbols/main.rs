//! Asks about real programs, built from `tests/programs`.

mod offsets;
mod program;
mod stack;
mod variables;
