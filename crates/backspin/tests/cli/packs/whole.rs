//! A pack is the recording: whole, checked, and never changed.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::{pack, record, shell};
use crate::support::sandbox::{BACKSPIN, Sandbox, input};
use crate::support::terminal;

#[test]
fn every_reading_command_says_of_a_pack_what_it_says_of_the_folder() {
    let sandbox = Sandbox::new();
    sandbox.install_fixture("mixed");
    let recorded = sandbox.record_with_checkpoints("5ms", &["./mixed"]).expect_status(0);
    let commands: [&[&str]; 3] = [&["replay", "--mark"], &["events"], &["verify", "--json"]];
    let say = |name| commands.map(|it| sandbox.backspin(&[it, &[name]].concat()).expect_status(0));
    let (expected, info) = (say("run"), sandbox.json(&["info", "run"]));
    let races = sandbox.backspin(&["races", "run"]);
    assert!(!info["checkpoints"].as_array().unwrap().is_empty());
    pack(&sandbox, "run", "sent", &[]);
    shell(&sandbox, "rm -r run mixed ../recordings; mv sent run; cp run before");

    sandbox.backspin(&["replay", "run"]).expect_same_as(&recorded);
    for (said, expected) in say("run").iter().zip(expected).take(2) {
        assert_eq!(said.out(), expected.out());
    }
    assert!(sandbox.json(&["verify", "run"])["compared"].as_u64() > Some(0));
    assert_eq!(sandbox.backspin(&["races", "run"]).status, races.status);
    let packed = sandbox.json(&["info", "run"]);
    for key in ["id", "command", "processes", "checkpoints", "files", "kernel", "cpu_level"] {
        assert!(!info[key].is_null() && packed[key] == info[key], "{key}: {packed}");
    }
    assert_eq!(shell(&sandbox, "cmp run before; ls -A"), "before\nrun\n");
    let mode = fs::metadata(sandbox.work().join("run")).unwrap().permissions().mode();
    assert_eq!(mode & 0o333, 0);
}

#[test]
fn info_answers_what_a_maintainer_would_ask() {
    let sandbox = Sandbox::new();
    let source = input("debug/overrun.c");
    let build = ["gcc", "-g", &source, "-o", "overrun", "-Wl,--build-id=0xfeedc0defeedc0de"];
    sandbox.run(&build).expect_status(0);
    record(&sandbox, "run", &["./overrun", "an argument"]).expect_status(139);
    pack(&sandbox, "run", "bug.pack", &[]);
    let facts =
        shell(&sandbox, "rm -r run overrun; uname -r; . /etc/os-release; echo $PRETTY_NAME");
    let cpu = shell(&sandbox, "sed -n '0,/^model name/s/^model name.*: //p' /proc/cpuinfo");
    let shown = sandbox.backspin(&["info", "bug.pack"]).expect_status(0).out();
    let own = ["'an argument'", "SIGSEGV", "main", "overrun.c:53", "feedc0defeedc0de", "x86-64-v3"];
    for text in facts.lines().chain([cpu.trim()]).chain(own) {
        assert!(shown.contains(text), "{text} is not in:\n{shown}");
    }
}

#[test]
fn unpacking_gives_a_folder_that_needs_nothing_else() {
    let sandbox = Sandbox::new();
    record(&sandbox, "nightly", &["date"]).expect_status(0);
    let recorded = record(&sandbox, "run", &["date", "+%N"]).expect_status(0);
    pack(&sandbox, "run", "sent", &["--base", "nightly"]);
    sandbox.backspin(&["unpack", "sent", "-o", "again", "--base", "nightly"]).expect_status(0);
    shell(&sandbox, "rm -rf nightly run sent ../recordings");
    sandbox.backspin(&["replay", "again"]).expect_same_as(&recorded);
    sandbox.backspin(&["verify", "again"]).expect_status(0);
}

#[test]
fn nothing_is_overwritten() {
    let sandbox = Sandbox::new();
    record(&sandbox, "run", &["true"]).expect_status(0);
    pack(&sandbox, "run", "sent", &[]);
    shell(&sandbox, "echo precious >taken; ln -s nowhere link");
    let note = ["note", "sent", "start", "text"];
    for command in
        [&["pack", "run"][..], &["pack", "run", "--last", "1s"], &["unpack", "sent"], &note]
    {
        for output in ["taken", "link", "sent"] {
            let refused = sandbox.backspin(&[command, &["-o", output]].concat());
            refused.expect_status(125).expect_message(&[output, "exists"]);
        }
    }
    assert_eq!(shell(&sandbox, "cat taken; ls -A"), "precious\nlink\nrun\nsent\ntaken\n");
}

#[test]
fn a_damaged_or_foreign_file_is_named_and_unpacks_to_nothing() {
    let sandbox = Sandbox::new();
    record(&sandbox, "run", &["date"]).expect_status(0);
    pack(&sandbox, "run", "sent", &[]);
    let whole = fs::read(sandbox.work().join("sent")).unwrap();
    let flipped = |at: usize| {
        let mut bytes = whole.clone();
        bytes[at] ^= 1;
        bytes
    };
    let length = whole.len();
    let as_text = String::from_utf8_lossy(&whole).replace('\n', "\r\n").into_bytes();
    let cases = [9, 40, length / 2, length - 60, length - 1].map(flipped).into_iter().chain([
        whole[..length / 2].to_vec(),
        [&whole[..], b"\n"].concat(),
        as_text,
        b"<html>Please sign in</html>".to_vec(),
        Vec::new(),
    ]);
    for bytes in cases {
        fs::write(sandbox.work().join("received"), bytes).unwrap();
        for command in [&["verify", "received"][..], &["unpack", "received", "-o", "out"]] {
            sandbox.backspin(command).expect_status(125).expect_message(&["received"]);
        }
        assert_eq!(shell(&sandbox, "ls -A"), "received\nrun\nsent\n");
    }
}

#[test]
fn a_damaged_recording_is_not_packed() {
    let sandbox = Sandbox::new();
    record(&sandbox, "run", &["date"]).expect_status(0);
    shell(&sandbox, "printf '????' | dd of=run/logs/1 bs=1 seek=100 conv=notrunc");
    let refused = sandbox.backspin(&["pack", "run", "-o", "sent"]).expect_status(125);
    refused.expect_message(&["logs/1", "damaged"]);
    assert_eq!(shell(&sandbox, "ls -A"), "run\n");
}

#[test]
fn a_progress_bar_appears_only_on_a_terminal() {
    let sandbox = Sandbox::new();
    record(&sandbox, "run", &["python3", "-c", "pass"]).expect_status(0);
    let command = ["env", "TERM=xterm", BACKSPIN, "pack", "run", "-o"];
    let shown = terminal::start(&sandbox, &[&command[..], &["one"]].concat()).finish();
    assert!(shown.out().contains("packing ["), "{shown}");
    let piped = sandbox.run(&[&command[..], &["two"]].concat()).expect_status(0);
    assert!(!piped.err().contains("packing") && piped.stdout.is_empty(), "{piped}");
}

#[test]
fn a_strangers_output_drives_no_terminal_without_trust() {
    let sandbox = Sandbox::new();
    let title = "\x1b]0;title\x07";
    fs::write(sandbox.work().join(title), title).unwrap();
    record(&sandbox, "run", &["env", &format!("A{title}=1"), "cat", title]).expect_status(0);
    sandbox.backspin(&["note", "run", "start", title]).expect_status(0);
    pack(&sandbox, "run", "sent", &[]);
    sandbox.backspin(&["unpack", "sent", "-o", "unpacked"]).expect_status(0);
    let screen = |args: &[&str]| {
        terminal::start(&sandbox, &[&[BACKSPIN], args].concat()).finish().expect_status(0).out()
    };
    for name in ["sent", "unpacked"] {
        for command in [&["replay"][..], &["info"], &["events"], &["pack", "--list"]] {
            let shown = screen(&[command, &[name]].concat());
            assert!(shown.contains("title") && !shown.contains(['\x1b', '\x07']), "{shown:?}");
        }
        assert_eq!(screen(&["replay", name, "--trust"]), title);
        assert_eq!(sandbox.backspin(&["replay", name]).out(), title);
    }
    assert_eq!(screen(&["replay", "run"]), title);
}
