//! `explore`, and `record --chaos`.

#[expect(dead_code, reason = "the other tests use the rest")]
#[path = "../support/mod.rs"]
mod support;

mod bugs;
mod chaos;
mod effects;
mod reports;
mod search;
mod subject;
mod tools;
