//! `view`, asked as its page asks and driven in Chromium, and `events --perfetto`.

#[expect(dead_code, reason = "the other tests use the rest")]
#[path = "../support/mod.rs"]
mod support;

mod browser;
mod history;
mod perfetto;
mod received;
mod served;
mod server;
mod steps;
