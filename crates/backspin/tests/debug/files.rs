//! Where the debugger gets binaries, symbols, sources and pretty-printers.

use std::fs;
use std::process::Command;

use crate::session::{Gdb, compile, line, threads};
use crate::support::sandbox::{BACKSPIN, Sandbox, input};

#[test]
fn binaries_come_from_the_recording_after_a_rebuild() {
    let sandbox = threads();
    compile(&sandbox, "overrun.c", "threads", &[]);
    compile(&sandbox, "phases.c", "plugin.so", &["-shared", "-fPIC"]);
    for gdb in Gdb::BOTH {
        let script = "break plugin\nreverse-continue\nbacktrace 2";
        gdb.debug(&sandbox, script).expect(&["#0  plugin (number=", "plugin.c", "work (argument="]);
    }
}

#[test]
fn symbols_of_a_stripped_program_are_found_by_build_id_and_its_source_by_a_map() {
    let sandbox = Sandbox::new();
    let moved = format!("-fdebug-prefix-map={}=/elsewhere", input("debug"));
    compile(&sandbox, "overrun.c", "full", &[&moved]);
    let split =
        "mkdir -p 'my symbols/deep'; strip -o overrun full; mv full 'my symbols/deep/any name'";
    sandbox.run(&["sh", "-ec", split]).expect_status(0);
    sandbox.record(&["./overrun"]).expect_status(139);
    let map = format!("/elsewhere={}", input("debug"));
    for gdb in Gdb::BOTH {
        gdb.debug(&sandbox, "backtrace 1").expect_no("main");
        let args = ["debug", "--symbols", "my symbols", "--source-map", &map];
        gdb.run(&sandbox, &args, "print counter").expect(&["main ()", "// crashes", "= 200001"]);
    }
    sandbox
        .backspin(&["debug", "--symbols", "nowhere"])
        .expect_status(125)
        .expect_message(&["nowhere"]);
}

#[test]
fn symbols_come_from_debuginfod_if_the_user_has_set_it_up() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "overrun.c", "full", &["-Wl,--build-id=0xfeedc0defeedc0de"]);
    let split = "folder=served/buildid/feedc0defeedc0de; mkdir -p $folder
                 strip -o overrun full; mv full $folder/debuginfo
                 echo 'set debuginfod enabled on' >.gdbinit";
    sandbox.run(&["sh", "-ec", split]).expect_status(0);
    sandbox.record(&["./overrun"]).expect_status(139);
    let server =
        sandbox.start(&["python3", "-um", "http.server", "-b", "127.0.0.1", "-d", "served", "0"]);
    let said = server.wait_for("/)");
    let url = format!("DEBUGINFOD_URLS={}", said.split(['(', ')']).nth(1).unwrap());
    let shown = sandbox.run(&["env", &url, BACKSPIN, "debug", "--batch"]).expect_status(0).out();
    assert!(shown.contains("// crashes"), "{shown}");
}

#[test]
fn cpp_containers_are_printed_prettily_even_if_the_recorded_library_is_another() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "containers.cpp", "containers", &[]);
    let script = format!(
        "break {}\nreverse-continue\nprint numbers\nprint ages",
        line("containers.cpp", "throws")
    );
    let own = "cp $(g++ -print-file-name=libstdc++.so.6) .; echo >>libstdc++.so.6; LD_LIBRARY_PATH=. exec ./containers";
    for command in [&["./containers"][..], &["sh", "-c", own]] {
        sandbox.record(command).expect_status(134);
        for gdb in Gdb::BOTH {
            gdb.debug(&sandbox, &format!("goto start\ncontinue\n{script}"))
                .expect_no("Traceback")
                .expect(&["SIGABRT", "{1, 2, 3, 300}", "[\"oak\"] = 300"]);
        }
    }
}

#[test]
fn a_failed_cargo_test_opens_at_its_panic_with_rusts_printers() {
    let sandbox = Sandbox::new();
    // The sandbox hides rustup's settings, so its proxies would find no toolchain.
    let sysroot = Command::new("rustc").arg("--print=sysroot").output().unwrap().stdout;
    let toolchain = format!("{}/bin", String::from_utf8(sysroot).unwrap().trim());
    let build = format!(
        "cp -R '{}/.' .; PATH=$0:$PATH; cargo test --offline --no-run",
        input("debug/failing")
    );
    sandbox.run(&["sh", "-ec", &build, &toolchain]).expect_status(0);
    fs::write(sandbox.path("script"), "print prices\nreverse-finish\n").unwrap();
    for (gdb, threads) in Gdb::BOTH.into_iter().zip(["--test-threads=1", "--test-threads=2"]) {
        let path = format!("{}:{toolchain}", gdb.path());
        let with_rust = |words: &[&str]| sandbox.run(&[&["env", &path, BACKSPIN], words].concat());
        with_rust(&["record", "--", "cargo", "test", "--offline", "--", threads])
            .expect_status(101);
        let shown =
            with_rust(&["debug", "--batch", "-x", &sandbox.path("script")]).expect_status(0).out();
        let texts = [
            "where the panic began",
            "the_total_counts_every_price",
            "// fails",
            "Vec(size=3) = {3, 4, 5}",
        ];
        assert!(texts.iter().all(|text| shown.contains(text)), "{shown}");
    }
}

#[test]
fn a_static_program_has_thread_local_variables_too() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "mixed.c", "mixed", &["-static"]);
    sandbox.record(&["./mixed"]).expect_status(0);
    for gdb in Gdb::BOTH {
        gdb.debug(
            &sandbox,
            "handle SIGUSR1 nostop noprint\nbreak work if seed == 3\ncontinue\nnext\nprint state",
        )
        .expect(&["$1 = 3\n"]);
    }
}
