//! The stored forms of a recording, which `docs/format.md` specifies.
//!
//! This crate knows nothing of the kernel or the translator.

#![cfg_attr(not(feature = "std"), no_std)]

extern crate alloc;

pub mod codec;
pub mod event;
#[cfg(feature = "std")]
pub mod folder;
pub mod moment;
pub mod process;
