//! Wakes the one thread that a conductor has chosen. The baton alone would go to whoever asked
//! first.

use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicBool, AtomicU32};
use rustix::thread::futex::{self, Flags};

/// What a thread is woken for.
#[derive(Clone, Copy, PartialEq)]
pub enum Duty {
    /// It takes the next step.
    Step = 1,
    /// It chooses who does.
    Choose = 2,
}

/// Zeros are a valid one.
pub struct Cue {
    duty: AtomicU32,
    /// Whether the thread is back from a call that it made while others ran.
    pub is_back: AtomicBool,
}

impl Cue {
    pub fn give(&self, duty: Duty) {
        self.duty.store(duty as u32, SeqCst);
        let _ = futex::wake(&self.duty, Flags::PRIVATE, 1);
    }

    pub fn wait(&self) -> Duty {
        loop {
            match self.duty.swap(0, SeqCst) {
                0 => _ = futex::wait(&self.duty, Flags::PRIVATE, 0, None),
                1 => return Duty::Step,
                _ => return Duty::Choose,
            }
        }
    }
}
