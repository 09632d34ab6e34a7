//! Starting programs.
//!
//! Each `exec` is a real one, of the engine, with the program's own arguments and environment. So
//! the kernel closes descriptors, ends other threads and releases a vfork parent as always. The old
//! engine checks first what the kernel would have, and hands the new one the program's files.

pub mod begin;
pub mod call;
pub mod command;
mod handoff;
mod load;
pub mod resolve;
