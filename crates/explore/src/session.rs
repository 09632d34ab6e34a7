//! The recorded command, and listening to it, to its supervisor and to signals.

use crate::template::Template;
use crate::{Audience, Error, Options, Performances, targets};
use protocol::explore::{self, Greeting};
use recording::process::Exit;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, WaitOptions, waitpid};
use std::collections::VecDeque;
use std::ffi::OsString;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;
use supervisor::{Destination, Explores, Launch, Notice, Parent, Policy, Run};

pub struct Session<'a> {
    pub audience: &'a mut dyn Audience,
    pub folder: PathBuf,
    pub interruption: Option<u8>,
    parent: Parent,
    run: Run,
    root: Pid,
    exit: Option<Exit>,
    /// Whether the supervisor has said its last.
    is_over: bool,
    templates: VecDeque<Template>,
    performances: Performances,
}

impl<'a> Session<'a> {
    pub fn start(
        options: &Options,
        destination: Destination,
        engine: OwnedFd,
        output: Option<OwnedFd>,
        audience: &'a mut dyn Audience,
    ) -> Result<Self, Error> {
        // The supervisor works in another folder.
        let absolute = |name: &OsString| match name.as_encoded_bytes().contains(&b'/') {
            true => std::path::absolute(name).map_or(name.clone(), PathBuf::into_os_string),
            false => name.clone(),
        };
        let only: Vec<_> = options.only.iter().map(absolute).collect();
        let is_test = Rc::new(move |recording: &_, log| targets::is_test(recording, log, &only));
        let explores = Some(Explores { setting: options.setting, is_test });
        let policy = Policy { explores, is_unlisted: true, ..Policy::default() };
        let mut parent = Parent::new(engine).map_err(Error::Start)?;
        let launch = Launch { output: output.as_ref().map(AsFd::as_fd), ..Launch::default() };
        let (root, run) =
            parent.start(&options.command, launch, policy, destination).map_err(Error::Start)?;
        let (interruption, exit, is_over, templates, performances) = Default::default();
        let folder = run.folder().to_owned();
        Ok(Self {
            audience,
            folder,
            interruption,
            parent,
            run,
            root,
            exit,
            is_over,
            templates,
            performances,
        })
    }

    /// Waits until one of `others` can be read, something else happens or `patience` is over.
    /// Returns which of them can.
    pub fn wait(&mut self, others: &[BorrowedFd], patience: Option<Duration>) -> Vec<bool> {
        let own = [self.parent.descriptor(), self.run.descriptor()];
        let own = &own[..if self.is_over { 1 } else { 2 }];
        let mut sources: Vec<_> = own
            .iter()
            .chain(others)
            .map(|&it| PollFd::from_borrowed_fd(it, PollFlags::IN))
            .collect();
        let _ = poll(&mut sources, patience.and_then(|it| Timespec::try_from(it).ok()).as_ref());
        let mut ready: Vec<_> = sources.iter().map(|it| !it.revents().is_empty()).collect();
        let others = ready.split_off(own.len());
        if ready.get(1) == Some(&true) {
            self.listen();
        } else if ready[0] {
            let happenings = self.parent.step();
            self.interruption = self.interruption.or(happenings.interruption());
            self.exit =
                self.exit.or(happenings.ended.iter().find(|it| it.0 == self.root).map(|it| it.1));
        }
        others
    }

    fn listen(&mut self) {
        match self.run.listen_with_channel() {
            (Notice::Greeting, Some(channel)) => match explore::receive(channel.as_fd()) {
                Ok(Some((Greeting::Template(log, mapped), _))) => {
                    self.templates.push_back(Template { log, mapped, channel })
                }
                Ok(Some((Greeting::Performed(log, outcome), _))) => {
                    self.performances.push((log, *outcome))
                }
                Ok(None) | Err(_) => {}
            },
            (Notice::Note(note), _) => self.audience.say(&note),
            (Notice::Stopped(reason), _) => {
                self.audience.say(&format!("recording stopped: {reason}"));
                self.is_over = true;
            }
            (Notice::Ongoing | Notice::Finished | Notice::Discarded, _) => self.is_over = true,
            _ => {}
        }
    }

    /// Waits for a test to reach its first thread, or for the command to end.
    pub fn next_template(&mut self) -> Option<Template> {
        while self.templates.is_empty() && self.exit.is_none() {
            self.wait(&[], None);
        }
        self.templates.pop_front()
    }

    /// Waits until the recording of a command that has ended is finished.
    pub fn finish(mut self) -> (Exit, Performances) {
        let exit = self.exit.expect("there are no more templates");
        self.run.end(exit);
        while !self.is_over {
            self.listen();
            self.templates.clear();
        }
        let _ = waitpid(Some(self.run.supervisor()), WaitOptions::empty());
        (exit, self.performances)
    }
}
