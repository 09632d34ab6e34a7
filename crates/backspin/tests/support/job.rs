//! A running command and everything that it starts, under a time limit.
//!
//! The command runs below the `keeper` fixture, which adopts orphans. So the job's processes are
//! exactly the keeper's descendants, and the job has ended only when all of them have.

use std::fmt;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

/// Only a hang should reach this, however loaded the machine is.
pub const TIME_LIMIT: Duration = Duration::from_secs(120);

/// Polls until there is an answer or the time limit has passed.
pub fn eventually<T>(mut answer: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    while start.elapsed() < TIME_LIMIT {
        if let Some(answer) = answer() {
            return Some(answer);
        }
        thread::sleep(Duration::from_millis(3));
    }
    None
}

/// What a stream has delivered so far.
#[derive(Default)]
struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: Option<JoinHandle<()>>,
}

impl Capture {
    fn start(mut stream: impl Read + Send + 'static) -> Self {
        let bytes = Arc::<Mutex<Vec<u8>>>::default();
        let shared = Arc::clone(&bytes);
        let reader = thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            // A terminal ends with an error, where a pipe ends with nothing.
            while let Ok(length @ 1..) = stream.read(&mut buffer) {
                shared.lock().unwrap().extend_from_slice(&buffer[..length]);
            }
        });
        Self { bytes, reader: Some(reader) }
    }

    fn so_far(&self) -> Vec<u8> {
        self.bytes.lock().unwrap().clone()
    }

    fn finish(&mut self) -> Vec<u8> {
        if let Some(reader) = self.reader.take() {
            reader.join().unwrap();
        }
        self.so_far()
    }
}

/// Dropping it kills whatever is left.
pub struct Job {
    description: String,
    keeper: Child,
    pid_file: PathBuf,
    input: Option<File>,
    stdout: Capture,
    stderr: Capture,
}

impl Job {
    /// Captures whichever of the keeper's streams are piped.
    pub(super) fn start(description: String, mut keeper: Command, pid_file: PathBuf) -> Self {
        let mut keeper = keeper.spawn().unwrap();
        Self {
            input: keeper.stdin.take().map(|input| OwnedFd::from(input).into()),
            stdout: keeper.stdout.take().map(Capture::start).unwrap_or_default(),
            stderr: keeper.stderr.take().map(Capture::start).unwrap_or_default(),
            description,
            keeper,
            pid_file,
        }
    }

    /// Types at and reads from the master of the job's terminal.
    pub fn attach(&mut self, terminal: File) {
        self.stdout = Capture::start(terminal.try_clone().unwrap());
        self.input = Some(terminal);
    }

    /// The command's process, which leads its group.
    pub fn pid(&self) -> Pid {
        self.wait_until("its start", || {
            Pid::from_raw(
                fs::read_to_string(&self.pid_file).ok()?.strip_suffix('\n')?.parse().ok()?,
            )
        })
    }

    /// The command and all that it started, parents first.
    pub fn processes(&self) -> Vec<Pid> {
        let parents: Vec<(Pid, Pid)> = fs::read_dir("/proc")
            .unwrap()
            .filter_map(|entry| {
                let pid = Pid::from_raw(entry.ok()?.file_name().to_str()?.parse().ok()?)?;
                Some((pid, Pid::from_raw(process_field(pid, "status", "PPid")?.parse().ok()?)?))
            })
            .collect();
        let mut found = vec![Pid::from_child(&self.keeper)];
        let mut next = 0;
        while let Some(&parent) = found.get(next) {
            found.extend(parents.iter().filter(|pair| pair.1 == parent).map(|pair| pair.0));
            next += 1;
        }
        found.split_off(1)
    }

    pub fn send(&mut self, text: &str) {
        self.input.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    /// Whether the pipe to standard input is empty.
    pub fn input_is_read(&self) -> bool {
        rustix::io::ioctl_fionread(self.input.as_ref().unwrap()).unwrap() == 0
    }

    /// Standard output so far.
    pub fn out(&self) -> String {
        String::from_utf8_lossy(&self.stdout.so_far()).into_owned()
    }

    /// Standard error so far.
    pub fn err(&self) -> String {
        String::from_utf8_lossy(&self.stderr.so_far()).into_owned()
    }

    /// Waits until standard output holds `text`, and returns all of it.
    #[track_caller]
    pub fn wait_for(&self, text: &str) -> String {
        self.wait_until(text, || {
            let ended = self.stdout.reader.as_ref().is_some_and(JoinHandle::is_finished);
            let output = self.out();
            assert!(!ended || output.contains(text), "never printed {text:?}: {self}");
            output.contains(text).then_some(output)
        })
    }

    #[track_caller]
    pub fn wait_until<T>(&self, what: &str, answer: impl FnMut() -> Option<T>) -> T {
        let Some(answer) = eventually(answer) else { panic!("timed out before {what:?}: {self}") };
        answer
    }

    /// Closes standard input, and waits for every process to end.
    #[track_caller]
    pub fn finish(mut self) -> Outcome {
        self.input = None;
        let Some(status) = eventually(|| self.keeper.try_wait().unwrap()) else {
            panic!("timed out with {:?} still running: {self}", self.processes());
        };
        Outcome {
            description: self.description.clone(),
            status: status.code().expect("the keeper was killed"),
            stdout: self.stdout.finish(),
            stderr: self.stderr.finish(),
        }
    }
}

impl fmt::Display for Job {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        show(formatter, &self.description, &self.stdout.so_far(), &self.stderr.so_far())
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        eventually(|| {
            let ended = self.keeper.try_wait().unwrap();
            if ended.is_none() {
                for pid in self.processes() {
                    // It may have ended since it was listed.
                    let _ = kill_process(pid, Signal::KILL);
                }
            }
            ended
        });
    }
}

/// The first word after `key:` in one of a process's files, unless the process is gone.
pub fn process_field(pid: Pid, file: &str, key: &str) -> Option<String> {
    let text = fs::read_to_string(format!("/proc/{}/{file}", pid.as_raw_pid())).ok()?;
    let value = text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?;
    value.split_whitespace().next().map(String::from)
}

/// How a job ended. Its checks show all of it when they fail.
pub struct Outcome {
    description: String,
    /// As a shell would report it.
    pub status: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Outcome {
    pub fn out(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }

    pub fn err(&self) -> String {
        String::from_utf8_lossy(&self.stderr).into_owned()
    }

    #[track_caller]
    pub fn expect_status(self, status: i32) -> Self {
        assert!(self.status == status, "expected status {status}: {self}");
        assert!(!self.err().contains("panicked at crates/"), "backspin panicked: {self}");
        self
    }

    /// Checks for a message of backspin's own that holds these words, in any case. `a|b` is either.
    #[track_caller]
    pub fn expect_message(self, words: &[&str]) -> Self {
        let error = self.err().to_lowercase();
        let Some(start) = error.find("backspin:") else { panic!("expected a message: {self}") };
        for word in words {
            let said = word.to_lowercase().split('|').any(|word| error[start..].contains(word));
            assert!(said, "expected a message with {word:?}: {self}");
        }
        self
    }

    /// Checks status and both streams, leaving out backspin's own messages.
    #[track_caller]
    pub fn expect_same_as(self, other: &Self) -> Self {
        assert!(self.status == other.status, "the statuses differ:\n{other}\n{self}");
        assert!(self.stdout == other.stdout, "standard output differs:\n{other}\n{self}");
        let same_errors = self.program_errors() == other.program_errors();
        assert!(same_errors, "standard error differs:\n{other}\n{self}");
        self
    }

    /// A message is a line that starts with `backspin:`, and the indented lines after it.
    fn program_errors(&self) -> Vec<&[u8]> {
        let mut ours = false;
        let mut lines: Vec<_> = self.stderr.split_inclusive(|&byte| byte == b'\n').collect();
        lines.retain(|line| {
            ours = line.starts_with(b"backspin:") || ours && line.starts_with(b"  ");
            !ours
        });
        lines
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let title = format!("{} gave {}", self.description, self.status);
        show(formatter, &title, &self.stdout, &self.stderr)
    }
}

fn show(formatter: &mut fmt::Formatter, title: &str, stdout: &[u8], stderr: &[u8]) -> fmt::Result {
    writeln!(formatter, "{title}")?;
    for (name, bytes) in [("output", stdout), ("error", stderr)] {
        let tail = String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(3000)..]);
        writeln!(formatter, "--- standard {name}, {} bytes\n{tail}", bytes.len())?;
    }
    Ok(())
}
