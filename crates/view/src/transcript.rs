//! The program's output as lines, each with the moment of its first byte. It is made by replaying.

use crate::Subject;
use crate::chart::Chart;
use recording::event::Stream;
use recording::moment::Moment;
use recording::process::LogId;
use serde_json::{Value, json};
use std::collections::VecDeque;
use std::io;
use std::num::NonZero;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::thread;
use timeline::{Options, Scope, Sink};

/// A longer line goes on in the next.
const MAX_LINE: usize = 4096;
/// Past so many bytes the oldest lines are dropped. Each counts for [`OVERHEAD`] more than its
/// text.
const MAX_BYTES: usize = 256 << 20;
const OVERHEAD: usize = 64;

struct Line {
    log: LogId,
    event: u64,
    stream: Stream,
    text: Vec<u8>,
}

#[derive(Default)]
pub struct Transcript {
    lines: VecDeque<Line>,
    /// Whether the last is yet to end.
    is_open: bool,
    dropped: usize,
    bytes: usize,
    is_done: bool,
    error: Option<String>,
}

/// Returns one that is empty, and that a thread fills.
pub fn start(subject: &Arc<Subject>) -> Arc<Mutex<Transcript>> {
    let transcript = Arc::<Mutex<Transcript>>::default();
    let (subject, mut scribe) = (Arc::clone(subject), Scribe(Arc::clone(&transcript)));
    thread::spawn(move || {
        let replayed = (subject.launcher)().and_then(|launcher| {
            // The other cores are for the moves that the user waits for.
            let slots =
                NonZero::new(subject.means.slots.get() / 2).unwrap_or(NonZero::<usize>::MIN);
            let options = Options { launcher: &launcher, scope: Scope::All, slots };
            let replayed = timeline::replay(&subject.recording, &options, Some(&mut scribe));
            replayed.map_err(|error| subject.explain(error))
        });
        let mut transcript = scribe.0.lock().expect("a panic ends the process");
        (transcript.is_done, transcript.error) = (true, replayed.err());
    });
    transcript
}

struct Scribe(Arc<Mutex<Transcript>>);

impl Sink for Scribe {
    fn write(&mut self, moment: Moment, stream: Stream, bytes: &[u8]) -> io::Result<()> {
        self.0.lock().expect("a panic ends the process").add(moment, stream, bytes);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Transcript {
    fn add(&mut self, Moment { log, event, .. }: Moment, stream: Stream, bytes: &[u8]) {
        for part in bytes.split_inclusive(|&byte| byte == b'\n') {
            let mut rest = part.strip_suffix(b"\n").unwrap_or(part);
            loop {
                let goes_on = |it: &Line| (it.log, it.stream) == (log, stream);
                if !(self.is_open && self.lines.back().is_some_and(goes_on)) {
                    self.lines.push_back(Line { log, event, stream, text: Vec::new() });
                    self.bytes += OVERHEAD;
                }
                let text = &mut self.lines.back_mut().expect("there is one by now").text;
                let taken = fitting(rest, MAX_LINE.saturating_sub(text.len()));
                text.extend(&rest[..taken]);
                (rest, self.bytes) = (&rest[taken..], self.bytes + taken);
                self.is_open = rest.is_empty() && !part.ends_with(b"\n");
                if rest.is_empty() {
                    break;
                }
            }
        }
        while self.bytes > MAX_BYTES
            && let Some(line) = self.lines.pop_front()
        {
            (self.bytes, self.dropped) =
                (self.bytes - line.text.len() - OVERHEAD, self.dropped + 1);
        }
    }

    /// They are counted from the first that is kept.
    pub fn rows(&self, rows: Range<usize>) -> Value {
        let row = |it: &Line| {
            json!({
                "moment": Moment::at_event(it.log, it.event),
                "isError": it.stream == Stream::Error,
                "text": String::from_utf8_lossy(it.text.strip_suffix(b"\r").unwrap_or(&it.text)),
            })
        };
        json!({
            "count": self.lines.len(),
            "dropped": self.dropped,
            "isDone": self.is_done,
            "error": self.error,
            "rows": rows.map_while(|index| self.lines.get(index)).map(row).collect::<Value>(),
        })
    }

    pub fn written_by(&self, moment: Moment, chart: &Chart) -> usize {
        let time = |moment| chart.time_of(moment).unwrap_or(u64::MAX);
        self.lines.partition_point(|it| match it.log == moment.log {
            true => it.event <= moment.event,
            false => time(Moment::at_event(it.log, it.event)) <= time(moment),
        })
    }
}

/// How many of `bytes` go into `room`. It is up to 3 more, so that no character is split.
fn fitting(bytes: &[u8], room: usize) -> usize {
    let is_inner = |byte: &&u8| **byte & 0xc0 == 0x80;
    let over = bytes.iter().skip(room).take(if room > 0 { 3 } else { 0 }).take_while(is_inner);
    bytes.len().min(room) + over.count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(writes: &[(u32, &str)]) -> Vec<(u64, String)> {
        let mut transcript = Transcript::default();
        for (&(log, text), event) in writes.iter().zip(0..) {
            transcript.add(Moment::at_event(LogId(log), event), Stream::Output, text.as_bytes());
        }
        transcript.lines.into_iter().map(|it| (it.event, it.text.try_into().unwrap())).collect()
    }

    #[test]
    fn a_line_has_the_moment_of_its_first_byte_and_one_writer() {
        let lines = lines(&[(1, "a"), (1, "b\n\nc"), (2, "d\n")]);
        let expected = [(0, "ab"), (1, ""), (1, "c"), (2, "d")];
        assert_eq!(lines, expected.map(|it| (it.0, it.1.to_owned())));
    }

    #[test]
    fn a_long_line_is_cut_between_characters() {
        let text = "€".repeat(MAX_LINE);
        let lines = lines(&[(1, &text)]);
        assert!(lines.iter().all(|it| it.1.len() < MAX_LINE + 4));
        assert_eq!(lines.into_iter().map(|it| it.1).collect::<String>(), text);
    }
}
