//! Runs the tests of `crates/view/page/tests` in Chromium, each on a recording that is made here.

use crate::served::{Served, bakery, build};
use crate::support::sandbox::Sandbox;
use std::env;

#[track_caller]
fn drive(sandbox: &Sandbox, test: &str) {
    let served = Served::start(sandbox, &[]);
    let test = format!("{}/../view/page/tests/{test}.js", env!("CARGO_MANIFEST_DIR"));
    let node = sandbox.start_with(&["node", &test, &served.url()], |keeper| {
        // Debian 12's Node is too old, so it may be a version manager's.
        keeper.env("PATH", env::var_os("PATH").unwrap());
    });
    node.finish().expect_status(0);
}

#[test]
fn a_crash_is_followed_by_mouse_and_keyboard() {
    let sandbox = bakery();
    sandbox.backspin(&["note", "latest", "1:40", "the loader is at work"]).expect_status(0);
    drive(&sandbox, "crash");
}

#[test]
fn a_find_of_explore_shows_its_interleaving() {
    let sandbox = build("bugs/lost_update.c", &[]);
    sandbox.backspin(&["explore", "--", "./program"]).expect_status(1);
    drive(&sandbox, "interleaving");
}

#[test]
fn recorded_text_stays_text_and_a_million_lines_are_in_reach() {
    let (sandbox, markup) = (Sandbox::new(), "<img src=x onerror=alert(1)>");
    let script = r#"printf '%s\033[31m\342\200\256\n' "$0"; exec seq 999999"#;
    sandbox.record(&["sh", "-c", script, markup]).expect_status(0);
    sandbox.backspin(&["note", "latest", "start", markup]).expect_status(0);
    drive(&sandbox, "text");
}
