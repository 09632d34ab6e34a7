//! `note`.

use serde_json::json;

use super::{pack, record, shell};
use crate::support::sandbox::Sandbox;

#[test]
fn a_folder_takes_notes_in_place_and_a_pack_carries_them() {
    let sandbox = Sandbox::new();
    let recorded = record(&sandbox, "run", &["echo", "hello"]).expect_status(0);
    sandbox.backspin(&["note", "run", "1:5", "-x: two\nlines"]).expect_status(0);
    sandbox.backspin(&["note", "run", "1", "é"]).expect_status(0).expect_message(&["note 2"]);
    pack(&sandbox, "run", "sent", &[]);
    let notes =
        json!([{ "moment": "1:5", "text": "-x: two\nlines" }, { "moment": "1:5", "text": "é" }]);
    for name in ["run", "sent"] {
        assert_eq!(sandbox.json(&["info", name])["annotations"], notes);
        assert!(sandbox.backspin(&["info", name]).out().contains("note 2     1:5  é\n"));
        sandbox.backspin(&["replay", name]).expect_same_as(&recorded);
    }
}

#[test]
fn a_note_on_a_pack_makes_a_new_one_with_the_same_bases() {
    let sandbox = Sandbox::new();
    record(&sandbox, "nightly", &["echo"]).expect_status(0);
    let recorded = record(&sandbox, "run", &["echo", "hello"]).expect_status(0);
    let length = pack(&sandbox, "run", "sent", &["--base", "nightly"]);
    shell(&sandbox, "cp sent before");
    let note = ["note", "sent", "end", "Look here", "--base", "nightly"];
    sandbox.backspin(&note).expect_status(2).expect_message(&["-o"]);
    sandbox.backspin(&[&note[..], &["-o", "reply"]].concat()).expect_status(0);
    let grown = shell(&sandbox, "cmp sent before; wc -c <reply").trim().parse::<u64>().unwrap();
    assert!(grown < length + 200, "{grown} after {length}");
    let info = sandbox.json(&["info", "reply", "--base", "nightly"]);
    assert_eq!(info["annotations"][0]["text"], "Look here");
    sandbox.backspin(&["replay", "reply", "--base", "nightly"]).expect_same_as(&recorded);
}

#[test]
fn a_note_with_no_text_or_no_such_moment_is_refused() {
    let sandbox = Sandbox::new();
    record(&sandbox, "run", &["true"]).expect_status(0);
    let long = "x".repeat((64 << 10) + 1);
    for (moment, text, cause) in [
        ("start", " ", "text"),
        ("start", &long, "64 KiB"),
        ("1:99999", "text", "1:99999"),
        ("7:0", "text", "7:0"),
        ("failure", "text", "fail"),
        ("3", "text", "note"),
        ("soon", "text", "soon"),
    ] {
        let refused = sandbox.backspin(&["note", "run", moment, text]).expect_message(&[cause]);
        assert_ne!(refused.status, 0);
    }
    assert_eq!(sandbox.json(&["info", "run"])["annotations"], json!([]));
}
