//! Finds data races and misuse of the heap in what threads do.
//!
//! An engine that is tracing shows each probe to an [`Observer`], in a live run or in a replay.
//! This crate knows no world and reads no file: what it needs of symbols comes as a [`Code`].

#![no_std]

extern crate alloc;

mod clock;
mod code;
mod detector;
mod heap;
mod observer;
mod shadow;

pub use code::{Code, Hook, Role, Routine};
pub use detector::{Access, Detector, Race};
pub use heap::Misuse;
pub use observer::{Known, Manner, Observer};
