//! Debugging a pack from elsewhere, with nothing but the pack.

use std::fs;

use crate::session::{Gdb, compile};
use crate::support::sandbox::{BACKSPIN, Sandbox, input};
use crate::support::terminal;

/// Runs `build` in a checkout, records `./overrun` there, and returns the receiver's sandbox, which
/// has only `bug.pack`.
fn send(build: &str, flags: &[&str]) -> Sandbox {
    let (sender, receiver) = (Sandbox::new(), Sandbox::unprivileged());
    let script = format!("mkdir src build; cp {} src; cd build; {build}", input("debug/overrun.c"));
    sender.run(&["sh", "-ec", &script]).expect_status(0);
    sender.record(&["build/overrun"]).expect_status(139);
    let pack = receiver.work().join("bug.pack");
    sender.backspin(&[&["pack", "-o", pack.to_str().unwrap()], flags].concat()).expect_status(0);
    receiver
}

fn debug(receiver: &Sandbox, flags: &[&str], script: &str) -> String {
    fs::write(receiver.work().join("script"), script).unwrap();
    let args = [&["debug", "bug.pack", "--batch", "-x", "script"], flags].concat();
    let outcome = receiver.backspin(&args).expect_status(0);
    outcome.out() + &outcome.err()
}

#[test]
fn another_user_finds_the_bad_write_with_symbols_and_sources_from_the_pack() {
    let gcc = "gcc -g ../src/overrun.c -o overrun";
    let link = "objcopy --only-keep-debug overrun overrun.dbg
                objcopy --strip-all --add-gnu-debuglink=overrun.dbg overrun";
    for (build, flags) in [
        (gcc.to_owned(), &[][..]),
        (format!("{gcc}; {link}"), &[]),
        (format!("{gcc} -Wl,--build-id=none; {link}"), &[]),
        (format!("{gcc} -gsplit-dwarf"), &[]),
        (
            format!("{gcc}; mkdir ../kept; cp overrun ../kept; strip overrun"),
            &["--symbols", "kept"],
        ),
        (format!("{gcc} -fdebug-prefix-map=$PWD=/ci/build"), &["--source-map", "/ci=."]),
    ] {
        let receiver = send(&build, &[&["--sources"], flags].concat());
        let shown = debug(&receiver, &[], "watch -l account.balance\nreverse-continue\nprint slot");
        let texts = ["// crashes", "// the bad write", "$1 = 4"];
        assert!(texts.iter().all(|text| shown.contains(text)), "{build}:\n{shown}");
    }
}

#[test]
fn sources_go_only_on_request_and_the_receivers_checkout_can_stand_in() {
    let receiver =
        send("gcc -g -fdebug-prefix-map=$PWD=/ci/build ../src/overrun.c -o overrun", &[]);
    assert!(!debug(&receiver, &[], "").contains("// crashes"));
    fs::create_dir_all(receiver.work().join("mine/build")).unwrap();
    fs::create_dir(receiver.work().join("mine/src")).unwrap();
    fs::copy(input("debug/overrun.c"), receiver.work().join("mine/src/overrun.c")).unwrap();
    assert!(debug(&receiver, &["--source-map", "/ci=mine"], "").contains("// crashes"));
}

#[test]
fn lldb_has_the_attached_sources_too() {
    let receiver = send("gcc -g ../src/overrun.c -o overrun", &["--sources"]);
    assert!(debug(&receiver, &["--lldb"], "frame select 0").contains("// crashes"));
}

#[test]
fn no_script_in_a_received_binary_runs_however_trusting_gdb_is() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "scripted.c", "scripted", &[]);
    sandbox.record(&["./scripted"]).expect_status(134);
    fs::write(sandbox.work().join(".gdbinit"), "set auto-load safe-path /").unwrap();
    sandbox.backspin(&["pack", "-o", "bug.pack"]).expect_status(0);
    sandbox.backspin(&["unpack", "bug.pack", "-o", "unpacked"]).expect_status(0);
    for gdb in Gdb::BOTH {
        gdb.debug(&sandbox, "");
        fs::remove_file(sandbox.work().join("ran")).unwrap();
        for args in [&["bug.pack"][..], &["unpacked"], &["bug.pack", "--trust"]] {
            let shown = gdb.run(&sandbox, &[&["debug"], args].concat(), "backtrace");
            shown.expect(&["main"]);
            assert!(!sandbox.work().join("ran").exists(), "{args:?}");
        }
    }
}

#[test]
fn names_in_a_received_recording_drive_no_terminal_through_gdb() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "scripted.c", "scripted", &[]);
    sandbox.record(&["./scripted"]).expect_status(134);
    sandbox.backspin(&["pack", "-o", "bug.pack"]).expect_status(0);
    let screen = |name| {
        let mut job = terminal::start(&sandbox, &["env", "TERM=xterm", BACKSPIN, "debug", name]);
        job.wait_for("(gdb) ");
        job.send("printf \"%s%d\\n\", title, 6 * 7\n");
        job.wait_for("42\r");
        job.send("quit\n");
        job.finish().expect_status(0).out()
    };
    assert!(screen("latest").contains("\x1b]0;taken"));
    let shown = screen("bug.pack");
    assert!(shown.contains("]0;taken") && !shown.contains("\x1b]"), "{shown:?}");
}
