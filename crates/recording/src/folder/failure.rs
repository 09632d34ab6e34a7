//! Finds where a recorded run began to go wrong, from its logs alone.
//!
//! Faults and aborts come first, earliest first. Without one, a command that failed is followed
//! down through children that failed just before their parents, as from `make` to the compiler.
//! Output isn't stored, so a panic or an exception that ends in a plain exit is seen only as that.

use super::{Fate, Process, Recording, Result};
use crate::event::{Entry, FAULTS, HANDLER_EVENTS, Kind, Signal};
use crate::moment::Moment;
use crate::process::{Exit, LogId};
use std::collections::BTreeMap;

/// How a writer is told that its reader has had enough, which is no failure of a child.
const SIGPIPE: u8 = 13;

/// A process that ended badly.
#[derive(Clone, Copy, Debug)]
pub struct Failure {
    /// Its index among [`Recording::processes`].
    pub process: usize,
    /// Where it happened.
    pub moment: Moment,
    /// What happened.
    pub cause: Cause,
}

/// What went wrong.
#[derive(Clone, Copy, Debug)]
pub enum Cause {
    /// A fault or an abort, whether it killed the process or a handler then did.
    Fault(Signal),
    /// Nothing more is known than how the process ended.
    Exit(Exit),
    /// A guard took it for one, though the process did not end: see [`Recording::incident`].
    Noticed,
}

impl Recording {
    /// The failure, if there was one, and the other candidates in the order that they happened.
    pub fn failures(&self, processes: &[Process]) -> Result<(Option<Failure>, Vec<Failure>)> {
        let mut found = Vec::new();
        for (index, process) in processes.iter().enumerate() {
            if let (Fate::Ended(exit), Some(&log)) = (&process.fate, process.logs.last())
                && *exit != Exit::Status(0)
                && self.has_end(log)
                && (*exit != Exit::Signal(SIGPIPE) || index == 0)
            {
                found.push(self.examine(index, log, *exit)?);
            }
        }
        found.sort_by_key(|&(sequence, _)| sequence);
        let mut found: Vec<_> = found.into_iter().map(|(_, failure)| failure).collect();
        if let Some(incident) = &self.incident {
            let first = incident.moment.and_then(|moment| {
                let process = processes.iter().position(|it| it.logs.contains(&moment.log))?;
                Some(match found.iter().position(|failure| failure.moment == moment) {
                    Some(known) if incident.reason.is_death() => found.remove(known),
                    _ => Failure { process, moment, cause: Cause::Noticed },
                })
            });
            return Ok((first, found));
        }
        let fault = found.iter().position(|failure| matches!(failure.cause, Cause::Fault(_)));
        let first = fault.or_else(|| self.follow_exits(processes, &found));
        Ok((first.map(|first| found.remove(first)), found))
    }

    /// The failure of a process whose last log is `log`, with its sequence number.
    pub fn examine(&self, process: usize, log: LogId, exit: Exit) -> Result<(u64, Failure)> {
        let mut events = self.last_events(log, HANDLER_EVENTS);
        // A process may have been killed with no event since its checkpoint.
        let mut last = (self.stretches(log).last().map_or(0, |it| self.first_event(it)), 0);
        let mut fault: Option<(u64, u64, Signal)> = None;
        let mut visit = |number: u64, entry: Entry| {
            let Entry::Event(event) = entry else { return };
            last = (number, event.sequence);
            if let Kind::Signal(_, signal) = event.kind
                && FAULTS.contains(&signal.number)
            {
                // A handler that raises a signal, or lets the fault recur, only passes it on.
                let passes_on = fault.is_some_and(|(at, _, first)| {
                    let recurs = (first.number, first.address) == (signal.number, signal.address);
                    number - at <= HANDLER_EVENTS && (signal.code <= 0 || (signal.fatal && recurs))
                });
                if !passes_on {
                    fault = Some((number, event.sequence, signal));
                }
            }
        };
        while events.next(&mut visit)?.is_some() {}
        let (event, sequence, cause) = match fault {
            Some((at, sequence, signal)) if last.0 - at <= HANDLER_EVENTS => {
                (at, sequence, Cause::Fault(signal))
            }
            _ => (last.0, last.1, Cause::Exit(exit)),
        };
        Ok((sequence, Failure { process, moment: Moment::at_event(log, event), cause }))
    }

    /// The index in `found` of the deepest process whose bad exit led to the command's.
    fn follow_exits(&self, processes: &[Process], found: &[Failure]) -> Option<usize> {
        let failed: BTreeMap<_, _> =
            found.iter().zip(0..).map(|(it, at)| (it.process, at)).collect();
        let ended =
            |process: &Process| Some(self.logs.get(process.logs.last()?)?.ended.as_ref()?.time);
        // Where nothing is left of a command that failed, the first process that is left stands in.
        let has_history = |it: &Process| it.logs.iter().any(|&log| !self.stretches(log).is_empty());
        let first = match processes.first()?.fate {
            Fate::Ended(Exit::Status(0)) => 0,
            _ => processes.iter().position(has_history)?,
        };
        let mut current = *failed.get(&first)?;
        // For each process, the last of its children to end before it did, and when.
        let mut last_children = BTreeMap::new();
        for (child, process) in processes.iter().enumerate() {
            if let (Some(parent), Some(time)) = (process.parent, ended(process))
                && Some(time) <= ended(&processes[parent])
            {
                let last = last_children.entry(parent).or_insert((time, child));
                *last = (time, child).max(*last);
            }
        }
        // A process that a signal killed didn't choose to end, whatever its children did.
        while let Failure { process: parent, cause: Cause::Exit(Exit::Status(_)), .. } =
            found[current]
        {
            match last_children.get(&parent).and_then(|(_, child)| failed.get(child)) {
                Some(&child) => current = child,
                None => break,
            }
        }
        Some(current)
    }
}
