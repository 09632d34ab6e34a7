//! Runs each program under `tests/programs` natively, records it, replays it and compares. Then it
//! does that again with checkpoints all through the run, which `verify` compares.
//!
//! A test is named `folder::program`, followed by `::link-mode` if the program has several.

#[expect(dead_code, reason = "the tests of the command line use the rest")]
mod support;

use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

use support::program::Program;
use support::sandbox::Sandbox;

fn main() -> ExitCode {
    let mut trials = Vec::new();
    for program in Program::all() {
        let folder = program.source.parent().unwrap().file_name().unwrap().display();
        for link in program.links.clone() {
            let mode = if program.links.len() > 1 { format!("::{link}") } else { String::new() };
            let name = format!("{folder}::{}{mode}", program.name());
            let program = program.clone();
            trials.push(Trial::test(name, move || {
                records_and_replays(&program, &link);
                Ok(())
            }));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn records_and_replays(program: &Program, link: &str) {
    let sandbox = Sandbox::new();
    let executable = program.build(link);
    let set_up = || {
        sandbox.clear_work();
        sandbox.install(&executable, program.name());
        program.libraries.iter().for_each(|library| sandbox.install_fixture(library));
    };
    let command = format!("./{}", program.name());

    set_up();
    let native = sandbox.run(&[&command]).expect_status(program.status);
    // A check that fails in a child that nobody waits for shows only here.
    assert!(!native.err().contains("check failed"), "{native}");

    for flags in [&[][..], &["--checkpoint-every", "2ms"]] {
        set_up();
        let words = [&["record"], flags, &["--", &command]].concat();
        let mut recorded = sandbox.backspin(&words).expect_status(program.status);
        assert!(!recorded.err().contains("check failed"), "{flags:?}: {recorded}");
        if !program.varies {
            recorded = recorded.expect_same_as(&native);
        }
        sandbox.expect_replay(&recorded);
    }
}
