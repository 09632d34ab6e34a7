//! `pack`, `unpack` and `note`, and reading what they write.

mod bases;
mod notes;
mod secrets;
mod whole;

use std::fs;

use crate::support::job::Outcome;
use crate::support::sandbox::Sandbox;

/// Records `command` as the folder `name`, with a home of its own so that no store has its files.
#[track_caller]
fn record(sandbox: &Sandbox, name: &str, command: &[&str]) -> Outcome {
    let home = format!("BACKSPIN_HOME={}", sandbox.path("home of the sender"));
    let backspin = crate::support::sandbox::BACKSPIN;
    sandbox.run(&[&["env", &home, backspin, "record", "-o", name, "--"], command].concat())
}

/// Packs `from` as `to`, and returns that one's length.
#[track_caller]
fn pack(sandbox: &Sandbox, from: &str, to: &str, flags: &[&str]) -> u64 {
    sandbox.backspin(&[&["pack", from, "-o", to], flags].concat()).expect_status(0);
    fs::metadata(sandbox.work().join(to)).unwrap().len()
}

#[track_caller]
fn shell(sandbox: &Sandbox, script: &str) -> String {
    sandbox.run(&["sh", "-ec", script]).expect_status(0).out()
}
