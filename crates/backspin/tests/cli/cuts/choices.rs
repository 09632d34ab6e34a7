//! What a cut keeps, and what it says.

use std::fs;

use recording::folder::{Annotation, Record, Recording, Writer};
use rustix::process::{Signal, kill_process};
use serde_json::{Value, json};

use super::{cut, moment_of, open};
use crate::support::sandbox::{BACKSPIN, Sandbox};

fn record_script(sandbox: &Sandbox, script: &str, status: i32) -> Value {
    sandbox.backspin(&["record", "-o", "run", "sh", "-c", script]).expect_status(status);
    sandbox.json(&["info", "run"])
}

/// Installs a `confidant` that crashes at once.
fn install_crasher(sandbox: &Sandbox) {
    sandbox.install_fixture("confidant");
    sandbox.run(&["sh", "-c", "echo x | tee wiped held forget crash"]).expect_status(0);
}

fn names_in_work(sandbox: &Sandbox) -> Vec<String> {
    let entries = fs::read_dir(sandbox.work()).unwrap();
    let mut names =
        Vec::from_iter(entries.map(|it| it.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

#[test]
fn the_last_moments_are_those_before_the_failure_and_a_long_tail_goes() {
    let sandbox = Sandbox::new();
    install_crasher(&sandbox);
    let script = "echo long before; sleep 1; ./confidant; sleep 1.5; echo long after; exit 7";
    let info = record_script(&sandbox, script, 7);
    let mut writer = Writer::reopen(&sandbox.work().join("run")).unwrap();
    for text in ["long before", "crashing", "long after"] {
        let moment = moment_of(&sandbox, "run", text).parse().unwrap();
        writer.record(&Record::Annotation(Annotation { moment, text: text.into() })).unwrap();
    }
    writer.conclude(0).unwrap();
    drop(writer);

    cut(&sandbox, "run", "cut", &["--last", "900ms"]).expect_message(&["2 notes"]);
    let replayed = sandbox.backspin(&["replay", "cut"]).expect_status(7).out();
    assert!(replayed.contains("crashing\n") && !replayed.contains("long"), "{replayed}");
    let kept = sandbox.json(&["info", "cut"]);
    assert_eq!([&kept["failure"], &kept["candidates"]], [&info["failure"], &json!([])]);
    assert_eq!(kept["annotations"], json!([sandbox.json(&["info", "run"])["annotations"][1]]));

    // The debugger finds the program, its libraries and its past from a fresh checkpoint alone.
    cut(&sandbox, "cut", "less", &["--from", "1"]);
    fs::write(sandbox.work().join("script"), "bt 2\nbreak write\nreverse-continue\nbt\n").unwrap();
    let seen = sandbox.backspin(&["debug", "less", "--batch", "-x", "script"]).expect_status(0);
    assert!(seen.out().contains("crash () at") && seen.out().contains("in main () at"), "{seen}");
    cut(&sandbox, "run", "least", &["--last", "0s"]);
    assert_eq!(sandbox.json(&["info", "least"])["failure"], info["failure"]);
    cut(&sandbox, "run", "after", &["--from", "3"]).expect_message(&["failure"]);
    assert_eq!(sandbox.backspin(&["replay", "after"]).expect_status(7).out(), "long after\n");
}

#[test]
fn a_bad_exit_is_still_the_failure() {
    let sandbox = Sandbox::new();
    let info = record_script(&sandbox, "echo before; sh -c 'ls missing || exit 3' || exit 4", 4);
    assert!(info["failure"]["program"].as_str().unwrap().ends_with("/ls"), "{info}");
    for flags in [&["--last", "0s"][..], &["--from", "failure"], &["-p", "ls"]] {
        cut(&sandbox, "run", "cut", flags);
        assert_eq!(sandbox.json(&["info", "cut"])["failure"], info["failure"], "{flags:?}");
    }
}

#[test]
fn without_a_failure_the_last_moments_are_those_before_the_end() {
    let sandbox = Sandbox::new();
    record_script(&sandbox, "echo early; sleep 1; echo late", 0);
    cut(&sandbox, "run", "cut", &["--last", "900ms"]);
    assert_eq!(sandbox.backspin(&["replay", "cut"]).expect_status(0).out(), "late\n");

    let refuse = |flags: &[&str], words| {
        let command = [&["pack", "run", "-o", "none"], flags].concat();
        sandbox.backspin(&command).expect_status(2).expect_message(&[words]);
    };
    refuse(&["--from", "failure"], "no failure");
    refuse(&["--from", "1:999999"], "stops at 1:");
    refuse(&["--from", "9:1"], "not in the recording");
    refuse(&["--from", "1:1", "-p", "sleep"], "not in the process");
    refuse(&["--from", "2500-01-01T00:00:00Z"], "nothing");
    assert_eq!(names_in_work(&sandbox), ["cut", "run"]);
}

#[test]
fn a_recording_in_progress_is_cut_as_far_as_it_goes() {
    let sandbox = Sandbox::new();
    let job =
        sandbox.start(&[BACKSPIN, "record", "-o", "run", "sh", "-c", "echo 1; echo 2; read x"]);
    job.wait_for("2\n");
    job.wait_until("it was stored", || {
        sandbox.backspin(&["replay", "run"]).out().contains('2').then_some(())
    });
    cut(&sandbox, "run", "cut", &["--from", &moment_of(&sandbox, "run", "2")]);
    assert_eq!(sandbox.backspin(&["replay", "cut"]).expect_status(0).out(), "2\n");
}

#[test]
fn an_incident_keeps_its_failure_and_its_input_unless_that_is_cut_away() {
    let sandbox = Sandbox::new();
    let script = "while read -r line; do echo $line; [ $line != die ] || kill -SEGV $$; done";
    let flags = ["guard", "--dir", "g", "--window", "100ms", "--checkpoint-every", "20ms", "--"];
    let mut job = sandbox.start(&[&[BACKSPIN], &flags[..], &["sh", "-c", script]].concat());
    job.send("first\n");
    let only = |folder: &str| {
        let entries = fs::read_dir(sandbox.work().join(folder)).ok()?.flatten();
        entries.map(|it| it.path()).find(|path| path.join("journal").exists())
    };
    let has_moved = || {
        let window = Recording::open(&only("g/windows")?).ok()?;
        Some(window.logs.values().next()?.segments.first_key_value()?.0 > &0)
    };
    let moved = crate::support::job::eventually(|| {
        job.send("more\n");
        has_moved().filter(|&has| has)
    });
    assert!(moved.is_some(), "{job}");
    job.send("last\ndie\n");
    job.finish().expect_status(139);
    let incident = only("g/incidents").unwrap().into_os_string().into_string().unwrap();
    let info = sandbox.json(&["info", &incident]);
    assert!(info["incident"]["input"].is_object(), "{info}");

    cut(&sandbox, &incident, "all", &["--last", "1h"]);
    sandbox.backspin(&["replay", "all"]).expect_same_as(&sandbox.backspin(&["replay", &incident]));
    assert_eq!(sandbox.json(&["info", "all"])["failure"], info["failure"]);

    cut(&sandbox, &incident, "cut", &["--from", "failure"]).expect_message(&["input"]);
    let kept = sandbox.json(&["info", "cut"]);
    assert_eq!([&kept["failure"], &kept["incident"]["input"]], [&info["failure"], &Value::Null]);
    assert_eq!(kept["incident"]["stacks"], info["incident"]["stacks"]);
    cut(&sandbox, &incident, "cut", &["--from", &moment_of(&sandbox, &incident, "last")]);
    assert_eq!(sandbox.backspin(&["replay", "cut"]).expect_status(139).out(), "last\ndie\n");
}

#[test]
fn gaps_stay_gaps() {
    let sandbox = Sandbox::new();
    let script = "i=0; while [ ! -e enough ]; do i=$((i+1)); echo $i; sleep 0.01; done";
    let flags = ["record", "-o", "run", "--checkpoint-every", "20ms", "sh", "-c", script];
    let job = sandbox.start(&[&[BACKSPIN], &flags[..]].concat());
    job.wait_until("it had checkpoints", || {
        let recording = Recording::open(&sandbox.work().join("run")).ok()?;
        (recording.logs.values().next()?.checkpoints.len() >= 6).then_some(())
    });
    fs::write(sandbox.work().join("enough"), "").unwrap();
    job.finish().expect_status(0);
    // A guard's window: lone checkpoints, and then the log from a later one.
    let mut writer = Writer::reopen(&sandbox.work().join("run")).unwrap();
    let recording = writer.recording();
    let horizon =
        recording.logs.values().next().unwrap().checkpoints.values().nth_back(1).unwrap().time;
    let kept =
        recording.select(|_| horizon, recording.files.keys().copied().collect(), [u64::MAX; 2]);
    writer.retain(&kept, false).unwrap();
    writer.finish(horizon).unwrap();
    drop(writer);
    let shape = |name| {
        let recording = open(&sandbox, name);
        let stretches = recording.stretches(*recording.logs.keys().next().unwrap());
        Vec::from_iter(
            stretches.iter().map(|it| (recording.first_event(it), it.segments.is_empty())),
        )
    };
    let whole = shape("run");
    assert!(whole.len() >= 3 && whole[0].1, "{whole:?}");

    cut(&sandbox, "run", "cut", &["--from", &format!("1:{}", whole[1].0)]);
    assert_eq!(shape("cut"), whole[1..]);
    sandbox.backspin(&["replay", "cut"]).expect_same_as(&sandbox.backspin(&["replay", "run"]));
}

#[test]
fn an_interrupted_or_failed_cut_leaves_nothing() {
    let sandbox = Sandbox::new();
    record_script(&sandbox, "echo one; echo two", 0);
    // An engine that never answers holds the cut up.
    fs::write(sandbox.work().join("stall"), "touch stalled; exec sleep 100").unwrap();
    let pack = [BACKSPIN, "pack", "run", "-o", "cut", "--from", "end"];
    let job = sandbox.start_with(&pack, |it| _ = it.env("BACKSPIN_ENGINE_WRAPPER", "sh stall"));
    job.wait_until("it began to replay", || sandbox.work().join("stalled").exists().then_some(()));
    kill_process(job.pid(), Signal::INT).unwrap();
    job.finish().expect_status(130);
    let job = sandbox.start_with(&pack, |it| _ = it.env("BACKSPIN_ENGINE_WRAPPER", "false"));
    job.finish().expect_status(125).expect_message(&["engine"]);
    assert_eq!(names_in_work(&sandbox), ["run", "stall", "stalled"]);
}
