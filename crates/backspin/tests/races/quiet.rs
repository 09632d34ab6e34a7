//! Correct programs raise no alarm.

use crate::subject::Subject;
use crate::support::sandbox::{BACKSPIN, Sandbox};
use std::path::Path;

/// It has no doubts to tell either.
#[track_caller]
fn expect_quiet(sandbox: &Sandbox, program: &str) {
    sandbox.record(&[program]).expect_status(0);
    let searched = sandbox.backspin(&["races"]).expect_status(0).expect_message(&["no data races"]);
    assert!(searched.stdout.is_empty() && searched.err().lines().count() == 1, "{searched}");
}

fn expect_quiet_builds(name: &str, levels: [&str; 2]) {
    for level in levels {
        expect_quiet(&Subject::build(name, &[level]).sandbox, "./program");
    }
}

fn expect_quiet_example(name: &str) {
    let example = Path::new(BACKSPIN).with_file_name(format!("examples/races_{name}"));
    assert!(example.exists(), "run `cargo build --examples` first, or `cargo test` with no target");
    expect_quiet(&Sandbox::new(), example.to_str().unwrap());
}

#[test]
fn pthreads_c_atomics_and_the_kernel_order_threads() {
    expect_quiet_builds("quiet.c", ["-O0", "-O2"]);
}

#[test]
fn the_cpp_library_orders_threads() {
    expect_quiet_builds("quiet.cpp", ["-O0", "-O2"]);
}

#[test]
fn the_rust_library_orders_threads() {
    expect_quiet_builds("quiet.rs", ["-Copt-level=0", "-Copt-level=3"]);
}

#[test]
fn tokio_orders_threads() {
    expect_quiet_example("tokio");
}

#[test]
fn crossbeam_orders_threads() {
    expect_quiet_example("crossbeam");
}

#[test]
fn parking_lot_orders_threads() {
    expect_quiet_example("parking_lot");
}

#[test]
fn a_program_with_one_thread_has_no_races() {
    expect_quiet(&Sandbox::new(), "ls");
}
