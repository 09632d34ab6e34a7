//! Notes as a guided tour.

use crate::session::{Gdb, overrun};
use crate::support::sandbox::Sandbox;

/// `overrun.c` as the pack `tour`, whose notes are at the failure, the bad write and a `bump`.
fn tour() -> (Sandbox, Vec<String>) {
    let sandbox = overrun();
    let script = "when\nwatch -l account.balance\nreverse-continue\nwhen\ndelete\n\
                  handle SIGUSR1 nostop\nbreak bump\ncontinue\nwhen";
    let moments = Gdb::SYSTEM.debug(&sandbox, script).moments();
    for (moment, text) in moments.iter().zip(["It crashes.", "The cause:\nslot 4.", "No harm."]) {
        sandbox.backspin(&["note", "latest", moment, text]).expect_status(0);
    }
    sandbox.backspin(&["pack", "-o", "tour"]).expect_status(0);
    (sandbox, moments)
}

#[test]
fn gdb_walks_from_note_to_note_both_ways() {
    let (sandbox, moments) = tour();
    let script = "next-note\nwhen\nnext-note\nwhen\nnext-note\nwhen\nprevious-note\nwhen\n\
                  info notes\ngoto 3\nnext-note";
    for gdb in Gdb::BOTH {
        let shown = gdb.run(&sandbox, &["debug", "tour", "--at", "start"], script).expect(&[
            "has 3 notes",
            "Note 1 of 3",
            "// crashes",
            "Note 2 of 3",
            "The cause:\n  | slot 4.",
            "// the bad write",
            "Note 3 of 3",
            "// in bump",
            "Note 2 of 3",
            "It crashes.",
            "The cause:",
            "No harm.",
            "last note",
        ]);
        assert_eq!(shown.moments(), [0, 1, 2, 1].map(|index| moments[index].clone()));
    }
}

#[test]
fn gdb_opens_at_a_note_and_shows_those_that_a_move_passes_in_its_order() {
    let (sandbox, moments) = tour();
    let script =
        "when\nhandle SIGUSR1 nostop\necho on\\n\ncontinue\necho back\\n\nreverse-continue";
    for gdb in Gdb::BOTH {
        let shown = gdb.run(&sandbox, &["debug", "tour", "--at", "2"], script);
        assert_eq!(shown.moments(), moments[1..2]);
        let all = shown.0.out();
        let seen = all.lines().filter_map(|line| match line {
            "on" | "back" => Some(line),
            _ => line.strip_prefix("Note ").map(|rest| &rest[..1]),
        });
        assert_eq!(seen.collect::<Vec<_>>(), ["2", "on", "3", "1", "back", "3", "2"], "{all}");
    }
}

#[test]
fn a_note_in_another_process_says_how_to_get_there() {
    let sandbox = Sandbox::new();
    sandbox.record(&["sh", "-c", "date; exit 0"]).expect_status(0);
    sandbox.backspin(&["note", "latest", "end", "In date", "-p", "date"]).expect_status(0);
    Gdb::SYSTEM.debug(&sandbox, "next-note").expect(&["In date", "another process", "--at 1"]);
    let there = Gdb::SYSTEM.run(&sandbox, &["debug", "--at", "1"], "");
    there.expect(&["date", "Note 1 of 1"]).expect_no("another process");
}
