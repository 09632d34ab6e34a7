//! `record`.

use crate::args::Record;
use crate::error::{Error, Status};
use crate::{engine, select, show, streams};
use recording::folder::Home;
use recording::process::Exit;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use supervisor::{Between, Destination, Job, Limits, Policy, Repeated};
use symbols::Elf;

/// What a run that hangs is ended by.
const SIGABRT: u8 = 6;

pub fn destination(output: Option<PathBuf>) -> Result<Destination, Error> {
    Ok(match output {
        Some(folder) => Destination::Folder(folder, Home::from_environment()),
        None => Destination::Home(select::home()?),
    })
}

pub fn record(args: Record) -> Status {
    let Record { output, from, to, chaos, until_failure, runs, timeout, checkpoints, cpu, command } =
        args;
    // A script knows where its recording is, and wants the program's standard error to itself.
    let says_where = output.is_none() && io::stderr().is_terminal();
    // gdb spells a C++ function with its parameters.
    let find = |file, name: &str| {
        let bare = name.strip_suffix(')').and_then(|it| it.split_once('(')).map_or(name, |it| it.0);
        Elf::new(file).function_offsets(bare)
    };
    let between = (from.is_some() || to.is_some()).then_some(Between { from, to, find });
    let checkpoint_every = checkpoints.checkpoint_every;
    let policy = Policy {
        between,
        checkpoint_every,
        is_chaotic: chaos,
        cpu: cpu.level,
        ..Policy::default()
    };
    let job =
        Job { command, destination: destination(output)?, engine: engine::executable()?, policy };
    if until_failure || timeout.is_some() {
        let runs = if until_failure { runs } else { Some(1) };
        return repeat(job, Limits { runs, timeout, keeps_last: !until_failure });
    }
    let recorded = supervisor::record(job, &mut streams::say)?;
    if let Some(folder) = recorded.folder.filter(|_| says_where) {
        let what = if recorded.ongoing { "still recording what lives on" } else { "recorded" };
        streams::say(&format!("{what} in {}", folder.display()));
    }
    Ok(recorded.exit.shell_status())
}

fn repeat(job: Job, limits: Limits) -> Status {
    let home = Home::from_environment();
    let Repeated { recorded, runs, has_hung } =
        supervisor::repeat(job, limits, home.as_ref(), &mut streams::say)?;
    let exit = if has_hung { Exit::Signal(SIGABRT) } else { recorded.exit };
    let run = if limits.keeps_last { "the command".into() } else { format!("run {runs}") };
    match (recorded.folder, limits.timeout.filter(|_| has_hung)) {
        (Some(folder), Some(timeout)) => {
            let timeout = humantime::format_duration(timeout);
            streams::say(&format!(
                "{run} was still going after {timeout}, and was aborted; recorded in {}",
                folder.display()
            ));
        }
        _ if limits.keeps_last => {}
        (Some(folder), None) => streams::say(&format!(
            "{run} failed: {}; recorded in {}",
            show::exit(exit),
            folder.display()
        )),
        (None, _) if exit == Exit::Status(0) => {
            streams::say(&format!("no failure in {}", show::count(runs, "run", "runs")))
        }
        (None, _) if matches!(exit, Exit::Status(125..=127)) => {}
        (None, _) => streams::say(&format!(
            "interrupted, after {} with no failure",
            show::count(runs - 1, "run", "runs")
        )),
    }
    Ok(exit.shell_status())
}
