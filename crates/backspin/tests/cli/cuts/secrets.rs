//! What a cut leaves out is nowhere in it.

use std::fs;

use recording::folder::Recording;

use super::{cut, moment_of, open};
use crate::support::program::files_under;
use crate::support::sandbox::{BACKSPIN, Sandbox};

const WIPED: &str = "the password that was wiped";
const HELD: &str = "the key that the child holds";

/// Whether `secret` is in any file of the recording in `folder`, once that is decompressed.
fn has(sandbox: &Sandbox, folder: &str, secret: &str) -> bool {
    let recording = open(sandbox, folder);
    let mut all = Vec::new();
    for path in files_under(&sandbox.work().join(folder)) {
        let bytes = fs::read(&path).unwrap();
        let is_chunk = path.parent().unwrap().ends_with("chunks");
        all.extend(if is_chunk { zstd::decode_all(&bytes[..]).unwrap() } else { bytes });
    }
    for stretch in recording.logs.keys().flat_map(|&log| recording.stretches(log)) {
        let mut reader = recording.read_segments(&stretch);
        while reader.read(&mut all).unwrap() {}
    }
    all.windows(secret.len()).any(|bytes| bytes == secret.as_bytes())
}

/// Which of the two secrets a cut of `run` has.
fn secrets_in_cut(sandbox: &Sandbox, flags: &[&str]) -> [bool; 2] {
    cut(sandbox, "run", "cut", flags);
    let _ = fs::remove_dir_all(sandbox.work().join("unpacked"));
    sandbox.backspin(&["unpack", "cut", "-o", "unpacked"]).expect_status(0);
    [WIPED, HELD].map(|secret| has(sandbox, "unpacked", secret))
}

#[test]
fn a_secret_that_was_wiped_or_is_another_processs_is_not_sent() {
    let sandbox = Sandbox::new();
    sandbox.install_fixture("confidant");
    let create = |name: &str, text: &str| fs::write(sandbox.work().join(name), text).unwrap();
    create("wiped", WIPED);
    create("held", HELD);
    let every = ["--checkpoint-every", "20ms"];
    let job =
        sandbox.start(&[&[BACKSPIN, "record", "-o", "run"], &every[..], &["./confidant"]].concat());
    // Checkpoints before and after the wiping then share chunks, as do the two processes.
    let mut least = 0;
    for (line, next) in [("holding", "forget"), ("forgotten", "crash")] {
        job.wait_for(line);
        least = job.wait_until("both had more checkpoints", || {
            let recording = Recording::open(&sandbox.work().join("run")).ok()?;
            let counts = Vec::from_iter(recording.logs.values().map(|it| it.checkpoints.len()));
            let is_enough = counts.len() == 2 && counts.iter().all(|&count| count >= least + 3);
            counts.into_iter().max().filter(|_| is_enough)
        });
        create(next, "");
    }
    job.finish().expect_status(139);
    let info = sandbox.json(&["info", "run"]);
    let [parent, child] = [0, 1].map(|index| info["processes"][index]["pid"].to_string());
    let forgotten = moment_of(&sandbox, "run", "forgotten");

    assert_eq!(secrets_in_cut(&sandbox, &["--last", "1h"]), [true, true]);
    assert_eq!(secrets_in_cut(&sandbox, &["--from", &forgotten]), [false, true]);
    assert_eq!(secrets_in_cut(&sandbox, &["-p", &parent]), [true, false]);
    assert_eq!(secrets_in_cut(&sandbox, &["-p", &child]), [false, true]);
    assert_eq!(sandbox.backspin(&["replay", "cut"]).out(), "the child saw it\n");
    assert_eq!(secrets_in_cut(&sandbox, &["-p", &parent, "--from", &forgotten]), [false, false]);
    assert_eq!(
        sandbox.backspin(&["replay", "cut"]).expect_status(139).out(),
        "forgotten\ncrashing\n"
    );
}

#[test]
fn one_program_of_a_script_has_neither_the_shells_memory_nor_its_files() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.work().join("held"), HELD).unwrap();
    let script = "key=$(cat held); (exec /bin/echo one); /bin/ls held; true";
    sandbox.backspin(&["record", "-o", "run", "sh", "-c", script]).expect_status(0);
    assert!(has(&sandbox, "run", HELD));
    assert_eq!(secrets_in_cut(&sandbox, &["-p", "echo"]), [false, false]);
    assert_eq!(sandbox.backspin(&["replay", "cut"]).expect_status(0).out(), "one\n");
    let list = |flags: &[&str]| {
        sandbox.backspin(&[&["pack", "run", "--list"], flags].concat()).expect_status(0).out()
    };
    assert!(list(&[]).contains("work/held") && !list(&["-p", "echo"]).contains("work/held"));
    let files = sandbox.json(&["info", "cut"])["files"].to_string();
    assert!(
        files.contains("/echo") && !files.contains("/ls") && !files.contains("sh\""),
        "{files}"
    );
}
