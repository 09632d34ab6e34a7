//! What every command that replays needs: engines, and words for their failures.

use crate::args::Source;
use crate::commands::line_at;
use crate::error::{Error, Kind};
use crate::{engine, show};
use recording::event::CLOCK;
use recording::folder::Recording;
use recording::process::LogId;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::ffi::OsString;
use std::num::NonZero;
use std::{env, thread};
use timeline::Launcher;

/// Checks that `recording`, which `source` names, can be replayed here, and prepares for that.
pub fn launcher_for(recording: &Recording, _source: &Source) -> Result<Launcher, Error> {
    require_known_clock(recording)?;
    launcher()
}

pub fn cores() -> NonZero<usize> {
    thread::available_parallelism().unwrap_or(NonZero::<usize>::MIN)
}

fn require_known_clock(recording: &Recording) -> Result<(), Error> {
    if recording.header.clock != CLOCK {
        let (path, clock) = (recording.folder().display(), &recording.header.clock);
        return Err(Error::new(
            Kind::Failed,
            format!("{path} counts time on an unknown clock, {clock}"),
        )
        .hint(format!("replay it with backspin {}", recording.header.recorder)));
    }
    Ok(())
}

fn wrapper() -> OsString {
    env::var_os("BACKSPIN_ENGINE_WRAPPER").unwrap_or_default()
}

pub fn launcher() -> Result<Launcher, Error> {
    // Each process that was alive at one time may need an engine, and its descriptors, at once.
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    plain_launcher()
}

/// The same, but the limits stay as they are, for a program that is to inherit them.
pub fn plain_launcher() -> Result<Launcher, Error> {
    Launcher::new(engine::executable()?, &wrapper())
        .map_err(|error| Error::new(Kind::Failed, format!("can't prepare the engine: {error}")))
}

pub fn explain(recording: &Recording, error: timeline::Error) -> Error {
    let machine_hint = if !wrapper().is_empty() {
        "try again without $BACKSPIN_ENGINE_WRAPPER"
    } else {
        "check the free memory and `ulimit -a`; if neither is the cause, please report this"
    };
    match error {
        timeline::Error::Recording(error) => error.into(),
        timeline::Error::Output(error) => Error::output(error),
        timeline::Error::Diverged { moment, difference } => {
            let cause = format!("replay diverged at {moment}, in {}", owner(recording, moment.log));
            let mut error = Error::new(Kind::Failed, cause);
            if let Some(line) = line_at(recording, moment) {
                error = error.detail(format!("recorded: {line}"));
            }
            error.detail(format!("replayed: {difference}")).hint(divergence_hint(recording))
        }
        timeline::Error::Engine(log, reason) => {
            Error::new(Kind::Failed, format!("can't replay {}: {reason}", owner(recording, log)))
                .hint(machine_hint)
        }
        timeline::Error::System(..) => Error::new(Kind::Failed, error).hint(machine_hint),
    }
}

fn divergence_hint(recording: &Recording) -> String {
    let (theirs, ours) = (&recording.header.cpu, supervisor::host::cpu());
    if *theirs == ours {
        return "please report this, with the output of `backspin info`".into();
    }
    format!(
        "it was recorded on another CPU, {} ({}), and this is {} ({}); a few instructions give \
         results that differ between CPUs, so replay it on one like the first",
        theirs.brand, theirs.vendor, ours.brand, ours.vendor
    )
}

pub fn owner(recording: &Recording, log: LogId) -> String {
    recording.logs.get(&log).map_or(format!("log {}", log.0), |log| {
        format!("process {} ({})", log.begun.pid, show::word(&log.begun.program))
    })
}
