//! What an engine and the process that started it say to each other.
//!
//! Both ends always come from one build, so nothing here is versioned or stored.

#![no_std]

extern crate alloc;

pub mod channel;
pub mod checkpoint;
pub mod condition;
pub mod cpu;
pub mod explore;
pub mod live;
pub mod replay;
pub mod ring;
pub mod steer;
