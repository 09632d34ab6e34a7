//! Checkpoints in plain recordings, and recordings that begin and end at functions.

use std::fs;

use recording::folder::{Record, Recording, Writer};
use serde_json::Value;

use crate::support::sandbox::{BACKSPIN, Sandbox};

/// Records `awkward_state` as `run` until each of its two processes has three checkpoints.
fn record_awkward_state(sandbox: &Sandbox, args: &[&str]) -> String {
    sandbox.install_fixture("awkward_state");
    let start =
        [BACKSPIN, "record", "-o", "run", "--checkpoint-every", "20ms", "--", "./awkward_state"];
    let job = sandbox.start(&[&start, args].concat());
    job.wait_until("both had checkpoints", || {
        let recording = Recording::open(&sandbox.work().join("run")).ok()?;
        (recording.logs.values().filter(|log| log.checkpoints.len() >= 3).count() == 2)
            .then_some(())
    });
    fs::write(sandbox.work().join("enough"), "").unwrap();
    job.finish().expect_status(0).out()
}

#[test]
fn a_replay_from_any_checkpoint_has_all_of_the_state_with_or_without_proc() {
    for args in [&[][..], &["hide /proc"]] {
        let sandbox = Sandbox::new();
        let printed = record_awkward_state(&sandbox, args);
        assert!(
            printed.contains(" 0x1.5555555555556p-2\n") && printed.contains(" 77 5\n"),
            "{printed}"
        );
        let verified: Value = sandbox.json(&["verify", "run"]);
        assert!(verified["compared"].as_u64() >= Some(6), "{verified}");
        assert_eq!(verified["compared"], verified["checkpoints"]);
        assert_eq!(sandbox.backspin(&["replay", "run"]).expect_status(0).out(), printed);
    }
}

#[test]
fn a_checkpoint_adds_only_the_pages_that_changed() {
    let sandbox = Sandbox::new();
    record_awkward_state(&sandbox, &["hide /proc"]);
    let recording = Recording::open(&sandbox.work().join("run")).unwrap();
    let mut added: Vec<_> = recording
        .logs
        .values()
        .flat_map(|log| log.checkpoints.values())
        .map(|it| it.added)
        .collect();
    added.sort_unstable();
    // Without /proc, the first has every page of the C library.
    assert!(added[added.len() / 2] < 16 << 10 && added[added.len() - 1] > 500 << 10, "{added:?}");
}

#[test]
fn verify_finds_a_damaged_chunk_and_a_checkpoint_that_is_not_the_replays_state() {
    let sandbox = Sandbox::new();
    record_awkward_state(&sandbox, &[]);
    sandbox.run(&["cp", "-r", "run", "damaged"]).expect_status(0);
    let chunk = fs::read_dir(sandbox.work().join("damaged/chunks"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let mut bytes = fs::read(&chunk).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::remove_file(&chunk).unwrap();
    fs::write(&chunk, bytes).unwrap();
    let name = chunk.file_name().unwrap().to_str().unwrap();
    sandbox.backspin(&["verify", "damaged"]).expect_status(125).expect_message(&[name, "damaged"]);

    // The last checkpoint gets the pages of the one before, and no log after it that could diverge.
    let mut writer = Writer::reopen(&sandbox.work().join("run")).unwrap();
    let mut checkpoints =
        writer.recording().logs.values().next().unwrap().checkpoints.values().rev().cloned();
    let (mut last, before) = (checkpoints.next().unwrap(), checkpoints.next().unwrap());
    last.chunks = before.chunks;
    let log = last.log;
    let later = Vec::from_iter(
        writer.recording().logs[&log].segments.range(last.segment..).map(|it| *it.0),
    );
    writer.record(&Record::Checkpoint(last)).unwrap();
    for segment in later {
        fs::remove_file(sandbox.work().join(format!("run/logs/{}.{segment}", log.0))).unwrap();
        let emptied = writer.begin_segment(log, segment).unwrap();
        writer.complete(emptied).unwrap();
    }
    writer.finish(0).unwrap();
    drop(writer);
    sandbox.backspin(&["verify", "run"]).expect_status(125).expect_message(&["in the checkpoint"]);
}

fn record_phases(sandbox: &Sandbox, flags: &[&str]) -> (String, String) {
    sandbox.install_fixture("phases");
    let recorded =
        sandbox.backspin(&[&["record"], flags, &["--", "./phases"]].concat()).expect_status(4);
    assert_eq!(recorded.out().lines().count(), 9, "{recorded}");
    sandbox.backspin(&["verify"]).expect_status(0);
    (sandbox.backspin(&["replay"]).expect_status(4).out(), recorded.err())
}

#[test]
fn a_recording_goes_from_the_first_entry_to_the_next_return_in_any_thread() {
    let sandbox = Sandbox::new();
    let replayed = |flags: &[&str]| record_phases(&sandbox, flags).0;
    assert_eq!(replayed(&["--from", "begin", "--to", "finish"]), "begin 1\nchild\nfinish 1\n");
    assert_eq!(replayed(&["--from", "begin", "--to", "begin"]), "begin 1\n");
    assert_eq!(replayed(&["--to", "finish"]), "finish 0\n");
    let rest = "begin 1\nchild\nfinish 1\nfinished\nbegin 2\nchild\nfinish 2\nfinished\n";
    assert_eq!(replayed(&["--from", "begin"]), rest);
    // One function is in a library, and the other was entered before it.
    assert_eq!(
        replayed(&["--from", "pthread_join", "--to", "main"]).lines().last(),
        Some("finished")
    );
}

#[test]
fn a_function_that_never_comes_is_named() {
    let sandbox = Sandbox::new();
    let (replayed, said) = record_phases(&sandbox, &["--from", "begiin"]);
    assert!(replayed.is_empty() && said.contains("begiin is not among the symbols"), "{said}");
    sandbox.backspin(&["debug", "--batch"]).expect_status(125).expect_message(&["kept nothing"]);
    let (replayed, said) = record_phases(&sandbox, &["--to", "getpwnam"]);
    assert!(replayed.lines().count() == 9 && said.contains("getpwnam never returned"), "{said}");
}
