//! Races are found, named and placed.

use crate::subject::{Subject, both, lines};
use serde_json::json;
use std::fs;

#[test]
fn a_race_in_c_has_its_variable_its_kinds_and_its_lines() {
    let cases = [
        ("global", json!("stats.shards[2].misses"), "global", ["read", "write"]),
        ("heap", json!(null), "heap", ["write", "write"]),
        ("stack", json!(null), "stack", ["read", "write"]),
        ("memcpy", json!("text[150]"), "global", ["read", "write"]),
        ("free", json!(null), "heap", ["free", "read"]),
        ("freed", json!(null), "heap", ["free", "read"]),
        ("printed", json!("counter"), "global", ["read", "write"]),
    ];
    for level in ["-O0", "-O2"] {
        let subject = Subject::build("racy.c", &[level]);
        for (case, variable, memory, accesses) in &cases {
            let race = subject.record(&[case]).race(case);
            assert_eq!((&race["variable"], &race["memory"]), (variable, &json!(memory)), "{case}");
            assert_eq!(both(&race, "access"), *accesses, "{case}");
            assert_eq!(both(&race, "function"), ["main", "worker"], "{case}");
            assert_eq!(race["owner"] == race["pid"], *case == "stack");
        }
        // Each of these races in several pairs of instructions.
        for case in ["strcpy", "locks", "busy"] {
            subject.record(&[case]).race(case);
        }
    }
}

#[test]
fn races_in_cpp_are_put_down_to_the_programs_own_lines() {
    for level in ["-O0", "-O2"] {
        let subject = Subject::build("racy.cpp", &[level]);
        let races = subject.record(&[]).races(&[]);
        let found: Vec<_> = races.iter().map(lines).collect();
        assert_eq!(found, [subject.marked("field"), subject.marked("vector")]);
        assert_eq!(races[0]["variable"], "shop::account.balance");
    }
}

#[test]
fn a_race_in_rust_names_the_field_of_its_static() {
    for level in ["-Copt-level=0", "-Copt-level=3"] {
        let race = Subject::build("racy.rs", &[level]).record(&[]).race("static");
        assert_eq!(race["variable"], "racy::TOTALS.lost");
    }
}

#[test]
fn each_moment_is_just_before_its_access() {
    let subject = Subject::build("racy.c", &["-O2"]);
    let race = subject.record(&["heap"]).race("heap");
    let word = format!("*(int *){}", race["address"].as_str().unwrap());
    let script = format!("stepi\nprintf \"stored %d\\n\", {word}\n");
    fs::write(subject.sandbox.work().join("script"), script).unwrap();
    for access in [&race["earlier"], &race["later"]] {
        let moment = access["moment"].as_str().unwrap();
        let debugged =
            subject.sandbox.backspin(&["debug", "--at", moment, "--batch", "-x", "script"]);
        let out = debugged.expect_status(0).out();
        let value = if access["function"] == "worker" { 1 } else { 2 };
        assert!(out.contains(&format!("racy.c:{}\n", access["line"])), "{out}");
        assert!(out.contains(&format!("stored {value}\n")), "{out}");
    }
}

#[test]
fn an_access_right_after_an_event_has_a_moment_that_is_not_the_events() {
    let race = Subject::build("racy.c", &["-O2"]).record(&["resumed"]).race("resumed");
    let moments = both(&race, "moment").map(|moment| moment.as_str().unwrap());
    assert!(moments.iter().any(|it| it.contains('@') && !it.contains('+')), "{moments:?}");
}

#[test]
fn every_process_is_searched_unless_one_is_chosen() {
    let subject = Subject::build("racy.c", &["-O2"]);
    let script = "./program global; ./program heap forked; ./program global";
    subject.sandbox.record(&["sh", "-c", script]).expect_status(0);
    let races = subject.races(&[]);
    let found: Vec<_> = races.iter().map(lines).collect();
    assert_eq!(found, [subject.marked("global"), subject.marked("heap")]);
    assert_eq!(subject.races(&["-p", &races[1]["pid"].to_string()]), races[1..]);
    subject.run(&[]).expect_message(&["2 data races", "one schedule", "between processes"]);
}

#[test]
fn the_text_shows_both_stacks_and_cannot_drive_a_terminal() {
    let subject = Subject::build("racy.c", &["-O2"]);
    subject.sandbox.install("program", "pro\x1b[2Jgram");
    subject.sandbox.record(&["./pro\x1b[2Jgram", "global"]).expect_status(0);
    let (race, out) = (subject.race("global"), subject.run(&[]).expect_status(1).out());
    assert!(
        out.starts_with("data race on stats.shards[2].misses") && !out.contains('\x1b'),
        "{out}"
    );
    for access in [&race["earlier"], &race["later"]] {
        let [moment, function] = ["moment", "function"].map(|key| access[key].as_str().unwrap());
        let heading = format!("by thread {}, at {moment}\n    {function} at ", access["thread"]);
        assert!(out.contains(&heading), "{out}");
    }
}

#[test]
fn a_stripped_program_gets_its_names_from_a_folder_of_symbols() {
    let subject = Subject::build("racy.c", &["-O2", "-Wl,--build-id"]);
    let split = "mkdir symbols; objcopy --only-keep-debug program symbols/it; strip program";
    subject.sandbox.run(&["sh", "-ec", split]).expect_status(0);
    let bare = subject.record(&["global"]).run(&[]).expect_status(1);
    assert!(bare.expect_message(&["no DWARF ran in program"]).out().contains("on program+0x"));
    let races = subject.races(&["--symbols", "symbols"]);
    assert_eq!(races[0]["variable"], "stats.shards[2].misses");
    assert_eq!(lines(&races[0]), subject.marked("global"));
    subject.run(&["--symbols", "missing"]).expect_status(125).expect_message(&["missing"]);
}
