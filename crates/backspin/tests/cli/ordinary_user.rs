//! Recording needs no privilege, no tracer and no hardware counter.

use rustix::process::geteuid;

use crate::support::job::Outcome;
use crate::support::sandbox::{BACKSPIN, Sandbox};

/// Gives a sandbox to `nobody`, if the tests run as root, with a copy of `./backspin` to run.
pub struct OrdinaryUser(Sandbox);

impl OrdinaryUser {
    pub fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.install(BACKSPIN, "backspin");
        if geteuid().is_root() {
            sandbox.run(&["chown", "-R", "nobody", &sandbox.path("")]).expect_status(0);
        }
        Self(sandbox)
    }

    pub fn run(&self, command: &[&str]) -> Outcome {
        let nobody = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"];
        self.0.run(&[if geteuid().is_root() { &nobody[..] } else { &[] }, command].concat())
    }
}

#[test]
fn records_and_replays_without_privilege() {
    let user = OrdinaryUser::new();
    let script = "test $(id -u) != 0; date +%N | cat";
    let recorded = user.run(&["./backspin", "record", "--", "sh", "-ec", script]).expect_status(0);
    assert!(!recorded.stdout.is_empty(), "{recorded}");
    user.run(&["./backspin", "replay"]).expect_same_as(&recorded);
    user.run(&["./backspin", "verify"]).expect_status(0);
}

/// Runs backspin under strace, and returns how it ended and the table of its tree's calls.
fn count_calls(sandbox: &Sandbox, args: &[&str]) -> (Outcome, String) {
    let table = sandbox.path("calls");
    let strace = ["strace", "-fc", "-U", "calls,name", "-o", &table, BACKSPIN];
    let outcome = sandbox.run(&[&strace, args].concat()).expect_status(0);
    (outcome, std::fs::read_to_string(table).unwrap())
}

#[test]
fn uses_neither_ptrace_nor_counters() {
    let sandbox = Sandbox::new();
    for args in [&["record", "--", "sh", "-c", "date | cat"][..], &["replay"]] {
        let (_, table) = count_calls(&sandbox, args);
        assert!(table.contains("write"), "{table}");
        assert!(!table.contains("ptrace") && !table.contains("perf_event_open"), "{table}");
    }
}

#[test]
fn reading_the_time_does_not_enter_the_kernel() {
    let sandbox = Sandbox::new();
    sandbox.install_fixture("read_the_time");
    let (recorded, table) = count_calls(&sandbox, &["record", "--", "./read_the_time"]);
    let total = table.lines().find_map(|line| line.strip_suffix("total")).unwrap();
    assert!(total.trim().parse::<u32>().unwrap() < 15_000, "for 60,000 readings:\n{table}");
    sandbox.expect_replay(&recorded);
}
