//! `events`.

use super::replay::require_finished;
use crate::args::{Format, Selection, Source};
use crate::error::{Error, Status};
use crate::streams::Report;
use crate::{select, show};
use recording::event::{Effect, Entry, Event, Kind, Opaque, Syscall};
use recording::folder::{self, Events, Fate, Recording};
use recording::moment::Moment;
use recording::process::LogId;
use serde_json::{Value, json};
use std::collections::HashMap;

pub fn events(source: &Source, selection: &Selection, format: Format) -> Status {
    let recording = select::open(source)?;
    let processes = recording.processes();
    let index = match &selection.process {
        Some(name) => select::process(&recording, &processes, name)?,
        None => recording
            .failures(&processes)?
            .0
            .map_or_else(|| select::first(&recording, &processes), |failure| failure.process),
    };
    let Some(process) = processes.get(index) else {
        return require_finished(&recording).map(|()| 0);
    };
    let mut report = Report::new();
    let printed = select::logs(&recording, process)?.into_iter().try_for_each(|log| {
        let mut lines = Lines::new(log, recording.events(log));
        while let Some(line) = lines.next()? {
            if format.json {
                report.json(&line.json(process.pid))
            } else {
                report.line(&line.text())
            }?;
        }
        Ok::<_, Error>(())
    });
    report.finish().and(printed)?;
    if process.fate == Fate::Unknown {
        require_finished(&recording)?;
    }
    Ok(0)
}

/// The line that `events` prints for the event at `moment`.
pub fn line_at(recording: &Recording, moment: Moment) -> Option<String> {
    find(recording, moment).map(|line| line.text())
}

/// The same without its moment and thread.
pub fn description_at(recording: &Recording, moment: Moment) -> Option<String> {
    find(recording, moment).map(|line| line.description())
}

fn find(recording: &Recording, moment: Moment) -> Option<Line> {
    let before = moment.event.saturating_sub(1);
    let rest = recording.from_event(&recording.stretch_with(moment.log, before)?, before);
    let mut lines = Lines::new(moment.log, recording.events_in(&[rest]));
    std::iter::from_fn(|| lines.next().ok()?).find(|line| line.moment == moment)
}

/// What each of a call's arguments pointed to, where that is known.
type Texts = [Option<Vec<u8>>; 6];

/// An event, with what its effects add to its description.
pub struct Line {
    moment: Moment,
    event: Event,
    texts: Texts,
}

/// Reads a log an event at a time.
pub struct Lines {
    log: LogId,
    events: Events,
    /// The event whose effects are being read.
    current: Option<Line>,
    /// The texts of the call that each thread is in, to be shown again when it returns.
    entered: HashMap<u32, Texts>,
}

impl Lines {
    pub fn new(log: LogId, events: Events) -> Self {
        Self { log, events, current: None, entered: HashMap::new() }
    }

    pub fn next(&mut self) -> folder::Result<Option<Line>> {
        let Self { log, events, current, entered } = self;
        loop {
            let completed = events.next(|number, entry| match entry {
                Entry::Event(event) => {
                    if let Some(Line {
                        event: Event { thread, kind: Kind::Enter(_), .. },
                        texts,
                        ..
                    }) = current
                    {
                        entered.insert(*thread, texts.clone());
                    }
                    let texts = match event.kind {
                        Kind::Return(..) => entered.remove(&event.thread).unwrap_or_default(),
                        _ => Texts::default(),
                    };
                    current.replace(Line { moment: Moment::at_event(*log, number), event, texts })
                }
                Entry::Effect(Effect::Text { argument, bytes }) => {
                    current.as_mut()?.texts[usize::from(argument)] = Some(bytes.to_vec());
                    None
                }
                Entry::Effect(Effect::Retire(thread)) => {
                    entered.remove(&thread);
                    None
                }
                Entry::Effect(_) => None,
            })?;
            match completed {
                Some(None) => {}
                Some(line) => return Ok(line),
                None => return Ok(current.take()),
            }
        }
    }
}

impl Line {
    fn text(&self) -> String {
        format!("{:<9} {:<7} {}", self.moment.to_string(), self.event.thread, self.description())
    }

    pub fn description(&self) -> String {
        match self.event.kind {
            Kind::Start => "+++ started +++".into(),
            Kind::Call(call, result) => self.call(&call, Some(result)),
            Kind::Enter(call) => self.call(&call, None),
            Kind::Return(call, result) => format!("<resumed> {}", self.call(&call, Some(result))),
            Kind::Instruction(instruction) => format!("--- {} ---", mnemonic(instruction)),
            Kind::Shared(place) => format!("--- shared memory had changed at {:#x} ---", place.rip),
            Kind::Switch(place) => format!("--- switched out at {:#x} ---", place.rip),
            Kind::Signal(place, signal) => format!(
                "--- {} {{si_code={}{}}} at {:#x}{} ---",
                show::signal(signal.number),
                signal.code,
                if signal.address == 0 {
                    String::new()
                } else {
                    format!(", si_addr={:#x}", signal.address)
                },
                place.rip,
                if signal.fatal { ", fatal" } else { "" },
            ),
        }
    }

    fn call(&self, call: &Syscall, result: Option<i64>) -> String {
        let texts = self.texts.iter().enumerate();
        let texts: Vec<_> =
            texts.filter_map(|(index, text)| Some((index, text.as_deref()?))).collect();
        linux::calls::describe(call.number, &call.args[..call.count.into()], &texts, result)
    }

    fn json(&self, pid: u32) -> Value {
        let Event { thread, ticks, sequence, time, kind, .. } = self.event;
        let text = self.description();
        let call = |kind: &str, call: Syscall, result: Option<i64>| {
            let name = text.split('(').next().and_then(|start| start.rsplit(' ').next());
            let args = &call.args[..call.count.into()];
            json!({ "kind": kind, "name": name, "number": call.number, "args": args, "result": result })
        };
        let mut object = match kind {
            Kind::Start => json!({ "kind": "start" }),
            Kind::Call(made, result) => call("call", made, Some(result)),
            Kind::Enter(made) => call("enter", made, None),
            Kind::Return(made, result) => call("return", made, Some(result)),
            Kind::Instruction(it) => json!({ "kind": "instruction", "name": mnemonic(it) }),
            Kind::Shared(place) => json!({ "kind": "shared", "rip": place.rip }),
            Kind::Switch(place) => json!({ "kind": "switch", "rip": place.rip }),
            Kind::Signal(place, signal) => json!({
                "kind": "signal",
                "name": show::signal(signal.number),
                "number": signal.number,
                "code": signal.code,
                "address": signal.address,
                "fatal": signal.fatal,
                "rip": place.rip,
            }),
        };
        object["moment"] = self.moment.to_string().into();
        object["pid"] = pid.into();
        object["thread"] = thread.into();
        object["time"] = show::exact_time(time).into();
        object["sequence"] = sequence.into();
        object["ticks"] = ticks.into();
        object["text"] = text.into();
        object
    }
}

pub fn mnemonic(instruction: Opaque) -> &'static str {
    match instruction {
        Opaque::Cpuid => "cpuid",
        Opaque::Rdtsc => "rdtsc",
        Opaque::Rdtscp => "rdtscp",
        Opaque::Rdrand => "rdrand",
        Opaque::Rdseed => "rdseed",
        Opaque::Rdpid => "rdpid",
        Opaque::Xgetbv => "xgetbv",
        Opaque::Lsl => "lsl",
        Opaque::Other => "system instruction",
    }
}
