//! Keeps the fleet's agent running, and lets it finish when the guard is done.

use crate::folder::Folder;
use crate::{Membership, Options};
use fleet::agent::{self, Setting};
use recording::process::Exit;
use rustix::process::Pid;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{process, thread};
use supervisor::Parent;

/// How long after one has died the next is started.
const RESPITE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Envoy {
    /// It reads one byte when it is to finish, and ends at once when the pipe closes.
    agent: Option<(Pid, PipeWriter)>,
    died: Option<Instant>,
    is_dismissed: bool,
}

impl Envoy {
    pub fn pid(&self) -> Option<Pid> {
        self.agent.as_ref().map(|agent| agent.0)
    }

    /// Starts one if that is due. What fails is tried again at the next step.
    pub fn step(&mut self, parent: &Parent, folder: &Folder, options: &Options) {
        let is_rested = self.died.is_none_or(|it| it.elapsed() >= RESPITE);
        if let Some(membership) = &options.fleet
            && self.agent.is_none()
            && !self.is_dismissed
            && is_rested
            && let Ok((theirs, ours)) = io::pipe()
            && let Ok(pid) = parent
                .spawn(&[theirs.as_fd()], || serve(&folder.path, options, membership, &theirs))
        {
            self.agent = Some((pid, ours));
        }
    }

    /// Has it do what is left, and says whether that is over. `is_clean` says that the program has
    /// ended as it should.
    pub fn dismiss(
        &mut self,
        parent: &Parent,
        folder: &Folder,
        options: &Options,
        is_clean: bool,
    ) -> bool {
        self.died = None;
        self.step(parent, folder, options);
        if !std::mem::replace(&mut self.is_dismissed, true)
            && let Some((_, pipe)) = &mut self.agent
        {
            let _ = pipe.write_all(&[is_clean.into()]);
        }
        self.agent.is_none()
    }

    /// A child has ended. Says whether it was the agent.
    pub fn ended(&mut self, pid: Pid, exit: Exit, say: fn(&str)) -> bool {
        if self.agent.take_if(|agent| agent.0 == pid).is_none() {
            return false;
        }
        // A service manager tells all of a unit's processes to stop.
        let is_expected = matches!(exit, Exit::Status(0) | Exit::Signal(15));
        if self.died.replace(Instant::now()).is_none() && !is_expected {
            say(&format!("the fleet's agent exited with {}", exit.shell_status()));
        }
        true
    }
}

fn serve(dir: &Path, options: &Options, membership: &Membership, mut pipe: &PipeReader) {
    let _ = rustix::thread::set_name(c"backspin-agent");
    // The guard's own handle carries its lock, which must end with it.
    let Ok(folder) = Folder::open(dir) else { return };
    let program = options.command.first().and_then(|it| Path::new(it).file_name());
    let setting = Setting {
        location: &membership.location,
        recipients: &membership.recipients,
        outbox: folder.outbox(),
        program: program.unwrap_or_default().to_string_lossy().into(),
        host: supervisor::host::identity(),
        post: &folder,
        say: options.say,
    };
    agent::run(setting, || {
        let mut byte = [0];
        if pipe.read_exact(&mut byte).is_err() {
            process::exit(0);
        }
        if let Ok(mut pipe) = pipe.try_clone() {
            let _ = thread::Builder::new().spawn(move || {
                let _ = pipe.read_exact(&mut [0]);
                process::exit(0)
            });
        }
        byte == [1]
    })
}
