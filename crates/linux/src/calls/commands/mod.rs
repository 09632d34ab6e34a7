//! The commands of the calls that do many things. A row lists the arguments that it decides.

mod control;
mod ioctl;
mod ipc;
mod process;
mod sockopt;

pub use control::{FCNTL, QUOTACTL, SYSFS, SYSLOG};
pub use ioctl::IOCTL;
pub use ipc::{FUTEX, MSGCTL, SEMCTL, SHMCTL};
pub use process::{ARCH_PRCTL, KEYCTL, PRCTL, SECCOMP};
pub use sockopt::{GETSOCKOPT, SETSOCKOPT};

/// How the calls and commands that make or close a descriptor are emulated.
pub const TRACKED: &str = "the recorder keeps track of where descriptors lead";
