//! A server under a guard whose folder is `g`.

use std::fs;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpStream};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::support::job::{Job, Outcome, TIME_LIMIT, process_field};
use crate::support::sandbox::{BACKSPIN, Sandbox, free_port};

pub struct Guarded<'s> {
    pub sandbox: &'s Sandbox,
    pub job: Job,
    pub port: u16,
}

impl<'s> Guarded<'s> {
    /// Guards `fragile`. In `flags`, `PORT` stands for its port.
    pub fn fragile(sandbox: &'s Sandbox, flags: &[&str]) -> Self {
        Self::inside(sandbox, &[], flags, &["./fragile", "PORT"])
    }

    /// Guards any `command`, with `prefix` before the guard's own.
    pub fn inside(sandbox: &'s Sandbox, prefix: &[&str], flags: &[&str], command: &[&str]) -> Self {
        Self::on(free_port(), sandbox, prefix, flags, command)
    }

    pub fn on(
        port: u16,
        sandbox: &'s Sandbox,
        prefix: &[&str],
        flags: &[&str],
        command: &[&str],
    ) -> Self {
        if !sandbox.work().join("fragile").exists() {
            sandbox.install_fixture("fragile");
        }
        let words = [prefix, &[BACKSPIN, "guard", "--dir", "g"], flags, &["--"], command].concat();
        let words: Vec<_> =
            words.iter().map(|word| word.replace("PORT", &port.to_string())).collect();
        let job = sandbox.start(&Vec::from_iter(words.iter().map(String::as_str)));
        let guarded = Self { sandbox, job, port };
        guarded.connect();
        guarded
    }

    /// Waits until it listens.
    pub fn connect(&self) -> TcpStream {
        let client = self.job.wait_until("it listened", || {
            TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).ok()
        });
        client.set_read_timeout(Some(TIME_LIMIT)).unwrap();
        client
    }

    /// Sends a line, and leaves the connection open.
    pub fn tell(&self, line: &str) -> TcpStream {
        let mut client = self.connect();
        // A server that is dying may reset it.
        let _ = client.write_all(format!("{line}\n").as_bytes());
        client
    }

    pub fn try_to_ask(&self, line: &str) -> io::Result<String> {
        let mut reply = String::new();
        self.tell(line).read_to_string(&mut reply).map(|_| reply)
    }

    /// Asks until there is an answer.
    #[track_caller]
    pub fn ask(&self, line: &str) -> String {
        self.job
            .wait_until("it answered", || self.try_to_ask(line).ok().filter(|it| !it.is_empty()))
    }

    /// Has it crash with `line`, and waits until another run answers.
    pub fn crash(&self, line: &str) {
        self.ask("ping");
        assert_eq!(self.try_to_ask(line).unwrap_or_default(), "");
        self.ask("ping");
    }

    pub fn status(&self) -> Value {
        status(self.sandbox)
    }

    #[track_caller]
    pub fn wait_for_status(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        self.job.wait_until(what, || Some(self.status()).filter(&holds))
    }

    #[track_caller]
    pub fn wait_for_words(&self, words: &str) {
        self.job.wait_until(words, || self.job.err().contains(words).then_some(()))
    }

    /// Waits until there are `count` incidents, and returns what `info` says of the last.
    #[track_caller]
    pub fn incident(&self, count: usize) -> Value {
        let all = self.job.wait_until("the incident", || {
            Some(incidents(self.sandbox)).filter(|it| it.len() >= count)
        });
        assert_eq!(all.len(), count, "{}", self.job);
        examine(self.sandbox, &all[count - 1])
    }

    /// Those of its processes that have this name.
    pub fn named(&self, name: &str) -> Vec<Pid> {
        let is_named =
            |pid: &Pid| process_field(*pid, "status", "Name").is_some_and(|it| it == name);
        self.job.processes().into_iter().filter(is_named).collect()
    }

    pub fn program(&self) -> Pid {
        Pid::from_raw(self.status()["pid"].as_i64().unwrap().try_into().unwrap()).unwrap()
    }

    pub fn stop(self) -> Outcome {
        kill_process(self.job.pid(), Signal::TERM).unwrap();
        self.job.finish()
    }
}

pub fn status(sandbox: &Sandbox) -> Value {
    sandbox.json(&["status", "--dir", "g"])
}

/// Their paths, in the order in which they were stored.
pub fn incidents(sandbox: &Sandbox) -> Vec<String> {
    let entries = fs::read_dir(sandbox.work().join("g/incidents")).into_iter().flatten().flatten();
    let stored = |entry: fs::DirEntry| {
        Some((fs::metadata(entry.path().join("journal")).ok()?.modified().ok()?, entry.path()))
    };
    let mut all: Vec<_> = entries.filter_map(stored).collect();
    all.sort();
    all.into_iter().map(|(_, path)| path.into_os_string().into_string().unwrap()).collect()
}

/// Verifies a recording, and returns what `info` says of it.
#[track_caller]
pub fn examine(sandbox: &Sandbox, recording: &str) -> Value {
    sandbox.backspin(&["verify", recording]).expect_status(0);
    sandbox.json(&["info", recording])
}

/// The functions on a stack of an incident, innermost first.
pub fn functions(info: &Value, stack: usize) -> Vec<&str> {
    let frames = info["incident"]["stacks"][stack]["frames"]
        .as_array()
        .unwrap_or_else(|| panic!("{info:#}"));
    frames.iter().filter_map(|frame| frame["function"].as_str()).collect()
}

/// What gdb prints for `script`.
#[track_caller]
pub fn gdb(sandbox: &Sandbox, info: &Value, script: &str) -> String {
    fs::write(sandbox.path("script"), script).unwrap();
    let words =
        ["debug", info["recording"].as_str().unwrap(), "--batch", "-x", &sandbox.path("script")];
    let outcome = sandbox.backspin(&words).expect_status(0);
    outcome.out() + &outcome.err()
}
