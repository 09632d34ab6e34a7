//! Slow work, on a thread of its own, so that rings are drained meanwhile.

use std::io::{self, PipeReader};
use std::os::fd::{AsFd, BorrowedFd};
use std::thread::{self, JoinHandle};

pub struct Background<T> {
    thread: JoinHandle<T>,
    done: PipeReader,
}

impl<T: Send + 'static> Background<T> {
    pub fn start(work: impl FnOnce() -> T + Send + 'static) -> io::Result<Self> {
        let (done, working) = io::pipe()?;
        let thread = thread::Builder::new().spawn(move || (work(), drop(working)).0)?;
        Ok(Self { thread, done })
    }

    /// It can be read once the work is done.
    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.done.as_fd()
    }

    pub fn finish(self) -> T {
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
