//! Records a command again and again, until a run fails or hangs.

use super::{Job, Launch, Parent, Recorded, Run};
use crate::link::Notice;
use crate::{Error, Policy, family, sys};
use recording::folder::{self, Home};
use recording::process::Exit;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, SeekFrom, fstat, seek};
use rustix::process::{Pid, WaitOptions, waitpid};
use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

/// How long a run that hangs has to end after SIGABRT, which its log shows the place of, before
/// SIGKILL.
const GRACE: Duration = Duration::from_secs(2);

/// How often, and for how long.
#[derive(Clone, Copy)]
pub struct Limits {
    /// The most runs.
    pub runs: Option<u64>,
    /// After how long a run is taken to hang.
    pub timeout: Option<Duration>,
    /// Whether the last run is kept even if it passed.
    pub keeps_last: bool,
}

/// The last run.
#[derive(Debug)]
pub struct Repeated {
    /// How it went. It has no folder unless it was kept.
    pub recorded: Recorded,
    /// Its number, from 1.
    pub runs: u64,
    /// Whether it was ended for taking too long.
    pub has_hung: bool,
}

/// Records `job` until it fails, hangs or is interrupted, and deletes the runs that did neither of
/// the first two. The calling process must have one thread.
pub fn repeat(
    job: Job,
    limits: Limits,
    home: Option<&Home>,
    tell: &mut dyn FnMut(&str),
) -> Result<Repeated, Error> {
    let Job { command, destination, engine, policy } = job;
    let strangers: Vec<_> = family::members(&[]).iter().map(|it| it.pid).collect();
    let (mut parent, mut told) = (Parent::new(engine)?, Vec::new());
    let input = seek(rustix::stdio::stdin(), SeekFrom::Current(0));
    let mut tell_once = |note: String| {
        if !told.contains(&note) {
            tell(&note);
            told.push(note);
        }
    };
    for runs in 1.. {
        let _ = input.and_then(|offset| seek(rustix::stdio::stdin(), SeekFrom::Start(offset)));
        let policy = Policy { is_unlisted: true, ..policy.clone() };
        let (root, run) = parent.start(&command, Launch::default(), policy, destination.clone())?;
        let mut watch = Watch {
            parent: &mut parent,
            run,
            strangers: &strangers,
            last: None,
            is_interrupted: false,
            has_hung: false,
        };
        let exit = watch.follow(root, limits.timeout, &mut tell_once);
        let Watch { run, last, is_interrupted, has_hung, .. } = watch;
        let is_interrupted = is_interrupted || is_unread(exit);
        let is_last = is_interrupted || limits.runs.is_some_and(|most| runs >= most);
        let has_failed = has_hung || exit != Exit::Status(0) && !is_interrupted;
        if has_failed && runs > 1 && is_pipe(rustix::stdio::stdin()) {
            tell_once(
                "standard input is a pipe, so this run got only what the earlier ones left of it"
                    .into(),
            );
        }
        let mut folder =
            Some(run.folder().to_owned()).filter(|_| !matches!(last, Some(Notice::Discarded)));
        if let Some(passed) = folder.take_if(|_| !(has_failed || is_last && limits.keeps_last)) {
            folder::remove(&passed).map_err(Error::Recording)?;
        }
        if has_failed || is_last {
            home.zip(folder.as_ref())
                .into_iter()
                .for_each(|(home, folder)| home.set_latest(folder));
            home.into_iter().for_each(Home::sweep);
            return Ok(Repeated {
                recorded: Recorded { exit, folder, ongoing: false },
                runs,
                has_hung,
            });
        }
    }
    unreachable!("there is no last number")
}

fn is_pipe(file: BorrowedFd) -> bool {
    fstat(file).is_ok_and(|it| FileType::from_raw_mode(it.st_mode) == FileType::Fifo)
}

/// Whether a run ended so because nobody reads our output any more, as after `| head`.
fn is_unread(exit: Exit) -> bool {
    let mut output = [PollFd::from_borrowed_fd(rustix::stdio::stdout(), PollFlags::OUT)];
    let _ = poll(&mut output, Some(&Timespec::default()));
    exit != Exit::Status(0) && output[0].revents().contains(PollFlags::ERR)
}

struct Watch<'a> {
    parent: &'a mut Parent,
    run: Run,
    /// The children that we had before, which are not the command's.
    strangers: &'a [Pid],
    /// The supervisor's last notice.
    last: Option<Notice>,
    is_interrupted: bool,
    has_hung: bool,
}

impl Watch<'_> {
    /// Returns once the run has ended and its recording is finished.
    fn follow(
        &mut self,
        root: Pid,
        timeout: Option<Duration>,
        tell: &mut dyn FnMut(String),
    ) -> Exit {
        let mut deadline = timeout.map(|timeout| Instant::now() + timeout);
        let exit = loop {
            let sources = [self.parent.descriptor(), self.run.descriptor()];
            let mut sources = sources.map(|source| PollFd::from_borrowed_fd(source, PollFlags::IN));
            let left = deadline.and_then(|it| {
                Timespec::try_from(it.saturating_duration_since(Instant::now())).ok()
            });
            let _ = poll(&mut sources[..if self.last.is_none() { 2 } else { 1 }], left.as_ref());
            if !sources[1].revents().is_empty() {
                self.listen(tell);
            }
            let happenings = self.parent.step();
            self.is_interrupted |= happenings.interruption().is_some();
            if let Some(&(_, exit)) = happenings.ended.iter().find(|ended| ended.0 == root) {
                break exit;
            } else if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                self.signal(Some(root), if self.has_hung { libc::SIGKILL } else { libc::SIGABRT });
                (self.has_hung, deadline) = (true, Some(Instant::now() + GRACE));
            }
        };
        self.run.end(exit);
        while self.last.is_none() {
            self.listen(tell);
        }
        let _ = waitpid(Some(self.run.supervisor()), WaitOptions::empty());
        if self.has_hung {
            self.signal(None, libc::SIGKILL);
        }
        exit
    }

    fn listen(&mut self, tell: &mut dyn FnMut(String)) {
        match self.run.listen() {
            Notice::Note(note) => tell(note),
            last
            @ (Notice::Stopped(_) | Notice::Ongoing | Notice::Finished | Notice::Discarded) => {
                if let Notice::Stopped(reason) = &last {
                    tell(format!("recording stopped: {reason}"));
                }
                self.last = Some(last);
            }
            _ => {}
        }
    }

    /// Signals all of the run. The youngest process is likeliest to be what the others wait for,
    /// and is to be the recording's failure, so it goes first.
    fn signal(&self, root: Option<Pid>, signal: i32) {
        const HEAD_START: Duration = Duration::from_millis(50);
        let helpers = [self.run.supervisor()].into_iter().chain(self.parent.witness());
        let mut members =
            family::members(&helpers.chain(self.strangers.iter().copied()).collect::<Vec<_>>());
        members.retain(|member| !member.is_copy);
        members.sort_by_key(|member| std::cmp::Reverse((member.started, member.pid.as_raw_pid())));
        let unseen = root.filter(|_| members.is_empty());
        for (index, pid) in members.iter().map(|member| member.pid).chain(unseen).enumerate() {
            if index == 1 && signal != libc::SIGKILL {
                std::thread::sleep(HEAD_START);
            }
            sys::kill(pid, signal);
        }
    }
}
