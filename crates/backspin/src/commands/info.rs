//! `info`.

use super::incident;
use crate::args::{Format, Selection, Source};
use crate::error::{Error, Status};
use crate::streams::Report;
use crate::{select, show};
use recording::folder::{
    Cause, Checkpoint, Failure, Fate, Process, Recording, Sizes, State, Stretch,
};
use recording::moment::Moment;
use serde_json::{Value, json};
use std::time::Duration;

/// How many other candidates for the failure are printed. JSON has them all.
const MAX_CANDIDATES: usize = 10;
/// Deeper processes are indented no further.
const MAX_DEPTH: usize = 32;

struct Info {
    recording: Recording,
    processes: Vec<Process>,
    /// The processes to list, with their depths in the tree.
    listed: Vec<(usize, usize)>,
    failure: Option<Failure>,
    candidates: Vec<Failure>,
    sizes: Sizes,
}

pub fn info(source: &Source, selection: &Selection, format: Format) -> Status {
    let recording = select::open(source)?;
    let sizes = recording.check_lengths()?;
    let processes = recording.processes();
    let listed = match &selection.process {
        Some(name) => vec![(select::process(&recording, &processes, name)?, 0)],
        None => depth_first(&processes),
    };
    let (failure, candidates) = recording.failures(&processes)?;
    let info = Info { recording, processes, listed, failure, candidates, sizes };
    let mut report = Report::new();
    if format.json { report.json(&info.json()) } else { info.print(&mut report) }?;
    report.finish().map(|()| 0)
}

fn depth_first(processes: &[Process]) -> Vec<(usize, usize)> {
    let mut children = vec![Vec::new(); processes.len()];
    let mut stack = Vec::new();
    for (index, process) in processes.iter().enumerate().rev() {
        match process.parent {
            Some(parent) => children[parent].push(index),
            None => stack.push((index, 0)),
        }
    }
    let mut order = Vec::new();
    while let Some((index, depth)) = stack.pop() {
        order.push((index, depth));
        stack.extend(children[index].iter().map(|&child| (child, depth + 1)));
    }
    order
}

impl Info {
    fn print(&self, report: &mut Report) -> Result<(), Error> {
        let Self { recording, processes, .. } = self;
        let header = &recording.header;
        let mut field = |name: &str, value: String| report.line(&format!("{name:<11}{value}"));
        field("recording", recording.folder().display().to_string())?;
        field("command", show::command(&header.command))?;
        field("directory", show::word(&header.cwd))?;
        field("started", show::time(header.time))?;
        if let Some(duration) = self.duration() {
            field("lasted", format!("{:.3} s", duration.as_secs_f64()))?;
        }
        let no_end =
            if recording.state == State::Finished { "none in the recording" } else { "unknown" };
        field("outcome", show::root_exit(recording, processes).map_or(no_end.into(), show::exit))?;
        recording
            .incident
            .iter()
            .flat_map(incident::fields)
            .try_for_each(|(name, value)| field(name, value))?;
        match (recording.state, &recording.stopped) {
            (State::Finished, _) => {}
            (State::InProgress, _) => field("state", "still being recorded".into())?,
            (State::Unfinished, None) => field("state", "unfinished".into())?,
            (State::Unfinished, Some(reason)) => field("state", format!("unfinished: {reason}"))?,
        }
        if let Some(failure) = &self.failure {
            field("failure", self.describe(failure))?;
        }
        for candidate in self.candidates.iter().take(MAX_CANDIDATES) {
            field("candidate", self.describe(candidate))?;
        }
        if self.candidates.len() > MAX_CANDIDATES {
            field("", format!("and {} more", self.candidates.len() - MAX_CANDIDATES))?;
        }
        field("machine", format!("Linux {}, {}", header.kernel, header.cpu.brand))?;
        let logs = show::count(recording.logs.len() as u64, "log", "logs");
        let files = show::count(recording.files.len() as u64, "stored file", "stored files");
        let mut size = format!(
            "{} in {logs}, {} in {files}",
            show::size(self.sizes.logs),
            show::size(self.sizes.files)
        );
        if let count @ 1.. = self.checkpoints().count() as u64 {
            let count = show::count(count, "checkpoint", "checkpoints");
            size += &format!(", {} in {count}", show::size(self.sizes.checkpoints));
        }
        field("size", size)?;
        for (index, stretch) in self.stretches().iter().enumerate() {
            let start = Moment::at_event(stretch.log, recording.first_event(stretch));
            let what = if stretch.segments.is_empty() { "only the checkpoint at" } else { "from" };
            let (name, time) = (
                if index == 0 { "history" } else { "" },
                show::exact_time(recording.first_time(stretch)),
            );
            field(name, format!("{what} {start}, {time}"))?;
        }
        for (note, number) in recording.annotations.iter().zip(1..) {
            field(&format!("note {number}"), format!("{}  {}", note.moment, note.text))?;
        }
        recording.notes.iter().try_for_each(|note| field("note", note.clone()))?;

        report.line("")?;
        report.line(&format!("{:>9}  PROCESS", "PID"))?;
        self.listed.iter().try_for_each(|&(index, depth)| {
            let process = &processes[index];
            let (what, fate) = (show::process(process), show::fate(&process.fate));
            let indent = 2 * depth.min(MAX_DEPTH);
            report.line(&format!("{:>9}  {:indent$}{what}  ({fate})", process.pid, ""))
        })
    }

    fn checkpoints(&self) -> impl Iterator<Item = &Checkpoint> {
        self.recording.logs.values().flat_map(|log| log.checkpoints.values())
    }

    /// What there is of the process that failed or is listed first, unless that is all.
    fn stretches(&self) -> Vec<Stretch> {
        let index = self.failure.map(|it| it.process).filter(|_| self.listed.len() > 1);
        let process =
            index.or(self.listed.first().map(|it| it.0)).map(|index| &self.processes[index]);
        let logs = process.into_iter().flat_map(|process| &process.logs);
        let stretches: Vec<_> = logs.flat_map(|&log| self.recording.stretches(log)).collect();
        if stretches.iter().all(|it| it.segments.start == 0) { Vec::new() } else { stretches }
    }

    fn duration(&self) -> Option<Duration> {
        Some(Duration::from_nanos(
            self.recording.finished?.checked_sub(self.recording.header.time)?,
        ))
    }

    fn describe(&self, failure: &Failure) -> String {
        let process = &self.processes[failure.process];
        let (moment, pid, what) = (failure.moment, process.pid, show::process(process));
        format!("{} at {moment}, in process {pid}: {what}", cause(failure.cause))
    }

    fn json(&self) -> Value {
        let Self { recording, processes, .. } = self;
        let header = &recording.header;
        let failure = |failure: &Failure| {
            let process = &processes[failure.process];
            json!({
                "moment": failure.moment.to_string(),
                "pid": process.pid,
                "program": process.program.lossy(),
                "cause": cause(failure.cause),
            })
        };
        let checkpoint = |it: &Checkpoint| {
            json!({
                "moment": Moment::at_event(it.log, it.event),
                "time": show::exact_time(it.time),
                "bytes": it.added,
                "pause_seconds": show::seconds(it.pause),
                "has_log": recording.logs[&it.log].segments.contains_key(&it.segment),
            })
        };
        let files = recording.files.values();
        let files = files.map(|(bytes, path)| json!({ "path": path.lossy(), "bytes": bytes }));
        let listed = self.listed.iter().map(|&(index, _)| self.process_json(&processes[index]));
        let object = json!({
            "recording": recording.folder().to_string_lossy(),
            "command": show::words_json(&header.command),
            "cwd": header.cwd.lossy(),
            "started": show::exact_time(header.time),
            "seconds": self.duration().map(|duration| duration.as_secs_f64()),
            "state": show::state(recording.state),
            "stopped": recording.stopped,
            "kernel": header.kernel,
            "cpu": header.cpu,
            "failure": self.failure.as_ref().map(failure),
            "candidates": self.candidates.iter().map(failure).collect::<Value>(),
            "processes": listed.collect::<Value>(),
            "log_bytes": self.sizes.logs,
            "file_bytes": self.sizes.files,
            "checkpoint_bytes": self.sizes.checkpoints,
            "checkpoints": self.checkpoints().map(checkpoint).collect::<Value>(),
            "incident": recording.incident.as_ref().map(incident::json),
            "files": files.collect::<Value>(),
            "notes": recording.notes,
            "annotations": recording.annotations,
        });
        show::with_exit(object, show::root_exit(recording, processes))
    }

    fn process_json(&self, process: &Process) -> Value {
        let (exit, reason) = match &process.fate {
            Fate::Ended(exit) => (Some(*exit), None),
            Fate::Unrecorded(reason) | Fate::Abandoned(reason) => (None, Some(reason)),
            Fate::Unknown => (None, None),
        };
        let object = json!({
            "pid": process.pid,
            "parent": process.parent.map(|parent| self.processes[parent].pid),
            "program": process.program.lossy(),
            "args": show::words_json(&process.args),
            "logs": process.logs,
            "outcome": show::fate(&process.fate),
            "recorded": reason.is_none(),
            "reason": reason,
        });
        show::with_exit(object, exit)
    }
}

fn cause(cause: Cause) -> String {
    match cause {
        Cause::Exit(exit) => show::exit(exit),
        Cause::Noticed => "the incident".into(),
        Cause::Fault(signal) if signal.code <= 0 => show::signal(signal.number),
        Cause::Fault(signal) => {
            format!("{} (address {:#x})", show::signal(signal.number), signal.address)
        }
    }
}
