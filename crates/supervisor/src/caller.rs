//! The state that our caller gave us, kept so that the program starts with exactly that.
//!
//! Before `main`, Rust's runtime ignores SIGPIPE and opens `/dev/null` on closed standard
//! descriptors. A constructor runs earlier still, and notes how they were.

#![allow(unsafe_code, reason = "signal dispositions and constructors have no safe interface")]

use crate::sys::{self, Signals};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{mem, ptr};

static IGNORED_SIGPIPE: AtomicBool = AtomicBool::new(false);
static CLOSED: [AtomicBool; 3] = [const { AtomicBool::new(false) }; 3];

// SAFETY: the section holds pointers to C functions, and this one needs nothing initialised.
#[unsafe(link_section = ".init_array")]
#[used]
static CONSTRUCTOR: extern "C" fn() = before_main;

extern "C" fn before_main() {
    IGNORED_SIGPIPE.store(is_ignored(libc::SIGPIPE), Relaxed);
    for (number, closed) in (0..).zip(&CLOSED) {
        closed.store(!sys::is_open(number), Relaxed);
    }
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and without a new action nothing changes.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &raw mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// What the front changed of its caller's state.
pub struct Caller {
    blocked: Signals,
    ignored_sigchld: bool,
}

impl Caller {
    /// Blocks every signal, and makes sure that children can be waited for.
    pub fn take_over() -> Self {
        let blocked = Signals::ALL.set_blocked();
        let ignored_sigchld = is_ignored(libc::SIGCHLD);
        sys::set_ignored(libc::SIGCHLD, false);
        Self { blocked, ignored_sigchld }
    }

    /// Unblocks the signals again.
    pub fn unblock(&self) {
        self.blocked.set_blocked();
    }

    /// Puts everything back, in a child that is about to execute the program.
    pub fn restore(&self) {
        sys::set_ignored(libc::SIGCHLD, self.ignored_sigchld);
        sys::set_ignored(libc::SIGPIPE, IGNORED_SIGPIPE.load(Relaxed));
        for (number, closed) in (0..).zip(&CLOSED) {
            if closed.load(Relaxed) {
                // SAFETY: this is the runtime's stand-in, which nothing uses before the exec.
                unsafe { libc::close(number) };
            }
        }
        self.unblock();
    }
}
