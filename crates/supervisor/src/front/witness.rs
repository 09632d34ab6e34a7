//! A process that sits in the program's process group only to be signalled.
//!
//! Nothing in a signal says whether it was sent to the front alone or to its whole group, in which
//! case the program has it already. But only then does the witness have it too. The kernel signals
//! a group's newest members first, so the witness has it by the time that the front does.
//!
//! It also wakes a front that stopped with the program, should only the program be continued.

use crate::sys::{self, SignalQueue, Signals};
use protocol::channel;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, WaitOptions, getpid, waitpid};
use serde::{Deserialize, Serialize};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::{fs, io};

/// How often a stopped program is looked at.
const WATCH: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
/// How long the front waits for a witness that doesn't answer.
const PATIENCE: Timespec = Timespec { tv_sec: 2, tv_nsec: 0 };

#[derive(Serialize, Deserialize)]
enum Request {
    /// Answered with the signals received since the last time.
    Signals,
    /// Whether the front is stopped, or just about to be.
    Stopped(bool),
}

pub struct Witness {
    pub pid: Pid,
    channel: OwnedFd,
    reaped: bool,
}

impl Witness {
    /// Every signal must be blocked.
    pub fn start(root: Pid, queue: &SignalQueue) -> io::Result<Self> {
        let (channel, theirs) = channel::pair()?;
        let front = getpid();
        let pid = sys::fork(|| serve(theirs.as_fd(), queue, front, root))?;
        Ok(Self { pid, channel, reaped: false })
    }

    /// The signals that it has received since it was last asked.
    pub fn signals(&self) -> Signals {
        let channel = self.channel.as_fd();
        let mut seen = Signals::default();
        let mut patience = PATIENCE;
        if channel::send(channel, &Request::Signals, &[]).is_ok() {
            // An answer that once came too late is still there, ahead of this one.
            while is_readable(channel, Some(&patience))
                && let Ok(Some((signals, _))) = channel::receive::<u64>(channel)
            {
                seen.0 |= signals;
                patience = Timespec::default();
            }
        }
        seen
    }

    /// Continues it, in case a SIGSTOP to the group was undone for the front alone.
    pub fn wake(&self) {
        if !self.reaped {
            sys::kill(self.pid, libc::SIGCONT);
        }
    }

    pub fn set_front_stopped(&self, stopped: bool) {
        let _ = channel::send(self.channel.as_fd(), &Request::Stopped(stopped), &[]);
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.channel.as_fd()
    }

    /// Its id may now be another process's.
    pub fn was_reaped(&mut self) {
        self.reaped = true;
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        if !self.reaped {
            sys::kill(self.pid, libc::SIGKILL);
            let _ = waitpid(Some(self.pid), WaitOptions::empty());
        }
    }
}

fn is_readable(channel: BorrowedFd, timeout: Option<&Timespec>) -> bool {
    poll(&mut [PollFd::new(&channel, PollFlags::IN)], timeout).is_ok_and(|ready| ready > 0)
}

fn serve(channel: BorrowedFd, queue: &SignalQueue, front: Pid, root: Pid) {
    sys::keep_only(&[channel, queue.0.as_fd()]);
    // Under the front's name, `killall backspin` would look like a signal to the group.
    let _ = rustix::thread::set_name(c"signal-witness");
    let mut watching = false;
    loop {
        if !is_readable(channel, watching.then_some(&WATCH)) {
            if watching && is_stopped(root) == Some(false) {
                sys::kill(front, libc::SIGCONT);
            }
            continue;
        }
        let Ok(Some((request, _))) = channel::receive(channel) else { return };
        if let Request::Stopped(stopped) = request {
            watching = stopped;
        } else {
            let received = std::iter::from_fn(|| queue.take());
            let from_others = received.filter(|&(_, sender)| sender != Some(front));
            let seen = from_others.fold(0, |seen, (signal, _)| seen | Signals::only(signal).0);
            let _ = channel::send(channel, &seen, &[]);
        }
    }
}

fn is_stopped(process: Pid) -> Option<bool> {
    let stat = fs::read(format!("/proc/{}/stat", process.as_raw_pid())).ok()?;
    let name_end = stat.iter().rposition(|&byte| byte == b')')?;
    Some(stat.get(name_end + 2)?.eq_ignore_ascii_case(&b't'))
}
