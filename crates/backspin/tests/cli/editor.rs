//! A full-screen program, with someone typing at it.

use std::fs;

use crate::support::sandbox::{BACKSPIN, Sandbox};
use crate::support::terminal;

#[test]
fn vim_edits_a_file_and_its_replay_draws_the_same_screen() {
    let sandbox = Sandbox::new();
    let notes = sandbox.work().join("notes");
    fs::write(&notes, "pear\nfig\n").unwrap();
    let command = ["env", "TERM=vt100", BACKSPIN, "record", "--", "vim", "--clean", "notes"];
    let mut vim = terminal::start(&sandbox, &command);
    vim.wait_for("fig");
    // Ctrl-C would be a signal, and Escape could begin a key's code. This pair only leaves a mode.
    vim.send("oapple\x1c\x0e:%!sort\r:write\r");
    vim.wait_for("written");
    vim.send(":quit\r");
    let screen = vim.finish().expect_status(0).out();
    assert_eq!(fs::read_to_string(notes).unwrap(), "apple\nfig\npear\n");

    let replayed = sandbox.backspin(&["replay"]).expect_status(0);
    // The terminal adds a carriage return to each new line, when it isn't raw.
    let drawn = replayed.out().replace('\r', "");
    assert!(
        drawn.contains("written") && screen.replace('\r', "").contains(&drawn),
        "{screen:?}\n{drawn:?}"
    );
    sandbox.expect_replay(&replayed);
}
