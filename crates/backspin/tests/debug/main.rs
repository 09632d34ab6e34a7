//! `debug` and `live`, with the real debuggers.

#[expect(dead_code, reason = "the other tests use the rest")]
#[path = "../support/mod.rs"]
mod support;

mod commands;
mod files;
mod fronts;
mod live;
mod moves;
mod notes;
mod property;
mod received;
mod session;
mod wire;
