//! Shows how far a long move has come, on a terminal.

use super::Terminal;
use crate::target::Headway;
use recording::folder::Recording;
use recording::process::LogId;
use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

/// A shorter move shows nothing.
const LONG: Duration = Duration::from_millis(700);
const REDRAW: Duration = Duration::from_millis(100);
const WIDTH: u64 = 30;

pub struct Progress {
    /// What is moved in, if progress is wanted.
    recording: Option<Recording>,
    /// When it is next drawn, once a move has begun.
    due: Option<Instant>,
    is_shown: bool,
    /// The work before the start and the end of a log.
    total: Option<(LogId, [u64; 2])>,
}

impl Progress {
    pub fn new(terminal: Terminal, recording: Option<&Recording>) -> Self {
        let is_wanted = terminal.shows_progress && io::stderr().is_terminal();
        let recording = recording.filter(|_| is_wanted).cloned();
        Self { recording, due: None, is_shown: false, total: None }
    }

    pub fn show(&mut self, headway: Option<Headway>) {
        let (Some(Headway { log: Some(log), work }), Some(recording)) = (headway, &self.recording)
        else {
            return;
        };
        if Instant::now() < *self.due.get_or_insert_with(|| Instant::now() + LONG) {
            return;
        }
        self.total.take_if(|total| total.0 != log);
        let measure = || timeline::total_work(recording, log).ok();
        let (_, [start, end]) =
            *self.total.get_or_insert_with(|| (log, measure().unwrap_or([0, u64::MAX])));
        let [work, total] = [work, end].map(|work| work.saturating_sub(start));
        let percent = (work / total.div_ceil(100).max(1)).min(100);
        let bar: String =
            (0..=WIDTH).map(|it| if it == percent * WIDTH / 100 { '|' } else { '-' }).collect();
        let _ = write!(io::stderr(), "\rbackspin: {bar} at {percent}% of history\x1b[K");
        (self.due, self.is_shown) = (Some(Instant::now() + REDRAW), true);
    }

    /// The move has ended, or something else is to be printed.
    pub fn clear(&mut self) {
        self.due = None;
        if std::mem::take(&mut self.is_shown) {
            let _ = write!(io::stderr(), "\r\x1b[K");
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.clear();
    }
}
