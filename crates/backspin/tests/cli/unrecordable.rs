//! 32-bit, foreign and setuid programs, as the command and in the middle of a tree.

use std::fs;

use crate::support::job::Outcome;
use crate::support::sandbox::Sandbox;

/// Debian installs it setuid root, and asking for its version needs no password.
const SETUID_COMMAND: [&str; 2] = ["/usr/bin/su", "--version"];

fn expect_refusal(outcome: Outcome, words: &[&str]) {
    assert!([125, 126].contains(&outcome.status) && outcome.stdout.is_empty(), "{outcome}");
    outcome.expect_message(words);
}

fn expect_listed_as_not_recorded(info: Outcome, program: &str) {
    let info = info.expect_status(0);
    assert!(info.out().contains(program) && info.out().contains("not recorded"), "{info}");
}

/// Installs `./alien`, whose header names a processor that no emulator claims.
fn install_foreign_program(sandbox: &Sandbox) {
    const MACHINE_OFFSET: usize = 18;
    const EM_IA_64: u8 = 50;
    let mut bytes = fs::read("/bin/true").unwrap();
    bytes[MACHINE_OFFSET] = EM_IA_64;
    fs::write(sandbox.path("alien"), bytes).unwrap();
    sandbox.install(sandbox.path("alien"), "alien");
}

#[test]
fn a_32_bit_command_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.install_fixture("thirty_two_bits");
    expect_refusal(sandbox.record(&["./thirty_two_bits"]), &["thirty_two_bits", "32-bit"]);
}

#[test]
fn a_foreign_command_is_refused() {
    let sandbox = Sandbox::new();
    install_foreign_program(&sandbox);
    let cause = "foreign|architecture|processor|machine|x86-64";
    expect_refusal(sandbox.record(&["./alien"]), &["alien", cause]);
}

#[test]
fn a_setuid_command_is_refused() {
    let refused = Sandbox::unprivileged().record(&SETUID_COMMAND);
    expect_refusal(refused, &[SETUID_COMMAND[0], "setuid|set-user"]);
}

#[test]
fn a_32_bit_child_runs_natively() {
    let sandbox = Sandbox::new();
    sandbox.install_fixture("thirty_two_bits");
    // The first is started by a child that shares the shell's memory, the second by a copy.
    let script = "./thirty_two_bits; echo $?; (./thirty_two_bits); echo $?";
    let recorded =
        sandbox.record(&["sh", "-c", script]).expect_status(0).expect_message(&["32-bit"]);
    assert_eq!(recorded.out(), "32\n32\n");
    expect_listed_as_not_recorded(sandbox.backspin(&["info"]), "thirty_two_bits");
    sandbox.expect_replay(&recorded);
}

#[test]
fn a_foreign_child_fails_as_it_does_natively() {
    let sandbox = Sandbox::new();
    install_foreign_program(&sandbox);
    let command = ["bash", "-c", "./alien; echo $?"];
    let native = sandbox.run(&command);
    assert_eq!(native.out(), "126\n");
    sandbox.expect_replay(&sandbox.record(&command).expect_same_as(&native));
}

#[test]
fn a_setuid_child_runs_natively() {
    let user = Sandbox::unprivileged();
    let script = format!("{} | cat", SETUID_COMMAND.join(" "));
    let native = user.run(&["sh", "-c", &script]).expect_status(0);
    let recorded = user.record(&["sh", "-c", &script]);
    recorded.expect_same_as(&native).expect_message(&["setuid|set-user"]);
    expect_listed_as_not_recorded(user.backspin(&["info"]), SETUID_COMMAND[0]);
    user.backspin(&["replay"]).expect_same_as(&native);
}

#[test]
fn a_seccomp_filter_binds_a_native_child_but_not_the_recorder() {
    let sandbox = Sandbox::new();
    install_foreign_program(&sandbox);
    sandbox.install_fixture("thirty_two_bits");
    sandbox.install_fixture("filtered_exec");
    let script = "exec 2>&-; for last in thirty_two_bits /bin/true; do
        ./filtered_exec alien $last; echo $?; done";
    let recorded = sandbox.record(&["sh", "-c", script]).expect_status(0);
    assert_eq!(recorded.out(), "alien can't be run\n159\nalien can't be run\n0\n");
    sandbox.expect_replay(&recorded);
}
