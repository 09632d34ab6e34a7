//! `events --perfetto`: the timeline in Chrome's JSON trace format, which Perfetto reads.
//!
//! Slices of one thread must not overlap there, so times are whole microseconds and never rounded
//! by the reader.

use super::events::{Lines, mnemonic};
use crate::args::{Selection, Source};
use crate::error::{Error, Kind, Status};
use crate::{select, show};
use inspect::lanes::{self, Doing, Item};
use recording::event;
use recording::folder::{Failure, Process, Recording};
use recording::moment::Moment;
use recording::process::LogId;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::ops::{ControlFlow, Range};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

pub fn perfetto(source: &Source, selection: &Selection, path: &Path) -> Status {
    let recording = select::open(source)?;
    let processes = recording.processes();
    let only = selection.process.as_ref().map(|it| select::process(&recording, &processes, it));
    let chosen = only.transpose()?.map_or(&processes[..], |index| &processes[index..=index]);
    let failure = recording.failures(&processes)?.0;
    // It holds what the program read and wrote, as the recording does.
    let file = File::options().write(true).create_new(true).mode(0o600).open(path);
    let out = BufWriter::with_capacity(64 << 10, file.map_err(|error| unwritten(path, error))?);
    let logs: Vec<_> = recording.logs.keys().copied().collect();
    let origin = lanes::span(&recording, &logs).map_or(0, |span| span.start);
    let marks = marks(&recording, failure);
    let mut trace = Trace { out, path, origin, marks, is_begun: false, pid: 0, run: None };
    trace.write(&recording, chosen).inspect_err(|_| drop(fs::remove_file(path))).map(|()| 0)
}

fn unwritten(path: &Path, error: io::Error) -> Error {
    let hint = match error.kind() {
        io::ErrorKind::AlreadyExists => "--perfetto never overwrites; choose another name",
        _ => "check that its folder exists, is yours and has room",
    };
    Error::new(Kind::Failed, format!("can't write {}: {error}", path.display())).hint(hint)
}

/// By the event that they are at or after: a category, a name and a moment.
type Marks = BTreeMap<(LogId, u64), Vec<(&'static str, String, Moment)>>;

fn marks(recording: &Recording, failure: Option<Failure>) -> Marks {
    let notes = recording.annotations.iter().zip(1..);
    let notes =
        notes.map(|(it, number)| ("note", format!("note {number}: {}", it.text), it.moment));
    let failure =
        failure.map(|it| ("failure", format!("failure: {}", show::cause(it.cause)), it.moment));
    let mut marks = Marks::new();
    for mark in notes.chain(failure) {
        marks.entry((mark.2.log, mark.2.event)).or_default().push(mark);
    }
    marks
}

struct Trace<'a> {
    out: BufWriter<File>,
    path: &'a Path,
    origin: u64,
    marks: Marks,
    is_begun: bool,
    /// The process that is being written.
    pid: u32,
    /// The thread that is running there, and since when.
    run: Option<(u32, Range<u64>)>,
}

impl Trace<'_> {
    fn write(&mut self, recording: &Recording, processes: &[Process]) -> Result<(), Error> {
        self.text("{\"traceEvents\":[")?;
        for process in processes {
            self.pid = process.pid;
            self.name("process_name", process.pid, &show::process(process))?;
            process.logs.iter().try_for_each(|&log| self.log(recording, log))?;
        }
        self.text("\n]}\n")?;
        self.out.flush().map_err(|error| unwritten(self.path, error))
    }

    fn log(&mut self, recording: &Recording, log: LogId) -> Result<(), Error> {
        let mut lines = Lines::new(log, recording.events(log));
        for stretch in recording.stretches(log) {
            let first = recording.first_event(&stretch);
            self.mark(log, first, self.pid, recording.first_time(&stretch))?;
            let mut written = Ok(());
            lanes::trace(recording, &stretch, &mut |item| {
                written = self.item(log, item, &mut lines);
                if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })?;
            written.and_then(|()| self.end_run())?;
            for it in recording.checkpoints(&stretch) {
                let args = json!({ "moment": Moment::at_event(log, it.event) });
                self.instant(("checkpoint", "checkpoint"), None, it.time, args)?;
            }
        }
        Ok(())
    }

    fn item(&mut self, log: LogId, item: Item, lines: &mut Lines) -> Result<(), Error> {
        match item {
            Item::Name { thread, name } => self.name("thread_name", thread, &name),
            Item::Slice { thread, time, doing: Doing::Waits(call) } => {
                self.slice(("waiting", &lanes::call_name(call)), thread, time)
            }
            Item::Slice { thread, time, doing: Doing::Runs(_) } => match &mut self.run {
                Some((same, run)) if (*same, run.end) == (thread, time.start) => {
                    run.end = time.end;
                    Ok(())
                }
                _ => self.end_run().map(|()| self.run = Some((thread, time))),
            },
            Item::Event { number, event, .. } => {
                let text = lines.next()?.map(|line| line.description());
                let (category, name) = match event.kind {
                    event::Kind::Call(call, _)
                    | event::Kind::Enter(call)
                    | event::Kind::Return(call, _) => ("call", lanes::call_name(call.number)),
                    event::Kind::Signal(_, signal) => ("signal", show::signal(signal.number)),
                    event::Kind::Instruction(it) => ("event", mnemonic(it).into()),
                    event::Kind::Start => ("event", "start".into()),
                    event::Kind::Switch(_) => ("event", "switch".into()),
                    event::Kind::Shared(_) => ("event", "shared memory".into()),
                };
                let args = json!({ "moment": Moment::at_event(log, number), "text": text });
                self.instant((category, &name), Some(event.thread), event.time, args)?;
                self.mark(log, number, event.thread, event.time)
            }
        }
    }

    fn mark(&mut self, log: LogId, event: u64, thread: u32, time: u64) -> Result<(), Error> {
        let marks = self.marks.remove(&(log, event)).unwrap_or_default();
        marks.into_iter().try_for_each(|(category, name, moment)| {
            self.instant((category, &name), Some(thread), time, json!({ "moment": moment }))
        })
    }

    fn end_run(&mut self) -> Result<(), Error> {
        let Some((thread, time)) = self.run.take() else { return Ok(()) };
        self.slice(("running", "running"), thread, time)
    }

    fn micros(&self, time: u64) -> u64 {
        time.saturating_sub(self.origin) / 1000
    }

    fn slice(&mut self, names: (&str, &str), thread: u32, time: Range<u64>) -> Result<(), Error> {
        let (start, end) = (self.micros(time.start), self.micros(time.end));
        self.event(json!({
            "ph": "X", "cat": names.0, "name": names.1, "pid": self.pid, "tid": thread,
            "ts": start, "dur": end - start,
        }))
    }

    /// With no `thread` it is the whole process's.
    fn instant(
        &mut self,
        names: (&str, &str),
        thread: Option<u32>,
        time: u64,
        args: Value,
    ) -> Result<(), Error> {
        self.event(json!({
            "ph": "i", "cat": names.0, "name": names.1, "pid": self.pid,
            "tid": thread.unwrap_or(self.pid), "s": if thread.is_some() { "t" } else { "p" },
            "ts": self.micros(time), "args": args,
        }))
    }

    fn name(&mut self, of: &str, thread: u32, name: &str) -> Result<(), Error> {
        let args = json!({ "name": name });
        self.event(json!({ "ph": "M", "name": of, "pid": self.pid, "tid": thread, "args": args }))
    }

    fn event(&mut self, event: Value) -> Result<(), Error> {
        let comma = if std::mem::replace(&mut self.is_begun, true) { "," } else { "" };
        self.text(&format!("{comma}\n{event}"))
    }

    fn text(&mut self, text: &str) -> Result<(), Error> {
        self.out.write_all(text.as_bytes()).map_err(|error| unwritten(self.path, error))
    }
}
