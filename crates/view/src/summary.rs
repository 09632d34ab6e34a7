//! All that the page needs for its first picture. It comes from the journal, and from as much of
//! the logs as has been read.

use crate::chart::Chart;
use crate::{Caption, Subject};
use inspect::lanes;
use recording::folder::{Process, Recording, State};
use recording::moment::Moment;
use serde_json::{Value, json};

/// How `explore` begins the words of an incident.
const EXPLORED: &str = "exploring found";

pub fn summary(subject: &Subject, chart: &Chart) -> Value {
    let Subject { recording, words, .. } = subject;
    let mark = |moment: Moment, text: &str| {
        json!({
            "moment": moment,
            "text": text,
            "process": subject.owner(moment.log),
            "thread": chart.thread_at(moment),
            "time": chart.time_of(moment),
        })
    };
    let notes = recording.annotations.iter().map(|it| mark(it.moment, &it.text));
    let processes = subject.processes.iter().zip(&words.processes);
    json!({
        "command": words.command,
        "debug": words.debug,
        "end": chart.end(),
        "events": chart.events,
        "isRead": chart.is_read,
        "warning": chart.error.as_deref().or(warning(recording)),
        "hasFleet": subject.has_fleet,
        "isExplored": recording.incident.as_ref().is_some_and(|it| it.why.starts_with(EXPLORED)),
        "processes": processes.map(|it| process(recording, chart, it)).collect::<Value>(),
        "lanes": chart.lanes(),
        "notes": notes.collect::<Value>(),
        "failure": subject.failure.map(|it| mark(it.moment, &words.failure)),
    })
}

fn warning(recording: &Recording) -> Option<&'static str> {
    match recording.state {
        State::Finished => None,
        State::InProgress => Some("it was still being recorded when it was opened"),
        State::Unfinished => Some("the recording is unfinished"),
    }
}

fn process(
    recording: &Recording,
    chart: &Chart,
    (process, caption): (&Process, &Caption),
) -> Value {
    let logs = process.logs.iter().filter_map(|log| recording.logs.get(log));
    let checkpoints = logs.flat_map(|log| log.checkpoints.values()).map(|it| {
        json!({ "moment": Moment::at_event(it.log, it.event), "time": chart.since_start(it.time) })
    });
    let name = process.args.first().unwrap_or(&process.program).file_name();
    let span = lanes::span(recording, &process.logs);
    json!({
        "pid": process.pid,
        "parent": process.parent,
        "name": String::from_utf8_lossy(name),
        "command": caption.command,
        "fate": caption.fate,
        "span": span.map(|it| [it.start, it.end].map(|time| chart.since_start(time))),
        "checkpoints": checkpoints.collect::<Value>(),
    })
}
