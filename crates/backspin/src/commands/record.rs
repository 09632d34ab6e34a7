//! `record`.

use crate::args::Checkpoints;
use crate::error::Status;
use crate::{engine, select, streams};
use recording::folder::Home;
use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use supervisor::{Between, Destination, Job, Policy};
use symbols::Elf;

pub fn record(
    output: Option<PathBuf>,
    [from, to]: [Option<String>; 2],
    checkpoints: &Checkpoints,
    command: Vec<OsString>,
) -> Status {
    // A script knows where its recording is, and wants the program's standard error to itself.
    let says_where = output.is_none() && io::stderr().is_terminal();
    let destination = match output {
        Some(folder) => Destination::Folder(folder, Home::from_environment()),
        None => Destination::Home(select::home()?),
    };
    // gdb spells a C++ function with its parameters.
    let find = |file, name: &str| {
        let bare = name.strip_suffix(')').and_then(|it| it.split_once('(')).map_or(name, |it| it.0);
        Elf::new(file).function_offsets(bare)
    };
    let between = (from.is_some() || to.is_some()).then_some(Between { from, to, find });
    let policy =
        Policy { between, checkpoint_every: checkpoints.checkpoint_every, ..Policy::default() };
    let job = Job { command, destination, engine: engine::executable()?, policy };
    let recorded = supervisor::record(job, &mut streams::say)?;
    if let Some(folder) = recorded.folder.filter(|_| says_where) {
        let what = if recorded.ongoing { "still recording what lives on" } else { "recorded" };
        streams::say(&format!("{what} in {}", folder.display()));
    }
    Ok(recorded.exit.shell_status())
}
