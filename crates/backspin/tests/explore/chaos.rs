//! `record --chaos`, `--until-failure` and `--timeout`.

use crate::subject::Subject;
use crate::support::job::Outcome;
use crate::support::sandbox::{BACKSPIN, Sandbox};

fn record(sandbox: &Sandbox, flags: &str, command: &[&str]) -> Outcome {
    sandbox.backspin(
        &[&["record"], &Vec::from_iter(flags.split_whitespace())[..], &["--"], command].concat(),
    )
}

#[test]
fn chaos_upsets_threads_processes_and_descriptors_and_the_run_replays() {
    let subject = Subject::new("explore/upset.c");
    for (case, kept) in ["threads", "processes", "descriptors"].into_iter().zip(1..) {
        let failed =
            record(&subject.sandbox, "--chaos --until-failure --runs 2000", &["./test", case]);
        let failed = failed.expect_status(99).expect_message(&["failed: exited with 99"]);
        assert_eq!(subject.recordings().len(), kept);
        subject.sandbox.backspin(&["replay"]).expect_same_as(&failed);
    }
    record(&subject.sandbox, "--until-failure --runs 20", &["./test", "descriptors"])
        .expect_status(0);
}

#[test]
fn chaos_moves_a_signal_and_the_hang_is_kept_where_it_waits() {
    let subject = Subject::new("explore/upset.c");
    let hung = record(
        &subject.sandbox,
        "--chaos --until-failure --runs 3000 --timeout 3s",
        &["./test", "signals"],
    );
    hung.expect_status(134).expect_message(&["still going after 3s"]);
    let events = subject.sandbox.backspin(&["events"]).expect_status(0).out();
    let place = |text| events.rfind(text).unwrap_or_else(|| panic!("{events}"));
    assert!(
        place("rt_sigreturn") < place("pause") && place("pause") < place("SIGABRT"),
        "{events}"
    );
}

#[test]
fn chaos_harms_no_correct_program() {
    let sandbox = Sandbox::new();
    let script = "seq 200000 | xz -T2 -0 --block-size=100K | xz -d | sort -rn | head -n 1";
    let recorded =
        record(&sandbox, "--chaos --checkpoint-every 20ms", &["sh", "-c", script]).expect_status(0);
    assert_eq!(recorded.out(), "200000\n");
    sandbox.expect_replay(&recorded);
}

#[test]
fn runs_that_pass_are_not_kept_and_each_gets_its_input_from_the_start() {
    let subject = Subject::new("explore/scoped.c");
    subject.write("input", "line\n");
    let script = "$BACKSPIN record --until-failure --runs 3 -o kept -- cat <input";
    let outcome = subject
        .sandbox
        .run(&["sh", "-c", script])
        .expect_status(0)
        .expect_message(&["no failure in 3 runs"]);
    assert_eq!(outcome.out(), "line\n".repeat(3));
    assert!(!subject.sandbox.work().join("kept").exists());
    let third_fails = ["sh", "-c", "echo >>runs; test $(wc -l <runs) != 3"];
    record(&subject.sandbox, "--until-failure -o kept", &third_fails)
        .expect_status(1)
        .expect_message(&["run 3 failed"]);
    subject.sandbox.backspin(&["replay", "kept"]).expect_status(1);
    record(&subject.sandbox, "--runs 2", &["true"]).expect_status(2);
    record(&subject.sandbox, "--until-failure", &["./missing"]).expect_status(127);
}

#[test]
fn a_timeout_ends_all_of_a_run_and_blames_the_youngest_process() {
    let sandbox = Sandbox::new();
    let job = sandbox.start(&[
        BACKSPIN,
        "record",
        "--timeout",
        "3s",
        "--",
        "sh",
        "-c",
        "trap '' ABRT; env --default-signal sleep 1000; sleep 1000",
    ]);
    job.finish().expect_status(134);
    assert!(sandbox.json(&["info"])["failure"]["program"].as_str().unwrap().ends_with("/sleep"));
    record(&sandbox, "--timeout 100s", &["echo", "kept"]).expect_status(0);
    assert_eq!(sandbox.backspin(&["replay"]).expect_status(0).out(), "kept\n");
}

#[test]
fn a_pipe_that_is_used_up_or_closed_is_not_taken_for_the_program_s_fault() {
    let sandbox = Sandbox::new();
    let script =
        "$BACKSPIN record --until-failure -- echo again | head -n 1 && $BACKSPIN ls --json";
    assert_eq!(sandbox.run(&["sh", "-c", script]).expect_status(0).out(), "again\n");
    let script = "echo once | $BACKSPIN record --until-failure -- grep once";
    sandbox.run(&["sh", "-c", script]).expect_status(1).expect_message(&["input is a pipe"]);
}
