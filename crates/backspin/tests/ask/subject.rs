//! A program of `tests/inputs/ask`, built and recorded.

use crate::support::job::Outcome;
use crate::support::sandbox::{Sandbox, input};
use serde_json::Value;
use std::fs;
use std::process::Command;

/// Plain and optimised, with both versions of DWARF.
pub const C_BUILDS: [&[&str]; 3] = [&["-O0"], &["-O2"], &["-O2", "-gdwarf-4", "-no-pie"]];
pub const RUST_BUILDS: [&[&str]; 2] = [&["-Copt-level=0"], &["-Copt-level=2", "-Cdwarf-version=5"]];

pub struct Subject {
    pub sandbox: Sandbox,
    name: &'static str,
}

impl Subject {
    /// Builds `./program` with debugging information, and `flags`.
    pub fn build(name: &'static str, flags: &[&str]) -> Self {
        let sandbox = Sandbox::new();
        let compiler: &[&str] = match name.rsplit('.').next() {
            Some("c") => &["gcc", "-pthread", "-Wall", "-Werror"],
            Some("cpp") => &["g++", "-Wall", "-Werror"],
            _ => &["rustc", "--edition=2024", "-Dwarnings"],
        };
        // The sandbox's PATH has no rustc.
        let mut command = Command::new("timeout");
        command.arg("120").args(compiler).arg("-g").args(flags).arg(input(&format!("ask/{name}")));
        let built = command.arg("-o").arg(sandbox.work().join("program")).output().unwrap();
        assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
        Self { sandbox, name }
    }

    /// The same, and records it with no arguments.
    pub fn recorded(name: &'static str, flags: &[&str]) -> Self {
        let subject = Self::build(name, flags);
        subject.record(&[], &[]).expect_status(0);
        subject
    }

    /// Its input is `abc`.
    pub fn record(&self, flags: &[&str], args: &[&str]) -> Outcome {
        let start = ["sh", "-c", "printf abc >input; exec $BACKSPIN record \"$@\" <input", "sh"];
        self.sandbox.run(&[&start, flags, &["--", "./program"], args].concat())
    }

    /// Runs a command on the latest recording.
    #[track_caller]
    pub fn ask(&self, command: &str, args: &[&str]) -> Outcome {
        self.sandbox.backspin(&[&[command, "latest"], args].concat())
    }

    /// What that prints with `--json`.
    #[track_caller]
    pub fn rows(&self, command: &str, args: &[&str]) -> Vec<Value> {
        let outcome = self.ask(command, &[args, &["--json"]].concat()).expect_status(0);
        outcome.out().lines().map(|it| it.parse().unwrap()).collect()
    }

    /// The values in a history, from the first on.
    #[track_caller]
    pub fn values(&self, args: &[&str]) -> Vec<String> {
        let rows = self.rows("history", args);
        let first = rows.first().map(|it| &it["previous"]).filter(|it| !it.is_null());
        first.into_iter().chain(rows.iter().map(|it| &it["value"])).map(text).collect()
    }

    /// The values that each hit prints, with commas between them.
    #[track_caller]
    pub fn printed(&self, args: &[&str]) -> Vec<String> {
        let join = |row: &Value| {
            row["values"].as_array().unwrap().iter().map(text).collect::<Vec<_>>().join(", ")
        };
        self.rows("print", args).iter().map(join).collect()
    }

    /// What gdb prints at `moment` for each of `expressions`.
    #[track_caller]
    pub fn by_gdb(&self, moment: &Value, expressions: &[&str]) -> Vec<String> {
        let script: String = expressions.iter().map(|it| format!("print {it}\n")).collect();
        fs::write(self.sandbox.work().join("script"), script).unwrap();
        let args = [
            "LC_ALL=C.UTF-8",
            crate::support::sandbox::BACKSPIN,
            "debug",
            "--batch",
            "-x",
            "script",
            "--at",
        ];
        let shown = self
            .sandbox
            .run(&[&["env"], &args[..], &[&text(moment)]].concat())
            .expect_status(0)
            .out();
        let results = shown.lines().filter(|it| it.starts_with('$'));
        results.map(|it| it.split_once(" = ").unwrap().1.into()).collect()
    }

    /// The number of the line that ends in the comment `mark`.
    pub fn line(&self, mark: &str) -> usize {
        let text = fs::read_to_string(input(&format!("ask/{}", self.name))).unwrap();
        1 + text.lines().position(|it| it.ends_with(&format!("// {mark}"))).unwrap()
    }

    /// That, as `FILE:LINE`.
    pub fn place(&self, mark: &str) -> String {
        format!("{}:{}", self.name, self.line(mark))
    }
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap().into()
}
