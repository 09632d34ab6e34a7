//! Makes the front and the program look like one process: signals go down, and stops and the exit
//! come up.

use super::Happenings;
use super::witness::Witness;
use crate::sys::{self, SignalQueue, Signals};
use recording::process::Exit;
use rustix::process::{Pid, WaitOptions, WaitStatus, getpgid, getpgrp, getpid, wait};
use std::os::fd::{AsFd, BorrowedFd};
use std::thread;
use std::time::Duration;

/// systemd and `timeout` signal the front first and everything else just after. Waiting this long
/// lets the witness get its copy, so that the program isn't signalled twice.
const STRAGGLERS: Duration = Duration::from_millis(10);
/// A flood of signals is passed on after this many rounds of asking the witness.
const MAX_ROUNDS: usize = 8;

/// How a child has ended, if it has.
pub fn exit(status: WaitStatus) -> Option<Exit> {
    let byte = |number: i32| number.to_le_bytes()[0];
    (status.exit_status().map(|status| Exit::Status(byte(status))))
        .or(status.terminating_signal().map(|signal| Exit::Signal(byte(signal))))
}

pub struct Relay {
    pub queue: SignalQueue,
    /// A guard stops only for job control, since a program that is stopped otherwise hangs.
    mirrors_sigstop: bool,
    root: Option<Pid>,
    /// The signals that have come since the last step.
    received: Vec<i32>,
    /// Without one, every signal is passed on.
    witness: Option<Witness>,
}

impl Relay {
    pub fn new(queue: SignalQueue, mirrors_sigstop: bool) -> Self {
        Self { queue, mirrors_sigstop, root: None, received: Vec::new(), witness: None }
    }

    /// Makes `root` the program.
    pub fn follow(&mut self, root: Option<Pid>) {
        self.witness = None;
        self.witness = root.and_then(|root| Witness::start(root, &self.queue).ok());
        self.root = root;
    }

    pub fn witness(&self) -> Option<Pid> {
        self.witness.as_ref().map(|witness| witness.pid)
    }

    /// The descriptors that it needs kept open.
    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        [self.queue.0.as_fd()].into_iter().chain(self.witness.as_ref().map(Witness::descriptor))
    }

    /// Deals with all pending signals.
    pub fn step(&mut self) -> Happenings {
        self.forward();
        let mut ended = Vec::new();
        // Any child is reaped, since process 1 inherits orphans.
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG | WaitOptions::UNTRACED) {
            let exit = exit(status);
            ended.extend(exit.map(|exit| (pid, exit)));
            if Some(pid) == self.root {
                match status.stopping_signal() {
                    Some(libc::SIGSTOP) if !self.mirrors_sigstop => {}
                    Some(signal) => self.stop(signal),
                    None => self.root = None,
                }
            } else if let Some(witness) = &mut self.witness
                && pid == witness.pid
                && exit.is_some()
            {
                witness.was_reaped();
            }
        }
        Happenings { signals: std::mem::take(&mut self.received), ended }
    }

    fn forward(&mut self) {
        let mut received = Vec::new();
        let mut seen = Signals::default();
        // Asking until nothing new has come keeps a signal's two copies in the same round.
        for round in 0..MAX_ROUNDS {
            if !self.take_pending(&mut received) {
                break;
            }
            let Some(witness) = &self.witness else { break };
            if received.contains(&libc::SIGCONT) {
                witness.wake();
            }
            seen.0 |= witness.signals().0;
            if round == 0 && !received.iter().all(|&signal| seen.contains(signal)) {
                thread::sleep(STRAGGLERS);
                seen.0 |= witness.signals().0;
            }
        }
        for &signal in &received {
            let lacks =
                |&root: &Pid| !seen.contains(signal) || getpgid(Some(root)) != Ok(getpgrp());
            self.root.filter(lacks).into_iter().for_each(|root| sys::kill(root, signal));
        }
        self.received.extend(received);
    }

    /// Adds the pending signals that are meant for the program, and says whether there were any.
    fn take_pending(&self, received: &mut Vec<i32>) -> bool {
        let before = received.len();
        while let Some((signal, sender)) = self.queue.take() {
            let is_witness = self.witness.as_ref().is_some_and(|it| sender == Some(it.pid));
            // A failed write of ours raises SIGPIPE or SIGXFSZ in our own name.
            if signal != libc::SIGCHLD && !is_witness && sender != Some(getpid()) {
                received.push(signal);
            }
        }
        received.len() > before
    }

    /// Stops as the program did, so that a shell sees its job stop.
    fn stop(&mut self, signal: i32) {
        if getpid().is_init() {
            return;
        }
        // The copy of a Ctrl-Z that we got must be matched with the witness's while both last.
        self.forward();
        if let Some(witness) = &self.witness {
            witness.set_front_stopped(true);
        }
        sys::set_ignored(signal, false);
        sys::kill(getpid(), signal);
        Signals(!Signals::only(signal).0).set_blocked().set_blocked();
        if let Some(witness) = &self.witness {
            witness.set_front_stopped(false);
        }
    }
}
