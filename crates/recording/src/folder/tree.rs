//! The processes of a recording, derived from its logs.

use super::{Outcome, Recording, Text};
use crate::process::{Exit, LogId, Origin};
use std::collections::BTreeMap;

/// One process, through all the programs that it ran.
#[derive(Clone, Debug)]
pub struct Process {
    /// Its id, which a later process may have too.
    pub pid: u32,
    /// The index of the process that started it, which is lower than its own.
    pub parent: Option<usize>,
    /// Its logs, in order. A vfork child that went straight to a native program has none.
    pub logs: Vec<LogId>,
    /// The path of its last program.
    pub program: Text,
    /// That program's arguments, as far as they are known.
    pub args: Vec<Text>,
    /// What became of it.
    pub fate: Fate,
}

/// What became of a process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It ended.
    Ended(Exit),
    /// Its last program ran natively, for this reason.
    Unrecorded(String),
    /// Recording it was given up, for this reason.
    Abandoned(String),
    /// The recording ends before it does.
    Unknown,
}

impl Recording {
    /// Its processes. The first is the recorded command's.
    pub fn processes(&self) -> Vec<Process> {
        let mut processes: Vec<Process> = Vec::new();
        let mut owners = BTreeMap::<LogId, usize>::new();
        let mut by_pid = BTreeMap::<u32, usize>::new();
        for (&id, log) in &self.logs {
            let begun = &log.begun;
            let (origin, is_exec) = match begun.origin {
                Origin::Command => (None, false),
                Origin::Fork { parent, .. } => (Some(parent), false),
                Origin::Exec { parent, .. } => (Some(parent), true),
            };
            // Where the parent's log was dropped, ids are all that there is to go by.
            let by_id = || {
                let itself = by_pid.get(&begun.pid).filter(|_| is_exec);
                itself.or(by_pid.get(&begun.parent_pid))
            };
            let parent = origin.and_then(|log| owners.get(&log).or_else(by_id)).copied();
            let fate = match log.ended.as_ref().map(|ended| &ended.outcome) {
                Some(Outcome::Exit(exit)) => Fate::Ended(*exit),
                Some(Outcome::Abandoned(reason)) => Fate::Abandoned(reason.clone()),
                Some(Outcome::Killed) => Fate::Ended(Exit::KILLED),
                // It stands only if no log follows: the process was then killed in mid-exec.
                Some(Outcome::Exec) if self.finished.is_some() && self.root.is_some() => {
                    Fate::Ended(Exit::KILLED)
                }
                Some(Outcome::Exec | Outcome::Cut) | None => Fate::Unknown,
            };
            let (pid, program, args) = (begun.pid, begun.program.clone(), begun.args.clone());
            let index = match parent.filter(|&parent| is_exec && processes[parent].pid == pid) {
                Some(same) => {
                    let process = &mut processes[same];
                    process.logs.push(id);
                    (process.program, process.args, process.fate) = (program, args, fate);
                    same
                }
                None => {
                    processes.push(Process { pid, parent, logs: vec![id], program, args, fate });
                    processes.len() - 1
                }
            };
            owners.insert(id, index);
            if matches!(log.ended.as_ref().map(|it| &it.outcome), Some(Outcome::Exit(_))) {
                by_pid.remove(&pid);
            } else {
                by_pid.insert(pid, index);
            }
        }
        if let (Some(exit), Some(Process { fate: fate @ (Fate::Ended(_) | Fate::Unknown), .. })) =
            (self.root, processes.first_mut())
        {
            *fate = Fate::Ended(exit);
        }
        for native in &self.unrecorded {
            let Some(&owner) = owners.get(&native.log) else { continue };
            let (pid, program) = (native.pid, native.program.clone());
            let (args, fate) = (Vec::new(), Fate::Unrecorded(native.reason.clone()));
            let process = &mut processes[owner];
            if process.pid == pid {
                (process.program, process.args, process.fate) = (program, args, fate);
            } else {
                let (parent, logs) = (Some(owner), Vec::new());
                processes.push(Process { pid, parent, logs, program, args, fate });
            }
        }
        processes
    }
}
