//! Replays for the changes of a value, and puts who made each into words.

use super::series::Point;
use super::{Job, Question};
use crate::Subject;
use crate::turns::Turn;
use inspect::history::{Change, Query, Summary};
use inspect::{Asker, Location};
use protocol::enquiry::Writer;
use recording::event::Entry;
use recording::folder::{self, Recording};
use recording::moment::Moment;
use std::cell::RefCell;
use std::ops::ControlFlow;
use std::sync::mpsc::Receiver;

pub fn answer_all(subject: &Subject, queue: Receiver<Job>) {
    let current = RefCell::new(None::<Turn>);
    let goes_on = || match current.borrow().as_ref().is_some_and(Turn::is_over) {
        true => ControlFlow::Break(()),
        false => ControlFlow::Continue(()),
    };
    let launcher = (subject.launcher)();
    let asker = launcher.as_ref().map_err(String::clone).and_then(|launcher| {
        let library = subject.library()?.into();
        Ok(Asker::new(&subject.recording, launcher, subject.means, library).pausing(&goes_on))
    });
    for (question, turn, series) in queue {
        current.replace(Some(turn));
        let series = || series.lock().expect("a panic ends the process");
        let mut visit = |change| {
            series().add(point(change));
            goes_on()
        };
        let answered = match &asker {
            _ if goes_on().is_break() => Ok(None),
            Ok(asker) => answer(subject, asker, &question, &mut visit),
            Err(words) => Err(words.clone()),
        };
        series().finish(if goes_on().is_break() { Ok(Some("stopped".into())) } else { answered });
    }
}

/// Returns what else there is to say of it.
fn answer(
    subject: &Subject,
    asker: &Asker,
    Question { expression, at, thread, frame }: &Question,
    visit: &mut dyn FnMut(Change) -> ControlFlow<()>,
) -> Result<Option<String>, String> {
    let logs = subject.logs(subject.owner(at.log).ok_or(format!("there is no moment {at}"))?)?;
    let at = in_thread(&subject.recording, *at, *thread).map_err(|error| error.to_string())?;
    let at = at.ok_or(format!("thread {thread} has not run yet; ask at a later moment"))?;
    let query = Query { logs: &logs, expression, at: Some((at, *frame)), ..Query::default() };
    let Summary { call, has_gaps } = asker.history(&query, visit).map_err(|error| match error {
        inspect::Error::Timeline(error) => subject.explain(error),
        error => error.to_string(),
    })?;
    let gaps = if has_gaps { ", where it is not optimised out" } else { "" };
    Ok(call.map(|function| format!("in this call of {function}{gaps}")))
}

/// A moment that is `thread`'s own, and at which its stack is as it is at `at`. One that is not
/// running stands where its last event left it.
fn in_thread(recording: &Recording, at: Moment, thread: u32) -> folder::Result<Option<Moment>> {
    let Some(stretch) = recording.stretch_with(at.log, at.event) else { return Ok(None) };
    let is_running = at != Moment::at_event(at.log, at.event);
    let thread_of =
        |entry: Entry| if let Entry::Event(it) = entry { Some(it.thread) } else { None };
    for from in [recording.from_event(&stretch, at.event.saturating_sub(1)), stretch] {
        let (mut events, mut last) = (recording.events_in(&[from]), None);
        while let Some((number, whose)) = events.next(|number, entry| (number, thread_of(entry)))? {
            if number > at.event {
                last = Some(at).filter(|_| is_running && whose == Some(thread)).or(last);
                break;
            } else if whose == Some(thread) {
                last = Some(Moment::at_event(at.log, number));
            }
        }
        if last.is_some() {
            return Ok(last);
        }
    }
    Ok(None)
}

fn point(change: Change) -> Point {
    let Location { function, file, line } = &*change.location;
    let name = file.as_deref().and_then(|file| file.rsplit('/').next());
    let line = name.zip(*line).map(|(name, line)| format!("{name}:{line}"));
    let place = function.iter().cloned().chain(line).collect::<Vec<_>>().join(" at ");
    let means = change.syscall().or(change.within.as_deref().map(String::from));
    let writer = match (change.writer, means) {
        (Writer::None, _) => "at first".into(),
        (Writer::Signal, _) => "a signal".into(),
        (Writer::Other, _) => "another process".into(),
        (_, Some(means)) if place.is_empty() => means,
        (_, Some(means)) => format!("{place}, with {means}"),
        (_, None) => place,
    };
    let Change { moment, thread, value, number, .. } = change;
    Point { moment, thread, value, number, writer }
}
