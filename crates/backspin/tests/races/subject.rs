//! A program of `tests/inputs/races`, and what `races` says of it.

use crate::support::job::Outcome;
use crate::support::sandbox::{Sandbox, input};
use serde_json::Value;
use std::fs;
use std::process::Command;

pub struct Subject {
    pub sandbox: Sandbox,
    source: String,
}

impl Subject {
    /// Builds `./program` with debugging information, and `flags`.
    pub fn build(name: &str, flags: &[&str]) -> Self {
        let (sandbox, source) = (Sandbox::new(), input(&format!("races/{name}")));
        let compiler: &[&str] = match name.rsplit('.').next() {
            Some("c") => &["gcc", "-pthread", "-Wall", "-Werror"],
            Some("cpp") => &["g++", "-std=c++20", "-pthread", "-Wall", "-Werror"],
            _ => &["rustc", "--edition=2024", "-Dwarnings"],
        };
        // The sandbox's PATH has no rustc.
        let mut command = Command::new("timeout");
        command.arg("120").args(compiler).arg("-g").args(flags).arg(&source);
        let built = command.arg("-o").arg(sandbox.work().join("program")).output().unwrap();
        assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
        Self { sandbox, source }
    }

    pub fn record(&self, args: &[&str]) -> &Self {
        self.sandbox.record(&[&["./program"], args].concat()).expect_status(0);
        self
    }

    /// Runs `races` on the latest recording.
    pub fn run(&self, options: &[&str]) -> Outcome {
        self.sandbox.backspin(&[&["races"], options].concat())
    }

    /// The races in the latest recording, which must agree with the exit status.
    #[track_caller]
    pub fn races(&self, options: &[&str]) -> Vec<Value> {
        let outcome = self.run(&[options, &["--json"]].concat());
        let races: Vec<_> = outcome.out().lines().map(|it| it.parse().unwrap()).collect();
        outcome.expect_status((!races.is_empty()).into());
        races
    }

    /// The one race in the latest recording, which must be between the lines marked `mark`.
    #[track_caller]
    pub fn race(&self, mark: &str) -> Value {
        let [race] = <[_; 1]>::try_from(self.races(&[])).expect(mark);
        assert_eq!(lines(&race), self.marked(mark), "{race:#}");
        race
    }

    /// The numbers of the lines that end in the comment `mark`.
    pub fn marked(&self, mark: &str) -> Vec<u64> {
        let text = fs::read_to_string(&self.source).unwrap();
        let marked = text.lines().zip(1..).filter(|it| it.0.ends_with(&format!("// {mark}")));
        marked.map(|it| it.1).collect()
    }
}

/// The lines of both accesses, in order.
pub fn lines(race: &Value) -> Vec<u64> {
    let mut lines = both(race, "line").map(|line| line.as_u64().unwrap());
    lines.sort_unstable();
    lines.into()
}

/// The values of `key` for both accesses, in an order that no schedule changes.
pub fn both<'r>(race: &'r Value, key: &str) -> [&'r Value; 2] {
    let mut values = [&race["earlier"][key], &race["later"][key]];
    values.sort_by_key(|value| value.to_string());
    values
}
