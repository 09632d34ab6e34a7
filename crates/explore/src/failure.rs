//! The ways in which a run can fail.

use protocol::explore::End;
use recording::process::Exit;
use std::fmt;

/// How a run failed. Two that are equal are taken for the same bug.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// This signal ended it.
    Crash(u8),
    /// It exited with this status.
    Exit(u8),
    /// No thread could go on.
    Deadlock,
    /// Its threads went on for ever.
    Livelock,
    /// It touched a block of the heap that was freed.
    UseAfterFree,
    /// It freed one again.
    DoubleFree,
}

impl Failure {
    pub(crate) fn of(end: &End) -> Option<Self> {
        match *end {
            End::Ended(Exit::Status(0))
            | End::Exec
            | End::Cut
            | End::NeedsInput
            | End::NeedsSolitude(_) => None,
            End::Ended(Exit::Status(status)) => Some(Self::Exit(status)),
            End::Ended(Exit::Signal(signal)) => Some(Self::Crash(signal)),
            End::Deadlock(_) => Some(Self::Deadlock),
            End::Livelock(..) => Some(Self::Livelock),
            End::Misuse(_, ref misuse) if misuse.is_free => Some(Self::DoubleFree),
            End::Misuse(..) => Some(Self::UseAfterFree),
        }
    }

    /// Its name for scripts.
    pub fn kind(self) -> &'static str {
        match self {
            Self::Crash(_) => "crash",
            Self::Exit(_) => "exit",
            Self::Deadlock => "deadlock",
            Self::Livelock => "livelock",
            Self::UseAfterFree => "use-after-free",
            Self::DoubleFree => "double-free",
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Crash(signal) => write!(f, "a crash ({})", linux::signal::name(signal.into())),
            Self::Exit(status) => write!(f, "an exit with status {status}"),
            _ => write!(f, "a {}", self.kind().replace('-', " ")),
        }
    }
}
