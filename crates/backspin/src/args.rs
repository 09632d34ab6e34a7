//! The commands and their flags. These comments are the help text.

pub mod questions;

use crate::error::Kind;
use crate::size::Size;
use crate::streams;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Arg, Parser, Subcommand};
use explore::{Mishap, Strategy};
use protocol::cpu::Level;
use recording::folder::Named;
use regex::bytes::Regex;
use std::ffi::OsString;
use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

const AFTER_HELP: &str = "\
Environment:
  BACKSPIN_HOME            Where recordings go without -o [default: $XDG_DATA_HOME/backspin]
  BACKSPIN_ENGINE_WRAPPER  Words to put before a replaying engine's command

Exit status:
  record, replay and guard give the program's own, or 128+N for signal N; debug and live give
  the debugger's; explore and races give 1 if they find something, and 0 if not. Ours are 125 for
  a failure of backspin, 126 and 127 as in a shell, and 2 for wrong usage.";

/// Records a program's run, and replays it exactly
#[derive(Parser)]
#[command(name = "backspin", version, after_help = AFTER_HELP)]
pub struct Args {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a command and all that it starts, and record them
    Record(Record),
    /// Re-execute a recording, and print its output again
    #[command(mut_arg("process", |arg| arg.help("Replay only this process [default: all]")))]
    Replay {
        #[command(flatten)]
        source: Source,
        #[command(flatten)]
        process: Selection,
        /// Put a moment before each line
        #[arg(long)]
        mark: bool,
    },
    /// Check every stored byte, replay every process silently, and compare each checkpoint
    Verify {
        #[command(flatten)]
        source: Source,
        #[command(flatten)]
        format: Format,
    },
    /// Open gdb at the failure, or at the start if there was none, and go either way from there
    Debug {
        #[command(flatten)]
        source: Source,
        #[command(flatten)]
        process: Selection,
        /// Open at this moment, or at start, end, failure, a note's number or an RFC 3339 time
        #[arg(long, value_name = "MOMENT")]
        at: Option<Named>,
        #[command(flatten)]
        debugger: Debugger,
    },
    /// Debug a running program, stopped at its start, with its past open
    Live {
        /// Keep the recording, in this new folder
        #[arg(short, long, value_name = "REC")]
        output: Option<PathBuf>,
        #[command(flatten)]
        debugger: Debugger,
        /// The command and its arguments
        #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
        command: Vec<OsString>,
    },
    /// Search a test's thread schedules for a failure, and record the one that fails
    Explore(Explore),
    /// Record a server without end, and keep its recent past whenever it fails
    Guard(Guard),
    /// Save a guarded program's window now, while it goes on
    Save {
        #[command(flatten)]
        dir: GuardFolder,
        /// The folder to make for the recording
        #[arg(short, long, value_name = "REC")]
        output: PathBuf,
    },
    /// Show a guard's window, disk, pauses and incidents
    Status {
        #[command(flatten)]
        dir: GuardFolder,
        #[command(flatten)]
        format: Format,
    },
    /// List the data races in a recording
    #[command(mut_arg("process", |arg| arg.help("Look only at this process [default: all]")))]
    Races {
        #[command(flatten)]
        source: Source,
        #[command(flatten)]
        process: Selection,
        /// Leave out the races that this file names, with lines such as `race:function`
        #[arg(long, value_name = "FILE")]
        suppressions: Vec<PathBuf>,
        /// Find the symbols of stripped files in this folder, by build id
        #[arg(long, value_name = "DIR")]
        symbols: Vec<PathBuf>,
        #[command(flatten)]
        format: Format,
    },
    /// List every change of a variable: when, to what, and by which line
    History(questions::History),
    /// Print values at a line, as a print statement there would have
    Print(questions::Print),
    /// List calls, with their arguments, results, input and output
    Calls(questions::Calls),
    /// Find the faulty function, by answering whether calls were right
    Why(questions::Why),
    /// Make one file of a recording, to send
    Pack(Pack),
    /// Make a recording of a pack, which depends on nothing else
    #[command(mut_arg("recording", |arg| required(arg).value_name("FILE").help("The pack")))]
    Unpack {
        #[command(flatten)]
        source: Source,
        /// The folder to make for the recording
        #[arg(short, long, value_name = "REC")]
        output: PathBuf,
    },
    /// Mark a moment with a note
    #[command(mut_arg("recording", required))]
    Note(Note),
    /// List recordings, oldest first
    Ls {
        /// The folder to look in [default: $BACKSPIN_HOME]
        #[arg(long)]
        dir: Option<PathBuf>,
        #[command(flatten)]
        format: Format,
    },
    /// Delete a recording
    Rm {
        /// A recording's folder, a pack, a name in $BACKSPIN_HOME, or `latest`
        #[arg(value_name = "REC")]
        recording: PathBuf,
    },
    /// Show a recording's command, failure, machine, binaries, notes and processes
    #[command(mut_arg("process", |arg| arg.help("List only this process [default: all]")))]
    Info {
        #[command(flatten)]
        source: Source,
        #[command(flatten)]
        process: Selection,
        /// Find the symbols of stripped files in this folder, by build id
        #[arg(long, value_name = "DIR")]
        symbols: Vec<PathBuf>,
        #[command(flatten)]
        format: Format,
    },
    /// List a process's events, as strace would
    Events {
        #[command(flatten)]
        source: Source,
        #[command(flatten)]
        process: Selection,
        #[command(flatten)]
        format: Format,
        /// Make this new file of all processes' timeline, or of -p's, for Perfetto
        #[arg(long, value_name = "FILE", conflicts_with = "json")]
        perfetto: Option<PathBuf>,
    },
    /// Show the timeline, output, stacks and variables in a browser
    View(crate::commands::View),
}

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

fn required(arg: Arg) -> Arg {
    arg.default_value(None).required(true).index(1)
}

#[derive(clap::Args)]
#[command(mut_arg("base", |arg| arg.help("Leave out all that this recording, pack or folder has")))]
pub struct Pack {
    #[command(flatten)]
    pub source: Source,
    /// The file to make
    #[arg(short, long, value_name = "FILE", required_unless_present = "list")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub trim: Trim,
    /// Leave out only what this has, and use --base just to read REC
    #[arg(long, value_name = "REC")]
    pub onto: Vec<PathBuf>,
    /// Leave out nothing, and use --base just to read REC
    #[arg(long, conflicts_with = "onto")]
    pub standalone: bool,
    /// Add the sources that the debugging information names
    #[arg(long)]
    pub sources: bool,
    /// Find the symbols of stripped files in this folder, by build id
    #[arg(long, value_name = "DIR")]
    pub symbols: Vec<PathBuf>,
    /// Find in TO the sources that were in FROM
    #[arg(long, value_name = "FROM=TO", value_parser = source_map)]
    pub source_map: Vec<(PathBuf, PathBuf)>,
    #[command(flatten)]
    pub encryption: Encryption,
    /// Write nothing, but show the files, variables and connections that would be sent
    #[arg(long)]
    pub list: bool,
    #[command(flatten)]
    pub format: Format,
}

#[derive(clap::Args)]
pub struct Encryption {
    /// Encrypt the pack to this age or SSH public key, or to a file of them
    #[arg(long, value_name = "KEY")]
    pub encrypt_to: Vec<OsString>,
}

#[derive(clap::Args)]
#[command(mut_arg("encrypt_to", |arg| arg.requires("output")))]
pub struct Note {
    #[command(flatten)]
    pub source: Source,
    /// A moment, or start, end, failure, a note's number or an RFC 3339 time
    #[arg(value_name = "MOMENT", index = 2)]
    pub at: Named,
    /// What to say of it
    #[arg(allow_hyphen_values = true, index = 3)]
    pub text: String,
    #[command(flatten)]
    pub process: Selection,
    /// Make this new pack, and leave REC as it is; a pack needs it
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub encryption: Encryption,
}

#[derive(clap::Args)]
pub struct Explore {
    /// The folder to make for the recording of a failure [default: a new one in $BACKSPIN_HOME]
    #[arg(short, long, value_name = "REC")]
    pub output: Option<PathBuf>,
    /// How schedules are chosen
    #[arg(long, default_value = "auto", value_parser = one_of(&Strategy::ALL))]
    pub strategy: Strategy,
    /// The most preemptions in a schedule [default: any number]
    #[arg(long, value_name = "N")]
    pub preemptions: Option<u32>,
    /// The most schedules for each test [default: any number]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub schedules: Option<u64>,
    /// The longest search for each test
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = time)]
    pub time: Duration,
    /// What the search, and the test's random numbers and addresses, follow from
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// How many CPUs the test sees
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub cpus: u16,
    /// Explore only the programs of this name [default: all but tools and installed programs]
    #[arg(long, value_name = "PROGRAM")]
    pub only: Vec<OsString>,
    /// Do the Ith of N parts of the search, from 1
    #[arg(long, value_name = "I/N", default_value = "1/1", value_parser = shard)]
    pub shard: (u64, NonZero<u64>),
    /// Preempt only in this library, or in calls of this function
    #[arg(long, value_name = "NAME")]
    pub preempt_in: Vec<String>,
    /// Never preempt in this library, or in calls of this function
    #[arg(long, value_name = "NAME")]
    pub no_preempt_in: Vec<String>,
    /// Let sleeps and timeouts end before other threads have run, by less than this in all
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = time_or_none)]
    pub early_timeouts: Duration,
    /// Also try short reads and writes, EINTR, or spurious wake-ups
    #[arg(long, value_name = "KIND", value_delimiter = ',', value_parser = one_of(&MISHAPS))]
    pub inject: Vec<Mishap>,
    #[command(flatten)]
    pub format: Format,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    pub command: Vec<OsString>,
}

const MISHAPS: [(&str, Mishap); 3] =
    [("short", Mishap::Short), ("eintr", Mishap::Interrupt), ("spurious", Mishap::Spurious)];

fn one_of<T: Copy + Send + Sync>(named: &'static [(&str, T)]) -> impl TypedValueParser<Value = T> {
    let value =
        |name: String| named.iter().find(|it| it.0 == name).map(|it| it.1).ok_or("it is unknown");
    PossibleValuesParser::new(named.iter().map(|it| it.0)).try_map(value)
}

fn shard(text: &str) -> Result<(u64, NonZero<u64>), &'static str> {
    let numbers = text
        .split_once('/')
        .and_then(|(part, count)| part.trim().parse::<u64>().ok().zip(count.trim().parse().ok()));
    let is_part = |&(part, count): &(u64, NonZero<u64>)| (1..=count.get()).contains(&part);
    numbers
        .filter(is_part)
        .map(|(part, count)| (part - 1, count))
        .ok_or("it takes I/N, as in 2/8, with I from 1 to N")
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

/// `x86-64-` may be left out.
fn level() -> impl TypedValueParser<Value = Level> {
    let value = |level: Level| {
        PossibleValue::new(level.name()).aliases(level.name().strip_prefix("x86-64-"))
    };
    let find =
        move |name: String| Level::ALL.into_iter().find(|&it| value(it).matches(&name, false));
    PossibleValuesParser::new(Level::ALL.map(value))
        .try_map(move |name| find(name).ok_or("it is unknown"))
}

/// A bare number is seconds.
fn time(text: &str) -> Result<Duration, &'static str> {
    const LONGEST: Duration = Duration::from_secs(100 * 365 * 86_400);
    let seconds = || Duration::try_from_secs_f64(text.trim().parse().ok()?).ok();
    let time = humantime::parse_duration(text)
        .ok()
        .or_else(seconds)
        .ok_or("a time looks like 90s, 2min or 1h30m")?;
    (Duration::from_millis(1)..=LONGEST)
        .contains(&time)
        .then_some(time)
        .ok_or("it must be from 1ms to 100 years")
}

fn time_or_none(text: &str) -> Result<Duration, &'static str> {
    if humantime::parse_duration(text) == Ok(Duration::ZERO) {
        Ok(Duration::ZERO)
    } else {
        time(text)
    }
}

#[derive(clap::Args)]
pub struct Source {
    /// A recording's folder, a pack, a name in $BACKSPIN_HOME, or `latest`
    #[arg(value_name = "REC", default_value = "latest")]
    pub recording: PathBuf,
    /// A recording, pack or folder that has what the pack leaves out
    #[arg(long, value_name = "REC")]
    pub base: Vec<PathBuf>,
    /// An age or SSH private key that opens an encrypted pack
    #[arg(long, value_name = "KEYFILE")]
    pub identity: Vec<PathBuf>,
    /// Replay even where the replayer can't be confined, and let its output drive the terminal
    #[arg(long)]
    pub trust: bool,
}

#[derive(clap::Args)]
pub struct Selection {
    /// The process [default: the failing one, else the first]
    #[arg(short, long, value_name = "PID|NAME")]
    pub process: Option<OsString>,
}

#[derive(clap::Args)]
pub struct Trim {
    /// Keep only this long before the failure, or before the end if there was none
    #[arg(long, value_name = "TIME", value_parser = time_or_none, conflicts_with = "from")]
    pub last: Option<Duration>,
    /// Keep only what comes from this moment on
    #[arg(long, value_name = "MOMENT")]
    pub from: Option<Named>,
    /// Keep only this process [default: all]
    #[arg(short, long, value_name = "PID|NAME")]
    pub process: Option<OsString>,
}

#[derive(clap::Args)]
pub struct Debugger {
    /// End the debugger after its scripts
    #[arg(long)]
    pub batch: bool,
    /// Run the debugger's commands in this file
    #[arg(short = 'x', value_name = "SCRIPT")]
    pub scripts: Vec<PathBuf>,
    /// Start no debugger, but serve one on this port of loopback; 0 takes a free one
    #[arg(long, value_name = "N", conflicts_with_all = ["batch", "scripts"])]
    pub port: Option<u16>,
    /// Use lldb, 21 or later
    #[arg(long)]
    pub lldb: bool,
    /// Find the symbols of stripped files in this folder, by build id
    #[arg(long, value_name = "DIR")]
    pub symbols: Vec<PathBuf>,
    /// Find in TO the sources that were in FROM
    #[arg(long, value_name = "FROM=TO", value_parser = source_map)]
    pub source_map: Vec<(PathBuf, PathBuf)>,
    /// The most memory for snapshots, which make going back quick [default: a quarter of RAM]
    #[arg(long, value_name = "SIZE")]
    pub memory: Option<Size>,
}

pub fn source_map(text: &str) -> Result<(PathBuf, PathBuf), &'static str> {
    let (from, to) =
        text.split_once('=').filter(|it| !it.0.is_empty()).ok_or("it takes FROM=TO")?;
    Ok((from.into(), to.into()))
}

#[derive(clap::Args, Clone, Copy)]
pub struct Format {
    /// Print JSON, one object a line
    #[arg(long)]
    pub json: bool,
}

/// Prints the help or complaint that parsing ended with, and returns the exit status.
pub fn explain(error: &clap::Error) -> u8 {
    match error.render().to_string().strip_prefix("error: ") {
        Some(complaint) => streams::to_error(&format!("backspin: {complaint}")),
        None => drop(error.print()),
    }
    if error.use_stderr() { Kind::Usage.status() } else { 0 }
}

#[cfg(test)]
mod tests {
    use super::*;
    use clap::CommandFactory;

    #[test]
    fn help_matches_its_snapshot() {
        let mut root = Args::command();
        root.build();
        let mut help = root.render_help().to_string();
        for command in root.get_subcommands_mut().filter(|command| command.get_name() != "help") {
            help += &format!("\n----\n{}", command.render_help());
        }
        if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
            std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/src/help.txt"), &help).unwrap();
        }
        assert!(help == include_str!("help.txt"), "accept with UPDATE_SNAPSHOTS=1:\n{help}");
    }
}
