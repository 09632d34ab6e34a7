//! A guest that has taken its replayer over can do nothing outside it.
//!
//! Each attempt is made unconfined too, where it must succeed. All aim at the test's own things.

use std::fs;
use std::io::Write;
use std::net::{Ipv4Addr, Shutdown, TcpListener};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use recording::event::{Effect, Entry};
use rustix::io::ioctl_fionread;

use crate::edited::copy_edited;
use crate::support::job::{Job, Outcome};
use crate::support::sandbox::{BACKSPIN, Sandbox};

/// The recorded input, which an attempt's name replaces.
const HARMLESS: &str = "do nothing at all";
const UNCONFINED: &[&str] = &["env", "BACKSPIN_ENGINE_WRAPPER=./without_seccomp"];

/// A recording of `break_out`, and what that aims at.
struct Range {
    /// It copies its input, for as long as it lives.
    bystander: Job,
    listener: TcpListener,
    sandbox: Sandbox,
}

impl Range {
    fn new(more_args: &[&str]) -> Self {
        let sandbox = Sandbox::new();
        ["break_out", "without_seccomp"].into_iter().for_each(|it| sandbox.install_fixture(it));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        listener.set_nonblocking(true).unwrap();
        let bystander = sandbox.start(&["cat"]);
        let port = listener.local_addr().unwrap().port().to_string();
        let pid = bystander.pid().as_raw_pid().to_string();
        let command = [&["./break_out", "made", &port, &pid], more_args].concat();
        let mut job = sandbox.start_recording(&command);
        job.send(HARMLESS);
        job.finish().expect_status(0);
        Self { bystander, listener, sandbox }
    }

    /// Makes `hostile` a recording that makes this attempt.
    fn arm(&self, attempt: &'static str) {
        let _ = fs::remove_dir_all(self.sandbox.work().join("hostile"));
        let name = format!("{attempt}\0").leak().as_bytes();
        copy_edited(&self.sandbox, "hostile", |entry| match entry {
            Entry::Effect(Effect::Write { address, bytes }) if bytes == HARMLESS.as_bytes() => {
                Entry::Effect(Effect::Write { address, bytes: name })
            }
            entry => entry,
        });
    }

    fn expect_forbidden(&self) {
        // Trust matters only where there is no confinement.
        let replayed = self.sandbox.backspin(&["replay", "hostile", "--trust"]);
        replayed.expect_status(125).expect_message(&["confinement forbids"]);
    }

    fn run_unconfined(&self, args: &[&str]) -> Outcome {
        self.sandbox.run(&[UNCONFINED, &[BACKSPIN], args].concat())
    }

    fn expect_success_unconfined(&self) {
        let replayed = self.run_unconfined(&["replay", "hostile", "--trust"]);
        replayed.expect_status(125).expect_message(&["exit status: 42"]);
    }

    /// Whether the file was made. It is then deleted.
    fn take_file(&self) -> bool {
        let path = self.sandbox.work().join("made");
        fs::remove_file(&path).or_else(|_| fs::remove_dir(&path)).is_ok()
    }
}

#[test]
fn it_makes_no_file_by_either_abi() {
    let range = Range::new(&[]);
    for attempt in ["create", "32-bit"] {
        range.arm(attempt);
        range.expect_forbidden();
        assert!(!range.take_file(), "{attempt}");
        range.expect_success_unconfined();
        assert!(range.take_file(), "{attempt}");
    }
}

#[test]
fn it_starts_no_program() {
    let range = Range::new(&[]);
    range.arm("execute");
    range.expect_forbidden();
    assert!(!range.take_file());
    // The program closes the channel only as it exits.
    range.run_unconfined(&["replay", "hostile", "--trust"]);
    assert!(range.take_file());
}

#[test]
fn it_reaches_no_network() {
    let range = Range::new(&[]);
    range.arm("connect");
    range.expect_forbidden();
    assert!(range.listener.accept().is_err());
    range.expect_success_unconfined();
    range.bystander.wait_until("the connection", || range.listener.accept().ok());
}

#[test]
fn it_signals_no_other_process() {
    for attempt in ["kill", "tgkill"] {
        let mut range = Range::new(&[]);
        range.arm(attempt);
        range.expect_forbidden();
        range.bystander.send("alive");
        range.bystander.wait_for("alive");
        range.expect_success_unconfined();
        range.bystander.finish().expect_status(143);
    }
}

#[test]
fn it_opens_nothing_and_loosens_none_of_its_bonds() {
    let range = Range::new(&[]);
    for attempt in ["open", "setsid", "setpgid", "dumpable", "share", "advise", "clone"] {
        range.arm(attempt);
        range.expect_forbidden();
        range.expect_success_unconfined();
    }
}

#[test]
fn every_kind_of_engine_and_its_forks_are_confined() {
    for (more_args, log) in [(&[][..], "1:0"), (&["in a child"], "2:0")] {
        let range = Range::new(more_args);
        range.arm("create");
        fs::write(range.sandbox.work().join("script"), "continue").unwrap();
        let debug = ["debug", "hostile", "--at", log, "--batch", "-x", "script"];
        for args in [&["replay", "hostile"][..], &["verify", "hostile"], &debug] {
            let confined = range.sandbox.backspin(args);
            assert!(confined.err().contains("its engine") && !range.take_file(), "{confined}");
            let unconfined = range.run_unconfined(&[args, &["--trust"]].concat());
            assert!(range.take_file(), "{unconfined}");
        }
    }
}

#[test]
fn it_has_neither_our_standard_error_nor_what_we_inherited() {
    let range = Range::new(&[]);
    for attempt in ["read 2", "read 9"] {
        range.arm(attempt);
        for (prefix, unread) in [(&[][..], 5), (UNCONFINED, 0)] {
            // As a terminal does, it goes both ways.
            let (mut ours, theirs) = UnixStream::pair().unwrap();
            ours.write_all(b"typed").unwrap();
            let script = ["sh", "-c", "exec $BACKSPIN replay hostile --trust 9<&2"];
            let job = range.sandbox.start_with(&[prefix, &script].concat(), |command| {
                command.stderr(OwnedFd::from(theirs.try_clone().unwrap()));
            });
            job.finish().expect_status(125);
            theirs.shutdown(Shutdown::Write).unwrap();
            let said = std::io::read_to_string(ours).unwrap();
            assert!(said.contains("exit status: 4"), "{said}");
            assert_eq!(ioctl_fionread(&theirs), Ok(unread), "{attempt}");
        }
    }
}

#[test]
fn it_dumps_no_core() {
    let range = Range::new(&[]);
    range.arm("crash");
    let script = "ulimit -c $(ulimit -Hc); exec $BACKSPIN replay hostile";
    let crashed = range.sandbox.run(&["sh", "-c", script]).expect_message(&["SIGSEGV"]);
    assert!(!crashed.err().contains("core dumped"), "{crashed}");
}

#[test]
fn where_it_can_not_be_confined_nothing_is_replayed_without_trust() {
    let range = Range::new(&[]);
    range.arm("create");
    for command in ["replay", "verify", "debug", "races"] {
        let refused = range.run_unconfined(&[command, "hostile"]).expect_status(125);
        refused.expect_message(&["can't be confined", "seccomp", "--trust"]);
    }
    assert!(!range.take_file());

    // The engine itself refuses too, should only the first be able to confine itself.
    let wrapper = r#"[ "$2" = --probe ] || set ./without_seccomp "$@"; exec "$@""#;
    fs::write(range.sandbox.work().join("fickle"), wrapper).unwrap();
    let command = ["env", "BACKSPIN_ENGINE_WRAPPER=sh fickle", BACKSPIN, "replay", "hostile"];
    range.sandbox.run(&command).expect_status(125).expect_message(&["engine can't be confined"]);
    assert!(!range.take_file());
}

#[test]
fn a_program_that_is_debugged_live_needs_no_trust() {
    let range = Range::new(&[]);
    fs::write(range.sandbox.work().join("script"), "continue").unwrap();
    let live = range.run_unconfined(&["live", "--batch", "-x", "script", "--", "echo", "it ran"]);
    assert!(live.expect_status(0).out().contains("it ran"));
}
