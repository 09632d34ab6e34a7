//! Guards and supervisors that are killed, stopped or doubled.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{fs, thread};

use rustix::process::{Signal, kill_process};
use xxhash_rust::xxh3::xxh3_64;

use crate::guarded::{Guarded, examine, incidents, status};
use crate::support::sandbox::Sandbox;

/// A checkpoint is then being stored, or an old one dropped, most of the time.
const BUSY: [&str; 4] = ["--window", "50ms", "--checkpoint-every", "5ms"];

/// Does `kill` at an instant that `round` chooses, while a client keeps the server changing its
/// memory.
fn under_load(guarded: &Guarded, round: u64, kill: impl FnOnce()) {
    guarded.wait_for_status("a checkpoint", |status| {
        guarded.ask("churn 256");
        status["checkpoints"].as_u64() > Some(1)
    });
    let (is_over, port) = (AtomicBool::new(false), guarded.port);
    thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Relaxed) {
                if let Ok(mut client) = TcpStream::connect((Ipv4Addr::LOCALHOST, port)) {
                    let line = if round.is_multiple_of(2) { "churn 256\n" } else { "children 2\n" };
                    let _ =
                        client.write_all(line.as_bytes()).and_then(|()| client.read(&mut [0; 16]));
                }
            }
        });
        let seed =
            std::env::var("BACKSPIN_TEST_SEED").map_or(0, |seed| seed.parse::<u64>().unwrap());
        thread::sleep(Duration::from_micros(xxh3_64(&(seed + round).to_le_bytes()) % 200_000));
        kill();
        is_over.store(true, Relaxed);
    });
}

#[test]
fn the_window_of_a_supervisor_that_was_killed_at_any_instant_can_be_saved() {
    for round in 0..12 {
        let sandbox = Sandbox::new();
        let guarded = Guarded::fragile(&sandbox, &BUSY);
        under_load(&guarded, round, || {
            kill_process(guarded.named("backspin-super")[0], Signal::KILL).unwrap()
        });
        guarded.wait_for_words("recording has stopped");
        guarded.ask("churn 4096");
        sandbox.backspin(&["save", "--dir", "g", "-o", "now"]).expect_status(0);
        assert!(!examine(&sandbox, "now")["checkpoints"].as_array().unwrap().is_empty());
    }
}

#[test]
fn what_a_container_that_was_killed_leaves_becomes_an_incident() {
    let sandbox = Sandbox::new();
    let container = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"];
    for round in 0..6 {
        let guarded = Guarded::inside(&sandbox, &container, &BUSY, &["./fragile", "PORT"]);
        if round > 0 {
            let info = guarded.incident(round);
            assert_eq!(info["incident"]["reason"], "lost");
            assert!(!info["incident"]["stacks"].as_array().unwrap().is_empty(), "{info:#}");
        }
        under_load(&guarded, round as u64, || {
            kill_process(guarded.job.processes()[1], Signal::KILL).unwrap()
        });
        guarded.job.finish();
        assert_eq!(status(&sandbox)["running"], false);
    }
}

#[test]
fn sigterm_keeps_the_last_window_in_place_of_the_one_before() {
    let sandbox = Sandbox::new();
    for line in ["first", "second"] {
        let guarded = Guarded::fragile(&sandbox, &["--restart", "--on-incident", "echo hooked"]);
        guarded.ask(&format!("say {line}"));
        assert!(!guarded.stop().expect_status(143).err().contains("hooked"));
        let [path] = &incidents(&sandbox)[..] else { panic!("{:#}", status(&sandbox)) };
        assert_eq!(examine(&sandbox, path)["incident"]["reason"], "stopped");
        assert_eq!(
            sandbox.backspin(&["replay", path]).expect_status(143).out(),
            format!("ready\n{line}\n")
        );
    }
}

#[test]
fn a_second_guard_is_refused_even_if_only_the_first_ones_program_is_left() {
    let sandbox = Sandbox::new();
    let guarded = Guarded::fragile(&sandbox, &[]);
    let second = || {
        let refused =
            sandbox.backspin(&["guard", "--dir", "g", "--", "echo", "ran"]).expect_status(125);
        assert!(refused.expect_message(&["in use by another guard"]).out().is_empty());
    };
    second();
    kill_process(guarded.job.pid(), Signal::KILL).unwrap();
    second();
    guarded.ask("say unharmed");
    guarded.job.wait_until("it was saved", || {
        let _ = fs::remove_dir_all(sandbox.work().join("now"));
        sandbox.backspin(&["save", "--dir", "g", "-o", "now"]).expect_status(0);
        sandbox
            .backspin(&["replay", "now"])
            .expect_status(0)
            .out()
            .contains("unharmed")
            .then_some(())
    });
}

#[test]
fn a_folder_that_is_no_guards_or_has_a_bad_ledger_is_named() {
    let sandbox = Sandbox::new();
    sandbox
        .backspin(&["status", "--dir", "g"])
        .expect_status(125)
        .expect_message(&["can't open g"]);
    sandbox
        .backspin(&["save", "--dir", ".", "-o", "x"])
        .expect_status(125)
        .expect_message(&["not a guard's"]);
    sandbox.backspin(&["guard", "--dir", "g", "--", "true"]).expect_status(0);
    sandbox
        .backspin(&["save", "--dir", "g", "-o", "x"])
        .expect_status(125)
        .expect_message(&["nothing is being recorded"]);
    for flags in [["--window", "soon"], ["--on-output", "("], ["--check-every", "0s"]] {
        sandbox
            .backspin(&[&["guard", "--dir", "g"], &flags[..], &["--", "true"]].concat())
            .expect_status(2);
    }
    fs::write(sandbox.work().join("g/ledger.json"), r#"{"version": 2}"#).unwrap();
    sandbox
        .backspin(&["status", "--dir", "g"])
        .expect_status(125)
        .expect_message(&["ledger.json", "later backspin"]);
}
