//! Recordings that are well-formed, but that the program doesn't follow.

use recording::event::{Effect, Entry, Event, Kind};

use crate::edited::copy_edited;
use crate::support::job::Outcome;
use crate::support::sandbox::Sandbox;

const WRITE: u64 = 1;

/// Records a shell that echoes a line of its input, and replays a copy whose entries were edited.
fn replay_edited(edit: impl FnMut(Entry) -> Entry) -> Outcome {
    let sandbox = Sandbox::new();
    let script = "echo before; read -r line; echo $line; echo after";
    let mut job = sandbox.start_recording(&["sh", "-c", script]);
    job.send("Q\n");
    job.finish().expect_status(0);

    copy_edited(&sandbox, "copy", edit);
    let verified = sandbox.backspin(&["verify", "copy"]);
    expect_same_verdict_in_gdb(&sandbox, verified.status != 0);
    sandbox.backspin(&["replay", "copy"]).expect_status(verified.status)
}

/// History ends where it diverges, and what came before can still be debugged.
fn expect_same_verdict_in_gdb(sandbox: &Sandbox, diverges: bool) {
    std::fs::write(sandbox.path("script"), "continue\nreverse-continue\nwhen").unwrap();
    let debugged = sandbox.backspin(&["debug", "copy", "--batch", "-x", &sandbox.path("script")]);
    let debugged = debugged.expect_status(0);
    assert_eq!(debugged.err().contains("replay diverged"), diverges, "{debugged}");
    assert!(debugged.out().contains("\n1:0\n"), "{debugged}");
}

/// Changes the event of the second write.
fn at_second_write(change: fn(&mut Event)) -> Outcome {
    let mut writes = 0;
    replay_edited(|mut entry| {
        if let Entry::Event(event) = &mut entry
            && matches!(event.kind, Kind::Call(call, _) if call.number == WRITE)
        {
            writes += 1;
            if writes == 2 {
                change(event);
            }
        }
        entry
    })
}

fn expect_divergence(outcome: Outcome, difference: &str) {
    let outcome = outcome.expect_status(125).expect_message(&["diverged", "write(1", difference]);
    assert_eq!(outcome.out(), "before\n");
}

#[test]
fn an_unedited_copy_replays() {
    assert_eq!(replay_edited(|entry| entry).expect_status(0).out(), "before\nQ\nafter\n");
}

#[test]
fn other_registers_stop_the_replay_at_that_event() {
    expect_divergence(at_second_write(|event| event.check ^= 1), "registers");
}

#[test]
fn another_count_of_ticks_stops_the_replay_at_that_event() {
    expect_divergence(at_second_write(|event| event.ticks += 1), "ticks");
    expect_divergence(at_second_write(|event| event.ticks /= 20), "ticks");
}

#[test]
fn other_output_is_never_printed() {
    let outcome = replay_edited(|entry| match entry {
        Entry::Effect(Effect::Write { address, bytes: b"Q" }) => {
            Entry::Effect(Effect::Write { address, bytes: b"R" })
        }
        entry => entry,
    });
    let outcome = outcome.expect_status(125).expect_message(&["diverged"]);
    assert_eq!(outcome.out(), "before\n");
}
