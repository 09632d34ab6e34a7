//! Commands on a terminal of their own.

use std::fs::File;

use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};

use super::job::Job;
use super::sandbox::Sandbox;

/// The command leads a new session. The job types at the terminal, and its output is the screen's.
pub fn start(sandbox: &Sandbox, command: &[&str]) -> Job {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let master = openpt(flags).unwrap();
    unlockpt(&master).unwrap();
    let terminal = ioctl_tiocgptpeer(&master, flags).unwrap();
    let words = [&["setsid", "--ctty", "--wait"], command].concat();
    let mut job = sandbox.start_with(&words, |keeper| {
        keeper.stdin(terminal.try_clone().unwrap()).stdout(terminal.try_clone().unwrap());
        keeper.stderr(terminal);
    });
    job.attach(File::from(master));
    job
}
