//! Starts engines in a process group that can't outlive us.
//!
//! An engine in a long loop looks at no channel, and not every forked engine is our child. So the
//! group's leader is a watchdog, which kills the group when a pipe from us closes.

use crate::{Error, Launcher};
use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, setpgid, waitpgid};
use std::io::{self, PipeWriter};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};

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

    /// With no `input` the engine gets an empty pipe, since there may be no `/dev/null`.
    pub fn start(
        &mut self,
        argument: &str,
        input: Option<OwnedFd>,
        channel: OwnedFd,
    ) -> Result<Child, Error> {
        self.leaving.retain_mut(|child| matches!(child.try_wait(), Ok(None)));
        let started = self.launcher.start(argument, |command| {
            let input = input.map_or_else(Stdio::piped, Stdio::from);
            command.stdin(input).stdout(channel).process_group(self.watchdog.as_raw_pid());
        });
        let mut child = started.map_err(|error| {
            let program = self.launcher.program().display();
            Error::System(format!("start the engine with {program}"), error)
        })?;
        child.stdin = None;
        Ok(child)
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
