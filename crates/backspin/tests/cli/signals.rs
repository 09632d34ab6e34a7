//! Signals from outside: sent to `record`, sent to its group, or typed at a terminal.

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::support::job::{Job, process_field};
use crate::support::sandbox::Sandbox;
use crate::support::terminal;

const FORWARDED: [(Signal, &str); 6] = [
    (Signal::TERM, "TERM"),
    (Signal::INT, "INT"),
    (Signal::HUP, "HUP"),
    (Signal::QUIT, "QUIT"),
    (Signal::USR1, "USR1"),
    (Signal::USR2, "USR2"),
];

fn each_signal_arrives_once(send: fn(Pid, Signal) -> rustix::io::Result<()>) {
    let sandbox = Sandbox::new();
    sandbox.install_fixture("count_signals");
    let mut job = sandbox.start_recording(&["./count_signals"]);
    job.wait_for("ready");
    let mut expected = String::from("ready, on pipes\n");
    for (total, (signal, name)) in (1..).zip(FORWARDED) {
        send(job.pid(), signal).unwrap();
        job.wait_for(&format!("got {name}\n"));
        job.send("\n");
        job.wait_until("its count", || (job.out().matches("total").count() == total).then_some(()));
        expected += &format!("got {name}\ntotal {total}\n");
    }
    let recorded = job.finish().expect_status(0);
    assert_eq!(recorded.out(), expected);
    sandbox.expect_replay(&recorded);
}

#[test]
fn signals_sent_to_record_arrive_once() {
    each_signal_arrives_once(kill_process);
}

#[test]
fn signals_sent_to_the_group_arrive_once() {
    each_signal_arrives_once(kill_process_group);
}

#[test]
fn an_unhandled_signal_ends_program_record_and_replay_alike() {
    let sandbox = Sandbox::new();
    let job = sandbox.start_recording(&["sh", "-c", "echo ready; while :; do :; done"]);
    job.wait_for("ready");
    kill_process(job.pid(), Signal::TERM).unwrap();
    sandbox.expect_replay(&job.finish().expect_status(143));
}

#[test]
fn the_program_inherits_what_the_caller_ignores_and_blocks() {
    let sandbox = Sandbox::new();
    let caller = "env --ignore-signal=HUP,PIPE --block-signal=USR1,TERM";
    let program = "env --list-signal-handling true";
    let native = sandbox.run(&["sh", "-c", &format!("{caller} {program}")]).expect_status(0);
    assert_eq!(native.err().lines().count(), 4, "{native}");
    let script = format!("{caller} \"$BACKSPIN\" record -- {program}");
    sandbox.run(&["sh", "-c", &script]).expect_same_as(&native);
}

/// An interactive shell on a new terminal, recording `command` in the foreground.
fn record_on_a_terminal(sandbox: &Sandbox, command: &str) -> Job {
    let words = ["env", "HISTFILE=", "PS1=status $?> ", "bash", "--norc", "--noediting", "-i"];
    let mut shell = terminal::start(sandbox, &words);
    shell.send(&format!("\"$BACKSPIN\" record -- {command}\n"));
    shell.wait_for("ready,");
    shell
}

const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";
const CTRL_Z: &str = "\x1a";

/// Ends the input of the program in the foreground, and then the shell.
fn leave(mut shell: Job) {
    shell.send(CTRL_D);
    shell.send("exit\n");
    shell.finish().expect_status(0);
}

#[test]
fn ctrl_c_reaches_a_handler_once() {
    let sandbox = Sandbox::new();
    sandbox.install_fixture("count_signals");
    let mut shell = record_on_a_terminal(&sandbox, "./count_signals");
    shell.send(CTRL_C);
    shell.wait_for("got INT");
    shell.send("\n");
    shell.wait_for("total");
    leave(shell);
    let replayed = sandbox.backspin(&["replay"]).expect_status(0);
    assert_eq!(replayed.out(), "ready, on a terminal\ngot INT\ntotal 1\n");
}

#[test]
fn ctrl_c_kills_a_program_with_no_handler_and_keeps_its_recording() {
    let sandbox = Sandbox::new();
    sandbox.install_fixture("chatter");
    let mut shell = record_on_a_terminal(&sandbox, "./chatter");
    shell.send(CTRL_C);
    shell.wait_for("status 130>");
    shell.send("exit 0\n");
    shell.finish().expect_status(0);
    let replayed = sandbox.backspin(&["replay"]).expect_status(130);
    assert!(replayed.out().starts_with("ready,"), "{replayed}");
}

#[test]
fn ctrl_z_stops_the_program_and_fg_resumes_it() {
    let sandbox = Sandbox::new();
    sandbox.install_fixture("count_signals");
    let mut shell = record_on_a_terminal(&sandbox, "./count_signals");
    let status = |pid, key| process_field(pid, "status", key).unwrap_or_default();
    let is_program = |&pid: &Pid| status(pid, "Name") == "count_signals";
    let program = shell.processes().into_iter().find(is_program).expect("no process has its name");

    for round in 1..=2 {
        let shown = |shell: &Job, text| (shell.out().matches(text).count() == round).then_some(());
        shell.send(CTRL_Z);
        shell.wait_until("the prompt", || shown(&shell, "status 148>"));
        shell.wait_until("it stopped", || (status(program, "State") == "T").then_some(()));
        shell.send("fg\n\n");
        shell.wait_until("it answered", || shown(&shell, "total 0"));
    }
    leave(shell);
    let replayed = sandbox.backspin(&["replay"]).expect_status(0);
    assert_eq!(replayed.out(), "ready, on a terminal\ntotal 0\ntotal 0\n");
}
