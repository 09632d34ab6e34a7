//! The recordings in `tests/recordings`, one for each version of the format, replay for ever.

use std::fs;
use std::path::{Path, PathBuf};

use recording::folder::{Cpu, Header, Recording, Text, VERSION};

use crate::portability::on_cpu;
use crate::support::sandbox::{BACKSPIN, Sandbox};

fn folder(version: u32) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../tests/recordings/{version}"))
}

fn pack(version: u32) -> PathBuf {
    folder(version).with_extension("pack")
}

fn output(version: u32) -> PathBuf {
    folder(version).with_extension("out")
}

/// Records `sample` for this version of the format, and leaves out all that is this machine's.
fn add_recording() {
    let sandbox = Sandbox::new();
    sandbox.install_fixture("sample");
    let flags = ["-o", "run", "--cpu", "v2", "--checkpoint-every", "20ms", "--", "./sample"];
    let recorded = sandbox.run(&[&["env", "-i", BACKSPIN, "record"][..], &flags].concat());
    fs::write(output(VERSION), recorded.expect_status(0).stdout).unwrap();

    let mut recording = Recording::open(&sandbox.work().join("run")).unwrap();
    let (kernel, distribution) = Default::default();
    let (cwd, cpu) = (Text::from("/"), Cpu::default());
    recording.header =
        Header { cwd, kernel, distribution, cpu, host: Default::default(), ..recording.header };
    let path = Text::from("/sample");
    recording.logs.values_mut().for_each(|log| log.begun.program = path.clone());
    recording.files.values_mut().for_each(|file| file.1 = path.clone());
    let time = recording.finished.unwrap();
    recording.copy(&folder(VERSION), &[], time).unwrap();
}

fn add_pack() {
    let [from, to] = [folder(VERSION), pack(VERSION)].map(|it| it.display().to_string());
    Sandbox::new().backspin(&["pack", &from, "-o", &to]).expect_status(0);
}

#[test]
fn each_version_of_the_format_has_a_recording_that_still_replays() {
    if std::env::var_os("BACKSPIN_TEST_ADD_RECORDING").is_some() && !folder(VERSION).exists() {
        add_recording();
        add_pack();
    }
    for version in 1..=VERSION {
        let journal = fs::read(folder(version).join("journal"));
        let journal =
            journal.unwrap_or_else(|_| panic!("version {version} lacks one: see docs/testing.md"));
        assert_eq!(journal[8..12], version.to_le_bytes());

        let (sandbox, printed) = (Sandbox::new(), fs::read_to_string(output(version)).unwrap());
        for path in [folder(version), pack(version)] {
            let path = path.to_str().unwrap();
            assert_eq!(sandbox.backspin(&["replay", path]).expect_status(0).out(), printed);
            let elsewhere = on_cpu(&sandbox, "Nehalem", &["replay", path, "--trust"]);
            assert_eq!(elsewhere.expect_status(0).out(), printed);
            let verified = sandbox.json(&["verify", path]);
            assert!(verified["logs"] == 3 && verified["compared"].as_u64() > Some(0), "{verified}");
        }
    }
}
