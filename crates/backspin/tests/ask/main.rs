//! `history`, `print`, `calls` and `why`.

#[expect(dead_code, reason = "the other tests use the rest")]
#[path = "../support/mod.rs"]
mod support;

mod calls;
mod history;
mod intervals;
mod names;
mod print;
mod subject;
mod tutorial;
mod why;
