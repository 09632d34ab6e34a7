//! Starts engines in a process group that can't outlive us.
//!
//! An engine in a long loop looks at no channel, and not every forked engine is our child. So the
//! group's leader is a watchdog, which kills the group when a pipe from us closes.

use crate::Error;
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, setpgid, waitpgid};
use std::ffi::OsString;
use std::io::{self, PipeWriter};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::{env, ffi::OsStr};

/// How to start a replaying engine.
#[derive(Debug)]
pub struct Launcher {
    /// Engines inherit it, since a wrapper opens it by its number.
    executable: OwnedFd,
    words: Vec<OsString>,
}

impl Launcher {
    /// `wrapper` holds words to put before the engine's command.
    pub fn new(executable: OwnedFd, wrapper: &OsStr) -> io::Result<Self> {
        let words = wrapper.as_bytes().split(u8::is_ascii_whitespace);
        let words = words.filter(|word| !word.is_empty()).map(OsStr::from_bytes);
        let mut words: Vec<_> = words.map(OsString::from).collect();
        // Engines get no environment, so the search has to be ours.
        if let Some(program) = words.first_mut().filter(|word| !word.as_bytes().contains(&b'/')) {
            let search = env::var_os("PATH").unwrap_or_default();
            let mut paths = env::split_paths(&search).map(|folder| folder.join(&program));
            if let Some(path) = paths.find(|path| path.is_file()) {
                *program = path.into();
            }
        }
        words.push(format!("/proc/self/fd/{}", executable.as_raw_fd()).into());
        Ok(Self { executable, words })
    }

    /// The one descriptor that it holds.
    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.executable.as_fd()
    }
}

pub struct Group<'a> {
    launcher: &'a Launcher,
    watchdog: Pid,
    _lifeline: PipeWriter,
    /// Engines that have made their last report, and have yet to be reaped.
    leaving: Vec<Child>,
}

impl<'a> Group<'a> {
    pub fn new(launcher: &'a Launcher) -> io::Result<Self> {
        let (watched, lifeline) = io::pipe()?;
        let watchdog = start_watchdog(watched.as_raw_fd(), lifeline.as_raw_fd())?;
        setpgid(Some(watchdog), Some(watchdog))?;
        Ok(Self { launcher, watchdog, _lifeline: lifeline, leaving: Vec::new() })
    }

    pub fn start(
        &mut self,
        argument: &str,
        input: Stdio,
        channel: OwnedFd,
    ) -> Result<Child, Error> {
        self.leaving.retain_mut(|child| matches!(child.try_wait(), Ok(None)));
        let words = &self.launcher.words;
        let inherit = |flags| _ = fcntl_setfd(&self.launcher.executable, flags);
        inherit(FdFlags::empty());
        let started = Command::new(&words[0])
            .args(&words[1..])
            .arg(argument)
            .env_clear()
            .stdin(input)
            .stdout(channel)
            .process_group(self.watchdog.as_raw_pid())
            .spawn();
        inherit(FdFlags::CLOEXEC);
        started.map_err(|error| {
            Error::System(format!("start the engine with {}", words[0].display()), error)
        })
    }

    pub fn reap_later(&mut self, child: Child) {
        self.leaving.push(child);
    }

    /// For engines that nobody waits for singly. It must not be used once the group is dropped.
    pub fn reaper(&self) -> Reaper {
        Reaper(self.watchdog)
    }

    /// Waits for engines to leave by themselves, which lets a profiler write its results.
    pub fn wait(&mut self) {
        for mut child in self.leaving.drain(..) {
            let _ = child.wait();
        }
    }

    /// Kills every engine. The group's id stays ours until the watchdog is reaped.
    pub fn kill(&self) {
        let _ = kill_process_group(self.watchdog, Signal::KILL);
    }
}

/// Reaps the engines of a group.
#[derive(Clone, Copy)]
pub struct Reaper(Pid);

impl Reaper {
    /// Reaps those that have left.
    pub fn reap(self) {
        while let Ok(Some(_)) = waitpgid(self.0, WaitOptions::NOHANG) {}
    }
}

impl Drop for Group<'_> {
    fn drop(&mut self) {
        self.kill();
        self.wait();
        while waitpgid(self.watchdog, WaitOptions::empty()).is_ok() {}
    }
}

#[allow(unsafe_code, reason = "fork has no safe interface")]
fn start_watchdog(watched: i32, lifeline: i32) -> io::Result<Pid> {
    // SAFETY: the child makes only async-signal-safe calls, on its own copies of the descriptors,
    // and never returns.
    unsafe {
        let pid = libc::fork();
        if pid == 0 {
            // Whatever ends us, `killall` included, must leave the watchdog to do its work.
            let mut all = std::mem::zeroed();
            libc::sigfillset(&raw mut all);
            libc::sigprocmask(libc::SIG_SETMASK, &raw const all, std::ptr::null_mut());
            libc::close(lifeline);
            // Another thread's pipes must not stay open through us.
            libc::dup2(watched, 0);
            libc::syscall(libc::SYS_close_range, 1, u32::MAX, 0);
            let mut byte = 0u8;
            libc::read(0, (&raw mut byte).cast(), 1);
            libc::kill(-libc::getpid(), libc::SIGKILL);
            libc::_exit(0);
        }
        Pid::from_raw(pid.max(0)).ok_or_else(io::Error::last_os_error)
    }
}
