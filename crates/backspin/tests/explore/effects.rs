//! Tests that use the world around them.

use crate::subject::Subject;
use crate::support::sandbox::{BACKSPIN, Sandbox, free_port};
use serde_json::Value;
use std::fs;
use std::io::Write;
use std::net::TcpListener;
use std::thread;
use std::time::Duration;

fn effects() -> Subject {
    Subject::new("explore/effects.c")
}

/// The report on a test that passes, with more than one schedule.
#[track_caller]
fn passes(subject: &Subject, line: &str) -> Value {
    passes_so_many(subject, 100, line)
}

#[track_caller]
fn passes_so_many(subject: &Subject, schedules: u32, line: &str) -> Value {
    let report = subject.json(&format!("--schedules {schedules} {line}"));
    assert!(report["found"] == false && report["schedules"].as_u64() > Some(1), "{report:#}");
    report
}

#[test]
fn each_schedule_gets_the_same_input_and_only_the_last_prints() {
    let subject = effects();
    subject.write("greeting", "hello\n");
    for script in
        ["echo hello | $BACKSPIN explore ./test input", "$BACKSPIN explore ./test input <greeting"]
    {
        let outcome = subject
            .sandbox
            .run(&["sh", "-c", script])
            .expect_status(0)
            .expect_message(&["every fair schedule"]);
        assert_eq!(outcome.out(), "read hello\n");
    }
}

#[test]
fn an_input_that_is_never_read_need_never_end() {
    let subject = effects();
    let job = subject.sandbox.start(&[BACKSPIN, "explore", "./test", "race"]);
    job.wait_until("its end", || job.err().contains("no failure").then_some(()));
    job.finish().expect_status(0);
}

#[test]
fn each_schedule_has_offsets_of_its_own() {
    let subject = effects();
    subject.write("letters", "abc");
    assert_eq!(passes(&subject, "./test offset letters")["tests"][0]["serial"], false);
}

#[test]
fn schedules_that_use_files_or_ports_run_alone_and_clear_up() {
    let subject = effects();
    for case in ["files".into(), format!("port {}", free_port())] {
        assert_eq!(passes(&subject, &format!("./test {case}"))["tests"][0]["serial"], true);
    }
    assert_eq!(subject.read("moved/other"), "");
}

#[test]
fn a_new_file_that_is_the_only_copy_is_left() {
    let subject = effects();
    for (way, kept) in
        [("rename", "document"), ("link", "copy"), ("ftruncate", "copy"), ("symlink", "copy")]
    {
        subject.write("document", "text");
        _ = fs::remove_file(subject.sandbox.work().join("copy"));
        let outcome = subject.explore(&format!("--schedules 20 ./test move {way}"));
        assert!(subject.sandbox.work().join(kept).exists(), "{way}: {outcome}");
        assert_eq!(subject.read(kept), "text", "{way}");
        outcome.expect_status(0).expect_message(&["left in place"]);
    }
}

#[test]
fn a_server_outside_the_test_is_waited_for_in_real_time() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    thread::spawn(move || {
        for mut connection in server.incoming().flatten() {
            thread::sleep(Duration::from_millis(20));
            _ = connection.write_all(b"x");
        }
    });
    passes_so_many(&effects(), 20, &format!("./test outside {port}"));
}

#[test]
fn a_test_that_uses_up_its_files_is_not_blamed_on_a_schedule() {
    let subject = effects();
    subject.write("once", "");
    subject
        .explore("./test consume once")
        .expect_status(125)
        .expect_message(&["passed at first", "as it found them"]);
    assert_eq!(subject.recordings(), [""; 0]);
}

#[test]
fn a_prefix_that_does_not_repeat_is_put_down_to_a_call() {
    let subject = effects();
    subject.write("growing", "");
    let outcome =
        subject.explore("--strategy chess --schedules 20 ./test drift growing").expect_status(0);
    assert!(
        !outcome
            .expect_message(&["did not repeat", "stat", "gave something else"])
            .err()
            .contains("every fair schedule (")
    );
}

#[test]
fn hours_of_sleep_take_no_time() {
    passes(&effects(), "./test hours");
}

#[test]
fn large_writes_children_and_signals_raise_no_alarm() {
    let subject = effects();
    passes(&subject, "./test large");
    passes(&subject, "./test signals");
    assert_eq!(passes(&subject, "./test child")["output"], "from a child\n");
}

#[test]
fn the_seed_settles_random_numbers_and_addresses_and_the_cpus_are_as_asked() {
    let subject = effects();
    let shown = |flags: &str| {
        let output = passes(&subject, &format!("{flags} ./test machine"))["output"].clone();
        Vec::from_iter(output.as_str().unwrap().split_whitespace().map(String::from))
    };
    let (first, other) = (shown("--seed 1"), shown("--seed 2 --cpus 48"));
    assert_eq!(first, shown("--seed 1"));
    assert_eq!([&first[..2], &other[..2]], [["2", "2"], ["48", "48"]]);
    assert!((3..7).all(|word| first[word] != other[word]), "{first:?} {other:?}");
}

#[test]
fn only_the_last_schedule_writes_to_what_a_shell_has_redirected() {
    let script = "$BACKSPIN explore sh -c './test outputs 3>>log | cat'";
    let subject = effects();
    assert_eq!(subject.sandbox.run(&["sh", "-c", script]).expect_status(0).out(), "one\n");
    assert_eq!(subject.read("log"), "three\n");
}

#[test]
fn waiting_for_time_is_neither_a_livelock_nor_a_deadlock() {
    let subject = effects();
    passes_so_many(&subject, 4, "./test patient");
    passes_so_many(&subject, 20, "./test timers");
}

#[test]
fn a_schedule_s_ids_and_affinity_agree_with_the_kernel_s() {
    passes(&effects(), "./test identity");
}

#[test]
fn a_schedule_s_daemons_end_with_it_and_are_said_not_to_be_searched() {
    let subject = effects();
    subject.write("lock", "");
    let outcome = subject.explore("--schedules 20 ./test daemon lock").expect_status(0);
    outcome.expect_message(&["no failure in 20", "were not searched"]);
}

#[test]
fn an_input_that_does_not_end_is_given_up() {
    let subject = effects();
    let job = subject.sandbox.start(&[BACKSPIN, "explore", "--time", "1s", "./test", "input"]);
    job.wait_until("its end", || job.err().contains("does not end").then_some(()));
    job.finish().expect_status(125);
}

#[test]
fn it_needs_no_privilege() {
    let (subject, sandbox) = (Subject::new("explore/scoped.c"), Sandbox::unprivileged());
    sandbox.install(subject.sandbox.work().join("test"), "test");
    sandbox.backspin(&["explore", "./test"]).expect_status(1);
    sandbox.backspin(&["replay"]).expect_status(99);
}
