//! `races`, on programs that race and on programs that don't.

#[expect(dead_code, reason = "the other tests use the rest")]
#[path = "../support/mod.rs"]
mod support;

mod found;
mod limits;
mod quiet;
mod subject;
mod suppressed;
