//! `origin`, `incidents`, and guards that share a store, on networks that the tests make.

#[expect(dead_code, reason = "the other tests use the rest")]
#[path = "../support/mod.rs"]
mod support;

mod bucket;
mod groups;
mod matching;
mod missing;
mod network;
mod one_recording;
mod seaweed;
mod site;
mod store;
