//! The live world's dealings with host threads and the kernel, and all of its `unsafe`.

#![allow(unsafe_code, reason = "threads, locks and calls are made here without a runtime")]

pub mod baton;
pub mod clock;
pub mod cue;
pub mod kernel;
pub mod scratch;
pub mod thread;
pub mod tree;
