//! `guard`, `save` and `status`, on servers that are made to fail.

#[expect(dead_code, reason = "the other tests use the rest")]
#[path = "../support/mod.rs"]
mod support;

mod crashes;
mod faults;
mod guarded;
mod hangs;
mod limits;
mod restarts;
mod servers;
