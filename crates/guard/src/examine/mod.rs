//! Finds in a window where a failure happened, the stacks there, and the input before it.

mod input;
mod stacks;

use crate::trigger::{Place, Trigger};
use input::{Reading, read_inputs};
use recording::folder::{Cause, Failure, Fate, Frame, Incident, Outcome, Reason, Recording};
use recording::moment::Moment;
use recording::process::{Exit, LogId};
use timeline::Launcher;

/// A process that died this many nanoseconds before the program did is taken for the cause.
const AFTERMATH: u64 = 1_000_000_000;
/// An unanswered request that came this long before a crash is taken for its cause.
const SUSPECT: u64 = 10_000_000_000;
/// How many frames tell a crash's kind.
const TELLING: usize = 8;
/// How many of the processes that go on are looked at for the one that hangs.
const MAX_LIVING: usize = 256;
const SIGKILL: Exit = Exit::Signal(9);

pub struct Findings {
    pub incident: Incident,
    /// The name of the program that failed.
    program: String,
    cause: Option<Cause>,
    reading: Option<Reading>,
}

impl Findings {
    /// Finds what the logs tell without a replay.
    pub fn new(recording: Option<&Recording>, trigger: &Trigger) -> Self {
        let &Trigger { reason, time, .. } = trigger;
        let incident = Incident {
            reason,
            why: trigger.why.clone(),
            time,
            moment: None,
            stacks: Vec::new(),
            input: None,
        };
        let mut findings = Self { incident, program: String::new(), cause: None, reading: None };
        recording.and_then(|recording| findings.locate(recording, trigger));
        findings
    }

    fn locate(&mut self, recording: &Recording, trigger: &Trigger) -> Option<()> {
        let (log, mut event) = match trigger.place {
            Place::Nowhere => return None,
            Place::Event(log, event) => (log, event),
            Place::Log(log) => (log, u64::MAX),
            Place::Busiest => (busiest(recording, trigger.time)?, u64::MAX),
            Place::End(since) => (first_to_die(recording, since, trigger.time)?, u64::MAX),
        };
        let found = recording.logs.get(&log)?;
        self.program = String::from_utf8_lossy(found.begun.program.file_name()).into();
        if trigger.reason.is_death() {
            let exit = death(recording, log).filter(|_| recording.has_end(log))?;
            let (_, Failure { moment, cause, .. }) = recording.examine(0, log, exit).ok()?;
            (event, self.cause) = (moment.event, Some(cause));
            if matches!(trigger.place, Place::End(_)) && Some(exit) != recording.root {
                let who = format!("process {}", found.begun.pid);
                let Trigger { reason, why, .. } = Trigger::death(&who, exit, false, trigger.place);
                (self.incident.reason, self.incident.why) =
                    (reason, format!("{why}, and then {}", trigger.why));
            }
        }
        let reading = read_inputs(recording, log, event)?;
        self.incident.moment = Some(Moment::at_event(log, reading.event));
        self.incident.input = reading.input.as_ref().map(|it| it.input.clone());
        self.reading = Some(reading);
        Some(())
    }

    /// The request that a crash is put down to, if the evidence is good: it was a client's, whole,
    /// recent and never answered.
    pub fn fatal_request(&self) -> Option<Vec<u8>> {
        let Reading { input, time, .. } =
            self.reading.as_ref().filter(|_| self.incident.reason == Reason::Crash)?;
        let last = input
            .as_ref()
            .filter(|it| !it.is_answered && time.saturating_sub(it.time) < SUSPECT)?;
        let is_whole = last.input.length == last.input.bytes.0.len() as u64;
        (is_whole && last.is_client).then(|| last.input.bytes.0.clone())
    }

    /// Replays to the failure. If that can't be done, the incident has no stacks.
    pub fn add_stacks(&mut self, recording: &Recording, launcher: &Launcher) {
        let Some(moment) = self.incident.moment else { return };
        let is_fault = matches!(self.cause, Some(Cause::Fault(_)));
        // The thread that hangs is most likely the one that has a request.
        let is_hang = matches!(self.incident.reason, Reason::Check | Reason::Watchdog);
        let busy = self
            .reading
            .as_ref()
            .and_then(|it| it.input.as_ref())
            .filter(|it| is_hang && !it.is_answered);
        let found = stacks::at(recording, launcher, moment, is_fault, busy.map(|it| it.thread));
        self.incident.stacks = found.unwrap_or_default();
    }

    /// What failures of one kind have in common.
    pub fn signature(&self, trigger: &Trigger) -> String {
        let frames = self.incident.stacks.first().map_or(&[][..], |stack| &stack.frames);
        let place = |frame: &Frame| {
            frame.module.as_ref().map_or("?".into(), |it| format!("{it}+{:x}", frame.offset))
        };
        // Without a stack, an instruction's place in its page is all that is the same in each run.
        let places =
            || match self.reading.as_ref().and_then(|it| it.rip).filter(|_| frames.is_empty()) {
                Some(rip) => format!("{:03x}", rip % 4096),
                None => frames.iter().take(TELLING).map(place).collect::<Vec<_>>().join(" "),
            };
        let detail = match (self.incident.reason, self.cause) {
            (Reason::Crash, Some(Cause::Fault(signal))) => {
                format!("signal {} {}", signal.number, places())
            }
            (Reason::Crash, Some(Cause::Exit(exit))) => {
                format!("status {} {}", exit.shell_status(), places())
            }
            // A thread that spins is found somewhere else each time, and any may be the last to be
            // stuck.
            (Reason::Check | Reason::Watchdog, _) => {
                culprit(frames).and_then(|it| it.function.clone()).unwrap_or_default()
            }
            (Reason::Deadlock, _) => {
                let mut all: Vec<_> = self
                    .incident
                    .stacks
                    .iter()
                    .filter_map(|it| culprit(&it.frames))
                    .map(place)
                    .collect();
                all.sort();
                all.dedup();
                all.join(" ")
            }
            _ => String::new(),
        };
        let own = || {
            format!("{} {} {detail}", self.incident.reason.name(), self.program).trim_end().into()
        };
        trigger.signature.clone().unwrap_or_else(own)
    }
}

/// The innermost frame that is not of the C library, through which every abort and wait goes.
pub fn culprit(frames: &[Frame]) -> Option<&Frame> {
    let is_runtime = |name: &String| {
        ["libc.so", "libc-", "libpthread", "ld-"].iter().any(|it| name.starts_with(it))
    };
    frames.iter().find(|frame| frame.module.as_ref().is_some_and(|name| !is_runtime(name)))
}

/// What a window that an earlier guard left is to be filed as, if anything.
pub fn leftover(recording: &Recording) -> Option<Trigger> {
    let trigger = match recording.root {
        None => Trigger::lost(),
        Some(Exit::Status(0)) => return None,
        Some(Exit::Signal(signal @ (1 | 2 | 3 | 15))) => Trigger::stopped(signal.into()),
        Some(exit) => Trigger::death("the program", exit, false, Place::End(0)),
    };
    Some(Trigger { time: recording.finished.unwrap_or(trigger.time), ..trigger })
}

fn death(recording: &Recording, log: LogId) -> Option<Exit> {
    match recording.logs.get(&log)?.ended.as_ref()?.outcome {
        Outcome::Exit(exit) => Some(exit),
        Outcome::Killed => Some(SIGKILL),
        _ => None,
    }
}

/// The log in which the end of the program began, which the guard saw at `time`.
fn first_to_die(recording: &Recording, since: u64, time: u64) -> Option<LogId> {
    let processes = recording.processes();
    let ended = |log: LogId| Some(recording.logs.get(&log)?.ended.as_ref()?.time);
    let dead = processes.iter().filter_map(|process| match process.fate {
        Fate::Ended(exit) if exit != Exit::Status(0) => Some((*process.logs.last()?, exit)),
        _ => None,
    });
    let lately = |&(log, _): &(LogId, Exit)| {
        ended(log).is_some_and(|it| it > since && it + AFTERMATH > time)
    };
    let dead: Vec<_> = dead.filter(lately).filter(|it| recording.has_end(it.0)).collect();
    let faults = dead.iter().filter_map(|&(log, exit)| recording.examine(0, log, exit).ok());
    let fault = faults.filter(|(_, it)| matches!(it.cause, Cause::Fault(_))).min_by_key(|it| it.0);
    // A shell passes its child's end on as its own status. What the guard then killed ended later.
    let passed_on = dead
        .iter()
        .filter(|it| recording.root.is_some_and(|root| root.shell_status() == it.1.shell_status()));
    let passed_on =
        passed_on.min_by_key(|it| (ended(it.0), std::cmp::Reverse(it.0))).map(|it| it.0);
    let root = processes.first().filter(|it| it.fate != Fate::Ended(Exit::Status(0)));
    let killed =
        root.filter(|_| recording.root == Some(SIGKILL)).and_then(|it| it.logs.last().copied());
    fault.map(|it| it.1.moment.log).or(killed).or(passed_on).or_else(|| root?.logs.last().copied())
}

/// Of the processes that were living at `time`, the one that got a request last, or else that ran
/// last.
fn busiest(recording: &Recording, time: u64) -> Option<LogId> {
    let living = recording.logs.iter().filter(|(_, log)| {
        log.ended.as_ref().is_none_or(|ended| ended.time >= time || ended.outcome == Outcome::Cut)
    });
    let readings = living
        .take(MAX_LIVING)
        .filter_map(|(&log, _)| Some((log, read_inputs(recording, log, u64::MAX)?)));
    let rank = |it: &Reading| {
        (it.input.as_ref().filter(|last| !last.is_answered).map(|last| last.time), it.time)
    };
    readings.max_by_key(|(_, reading)| rank(reading)).map(|(log, _)| log)
}
