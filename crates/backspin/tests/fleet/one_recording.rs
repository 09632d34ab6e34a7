//! `origin` between the processes of one recording.

use std::fs;

use crate::network::Network;
use crate::site::text;
use crate::support::sandbox::{BACKSPIN, Sandbox, input};

/// Records `pair` as `run`, in a network of its own, where IPv6 is on whatever the machine has.
fn record(sandbox: &Sandbox, flags: &[&str], args: &[&str]) {
    if !sandbox.work().join("pair").exists() {
        sandbox
            .run(&["gcc", "-g", "-Wall", "-Werror", "-o", "pair", &input("fleet/pair.c")])
            .expect_status(0);
    }
    let _ = fs::remove_dir_all(sandbox.work().join("run"));
    let words = [&[BACKSPIN, "record", "-o", "run"], flags, &["--", "./pair"], args].concat();
    Network::new(sandbox).hub.start(&words).finish().expect_status(134);
}

#[test]
fn the_write_is_found_through_every_kind_of_channel_and_a_port_that_is_used_again() {
    let sandbox = Sandbox::new();
    for mode in ["pipe", "socketpair", "unix", "tcp4", "tcp6", "udp4", "udp6", "reuse"] {
        record(&sandbox, &[], &[mode]);
        let (origin, info) = (sandbox.json(&["origin", "run"]), sandbox.json(&["info", "run"]));
        assert_eq!(origin["function"], "say_poison", "{mode}: {origin:#}");
        assert_eq!(origin["pid"], info["processes"][1]["pid"], "{mode}");
        assert_eq!(
            (&origin["recording"], &origin["inferred"]),
            (&"run".into(), &false.into()),
            "{mode}"
        );
        let (log, event) = text(&origin["read"]["moment"]).split_once(':').unwrap();
        let before = format!("{log}:{}", event.parse::<u64>().unwrap() - 1);
        assert_eq!(sandbox.json(&["origin", "run", &before])["function"], "say_hello", "{mode}");
    }
}

#[test]
fn a_cut_keeps_the_connections_that_are_older_than_it() {
    let sandbox = Sandbox::new();
    record(&sandbox, &[], &["tcp4", "3000"]);
    sandbox.backspin(&["pack", "run", "--last", "2500ms", "-o", "cut"]).expect_status(0);
    let origin = sandbox.json(&["origin", "cut"]);
    assert_eq!((&origin["function"], &origin["read"]["offset"]), (&"say_poison".into(), &6.into()));
}

#[test]
fn the_command_that_it_prints_opens_the_sender_and_gdb_says_the_same() {
    let sandbox = Sandbox::new();
    record(&sandbox, &[], &["pipe"]);
    let said = sandbox.backspin(&["origin", "run"]).expect_status(0).out();
    assert!(
        said.contains(r#"read "guess\n" from a pipe"#) && said.contains("in say_poison at"),
        "{said}"
    );
    fs::write(sandbox.work().join("script"), "origin\nbt\n").unwrap();
    let gdb = sandbox.backspin(&["debug", "run", "--batch", "-x", "script"]).expect_status(0).out();
    assert!(gdb.contains(&said), "{gdb}");

    let command = said.lines().last().unwrap().replacen("backspin", "$BACKSPIN", 1);
    let gdb =
        sandbox.run(&["sh", "-c", &format!("{command} --batch -x script")]).expect_status(0).out();
    assert!(gdb.contains("in say_poison ()") && gdb.contains("in main at"), "{gdb}");
}

#[test]
fn a_pipeline_is_followed_back_to_its_first_stage() {
    let sandbox = Sandbox::new();
    sandbox
        .record(&["sh", "-c", "/usr/bin/echo word | tr a-z A-Z | grep -q NOTHING"])
        .expect_status(1);
    let hops =
        sandbox.backspin(&["origin", "latest", "-p", "grep", "--follow"]).expect_status(0).out();
    let writers = hops.lines().filter(|it| it.contains(" wrote it at "));
    let writers: Vec<_> = writers.map(|it| it.split(['(', ')']).nth(1).unwrap()).collect();
    assert_eq!(writers, ["tr", "echo"], "{hops}");
    assert!(hops.contains(r#""WORD\n""#) && hops.contains(r#""word\n""#), "{hops}");
}

#[test]
fn input_from_outside_is_said_to_be_and_none_at_all_is_an_error() {
    let sandbox = Sandbox::new();
    let mut job = sandbox.start_recording(&["cat"]);
    job.send("\x1b[2Jtext\n");
    job.finish().expect_status(0);
    let said = sandbox.backspin(&["origin", "latest"]).expect_status(0).out();
    assert!(
        said.contains(r#""\x1b[2Jtext\n""#) && said.contains("not in this recording"),
        "{said}"
    );
    let origin = sandbox.json(&["origin", "latest"]);
    assert!(origin["recording"].is_null() && origin["fate"] == "unrecorded", "{origin}");
    sandbox
        .backspin(&["origin", "latest", "start"])
        .expect_status(125)
        .expect_message(&["no pipe or socket"]);
}
