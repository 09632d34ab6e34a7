//! A program to explore, in a sandbox of its own.

use crate::support::job::Outcome;
use crate::support::sandbox::{Sandbox, input};
use serde_json::Value;
use std::fs;
use std::path::Path;
use std::process::Command;

pub struct Subject {
    pub sandbox: Sandbox,
    source: String,
}

impl Subject {
    /// Builds `./test` from a file under `tests/inputs`.
    pub fn new(name: &str) -> Self {
        Self::with(name, &[])
    }

    pub fn with(name: &str, flags: &[&str]) -> Self {
        let subject = Self { sandbox: Sandbox::new(), source: input(name) };
        subject.build("test", flags);
        subject
    }

    pub fn build(&self, output: &str, flags: &[&str]) {
        let compiler = match self.source.rsplit('.').next().unwrap() {
            "c" => "gcc -O2 -g -pthread -Wall -Wextra -Werror",
            "cc" => "g++ -O2 -g -pthread -Wall -Wextra -Werror",
            "rs" => "rustc --edition=2024 -O -g -Dwarnings",
            _ => "go build",
        };
        // The sandbox's PATH has no rustc.
        let mut command = Command::new("timeout");
        command.arg("120").args(compiler.split(' ')).args(flags);
        command.env("CPATH", input("../programs")).env("CGO_ENABLED", "0");
        command.env("GOCACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("programs/go"));
        let built = command
            .arg("-o")
            .arg(self.sandbox.work().join(output))
            .arg(&self.source)
            .output()
            .unwrap();
        assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    }

    /// Runs `explore` with the words of `line`.
    #[track_caller]
    pub fn explore(&self, line: &str) -> Outcome {
        self.sandbox
            .backspin(&Vec::from_iter(["explore"].into_iter().chain(line.split_whitespace())))
    }

    /// The same with `--json`, whose `found` must agree with the exit status.
    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        let outcome = self.explore(&format!("--json {line}"));
        let report: Value =
            serde_json::from_slice(&outcome.stdout).unwrap_or_else(|_| panic!("{outcome}"));
        outcome.expect_status((report["found"] == true).into());
        report
    }

    pub fn text(&self) -> String {
        fs::read_to_string(&self.source).unwrap()
    }

    /// The number of the first line of its source that has `code`.
    pub fn line(&self, code: &str) -> usize {
        self.text().lines().position(|line| line.contains(code)).unwrap() + 1
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.sandbox.work().join(name)).unwrap()
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.sandbox.work().join(name), text).unwrap();
    }

    /// The names of the recordings that have been kept.
    pub fn recordings(&self) -> Vec<String> {
        let names = fs::read_dir(self.sandbox.path("recordings"))
            .unwrap()
            .map(|it| it.unwrap().file_name());
        names
            .map(|name| name.into_string().unwrap())
            .filter(|name| !name.starts_with('.'))
            .collect()
    }
}
