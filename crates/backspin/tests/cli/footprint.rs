//! How much memory recording and replay take.

use std::io::{self, Read};
use std::thread;

use crate::support::job::process_field;
use crate::support::sandbox::{BACKSPIN, Sandbox};

/// Runs a command that ends by printing megabytes. While it waits to print them, adds up the peak
/// resident memory of all its processes, in bytes.
fn peak_memory(sandbox: &Sandbox, command: &[&str]) -> u64 {
    let (mut output, writer) = io::pipe().unwrap();
    let job = sandbox.start_with(command, |command| {
        command.stdout(writer);
    });
    let first_byte = thread::spawn(move || output.read(&mut [0]).map(|_| output));
    job.wait_until("its output", || first_byte.is_finished().then_some(()));
    let mut output = first_byte.join().unwrap().unwrap();

    let peak = |pid| process_field(pid, "status", "VmHWM")?.parse::<u64>().ok();
    let kibibytes: u64 = job.processes().into_iter().filter_map(peak).sum();
    thread::spawn(move || io::copy(&mut output, &mut io::sink()));
    job.finish().expect_status(0);
    assert!(kibibytes > 0, "{command:?} ended before it was measured");
    kibibytes << 10
}

#[test]
fn memory_is_modest_and_does_not_grow_with_the_run() {
    const MEGABYTE: u64 = 1_000_000;
    let sandbox = Sandbox::new();
    sandbox.install_fixture("long_run");
    // Each lap logs 4 KiB that can't be compressed, so the long run logs 200 MB more.
    let [short, long] = ["10000", "60000"].map(|laps| {
        let recording = peak_memory(&sandbox, &[BACKSPIN, "record", "--", "./long_run", laps]);
        (recording, peak_memory(&sandbox, &[BACKSPIN, "replay"]))
    });
    assert!(long.0 < short.0 + 16 * MEGABYTE, "recording grew from {} to {}", short.0, long.0);
    assert!(long.1 < short.1 + 16 * MEGABYTE, "replay grew from {} to {}", short.1, long.1);

    let native = peak_memory(&sandbox, &["./long_run", "10000"]);
    assert!(long.0 < native + 100 * MEGABYTE, "{} recorded, against {native}", long.0);
}
