//! Thread schedules, and the strategies that make one step by step.
//!
//! A *step* is one thread's doing one thing that others may notice, and running on until it is
//! about to do the next. A schedule is the order of the steps. This crate knows nothing of how a
//! program is run: it is shown the [`Candidate`]s, and picks one.

#![no_std]

extern crate alloc;

mod chooser;
mod script;
mod step;
mod strategy;

pub use chooser::{Chooser, Plan};
pub use fastrand::Rng;
pub use script::{Run, Script};
pub use step::{Action, Candidate, Op, Step, Threads};
pub use strategy::Recipe;

/// Mixes two numbers into one that looks random.
#[inline]
pub fn mix(first: u64, second: u64) -> u64 {
    let product =
        u128::from(first ^ 0x2d35_8dcc_aa6c_78a5) * u128::from(second ^ 0x8bb8_4b93_962e_acc9);
    ((product ^ product >> 64) & 0xffff_ffff_ffff_ffff) as u64
}
