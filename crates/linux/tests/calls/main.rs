//! The system call table, against the kernel's headers, the running kernel and junk.

mod arena;
mod compatibility;
mod describe;
mod junk;
mod kernel;
mod plan;
mod table;
