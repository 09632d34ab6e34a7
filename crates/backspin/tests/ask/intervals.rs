//! However history is cut into intervals, the answers are those of one replay.

use crate::subject::Subject;
use crate::support::sandbox::BACKSPIN;

#[test]
fn all_cores_give_the_same_answers_as_one() {
    let subject = Subject::build("changes.c", &["-O2"]);
    // With no checkpoints, scouts divide it.
    for flags in [&[][..], &["--checkpoint-every", "2ms"]] {
        subject.record(flags, &["6000000"]).expect_status(0);
        for (question, count) in [
            (&["history", "latest", "milestones"][..], 121),
            (&["history", "latest", "laps / 100000"], 61),
            (&["print", "latest", "mix", "lap", "state", "--if", "lap % 1000 == 0"], 6000),
            (&["calls", "latest", "printf"], 240),
            (&["calls", "latest", "run"], 121),
        ] {
            let alone =
                subject.sandbox.run(&[&["taskset", "-c", "0", BACKSPIN], question].concat());
            assert_eq!(alone.out().lines().count(), count, "{question:?}");
            subject.sandbox.backspin(question).expect_same_as(&alone);
        }
    }
}

#[test]
fn a_tree_is_stitched_together_where_checkpoints_fall_inside_calls() {
    let subject = Subject::build("sums.c", &["-O0"]);
    let command = ["./program", "200000", "0", "0", "threads"];
    subject.sandbox.record_with_checkpoints("1ms", &command).expect_status(0);
    let alone = subject.sandbox.run(&["taskset", "-c", "0", BACKSPIN, "calls", "latest"]);
    assert_eq!(alone.out().matches(" one(").count(), 200_000);
    assert!(subject.ask("calls", &[]).stdout == alone.stdout);
}
