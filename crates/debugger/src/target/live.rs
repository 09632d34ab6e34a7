//! The end of history, while the program is still running.
//!
//! The real process only ever goes forwards, and pauses before each thing that others could notice.
//! The debugger sees a replay of its log. When that has caught up with no hit, the process goes on.

use super::{Console, Direction, Target, Why};
use crate::Error;
use recording::folder::Outcome;
use recording::process::LogId;
use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;
use supervisor::{Led, News, Recorded};

/// How often the console is asked whether to go on waiting.
const PATIENCE: Duration = Duration::from_millis(20);

/// A running program.
pub struct Live {
    led: Led,
    /// The log at whose end it paused last.
    paused: Option<LogId>,
    /// Whether it has been told to go on from there.
    is_going: bool,
    closed: BTreeSet<LogId>,
    is_over: bool,
    is_released: bool,
}

impl Live {
    /// Takes a program that has just been started.
    pub fn new(led: Led) -> Self {
        let (paused, is_going, closed, is_over, is_released) = Default::default();
        Self { led, paused, is_going, closed, is_over, is_released }
    }

    /// Its recording.
    pub fn folder(&self) -> &Path {
        self.led.folder()
    }

    /// Kills it, unless the debugger has detached, and waits for its end. See [`Led::finish`].
    pub fn finish(self, is_wanted: bool, tell: &mut dyn FnMut(&str)) -> Recorded {
        if !self.is_released {
            self.led.kill();
        }
        self.led.finish(is_wanted, tell)
    }

    /// Waits until it stands at its first instruction, and returns its log and that log's length.
    pub(super) fn first_pause(&mut self, console: &mut dyn Console) -> Result<(LogId, u64), Error> {
        loop {
            if let Some(progress) = self.listen(console) {
                return Ok(progress);
            } else if self.is_over {
                return Err(Error::refused("the program did not start"));
            } else if !console.goes_on(None) {
                return Err(Error::Interrupted);
            }
        }
    }

    /// Waits a little, and returns the new length of a log if there is one.
    fn listen(&mut self, console: &mut dyn Console) -> Option<(LogId, u64)> {
        match self.led.news(PATIENCE) {
            Some(News::Paused { log, length }) => {
                (self.paused, self.is_going) = (Some(log), false);
                return Some((log, length));
            }
            Some(News::Closed { log, length }) => {
                self.closed.insert(log);
                return Some((log, length));
            }
            Some(News::Note(note)) => console.say(&note),
            Some(News::Over) => self.is_over = true,
            // Its last log is closed soon after it has ended, unless it has none open.
            None => {
                self.is_over =
                    self.led.has_ended() && self.paused.is_none_or(|log| self.closed.contains(&log))
            }
        }
        None
    }
}

impl Target<'_> {
    /// The replay is at the end of its log. Returns `None` once there is more of that, and
    /// otherwise why the move ends.
    pub(super) fn carry_on(&mut self, console: &mut dyn Console) -> Result<Option<Why>, Error> {
        let (log, end) = (self.log(), Ok(Some(Why::End(Direction::Forward))));
        let Some(live) = self.live.as_mut().filter(|_| self.logs.last() == Some(&log)) else {
            return end;
        };
        live.led.set_frozen(false);
        if live.paused == Some(log)
            && !live.closed.contains(&log)
            && !std::mem::replace(&mut live.is_going, true)
        {
            live.led.go();
        }
        loop {
            if live.closed.contains(&log) || live.is_over {
                self.history.refresh()?;
                let ended =
                    self.history.recording().logs.get(&log).and_then(|it| it.ended.as_ref());
                let next = live.paused.filter(|&next| next > log);
                self.logs.extend(next);
                if next.is_some()
                    || live.is_over
                    || ended.is_none_or(|it| it.outcome != Outcome::Exec)
                {
                    return end;
                }
            }
            if !console.goes_on(None) {
                return Ok(Some(Why::Interrupted));
            }
            if let Some((grown, length)) = live.listen(console) {
                self.history.extend(grown, length)?;
                if grown == log {
                    return Ok(None);
                }
            }
        }
    }

    /// The user is about to have the terminal, so no thread may be reading from that.
    pub fn rest(&mut self) -> Result<(), Error> {
        if let Some(live) = &mut self.live
            && (live.is_going || self.history.here().threads()?.len() > 1)
        {
            live.led.set_frozen(true);
        }
        Ok(())
    }

    pub fn kill(&self) {
        self.live.iter().for_each(|live| live.led.kill());
    }

    /// Lets a live program run on alone.
    pub fn release(&mut self) {
        if let Some(live) = &mut self.live {
            live.is_released = true;
            live.led.release();
        }
    }
}
