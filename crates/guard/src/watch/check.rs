//! Runs the user's check, and tells when the program has failed it often enough.

use recording::process::Exit;
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use std::ffi::OsString;
use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};
use supervisor::Parent;

/// How many failures in a row make an incident.
const IN_A_ROW: u32 = 3;
/// A program that has not passed yet may only be slow to start, so it is given this many. That
/// doubles each time that it is restarted without having passed.
const AT_FIRST: u32 = 12;
/// How much of what the check complains of is shown.
const SHOWN: usize = 200;
/// What a shell exits with when it can't execute or find a command.
const UNRUNNABLE: [u8; 2] = [126, 127];

pub struct Check {
    command: OsString,
    every: Duration,
    /// When the next is due, and the one that is running has had its time.
    pub due: Instant,
    running: Option<(Pid, File)>,
    failures: u32,
    /// How many make an incident now.
    limit: u32,
    at_first: u32,
    is_broken: bool,
    /// When the last that passed began.
    pub passed: u64,
    began: u64,
}

/// What a check has come to.
pub enum Verdict {
    Passed,
    /// The program has failed once too often, as these words say.
    Failed(String),
    /// The check itself is at fault, as these words say. This is said once.
    Broken(String),
}

impl Check {
    pub fn new(command: OsString, every: Duration) -> Self {
        let (running, failures, is_broken, passed, began) = Default::default();
        Self {
            command,
            every,
            due: Instant::now(),
            running,
            failures,
            limit: 0,
            at_first: AT_FIRST,
            is_broken,
            passed,
            began,
        }
    }

    /// The program has been started.
    pub fn begin(&mut self) {
        self.cancel();
        if self.limit > IN_A_ROW && self.failures >= self.limit {
            self.at_first = self.at_first.saturating_mul(2);
        }
        (self.failures, self.limit) = (0, self.at_first);
        (self.due, self.passed) = (Instant::now() + self.every, supervisor::host::now());
    }

    pub fn pid(&self) -> Option<Pid> {
        self.running.as_ref().map(|running| running.0)
    }

    /// Whether the program may be hanging without that being known yet.
    pub fn is_undecided(&self) -> bool {
        self.failures < self.limit && !self.is_broken
    }

    /// Kills the one that is running, and says whether there was one.
    pub fn cancel(&mut self) -> bool {
        // It may not lead its group yet.
        let kill = |(pid, _): &_| {
            _ = (kill_process(*pid, Signal::KILL), kill_process_group(*pid, Signal::KILL))
        };
        self.running.take().inspect(kill).is_some()
    }

    /// Starts the next if that is due.
    pub fn step(&mut self, parent: &Parent) -> Option<Verdict> {
        if Instant::now() < self.due {
            return None;
        }
        let every = humantime::format_duration(self.every);
        let verdict =
            self.cancel().then(|| self.fail(format!("took longer than {every}"))).flatten();
        (self.due, self.began) = (Instant::now() + self.every, supervisor::host::now());
        let start = || {
            let complaints = File::from(memfd_create(c"backspin-check", MemfdFlags::CLOEXEC)?);
            let pid = parent.spawn(&[complaints.as_fd()], || {
                let _ = rustix::stdio::dup2_stderr(&complaints);
                let _ = Command::new("/bin/sh").arg("-c").arg(&self.command).exec();
                std::process::exit(UNRUNNABLE[1].into());
            })?;
            Ok::<_, std::io::Error>((pid, complaints))
        };
        match start() {
            Ok(running) => self.running = Some(running),
            Err(error) => return verdict.or(self.blame(error.to_string())),
        }
        verdict
    }

    /// The one that was running has ended.
    pub fn ended(&mut self, exit: Exit) -> Option<Verdict> {
        let ((_, complaints), mut bytes) = (self.running.take()?, [0; SHOWN]);
        let length = complaints.read_at(&mut bytes, 0).unwrap_or(0);
        let complaint = String::from_utf8_lossy(&bytes[..length]);
        let complaint =
            complaint.lines().next().map(|line| format!(": {line}")).unwrap_or_default();
        let how = format!("exited with {}{complaint}", exit.shell_status());
        match exit {
            Exit::Status(0) => {
                (self.failures, self.limit, self.is_broken, self.passed) =
                    (0, IN_A_ROW, false, self.began);
                Some(Verdict::Passed)
            }
            Exit::Status(status) if UNRUNNABLE.contains(&status) => self.blame(format!("it {how}")),
            _ => self.fail(how),
        }
    }

    fn fail(&mut self, how: String) -> Option<Verdict> {
        (self.failures, self.is_broken) = (self.failures.saturating_add(1), false);
        let why =
            || format!("the check failed {} times in a row, and the last {how}", self.failures);
        (self.failures == self.limit).then(why).map(Verdict::Failed)
    }

    fn blame(&mut self, how: String) -> Option<Verdict> {
        let words = || format!("the check can't be run, which says nothing of the program: {how}");
        (!std::mem::replace(&mut self.is_broken, true)).then(words).map(Verdict::Broken)
    }
}
