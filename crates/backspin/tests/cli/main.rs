//! The `backspin` command as people use it: on real programs, on terminals, and when things fail.

#[expect(dead_code, reason = "the tests of small programs use the rest")]
#[path = "../support/mod.rs"]
mod support;

mod bad_pointers;
mod build_tools;
mod checkpoints;
mod commands;
mod damage;
mod databases;
mod divergence;
mod editor;
mod emulator;
mod footprint;
mod interruptions;
mod ordinary_user;
mod real_programs;
mod runtimes;
mod sanitizer;
mod servers;
mod signals;
mod unrecordable;
