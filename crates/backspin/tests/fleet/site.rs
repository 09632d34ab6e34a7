//! A fleet on a network of its own, and the questions that are put to it from the hub.

use std::fs;

use rustix::process::{Signal, kill_process};
use serde_json::Value;

use crate::network::{Machine, Network};
use crate::support::job::{Job, Outcome};
use crate::support::sandbox::{BACKSPIN, Sandbox, input};

pub struct Site<'s> {
    pub sandbox: &'s Sandbox,
    pub network: Network<'s>,
    pub url: String,
    /// What each `backspin` has in its environment.
    pub variables: Vec<String>,
}

impl<'s> Site<'s> {
    /// Its store is a folder.
    pub fn new(sandbox: &'s Sandbox) -> Self {
        fs::copy(input("fleet/node.py"), sandbox.work().join("node.py")).unwrap();
        let (network, url) = (Network::new(sandbox), sandbox.path("store"));
        Self { sandbox, network, url, variables: Vec::new() }
    }

    pub fn start(&self, machine: &Machine, args: &[&str]) -> Job {
        let variables = self.variables.iter().map(String::as_str);
        let words =
            ["env"].into_iter().chain(variables).chain([BACKSPIN]).chain(args.iter().copied());
        machine.start(&words.collect::<Vec<_>>())
    }

    #[track_caller]
    pub fn backspin(&self, args: &[&str]) -> Outcome {
        self.start(&self.network.hub, args).finish()
    }

    /// What a reporting command prints with `--json`, line by line.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Vec<Value> {
        let outcome = self.backspin(&[args, &["--json"]].concat()).expect_status(0);
        outcome.out().lines().map(|line| line.parse().unwrap()).collect()
    }

    /// The guard's folder has the machine's name.
    pub fn guard(&self, machine: &Machine, flags: &[&str], command: &[&str]) -> Job {
        let guard = ["guard", "--dir", machine.name, "--fleet", &self.url];
        self.start(machine, &[&guard, flags, &["--"], command].concat())
    }

    /// Guards `node.py serve` at these addresses, and waits until the fleet knows of it.
    pub fn node(&self, machine: &Machine, flags: &[&str], addresses: &[&str]) -> Job {
        let job = self.guard(
            machine,
            flags,
            &[&["python3", "-S", "node.py", "serve"], addresses].concat(),
        );
        job.wait_for("listening");
        let place = format!("{}/guards/{}", self.url, machine.address.replace('.', "-"));
        job.wait_until("it joined", || fs::read_dir(&place).ok()?.next()?.ok());
        job
    }

    /// Runs `node.py` unrecorded.
    pub fn plain_node(&self, machine: &Machine, args: &[&str]) -> Job {
        let job = machine.start(&[&["python3", "-S", "node.py"], args].concat());
        job.wait_for("listening");
        job
    }

    /// The answer to a line from the hub.
    pub fn ask(&self, machine: &Machine, line: &str) -> String {
        let ask = ["python3", "-S", "node.py", "ask", &machine.at("tcp"), line];
        self.network.hub.start(&ask).finish().out()
    }

    /// The paths of the incidents in a machine's own folder, oldest first.
    pub fn kept(&self, machine: &Machine) -> Vec<String> {
        let folder = self.sandbox.work().join(machine.name).join("incidents");
        let entries = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
        let mut paths: Vec<_> = entries.map(|it| it.to_str().unwrap().to_owned()).collect();
        paths.sort();
        paths
    }

    pub fn groups(&self) -> Vec<Value> {
        self.json(&["incidents", "--fleet", &self.url])
    }

    /// What `origin` says of the failure in `recording`.
    #[track_caller]
    pub fn origin(&self, recording: &str) -> Value {
        self.json(&["origin", recording, "--fleet", &self.url]).remove(0)
    }

    /// What gdb prints for `script`, at the write that `origin` has found.
    #[track_caller]
    pub fn gdb_at(&self, origin: &Value, script: &str) -> String {
        let [recording, moment] = ["recording", "moment"].map(|key| text(&origin[key]));
        fs::write(self.sandbox.work().join("script"), script).unwrap();
        self.backspin(&["debug", recording, "--at", moment, "--batch", "-x", "script"])
            .expect_status(0)
            .out()
    }

    /// The start of what that write sent.
    #[track_caller]
    pub fn write_of(&self, origin: &Value) -> String {
        self.gdb_at(origin, "p *(char *) $rsi@$rax\n")
            .lines()
            .find(|it| it.starts_with("$1 = "))
            .unwrap()
            .into()
    }
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no text"))
}

#[track_caller]
pub fn wait_for_words(guard: &Job, words: &str) {
    guard.wait_until(words, || guard.err().contains(words).then_some(()));
}

/// Waits until a guard has uploaded `count` incidents, and returns the last.
#[track_caller]
pub fn uploaded(guard: &Job, count: usize) -> String {
    guard.wait_until("the upload", || {
        let said = guard.err();
        let mut names =
            said.split_inclusive('\n').filter_map(|it| it.strip_prefix("backspin: uploaded "));
        Some(names.nth(count - 1)?.strip_suffix('\n')?.to_owned())
    })
}

pub fn stop(guard: Job) -> Outcome {
    kill_process(guard.pid(), Signal::TERM).unwrap();
    guard.finish()
}

/// The role and the server of each of a group's incidents.
pub fn cast(group: &Value) -> Vec<String> {
    let incidents = group["incidents"].as_array().unwrap().iter();
    incidents.map(|it| format!("{} {}", text(&it["role"]), text(&it["server"]))).collect()
}
