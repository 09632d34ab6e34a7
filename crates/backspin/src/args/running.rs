//! The arguments of the commands that record.

use super::values::{level, location, time};
use crate::size::Size;
use protocol::cpu::Level;
use regex::bytes::Regex;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

#[derive(clap::Args)]
pub struct Record {
    /// The folder to make for the recording [default: a new one in $BACKSPIN_HOME]
    #[arg(short, long, value_name = "REC")]
    pub output: Option<PathBuf>,
    /// Keep only what follows the first entry of this function
    #[arg(long, value_name = "FN")]
    pub from: Option<String>,
    /// Keep only what comes before the next return of this function
    #[arg(long, value_name = "FN")]
    pub to: Option<String>,
    /// Upset the order of threads, processes, signals and ready descriptors
    #[arg(long)]
    pub chaos: bool,
    /// Run it again and again, and keep only the run that fails or hangs
    #[arg(long)]
    pub until_failure: bool,
    /// Give up after this many runs [default: never]
    #[arg(long, value_name = "N", requires = "until_failure", value_parser = clap::value_parser!(u64).range(1..))]
    pub runs: Option<u64>,
    /// Take a run that lasts this long for hung, and abort it
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub timeout: Option<Duration>,
    #[command(flatten)]
    pub checkpoints: Checkpoints,
    #[command(flatten)]
    pub cpu: Cpu,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    pub command: Vec<OsString>,
}

#[derive(clap::Args)]
pub struct Guard {
    #[command(flatten)]
    pub dir: GuardFolder,
    /// The least past to keep
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = time)]
    pub window: Duration,
    /// The most disk to use, incidents included
    #[arg(long, value_name = "SIZE", default_value = "1G")]
    pub budget: Size,
    /// A shell command that fails when the program is unwell; three in a row make an incident
    #[arg(long, value_name = "CMD")]
    pub check: Option<OsString>,
    /// How often to run the check, and how long it may take
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = time)]
    pub check_every: Duration,
    /// How often the program must ping with sd_notify [default: systemd's WatchdogSec]
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub watchdog: Option<Duration>,
    /// Make an incident of a line of output that matches this
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    pub on_output: Option<Regex>,
    /// A shell command to run with each incident's path
    #[arg(long, value_name = "CMD")]
    pub on_incident: Option<OsString>,
    /// Start the program again when it fails or hangs
    #[arg(long)]
    pub restart: bool,
    /// Reset connections that send a request which has crashed the program
    #[arg(long)]
    pub quarantine: bool,
    /// Share incidents in this folder or s3://bucket/prefix, and have peers keep their pasts
    #[arg(long, value_name = "URL", value_parser = location)]
    pub fleet: Option<fleet::Location>,
    /// Encrypt what the fleet gets to this age or SSH public key, or to a file of them
    #[arg(long, value_name = "KEY", requires = "fleet")]
    pub encrypt_to: Vec<OsString>,
    #[command(flatten)]
    pub checkpoints: Checkpoints,
    #[command(flatten)]
    pub cpu: Cpu,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    pub command: Vec<OsString>,
}

#[derive(clap::Args)]
pub struct GuardFolder {
    /// The guard's folder, which holds its window and its incidents
    #[arg(long)]
    pub dir: PathBuf,
}

#[derive(clap::Args)]
pub struct Checkpoints {
    /// Take a checkpoint this often, whatever it costs [default: when it is worth it]
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub checkpoint_every: Option<Duration>,
}

#[derive(clap::Args)]
pub struct Cpu {
    /// Show the program at most this much of the CPU, which a replay then needs
    #[arg(long = "cpu", value_name = "LEVEL", default_value = Level::default().name(), value_parser = level())]
    pub level: Level,
}
