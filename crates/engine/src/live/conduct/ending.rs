//! The end of a trial or a performance, and processes that leave one.

use super::{Conductor, Stage, conductor, turns};
use crate::live::calls;
use crate::live::host::kernel;
use crate::live::space::{Space, Turn};
use crate::live::task::{self, Task, Tenure};
use crate::process;
use alloc::vec::Vec;
use core::mem::take;
use hazards::Role;
use linux_raw_sys::general::{__NR_dup2, __NR_kill, SIGKILL};
use machine::{Lesson, Probes};
use protocol::explore::{self, End, Greeting, Marked, Outcome};
use protocol::live::HANDOFF_SLOT;
use recording::process::Exit;
use rustix::fd::AsRawFd;
use rustix::fs::{Mode, OFlags, open};

/// What a trial leaves for its lane: what it had to translate and to decode, and its outcome.
pub type Legacy = (Vec<Lesson>, Vec<u64>, Outcome);

impl Conductor {
    fn outcome(&mut self, end: End) -> Outcome {
        let races = self.points.observer.detector.races.iter();
        let sites = races.flat_map(|race| [race.earlier.rip, race.later.rip]);
        let sites = sites.filter(|&site| self.points.role(site) == Role::Program).collect();
        let players = &self.cast.players;
        Outcome {
            script: take(&mut self.cast.script),
            steps: take(&mut self.cast.steps),
            calls: take(&mut self.calls),
            parents: players.iter().map(|player| player.parent).collect(),
            sites,
            watched: (self.points.watched, self.points.observer.detects),
            has_children: self.company.has_forked || end == End::Exec,
            leaves_files: self.litter.stays(),
            end,
            injected: take(&mut self.mishaps.injected),
            marks: take(&mut self.marks),
            tids: players.iter().map(|player| player.thread.tid.get()).collect(),
        }
    }
}

/// Tells whoever waits for the run that it is over.
fn report(task: &Task, space: &mut Space, end: End) {
    let (lessons, ours) = (space.machine.take_lessons(), conductor(space));
    let outcome = ours.outcome(end);
    match ours.stage {
        Stage::Prelude => {}
        Stage::Trial => {
            let legacy: Legacy = (lessons, take(&mut ours.points.decoded), outcome);
            let _ = explore::store(task.process.borrow().hidden.get(HANDOFF_SLOT), &legacy);
        }
        Stage::Performance => {
            let greeting = Greeting::Performed(space.log.position().0, outcome.into());
            super::template::greet(space, &greeting);
        }
    }
}

/// The process of `task` is about to end. A trial ends here, so that it dumps no core.
pub fn leave(task: &Task, space: &mut Space, exit: Exit) {
    if let Some(thread) = task.player.filter(|_| space.conductor.is_some()) {
        let event = space.log.position().1;
        conductor(space).cast.player(thread).event = event;
        conductor(space).mark(thread, Marked::End);
        conclude(task, space, End::Ended(exit));
    }
}

fn conclude(task: &Task, space: &mut Space, end: End) {
    report(task, space, end);
    let ours = space.conductor.take().expect("it has just reported");
    if ours.stage != Stage::Performance {
        ours.litter.clear_away();
        process::exit(0);
    }
}

/// Ends a run that the program would have gone on with.
pub fn end(task: &Task, turn: &mut Turn, end: End) -> ! {
    turns::mark(task, turn, Marked::End);
    kill(task, turn, end)
}

/// The same, where the log has every thread's place already.
pub fn end_where_logged(task: &Task, turn: &mut Turn, end: End) -> ! {
    let ours = conductor(turn);
    let last = ours.cast.all().max_by_key(|(_, player)| player.event).map(|(thread, _)| thread);
    last.into_iter().for_each(|thread| ours.mark(thread, Marked::End));
    kill(task, turn, end)
}

fn kill(task: &Task, turn: &mut Turn, end: End) -> ! {
    conclude(task, turn, end);
    die(task, turn)
}

/// Ends the process as SIGKILL would, but with its log whole.
pub fn die(task: &Task, turn: &mut Turn) -> ! {
    calls::leave_as_owner(task, turn, Exit::KILLED);
    loop {
        kernel::call(__NR_kill, &[task::pid().into(), SIGKILL.into()]);
    }
}

/// `task` is about to execute another program, if it can.
pub fn before_exec(task: &Task, space: &mut Space) {
    if space.conductor.is_some() {
        silence(task, space);
        if task.process.borrow().tenure == Tenure::Owner {
            report(task, space, End::Exec);
        }
    }
}

/// `task` is all that there is of a new process, which is not explored.
pub fn forked(task: &mut Task, space: &mut Space) {
    if space.conductor.is_some() {
        silence(task, space);
        (task.player, space.conductor) = (None, None);
        space.machine.set_probes(Probes::default());
    }
}

/// Keeps a trial's output from the user where the engine can't.
pub fn silence(task: &Task, space: &mut Space) {
    let is_trial = conductor(space).stage == Stage::Trial;
    let null =
        is_trial.then(|| open(c"/dev/null", OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty()));
    let Some(Ok(null)) = null else { return };
    for &(fd, _) in &task.process.borrow().streams.descriptors {
        kernel::call(__NR_dup2, &[null.as_raw_fd(), fd].map(|fd| fd.cast_unsigned().into()));
    }
}
