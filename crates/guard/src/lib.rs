//! Always-on recording: keeps a server's recent past, and makes an incident of each failure.
//!
//! [`guard`] makes the calling process the program's parent. Each run of the program has a
//! supervisor, which keeps its *window*. The guard itself only watches and restarts, so that it is
//! never busy when the program needs it: a *clerk*, in a process of its own, examines each failure
//! and files it. In a fleet, an *agent* does in another all that needs the store.
//!
//! This crate knows nothing of instructions or debuggers.

mod budget;
mod clerk;
mod control;
mod error;
mod examine;
mod folder;
mod ledger;
mod post;
mod requests;
mod trigger;
mod watch;

pub use control::Running;
pub use error::Error;
pub use folder::INCIDENTS;
pub use ledger::{Kind, Rank, Stored};
pub use requests::{Status, save, status};
pub use watch::guard;

use regex::bytes::Regex;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

/// What to guard, and how.
pub struct Options {
    /// The guard's folder.
    pub dir: PathBuf,
    /// The command and its arguments.
    pub command: Vec<OsString>,
    /// The least past to keep.
    pub window: Duration,
    /// The most bytes to take.
    pub budget: u64,
    /// A line of output that matches this makes an incident.
    pub on_output: Option<Regex>,
    /// How often a running process gets a checkpoint, if not as often as is worth it.
    pub checkpoint_every: Option<Duration>,
    /// How much of the CPU it is shown.
    pub cpu: protocol::cpu::Level,
    /// A shell command that fails when the program is unwell.
    pub check: Option<OsString>,
    /// How often that is run, and how long it may take.
    pub check_every: Duration,
    /// How often the program must ping, if that isn't for systemd to say.
    pub watchdog: Option<Duration>,
    /// A shell command that is given each incident's path.
    pub on_incident: Option<OsString>,
    /// Whether the program is started again after a failure.
    pub restart: bool,
    /// Whether requests that have killed it are kept from it.
    pub quarantine: bool,
    /// The fleet that it is one of.
    pub fleet: Option<Membership>,
    /// Says a line to the user.
    pub say: fn(&str),
}

/// How a guard takes part in a fleet.
pub struct Membership {
    /// The fleet's store.
    pub location: fleet::Location,
    /// The keys that incidents are encrypted to there.
    pub recipients: pack::Recipients,
}
