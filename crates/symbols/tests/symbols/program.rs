//! Builds and runs a test program in a folder of its own.

use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

pub struct Program(TempDir);

pub fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs").join(name)
}

impl Program {
    pub fn build(name: &str, flags: &[&str]) -> Self {
        let (program, source) = (Self(TempDir::new().unwrap()), source(name));
        let compiler = if name.ends_with(".cpp") { "c++" } else { "cc" };
        program
            .run(&[&[compiler, "-O2", "-o", "program", source.to_str().unwrap()], flags].concat());
        program
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The output of `command`, which must succeed within a minute.
    pub fn run(&self, command: &[&str]) -> Vec<u8> {
        let mut timeout = Command::new("timeout");
        timeout.args(["--signal=KILL", "60"]).args(command).current_dir(&self.0);
        let output = timeout.output().unwrap();
        assert!(output.status.success(), "{command:?}: {output:?}");
        output.stdout
    }
}
