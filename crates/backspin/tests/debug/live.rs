//! A running program, whose past is open.

use std::fs;

use rustix::process::{Signal, kill_process};

use crate::session::{Gdb, compile, line};
use crate::support::job::{Job, process_field};
use crate::support::sandbox::{BACKSPIN, Sandbox};
use crate::support::terminal;

fn dialogue() -> Sandbox {
    let sandbox = Sandbox::new();
    compile(&sandbox, "dialogue.c", "dialogue", &[]);
    sandbox
}

fn kept(sandbox: &Sandbox) -> String {
    fs::read_to_string(sandbox.work().join("kept")).unwrap_or_default()
}

/// Types `text`, and waits for `answer` in what follows.
#[track_caller]
fn converse(job: &mut Job, text: &str, answer: &str) {
    let before = job.out().len();
    job.send(text);
    job.wait_until(answer, || job.out()[before..].contains(answer).then_some(()));
}

/// The same, and then waits for gdb's prompt.
#[track_caller]
fn command(job: &mut Job, text: &str, answer: &str) {
    let before = job.out().len();
    job.send(text);
    let is_done =
        |said: &str| said.split_once(answer).is_some_and(|(_, rest)| rest.contains("(gdb)"));
    job.wait_until(answer, || is_done(&job.out()[before..]).then_some(()));
}

#[test]
fn going_back_repeats_no_read_and_no_write_and_then_the_program_carries_on() {
    for gdb in Gdb::BOTH {
        let sandbox = dialogue();
        let script = format!(
            "break {}\ncontinue\nshell cat kept\nbreak {}\ncontinue\nshell cat kept
             reverse-continue\ndelete\nreverse-continue\nbreak {}\ncontinue\nprint line[0]\ndelete\ncontinue",
            line("dialogue.c", "writes"),
            line("dialogue.c", "has closed"),
            line("dialogue.c", "keeps"),
        );
        fs::write(sandbox.path("script"), script).unwrap();
        let live = [
            BACKSPIN,
            "live",
            "-o",
            "run",
            "--batch",
            "-x",
            &sandbox.path("script"),
            "--",
            "./dialogue",
        ];
        let mut job = sandbox.start(&[&["env", &gdb.path()][..], &live].concat());
        job.send("one\n");
        job.wait_for("say 2");
        converse(&mut job, "two\n", "say 3");
        job.send("q\n");
        let outcome = job.finish().expect_status(0).expect_message(&["exited with 3"]);

        assert_eq!(kept(&sandbox), "3:one\n3:two\n");
        let shown = outcome.out();
        assert_eq!(
            shown.matches("3:one").count(),
            1,
            "a breakpoint comes before the write: {shown}"
        );
        assert_eq!(shown.matches("say 1").count(), 1, "{shown}");
        assert!(shown.contains("$1 = 111 'o'"), "{shown}");
        let replayed = sandbox.backspin(&["replay", "run"]).expect_status(3);
        assert_eq!(replayed.out(), "say 1\nsay 2\nsay 3\n");
    }
}

#[test]
fn the_program_and_gdb_take_turns_with_the_terminal() {
    let sandbox = dialogue();
    let mut job =
        terminal::start(&sandbox, &["env", "TERM=dumb", BACKSPIN, "live", "--", "./dialogue"]);
    job.wait_for("(gdb)");
    converse(&mut job, "continue\n", "say 1");
    converse(&mut job, "one\n", "say 2");
    // It is blocked in `read`, and must neither die of Ctrl-C nor take what is typed next.
    command(&mut job, "\x03", "SIGINT");
    command(&mut job, "last line\n", "one");
    converse(&mut job, "continue\n", "Continuing");
    converse(&mut job, "two\n", "say 3");
    job.send("spin\n");
    let program = job
        .processes()
        .into_iter()
        .find(|&pid| process_field(pid, "status", "Name").unwrap_or_default() == "dialogue");
    let switches = || {
        process_field(program.unwrap(), "status", "voluntary_ctxt_switches")
            .unwrap()
            .parse::<u64>()
            .unwrap()
    };
    let before = switches();
    job.wait_until("some pauses", || (switches() > before + 10).then_some(()));
    command(&mut job, "\x03", "// spins");
    command(&mut job, "print lap > 0\n", "$1 = 1");
    converse(&mut job, "quit\n", "(y or n)");
    job.send("y\n");
    job.finish().expect_status(0);
    assert_eq!(kept(&sandbox), "3:one\n3:two\n");
    assert_eq!(fs::read_dir(sandbox.work()).unwrap().count(), 2, "temporary files are left");
}

#[test]
fn ctrl_c_at_gdbs_prompt_harms_neither_the_program_nor_its_child() {
    let sandbox = Sandbox::new();
    let script = "import os, subprocess as s
child = s.Popen('cat', stdin=s.PIPE, stdout=s.PIPE)
os.getppid()
print(child.communicate(b'passed')[0].decode() + str(6 * 7))";
    let mut job = terminal::start(
        &sandbox,
        &["env", "TERM=dumb", BACKSPIN, "live", "--", "python3", "-c", script],
    );
    job.wait_for("(gdb)");
    command(&mut job, "catch syscall getppid\n", "Catchpoint");
    command(&mut job, "continue\n", "call to syscall");
    command(&mut job, "\x03", "Quit");
    command(&mut job, "detach\n", "detached");
    job.wait_for("passed42");
    job.send("quit\n");
    job.finish().expect_status(0);
}

#[test]
fn a_program_that_gdb_detaches_from_runs_to_its_end() {
    let sandbox = Sandbox::new();
    let args = ["live", "--", "sh", "-c", "echo early; sleep 0.1; exec echo late"];
    Gdb::SYSTEM
        .run(&sandbox, &args, "catch syscall write\ncontinue\necho stopped\\n\ndetach")
        .expect(&["stopped", "early", "late"]);
}

#[test]
fn threads_signals_children_and_exec_are_debugged_live_and_the_recording_is_whole() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "mixed.c", "mixed", &["-pthread"]);
    let script =
        "handle SIGUSR1 nostop noprint pass\nset breakpoint pending on\nbreak read_last\ncontinue
                  reverse-continue\ncontinue\ncontinue";
    let args = ["live", "-o", "run", "--", "sh", "-c", "/bin/echo child; exec ./mixed"];
    let texts = ["child", "new program", "read_last", " history", "read_last", "exited with 0"];
    Gdb::SYSTEM.run(&sandbox, &args, script).expect(&texts);
    sandbox.backspin(&["verify", "run"]).expect_status(0);
}

#[test]
fn a_command_that_cannot_run_is_reported_as_by_a_shell() {
    let sandbox = Sandbox::new();
    sandbox
        .backspin(&["live", "--batch", "--", "./nothing"])
        .expect_status(127)
        .expect_message(&["nothing"]);
    sandbox.run(&["sh", "-c", "echo '#!/no/such/shell' >odd; chmod +x odd"]).expect_status(0);
    sandbox
        .backspin(&["live", "--batch", "--", "./odd"])
        .expect_status(127)
        .expect_message(&["interpreter"]);
}

#[test]
fn when_gdb_is_killed_nothing_is_left_of_a_live_program_or_a_replay() {
    let sandbox = dialogue();
    sandbox.record(&["./dialogue"]).expect_status(3);
    fs::write(
        sandbox.path("script"),
        "break main\ncontinue\necho ready\\n\nshell sleep 0.2\ncontinue",
    )
    .unwrap();
    let script = sandbox.path("script");
    for args in [
        &["debug", "--at", "start", "-x", &script][..],
        &["live", "-x", &script, "--", "./dialogue"],
    ] {
        let job = sandbox.start(&[&[BACKSPIN], args].concat());
        job.wait_for("ready");
        let is_gdb =
            |&pid: &_| process_field(pid, "status", "Name").is_some_and(|name| name == "gdb");
        kill_process(job.processes().into_iter().find(is_gdb).unwrap(), Signal::KILL).unwrap();
        // Its input stays open, and the job ends only when every one of its processes has.
        job.wait_until("the end of all", || job.processes().is_empty().then_some(()));
        job.finish().expect_status(137);
        assert_eq!(fs::read_dir(sandbox.work()).unwrap().count(), 1, "temporary files are left");
    }
}
