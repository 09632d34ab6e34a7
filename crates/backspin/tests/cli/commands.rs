//! The commands, their options and their exit statuses.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::job::Outcome;
use crate::support::program::files_under;
use crate::support::sandbox::{BACKSPIN, Sandbox};

fn recorded(script: &str) -> (Sandbox, Outcome) {
    let sandbox = Sandbox::new();
    let outcome = sandbox.record(&["sh", "-c", script]);
    (sandbox, outcome)
}

/// The standard output of a command that must succeed.
#[track_caller]
fn report(sandbox: &Sandbox, args: &[&str]) -> String {
    sandbox.backspin(args).expect_status(0).out()
}

#[test]
fn record_and_replay_give_the_programs_status_and_streams() {
    let (sandbox, outcome) = recorded("echo out; echo error >&2; exit 42");
    let outcome = outcome.expect_status(42);
    assert!(outcome.out() == "out\n" && outcome.err().contains("error\n"), "{outcome}");
    sandbox.expect_replay(&outcome);
}

#[test]
fn the_recording_is_whole_when_record_returns() {
    let script = "\"$BACKSPIN\" record -- seq 3 && \"$BACKSPIN\" replay";
    let outcome = Sandbox::new().run(&["sh", "-c", script]).expect_status(0);
    assert_eq!(outcome.out(), "1\n2\n3\n1\n2\n3\n");
}

#[test]
fn record_returns_while_a_daemon_goes_on_being_recorded() {
    let sandbox = Sandbox::new();
    let script = "mkfifo gate; \"$BACKSPIN\" record -- setsid --fork cat gate; echo late >gate";
    let outcome = sandbox.run(&["sh", "-ec", script]).expect_status(0);
    assert_eq!(outcome.out(), "late\n");
    sandbox.expect_replay(&outcome);
}

#[test]
fn latest_is_the_newest_recording_and_the_default() {
    let sandbox = Sandbox::new();
    for word in ["one", "two", "three"] {
        sandbox.record(&["echo", word]).expect_status(0);
        assert_eq!(report(&sandbox, &["replay"]).trim(), word);
        assert_eq!(report(&sandbox, &["replay", "latest"]).trim(), word);
    }
}

#[test]
fn the_default_home_is_private_and_follows_xdg() {
    let sandbox = Sandbox::new();
    let data = format!("XDG_DATA_HOME={}", sandbox.path("data"));
    let record = ["env", "-u", "BACKSPIN_HOME", &data, BACKSPIN, "record", "--", "true"];
    sandbox.run(&record).expect_status(0);
    let mode = fs::metadata(sandbox.path("data/backspin")).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o700);
}

#[test]
fn a_recording_can_be_moved_and_reading_never_changes_it() {
    let sandbox = Sandbox::new();
    let said = report(&sandbox, &["record", "-o", "first", "--", "date", "+%N"]);
    sandbox.run(&["sh", "-ec", "cp -r first moved; rm -rf first ../recordings"]).expect_status(0);
    let state = || -> Vec<_> {
        let describe = |file| (fs::metadata(&file).unwrap().modified().unwrap(), file);
        files_under(&sandbox.work()).into_iter().map(describe).collect()
    };
    let before = state();
    assert_eq!(report(&sandbox, &["replay", "moved"]), said);
    for command in ["verify", "info", "events"] {
        report(&sandbox, &[command, "moved"]);
    }
    assert_eq!(state(), before);
}

#[test]
fn an_output_is_never_overwritten() {
    let sandbox = Sandbox::new();
    report(&sandbox, &["record", "-o", "taken", "--", "echo", "first"]);
    fs::write(sandbox.work().join("notes"), "mine").unwrap();
    for output in ["taken", "notes"] {
        let refused = sandbox.backspin(&["record", "-o", output, "--", "touch", "ran"]);
        assert!([2, 125].contains(&refused.status), "{refused}");
        refused.expect_message(&[output, "exists"]);
    }
    assert!(!sandbox.work().join("ran").exists());
    assert_eq!(report(&sandbox, &["replay", "taken"]), "first\n");
    assert_eq!(fs::read_to_string(sandbox.work().join("notes")).unwrap(), "mine");
}

#[test]
fn ls_lists_recordings_and_rm_deletes_only_one() {
    let sandbox = Sandbox::new();
    assert_eq!(report(&sandbox, &["ls", "--json"]), "");
    sandbox.record(&["echo", "kept"]).expect_status(0);
    sandbox.record(&["printf", "deleted"]).expect_status(0);
    let listing = report(&sandbox, &["ls"]);
    assert!(listing.contains("echo") && listing.contains("printf"), "{listing}");

    report(&sandbox, &["rm", "latest"]);
    let listing = report(&sandbox, &["ls"]);
    assert!(listing.contains("echo") && !listing.contains("printf"), "{listing}");
    assert_eq!(report(&sandbox, &["replay"]), "kept\n");
}

#[test]
fn ls_lists_another_folder() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.work().join("shelf")).unwrap();
    report(&sandbox, &["record", "-o", "shelf/nightly", "--", "true"]);
    assert!(report(&sandbox, &["ls", "--dir", "shelf"]).contains("nightly"));
}

#[test]
fn a_folder_that_is_no_recording_is_neither_read_nor_deleted() {
    let sandbox = Sandbox::new();
    sandbox.run(&["sh", "-ec", "mkdir photos; touch photos/cat"]).expect_status(0);
    for command in ["rm", "replay", "verify", "info", "events"] {
        for path in ["photos", "absent"] {
            sandbox.backspin(&[command, path]).expect_status(125).expect_message(&[path]);
        }
    }
    assert!(sandbox.work().join("photos/cat").exists());
}

#[test]
fn replay_says_when_nothing_was_recorded_yet() {
    Sandbox::new().backspin(&["replay"]).expect_status(125).expect_message(&["record"]);
}

#[test]
fn info_shows_each_process_and_the_failure() {
    let (sandbox, outcome) = recorded("echo $$; bash -c 'echo $$; kill -SEGV $$'; exit 0");
    let info = report(&sandbox, &["info"]);
    for word in outcome.expect_status(0).out().lines().chain(["bash", "SEGV"]) {
        assert!(info.contains(word), "{word} is not in:\n{info}");
    }
}

#[test]
fn events_lists_the_calls_of_the_chosen_process() {
    let (sandbox, _) = recorded("mkdir folder; cat absent; exit 0");
    let events = report(&sandbox, &["events", "-p", "cat"]);
    let failed_open = |line: &str| line.contains("openat(") && line.contains("ENOENT");
    assert!(events.lines().any(failed_open), "{events}");
    assert!(events.contains("write(2") && events.contains("exit_group(1"), "{events}");
    assert!(!events.contains("mkdir("), "{events}");
    assert!(report(&sandbox, &["events", "-p", "mkdir"]).contains("mkdir("));
}

#[test]
fn json_is_one_object_a_line() {
    let (sandbox, _) = recorded("date | cat");
    let is_object =
        |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap().is_object();
    for list in ["ls", "events"] {
        let lines = report(&sandbox, &[list, "--json"]);
        assert!(!lines.is_empty() && lines.lines().all(is_object), "{lines}");
    }
    for single in ["info", "verify"] {
        assert!(is_object(&report(&sandbox, &[single, "--json"])));
    }
}

#[test]
fn replay_of_one_process_prints_only_its_output() {
    let (sandbox, outcome) = recorded("echo shell; seq 2; bash -c 'echo $$'; echo shell");
    assert_eq!(report(&sandbox, &["replay", "-p", "seq"]), "1\n2\n");
    let output = outcome.out();
    let pid = output.lines().nth(3).unwrap();
    assert_eq!(report(&sandbox, &["replay", "-p", pid]).trim(), pid);
}

#[test]
fn an_ambiguous_or_unknown_process_is_refused() {
    let (sandbox, outcome) = recorded("bash -c 'echo $$'; bash -c 'echo $$'; exit 0");
    let output = outcome.out();
    for (name, words) in [("bash", output.lines().collect()), ("absent", vec!["absent"])] {
        let refused = sandbox.backspin(&["replay", "-p", name]).expect_message(&words);
        assert!([2, 125].contains(&refused.status) && refused.stdout.is_empty(), "{refused}");
    }
}

#[test]
fn mark_puts_a_moment_before_each_line() {
    let (sandbox, _) = recorded(r"printf 'one\ntwo\n'; printf thr; echo ee; /bin/echo four");
    let marked = report(&sandbox, &["replay", "--mark"]);
    let (moments, lines): (Vec<_>, Vec<_>) =
        marked.lines().map(|line| line.split_once(char::is_whitespace).unwrap()).unzip();
    assert!(lines.iter().map(|line| line.trim()).eq(["one", "two", "three", "four"]), "{marked}");
    assert!(moments[0] == moments[1] && moments[1] != moments[2] && moments[2] != moments[3]);
    assert_eq!(report(&sandbox, &["replay", "--mark"]), marked);
}

#[test]
fn a_missing_command_gives_127_and_no_recording() {
    let sandbox = Sandbox::new();
    for command in ["absent", "./absent"] {
        sandbox.record(&[command]).expect_status(127).expect_message(&[command]);
    }
    assert_eq!(report(&sandbox, &["ls", "--json"]), "");
}

#[test]
fn a_command_that_cannot_be_executed_gives_126() {
    let sandbox = Sandbox::new();
    sandbox.run(&["sh", "-ec", "touch plain; mkdir folder"]).expect_status(0);
    for command in ["./plain", "./folder"] {
        sandbox.record(&[command]).expect_status(126).expect_message(&[command]);
    }
}

#[test]
fn wrong_usage_gives_2() {
    let sandbox = Sandbox::new();
    for args in [&[][..], &["frobnicate"], &["record"], &["rm"], &["replay", "--frobnicate"]] {
        let outcome = sandbox.backspin(args).expect_status(2);
        assert!(outcome.stdout.is_empty() && !outcome.stderr.is_empty(), "{outcome}");
    }
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let (sandbox, _) = recorded("seq 100000");
    for command in ["replay", "events", "info", "ls"] {
        let (_, writer) = std::io::pipe().unwrap();
        let job = sandbox.start_with(&[BACKSPIN, command], |command| {
            command.stdout(writer);
        });
        let outcome = job.finish();
        assert!([0, 141].contains(&outcome.status) && outcome.stderr.is_empty(), "{outcome}");
    }
}
