//! Every row of the table of calls that has a pointer, given bad ones.

use std::fs;

use linux::calls::{Arg, Call, SUBJECTS, Support};

use crate::support::sandbox::Sandbox;

/// These take addresses that they don't follow, would end the sweep, or reach beyond its
/// namespaces.
const LEFT_OUT: &str = "mmap mremap munmap mprotect madvise brk shmat shmdt clone ptrace
    ARCH_SET_FS PR_SET_SECCOMP SECCOMP_SET_MODE_STRICT
    add_key request_key keyctl reboot kexec_load kexec_file_load init_module finit_module
    delete_module swapon swapoff acct syslog settimeofday clock_settime quotactl quotactl_fd";
const FUTEX_PRIVATE_FLAG: u32 = 128;
const SIGWINCH: &str = "28";
const RLIMIT_CORE: &str = "4";

/// Adds a line for `row`, or one for each of its commands. `args` are those decided before it.
fn list(lines: &mut String, name: &str, number: u32, row: &Call, mut args: Vec<String>) {
    if matches!(row.support, Support::Refused(_))
        || LEFT_OUT.split_whitespace().any(|it| it == row.name)
    {
        return;
    }
    let mut commands = None;
    for arg in row.args {
        let word = match arg {
            Arg::Varies => break,
            Arg::Command(choice) => {
                commands = Some((args.len(), choice));
                "0"
            }
            Arg::Named(_) if row.name.contains("rlimit") => RLIMIT_CORE,
            Arg::Hex | Arg::Named(_) | Arg::Pid | Arg::Tid | Arg::Who | Arg::Long => "0",
            Arg::Int | Arg::Millis => "1",
            Arg::Size => "8",
            Arg::Mode => "384",
            Arg::Signal => SIGWINCH,
            Arg::DirFd => "-100",
            Arg::Fd => "F",
            Arg::Text => "T",
            _ => "P",
        };
        args.push(word.into());
    }
    if let Some((index, commands)) = commands {
        for command in commands.rows.iter().chain([&commands.otherwise]) {
            let flags = if row.name == "futex" { FUTEX_PRIVATE_FLAG } else { 0 };
            args[index] = (command.number | flags).to_string();
            list(lines, &format!("{name}:{}", command.name), number, command, args.clone());
        }
    } else if args.iter().any(|arg| arg == "P" || arg == "T") {
        args.resize(6, "0".into());
        *lines += &format!("{name} {number} {}\n", args.join(" "));
    }
}

#[test]
fn a_bad_pointer_in_any_call_fails_as_it_does_natively() {
    let mut lines = String::new();
    for call in SUBJECTS.iter().flat_map(|subject| subject.calls) {
        list(&mut lines, call.name, call.number, call, Vec::new());
    }
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("calls"), lines).unwrap();
    let command = ["./sweep_pointers", "../calls"];
    sandbox.install_fixture("sweep_pointers");
    let native = sandbox.run(&command).expect_status(0).out();
    assert!(!native.contains("ended with"), "{native}");
    assert!(native.lines().filter(|line| line.contains("FF")).count() > 300, "{native}");

    sandbox.clear_work();
    sandbox.install_fixture("sweep_pointers");
    let recorded = sandbox.record(&command).expect_status(0);
    let out = recorded.out();
    let differences =
        native.lines().zip(out.lines()).filter(|(native, recorded)| native != recorded);
    let differences: String =
        differences.map(|(native, recorded)| format!("-{native}\n+{recorded}\n")).collect();
    assert!(out == native, "{differences}");
    sandbox.expect_replay(&recorded);
}
