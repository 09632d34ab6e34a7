//! Failures of a program that goes on, from when they are noticed until its window has been copied.

use crate::trigger::Trigger;
use recording::folder::Reason;
use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

/// A worker's death often ends the whole program, and the two are then one incident.
const AFTERMATH: Duration = Duration::from_millis(250);
/// The least time between copies, so that a storm of failures takes little from the program.
const PACE: Duration = Duration::from_secs(1);
/// Beyond so many different ones, they are counted with the last.
const MAX_WAITING: usize = 32;
/// A line like one that was printed within this time needs no copy, since it is only counted.
const KNOWN: Duration = Duration::from_secs(600);
const MAX_KNOWN: usize = 1000;

#[derive(Default)]
pub struct Alarms {
    waiting: VecDeque<(Trigger, Instant)>,
    last: Option<Instant>,
    /// When each signature was last copied for.
    known: HashMap<String, Instant>,
}

impl Alarms {
    pub fn add(&mut self, trigger: Trigger) {
        let is_full = self.waiting.len() == MAX_WAITING;
        // Two crashes may look alike and differ, so only a crowd of them is taken for one.
        let mut alike =
            self.waiting.iter_mut().rev().filter(|it| is_full || it.0.is_like(&trigger));
        let first = alike.next();
        match first
            .filter(|_| is_full || trigger.reason == Reason::Output || alike.next().is_some())
        {
            Some((like, _)) => like.times += 1,
            None => {
                let wait = if trigger.reason.is_death() { AFTERMATH } else { Duration::ZERO };
                self.waiting.push_back((trigger, Instant::now() + wait));
            }
        }
    }

    /// When the oldest was noticed.
    pub fn since(&self) -> Option<u64> {
        self.waiting.front().map(|(trigger, _)| trigger.time)
    }

    pub fn due(&self) -> Option<Instant> {
        let (_, due) = self.waiting.front()?;
        Some(self.last.map_or(*due, |last| (last + PACE).max(*due)))
    }

    /// The next that is due, and whether it needs a copy of the window.
    pub fn next(&mut self) -> Option<(Trigger, bool)> {
        let now = Instant::now();
        let (trigger, _) =
            self.due().filter(|&due| due <= now).and_then(|_| self.waiting.pop_front())?;
        self.last = Some(now);
        self.known.retain(|_, copied| now - *copied < KNOWN);
        let is_known = trigger.signature.as_ref().is_some_and(|it| self.known.contains_key(it));
        if !is_known && self.known.len() < MAX_KNOWN {
            self.known.extend(trigger.signature.clone().map(|signature| (signature, now)));
        }
        Some((trigger, !is_known))
    }

    pub fn take_all(&mut self) -> Vec<Trigger> {
        self.waiting.drain(..).map(|(trigger, _)| trigger).collect()
    }
}
