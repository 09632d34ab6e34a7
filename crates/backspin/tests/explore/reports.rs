//! What the user is told, and what they can do with a find.

use crate::subject::Subject;
use crate::support::sandbox::BACKSPIN;
use crate::support::terminal;
use rustix::process::{Signal, kill_process};

/// What gdb prints for `commands` in the latest recording.
fn debug(subject: &Subject, flags: &[&str], commands: &str) -> String {
    subject.write("script", commands);
    subject
        .sandbox
        .backspin(&[&["debug", "--batch", "-x", "script"], flags].concat())
        .expect_status(0)
        .out()
}

#[test]
fn a_find_is_a_recording_with_a_note_at_each_switch() {
    let subject = Subject::new("explore/scoped.c");
    let report = subject.json("-o found ./test");
    let notes = report["notes"].as_array().unwrap();
    let preemption =
        notes.iter().find(|note| note["what"].as_str().unwrap().contains("preempted")).unwrap();
    assert_eq!(preemption["frame"]["line"], subject.line("total = value"));
    let replayed = subject.sandbox.backspin(&["replay", "found"]).expect_status(99);
    assert_eq!(replayed.err(), report["output"].as_str().unwrap());

    let listed = subject.sandbox.json(&["info"])["annotations"].clone();
    assert!(
        listed
            .as_array()
            .unwrap()
            .iter()
            .map(|it| &it["moment"])
            .eq(notes.iter().map(|it| &it["moment"]))
    );
    let shown = debug(
        &subject,
        &["--at", &preemption["note"].to_string()],
        "bt\nprint $_thread\ngoto 1\nwhen\n",
    );
    assert!(shown.contains(&format!("scoped.c:{}", subject.line("total = value"))), "{shown}");
    assert!(shown.contains(&format!("$1 = {}", preemption["thread"])), "{shown}");
    assert!(shown.contains(&format!("\n{}\n", notes[0]["moment"].as_str().unwrap())), "{shown}");
    subject
        .sandbox
        .backspin(&["debug", "--at", "99"])
        .expect_status(2)
        .expect_message(&["no note 99"]);
    subject.explore("-o found ./test").expect_status(125).expect_message(&["never overwrites"]);
}

#[test]
fn a_deadlock_says_who_holds_and_who_waits() {
    let subject = Subject::new("bugs/rwlock_order.c");
    let report = subject.json("./test");
    let threads = report["threads"].as_array().unwrap();
    let doing =
        |function: &str| threads.iter().find(|it| it["frame"]["function"] == function).unwrap();
    let (reader, writer) = (doing("look_up"), doing("reload"));
    assert_eq!(
        reader["what"],
        format!("waits for lock counters_mutex, which thread {} holds", writer["thread"])
    );
    assert_eq!(
        writer["what"],
        format!("waits for lock routes_lock, which thread {} holds", reader["thread"])
    );
    let stacks = debug(&subject, &[], "thread apply all bt\n");
    assert!(stacks.contains(" look_up ") && stacks.contains(" reload "), "{stacks}");
    Subject::new("bugs/lock_order.rs")
        .explore("./test")
        .expect_status(1)
        .expect_message(&["thread 2 holds", "thread 3 holds"]);
}

#[test]
fn a_use_after_free_opens_at_the_use_and_names_the_free() {
    let subject = Subject::new("bugs/timed_wait.c");
    let outcome = subject.explore("./test").expect_status(1);
    let free = format!("timed_wait.c:{}  frees the block", subject.line("free("));
    outcome.expect_message(&["use after free", "times out", &free, "of the freed block"]);
    assert!(debug(&subject, &[], "bt 1\n").contains("serve ("));
}

#[test]
fn a_crash_opens_at_its_fault_and_a_hundred_threads_shrink_to_one_preemption() {
    let subject = Subject::new("bugs/hundred_writers.c");
    assert_eq!(subject.json("--time 100s ./test")["preemptions"], 1);
    assert!(debug(&subject, &[], "bt 1\n").contains("display ("));
}

#[test]
fn a_terminal_shows_progress_and_ctrl_c_what_was_done() {
    let subject = Subject::new("explore/orders.c");
    let mut job = terminal::start(
        &subject.sandbox,
        &[BACKSPIN, "explore", "--time", "1h", "./test", "quiet", "4", "7"],
    );
    job.wait_for(" a second, all with ");
    job.send("\x03");
    let screen = job.finish().expect_status(130).out();
    assert!(
        screen.contains("interrupted: no failure in") && screen.contains("covered: every"),
        "{screen}"
    );
    assert_eq!(subject.recordings(), [""; 0]);
}

#[test]
fn no_process_outlives_a_search_that_is_ended_or_killed() {
    let subject = Subject::new("explore/orders.c");
    for (signal, status) in [(Signal::TERM, 143), (Signal::KILL, 137)] {
        let job = subject
            .sandbox
            .start(&[BACKSPIN, "explore", "--time", "1h", "./test", "quiet", "4", "7"]);
        job.wait_until("its lanes", || (job.processes().len() > 5).then_some(()));
        kill_process(job.pid(), signal).unwrap();
        job.finish().expect_status(status);
    }
}

#[test]
fn what_can_not_be_explored_is_an_error_that_says_why() {
    let subject = Subject::new("explore/upset.c");
    subject.explore("./missing").expect_status(127);
    subject.explore("--shard 0/2 ./test").expect_status(2).expect_message(&["from 1 to N"]);
    subject.explore("sh -c :").expect_status(125).expect_message(&["no test", "--only"]);
    subject
        .explore("--time 300ms md5sum /dev/zero")
        .expect_status(125)
        .expect_message(&["one schedule", "--chaos"]);
    subject.explore("./test descriptors").expect_status(0).expect_message(&["starts no thread"]);
    subject.explore("./test").expect_status(1).expect_message(&["status 99"]);
}

#[test]
fn an_interruption_while_shrinking_keeps_the_find() {
    let subject = Subject::new("bugs/hundred_writers.c");
    let job = subject.sandbox.start(&[BACKSPIN, "explore", "--time", "100s", "./test"]);
    job.wait_until("the find", || job.err().contains("shrinking").then_some(()));
    kill_process(job.pid(), Signal::INT).unwrap();
    job.finish().expect_status(1).expect_message(&["recorded in"]);
    subject.sandbox.backspin(&["replay"]).expect_status(139);
}
