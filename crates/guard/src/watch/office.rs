//! Has failures filed, one at a time, and then runs the user's command for each.

use crate::Options;
use crate::clerk::{Case, Clerk, Message};
use crate::folder::Folder;
use protocol::channel;
use recording::process::Exit;
use rustix::process::{Pid, Signal, kill_process_group};
use std::collections::VecDeque;
use std::ffi::OsStr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use supervisor::Parent;
use timeline::Launcher;

/// When more windows than this wait, a failure is only counted.
const MAX_WINDOWS: usize = 4;
/// When the user's command is killed.
const HOOK_PATIENCE: Duration = Duration::from_secs(600);
/// How many of those that have ended are remembered, since what they started may live on.
const REMEMBERED: usize = 16;

#[derive(Default)]
pub struct Office {
    cases: VecDeque<Case>,
    /// The clerk that is at work, and on what.
    clerk: Option<(Pid, Case)>,
    channel: Option<OwnedFd>,
    /// The requests that the current crash may be put down to, and the last one.
    suspects: [Vec<Vec<u8>>; 2],
    filed: VecDeque<PathBuf>,
    hook: Option<(Pid, Instant)>,
    past_hooks: VecDeque<Pid>,
}

impl Office {
    pub fn add(&mut self, mut case: Case, folder: &Folder) {
        let is_crowded = self.windows() >= MAX_WINDOWS;
        if let Some(trigger) = &case.trigger
            && (is_crowded || case.window.is_none())
        {
            case.window.take().inspect(|window| folder.delete(window));
            let mut waiting = self.cases.iter_mut().filter_map(|case| case.trigger.as_mut());
            if let Some(like) = waiting.rfind(|waiting| waiting.is_like(trigger)) {
                like.times += trigger.times;
                return;
            }
        }
        self.cases.push_back(case);
    }

    /// How many windows are waiting, or being filed.
    pub fn windows(&self) -> usize {
        let filing = self.clerk.as_ref().is_some_and(|(_, case)| case.window.is_some());
        self.cases.iter().filter(|case| case.window.is_some()).count() + usize::from(filing)
    }

    pub fn is_idle(&self) -> bool {
        self.cases.is_empty()
            && self.filed.is_empty()
            && self.helpers_now().next().is_none()
            && self.channel.is_none()
    }

    fn helpers_now(&self) -> impl Iterator<Item = Pid> {
        self.clerk.iter().map(|clerk| clerk.0).chain(self.hook.map(|hook| hook.0))
    }

    pub fn helpers(&self) -> impl Iterator<Item = Pid> {
        self.helpers_now().chain(self.past_hooks.iter().copied())
    }

    /// It can be read when [`Self::hear`] is due.
    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.channel.as_ref().map(AsFd::as_fd)
    }

    /// Starts what can be started. What can't is tried again at the next step.
    pub fn step(
        &mut self,
        parent: &Parent,
        folder: &Folder,
        options: &Options,
        launcher: &Launcher,
    ) {
        if self.clerk.is_none()
            && self.channel.is_none()
            && let Some(case) = self.cases.front()
            && let Ok((ours, theirs)) = channel::pair()
            && let Ok(pid) =
                parent.spawn(&[theirs.as_fd(), folder.lock(), launcher.descriptor()], || {
                    let _ = rustix::thread::set_name(c"backspin-clerk");
                    let tell = &|message| _ = channel::send(theirs.as_fd(), &message, &[]);
                    Clerk { folder, options, launcher, tell }.file(case.clone());
                })
        {
            (self.clerk, self.channel) =
                (self.cases.pop_front().map(|case| (pid, case)), Some(ours));
        }
        match (self.hook, &options.on_incident, self.filed.front()) {
            (Some((pid, began)), ..) if began.elapsed() > HOOK_PATIENCE => {
                _ = kill_process_group(pid, Signal::KILL)
            }
            (None, Some(command), Some(incident)) => {
                if let Ok(pid) = parent.spawn(&[], || run_hook(command, incident)) {
                    self.hook = Some((pid, Instant::now()));
                    self.filed.pop_front();
                }
            }
            (_, None, _) => self.filed.clear(),
            _ => {}
        }
    }

    /// Returns a request that has killed the program, once that is clear: it was the only suspect,
    /// or the only one of two crashes in a row.
    pub fn hear(&mut self, folder: &Folder) -> Option<Vec<u8>> {
        match channel::receive(self.descriptor()?) {
            Ok(Some((Message::Suspect(request, more), _))) => {
                self.suspects[0].push(request);
                if more == 0 {
                    return self.convict();
                }
            }
            Ok(Some((Message::Filed(name), _))) => {
                self.filed.push_back(folder.incidents().join(name))
            }
            Ok(None) | Err(_) => self.channel = None,
        }
        None
    }

    fn convict(&mut self) -> Option<Vec<u8>> {
        let [mut now, before] = std::mem::take(&mut self.suspects);
        if now.len() > 1 && now.iter().any(|it| before.contains(it)) {
            now.retain(|it| before.contains(it));
        }
        if now.len() == 1 {
            return now.pop();
        }
        self.suspects[1] = now;
        None
    }

    /// A child has ended. Says whether it was the clerk.
    pub fn ended(&mut self, pid: Pid, exit: Exit, folder: &Folder, say: fn(&str)) -> bool {
        let complain = |who: &str| {
            if exit != Exit::Status(0) {
                say(&format!("{who} exited with {}", exit.shell_status()));
            }
        };
        if self.hook.take_if(|hook| hook.0 == pid).is_some() {
            complain("the command for incidents");
            self.past_hooks.truncate(REMEMBERED - 1);
            self.past_hooks.push_front(pid);
        }
        let Some((_, case)) = self.clerk.take_if(|clerk| clerk.0 == pid) else { return false };
        complain("the process that stores incidents");
        if let Some(window) = case.window.filter(|window| window.exists()) {
            folder.delete(&window);
            self.cases.extend(case.trigger.map(|it| Case { trigger: Some(it), window: None }));
        }
        true
    }
}

/// The path is put after the command, unless that asks for it itself.
fn run_hook(command: &OsStr, incident: &Path) {
    const VARIABLE: &str = "BACKSPIN_INCIDENT";
    let mentions =
        |word: &str| command.as_bytes().windows(word.len()).any(|it| it == word.as_bytes());
    let mut script = OsStr::from_bytes(command.as_bytes().trim_ascii_end()).to_owned();
    if !["$1", "${1", "$@", VARIABLE].into_iter().any(mentions) {
        script.push(" \"$1\"");
    }
    let _ = rustix::stdio::dup2_stdout(rustix::stdio::stderr());
    let _ = Command::new("/bin/sh")
        .arg("-c")
        .arg(script)
        .arg("sh")
        .arg(incident)
        .env(VARIABLE, incident)
        .exec();
    std::process::exit(127);
}
