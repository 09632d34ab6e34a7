//! Programs that stop working without ending.

use std::os::unix::net::UnixDatagram;

use rustix::process::{Signal, kill_process};

use crate::guarded::{Guarded, functions, gdb, incidents};
use crate::support::job::TIME_LIMIT;
use crate::support::sandbox::Sandbox;

/// It fails at once while the file `sick` exists, so no test depends on how long a check takes.
const CHECK: [&str; 4] = ["--check", "echo >>checked; test ! -e sick", "--check-every", "500ms"];

fn wait_for_checks(guarded: &Guarded, count: u64) {
    let length =
        || std::fs::metadata(guarded.sandbox.work().join("checked")).map_or(0, |it| it.len());
    let before = length();
    guarded.job.wait_until("it was checked", || (length() >= before + count).then_some(()));
}

#[test]
fn a_hang_that_fails_the_check_is_kept_from_its_beginning_and_restarted() {
    for (line, function) in [("spin", "spin_for_ever"), ("block", "read_for_ever")] {
        let sandbox = Sandbox::new();
        let flags =
            [&CHECK[..], &["--restart", "--window", "50ms", "--checkpoint-every", "50ms"]].concat();
        let guarded = Guarded::fragile(&sandbox, &flags);
        wait_for_checks(&guarded, 2);
        std::fs::write(sandbox.work().join("sick"), "").unwrap();
        let _client = guarded.tell(line);
        guarded.wait_for_status("it was restarted", |status| status["restarts"] == 1);
        std::fs::remove_file(sandbox.work().join("sick")).unwrap();
        assert_eq!(guarded.ask("ping"), "1\n");
        let info = guarded.incident(1);
        assert_eq!(info["incident"]["reason"], "check");
        assert!(functions(&info, 0).contains(&function), "{info:#}");
        let seen = gdb(&sandbox, &info, "watch served\nreverse-continue\nbt\n");
        assert!(seen.contains("obey (") && seen.contains(&format!("\"{line}\"")), "{seen}");
    }
}

#[test]
fn a_check_that_times_out_makes_one_incident_and_kills_nothing_without_restart() {
    let sandbox = Sandbox::new();
    let guarded = Guarded::fragile(
        &sandbox,
        &["--check", "./fragile PORT ping; echo >>checked", "--check-every", "500ms"],
    );
    wait_for_checks(&guarded, 2);
    let program = guarded.program();
    kill_process(program, Signal::STOP).unwrap();
    let info = guarded.incident(1);
    assert!(
        info["incident"]["why"].as_str().unwrap().contains("took longer than 500ms"),
        "{info:#}"
    );
    kill_process(program, Signal::CONT).unwrap();
    wait_for_checks(&guarded, 1);
    assert_eq!(guarded.program(), program);
}

#[test]
fn a_check_that_cannot_run_is_its_own_fault_and_restarts_nothing() {
    let sandbox = Sandbox::new();
    let guarded = Guarded::fragile(
        &sandbox,
        &["--restart", "--check", "echo >>checked; ./missing", "--check-every", "400ms"],
    );
    wait_for_checks(&guarded, 14);
    assert_eq!(guarded.status()["restarts"], 0);
    assert_eq!(incidents(&sandbox), [""; 0]);
    let outcome = guarded.stop().expect_message(&["check can't be run", "missing"]);
    assert_eq!(outcome.err().matches("can't be run").count(), 1);
}

#[test]
fn a_deadlock_is_noticed_with_no_check_and_shows_both_threads() {
    let sandbox = Sandbox::new();
    let guarded = Guarded::fragile(&sandbox, &["--restart", "--window", "50ms"]);
    let _client = guarded.tell("deadlock");
    let info = guarded.incident(1);
    assert_eq!(
        [&info["incident"]["reason"], &info["incident"]["input"]["text"]],
        ["deadlock", "deadlock\n"]
    );
    assert!((0..2).all(|stack| functions(&info, stack).contains(&"take_both_locks")), "{info:#}");
    assert_eq!(guarded.ask("ping"), "1\n");
}

#[test]
fn missed_pings_are_an_incident_and_systemd_hears_the_rest() {
    let sandbox = Sandbox::new();
    let systemd = UnixDatagram::bind(sandbox.path("systemd")).unwrap();
    systemd.set_read_timeout(Some(TIME_LIMIT)).unwrap();
    let hear = |wanted: &str| {
        let mut message = [0; 64];
        while systemd
            .recv(&mut message)
            .map(|length| &message[..length] != wanted.as_bytes())
            .unwrap()
        {}
    };
    let prefix =
        ["env", &format!("NOTIFY_SOCKET={}", sandbox.path("systemd")), "WATCHDOG_USEC=2000000"];
    let guarded = Guarded::inside(&sandbox, &prefix, &["--restart"], &["./fragile", "PORT"]);
    hear("READY=1");
    let _client = guarded.tell("spin");
    hear("WATCHDOG=1");
    hear("READY=1");
    let info = guarded.incident(1);
    assert_eq!(info["incident"]["reason"], "watchdog");
    assert_eq!(functions(&info, 0)[0], "spin_for_ever");
}

#[test]
fn threads_that_want_more_than_one_core_are_mentioned_once() {
    let sandbox = Sandbox::new();
    let guarded = Guarded::fragile(&sandbox, &["--restart"]);
    guarded.ask("crowd");
    guarded.wait_for_words("more than the one core");
    assert_eq!(guarded.stop().err().matches("one core").count(), 1);
}
