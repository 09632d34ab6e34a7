//! Finds the recording and the process that the user named.

use crate::args::Source;
use crate::error::{Error, Kind};
use crate::show;
use recording::folder::{Home, Process, Recording, Text};
use recording::process::{LogId, Origin};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// How many processes an error lists.
const MAX_CANDIDATES: usize = 20;

pub fn home() -> Result<Home, Error> {
    Home::from_environment().ok_or_else(|| {
        Error::new(Kind::Failed, "there is no folder for recordings, since $HOME is not set")
            .hint("set $BACKSPIN_HOME, or name the recording's folder")
    })
}

/// The folder that a REC argument means.
pub fn folder(name: &Path) -> Result<PathBuf, Error> {
    if name.as_os_str() == "latest" {
        let home = home()?;
        return home.latest().ok_or_else(|| {
            Error::new(Kind::Failed, format!("there is no recording in {}", home.path().display()))
                .hint("make one with `backspin record -- CMD`")
        });
    }
    let is_bare = !name.as_os_str().as_bytes().contains(&b'/');
    let in_home = Home::from_environment().map(|home| home.path().join(name));
    Ok(in_home.filter(|path| is_bare && !name.exists() && path.exists()).unwrap_or(name.into()))
}

pub fn open(source: &Source) -> Result<Recording, Error> {
    Ok(Recording::open(&folder(&source.recording)?)?)
}

/// The index of the one process that `name` means: by its id, by a program that it ran, or as
/// `PID@LOG` where an id was used twice.
pub fn process(recording: &Recording, processes: &[Process], name: &OsStr) -> Result<usize, Error> {
    let wanted = name.as_bytes();
    let find = |test: &dyn Fn(&Process) -> bool| -> Vec<usize> {
        (0..processes.len()).filter(|&index| test(&processes[index])).collect()
    };
    let mut found =
        find(&|it| [it.pid.to_string(), unique_name(it)].iter().any(|id| id.as_bytes() == wanted));
    if found.is_empty() {
        found = find(&|process| ran(recording, process, wanted));
    }
    let (cause, candidates) = match found[..] {
        [only] => return Ok(only),
        [] => (format!("no process in the recording is {}", name.display()), find(&|_| true)),
        _ => (format!("{} is ambiguous: {} processes match", name.display(), found.len()), found),
    };
    let mut error = Error::new(Kind::Usage, cause);
    for &index in candidates.iter().take(MAX_CANDIDATES) {
        let process = &processes[index];
        let is_reused = processes.iter().filter(|other| other.pid == process.pid).count() > 1;
        let id = if is_reused { unique_name(process) } else { process.pid.to_string() };
        error = error.detail(format!(
            "{id}  {}  ({})",
            show::process(process),
            show::fate(&process.fate)
        ));
    }
    if candidates.len() > MAX_CANDIDATES {
        error = error.detail(format!("and {} more", candidates.len() - MAX_CANDIDATES));
    }
    Err(error.hint("give -p a process id; `backspin info` lists them all"))
}

/// The index of the process to use if none is named and none failed: the first that has a history.
pub fn first(recording: &Recording, processes: &[Process]) -> usize {
    processes.iter().position(|process| logs(recording, process).is_ok()).unwrap_or(0)
}

/// The logs of a process of which the recording has anything. It fails if there are none.
pub fn logs(recording: &Recording, process: &Process) -> Result<Vec<LogId>, Error> {
    let mut logs = process.logs.clone();
    logs.retain(|&log| !recording.stretches(log).is_empty());
    let cause = match (process.logs.len(), logs.len()) {
        (0, _) => format!("process {} is {}", process.pid, show::fate(&process.fate)),
        (_, 0) => format!("the recording has kept nothing of process {}", process.pid),
        _ => return Ok(logs),
    };
    Err(Error::new(Kind::Failed, cause).hint("`backspin info` lists the others"))
}

fn unique_name(process: &Process) -> String {
    format!("{}@{}", process.pid, process.logs.first().map_or(0, |log| log.0))
}

/// A fork that went on to execute something else doesn't go by its parent's name.
fn ran(recording: &Recording, process: &Process, name: &[u8]) -> bool {
    let is_named = |text: &Text| text.0 == name || text.file_name() == name;
    let logs = process.logs.iter().filter_map(|log| recording.logs.get(log)).map(|log| &log.begun);
    let started = logs.filter(|begun| !matches!(begun.origin, Origin::Fork { .. }));
    (started.map(|begun| (&begun.program, &begun.args)))
        .chain([(&process.program, &process.args)])
        .any(|(program, args)| is_named(program) || args.first().is_some_and(is_named))
}
