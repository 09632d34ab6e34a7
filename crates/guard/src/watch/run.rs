//! One run of the program, from its start until its supervisor has finished with its window.

use super::alarms::Alarms;
use crate::clerk::Case;
use crate::folder::{Folder, Use};
use crate::trigger::{Place, Trigger};
use recording::event::FAULTS;
use recording::folder::Reason;
use recording::process::Exit;
use rustix::process::Pid;
use std::collections::VecDeque;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::time::Instant;
use supervisor::{Health, Run};

/// A held time is sent again when it has moved by this many nanoseconds.
const HOLD_STEP: u64 = 250_000_000;

pub struct Watched {
    pub run: Run,
    /// `None` once it has ended.
    pub root: Option<Pid>,
    pub window: PathBuf,
    pub began: Instant,
    /// Whether its supervisor is at work.
    pub is_recorded: bool,
    pub health: Health,
    pub alarms: Alarms,
    /// The copies of its window that are being made.
    pub copies: VecDeque<(PathBuf, Purpose)>,
    /// When the last was asked for that is to become an incident.
    pub last_case: u64,
    /// Whether a hang has been reported, and the program has not been well since.
    pub is_hanging: bool,
    /// Whether the guard has killed it.
    pub is_killed: bool,
    /// The failures that its last window is to be filed for.
    pub ending: Vec<Trigger>,
    held: Option<u64>,
    allowed: u64,
}

/// What a copy of the window is for.
pub enum Purpose {
    Case(Trigger),
    /// A `save`, on this connection.
    Save(OwnedFd),
}

impl Watched {
    pub fn new(root: Pid, run: Run, window: PathBuf, allowed: u64) -> Self {
        let (health, alarms, copies, last_case, is_hanging, is_killed, ending, held) =
            Default::default();
        let (root, began) = (Some(root), Instant::now());
        Self {
            run,
            root,
            window,
            began,
            is_recorded: true,
            health,
            alarms,
            copies,
            last_case,
            is_hanging,
            is_killed,
            ending,
            held,
            allowed,
        }
    }

    pub fn copy(&mut self, purpose: Purpose, folder: &Folder) {
        let is_case = matches!(purpose, Purpose::Case(_));
        let path = folder.new_recording(if is_case { Use::Case } else { Use::Save });
        if is_case {
            self.last_case = supervisor::host::now();
        }
        self.run.snapshot(&path);
        self.copies.push_back((path, purpose));
    }

    /// The supervisor is gone.
    pub fn abandon_copies(&mut self, folder: &Folder) {
        for (path, purpose) in self.copies.drain(..) {
            folder.delete(&path);
            if let Purpose::Case(trigger) = purpose {
                self.alarms.add(trigger);
            }
        }
    }

    /// Keeps the window before the time at which the program was last known to be `well`. It
    /// doesn't move on while a failure waits for its copy.
    pub fn hold(&mut self, well: Option<u64>) {
        let waiting =
            self.alarms.since().map(|since| self.held.map_or(since, |held| held.min(since)));
        let time = well.into_iter().chain(waiting).min();
        if self
            .held
            .zip(time)
            .map_or(self.held != time, |(old, new)| new < old || new - old > HOLD_STEP)
        {
            self.held = if self.run.hold(time) { time } else { self.held };
        }
    }

    pub fn allow(&mut self, room: u64) {
        if self.allowed != room && self.run.allow(room) {
            self.allowed = room;
        }
    }

    /// The program has ended. `stop` is the signal that it was asked to with, if it was.
    pub fn end(&mut self, exit: Exit, stop: Option<i32>, is_oom: bool) {
        self.root = None;
        self.run.end(exit);
        let mut waiting = self.alarms.take_all();
        let death = Trigger::death("the program", exit, is_oom, Place::End(self.last_case));
        let is_fault = matches!(exit, Exit::Signal(signal) if FAULTS.contains(&signal));
        if self.is_killed || self.is_hanging && matches!(exit, Exit::Signal(6 | 9)) {
            // SIGABRT and SIGKILL are what is done to a program that hangs, and the hang has been
            // reported.
        } else if let Some(signal) = stop.filter(|_| !is_fault) {
            waiting.push(Trigger::stopped(signal));
        } else if exit != Exit::Status(0) {
            waiting.retain(|trigger| !trigger.reason.is_death());
            waiting.push(death);
        }
        self.ending.extend(waiting);
    }

    /// The cases that it leaves, once its supervisor is done. Only the first of them gets the
    /// window.
    pub fn into_cases(mut self, folder: &Folder) -> Vec<Case> {
        self.abandon_copies(folder);
        self.ending.extend(self.alarms.take_all());
        self.ending.sort_by_key(|trigger| match trigger.reason {
            reason if reason.is_death() => 0,
            Reason::Stopped => 2,
            _ => 1,
        });
        let mut window = Some(self.window);
        // A line that a dying program prints is part of its death.
        let triggers = self.ending.into_iter().enumerate();
        let triggers = triggers.filter(|(index, it)| {
            *index == 0 || !matches!(it.reason, Reason::Stopped | Reason::Output)
        });
        let cases = triggers
            .map(|(_, trigger)| Case { trigger: Some(trigger), window: window.take() })
            .collect();
        window.inspect(|window| folder.delete(window));
        cases
    }
}
