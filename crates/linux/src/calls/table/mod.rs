//! The rows, by subject, and the index over them.

mod files;
mod memory;
mod processes;
mod sockets;
mod system;
mod waiting;

pub use files::VMSPLICE_FROM_PIPE;

use super::Call;

/// Calls that belong together.
pub struct Subject {
    /// A heading for them.
    pub title: &'static str,
    /// Their rows.
    pub calls: &'static [Call],
}

/// Every call, once.
pub static SUBJECTS: &[Subject] = &[
    Subject { title: "Descriptors and data", calls: files::DATA },
    Subject { title: "Names and attributes of files", calls: files::METADATA },
    Subject { title: "Sockets", calls: sockets::SOCKETS },
    Subject { title: "Memory", calls: memory::MEMORY },
    Subject { title: "System V and POSIX IPC", calls: memory::IPC },
    Subject { title: "Processes and threads", calls: processes::PROCESSES },
    Subject { title: "Scheduling", calls: processes::SCHEDULING },
    Subject { title: "Credentials and confinement", calls: processes::CREDENTIALS },
    Subject { title: "Signals", calls: waiting::SIGNALS },
    Subject { title: "Time", calls: waiting::TIME },
    Subject { title: "Waiting for events", calls: waiting::EVENTS },
    Subject { title: "The system", calls: system::SYSTEM },
    Subject { title: "Numbers without a call", calls: system::ABSENT },
];

/// Numbers from here on belong to the x32 ABI.
const LIMIT: usize = 512;

static BY_NUMBER: [Option<&Call>; LIMIT] = {
    let mut index = [None; LIMIT];
    let mut subjects = SUBJECTS;
    while let [subject, later @ ..] = subjects {
        let mut calls = subject.calls;
        while let [call, later @ ..] = calls {
            assert!(index[call.number as usize].is_none(), "two rows have the same number");
            index[call.number as usize] = Some(call);
            calls = later;
        }
        subjects = later;
    }
    index
};

/// The row of a system call.
#[inline]
pub fn lookup(number: u64) -> Option<&'static Call> {
    *BY_NUMBER.get(usize::try_from(number).ok()?)?
}
