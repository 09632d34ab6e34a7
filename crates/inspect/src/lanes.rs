//! What each thread did when, from a log alone.
//!
//! An event has one time, at its end. So where a thread computed and then made a call that can
//! wait, the log doesn't say when the call began. That is estimated from the ticks, at the pace
//! that the process has had so far, and a wait is claimed only where the ticks fall far short of
//! the time.

use linux::calls::{Blocking, Plan, lookup};
use recording::event::{Effect, Entry, Event, Kind, Syscall};
use recording::folder::{self, Recording, Stretch};
use recording::process::LogId;
use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

/// Nanoseconds and ticks that stand in for the pace, until the log has shown its own.
const USUAL_PACE: (u64, u64) = (4_000_000, 1_000_000);
/// A shorter run is mostly the cost of its event, and says little of the pace.
const TELLING_TICKS: u64 = 100_000;
/// Nanoseconds that may go unexplained before a call whose purpose is to wait is taken to have
/// waited, and before any other is. Translating new code takes time, and no ticks.
const SLACK: [u64; 2] = [200_000, 1_000_000];
/// The longest name that the kernel keeps for a thread.
const MAX_NAME: usize = 16;

/// What a thread does for a while.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doing {
    /// It runs, and then makes the system call of this number, if any.
    Runs(Option<u64>),
    /// It waits in this one.
    Waits(u64),
}

/// One piece of the picture. Those of one thread come in the order of time, and never overlap.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each variant's text covers its fields")]
pub enum Item {
    /// `thread` did one thing for this `time`, which is not empty.
    Slice { thread: u32, time: Range<u64>, doing: Doing },
    /// The event of this `number`, whose ticks had been run by `arrival`. It follows its slices.
    Event { number: u64, event: Event, arrival: u64 },
    /// `thread` gave itself this name.
    Name { thread: u32, name: String },
}

/// The name of the system call of this number.
pub fn call_name(number: u64) -> String {
    lookup(number).map_or_else(|| format!("syscall_{number}"), |call| call.name.into())
}

/// The time that the recording has of `logs`, as far as its journal tells.
pub fn span(recording: &Recording, logs: &[LogId]) -> Option<Range<u64>> {
    let stretches = || logs.iter().flat_map(|&log| recording.stretches(log));
    let start = stretches().map(|it| recording.first_time(&it)).min()?;
    let ends = stretches().filter_map(|it| {
        end_of(recording, &it).or_else(|| Some(recording.checkpoints(&it).next_back()?.time))
    });
    Some(start..ends.fold(start, u64::max))
}

fn end_of(recording: &Recording, stretch: &Stretch) -> Option<u64> {
    let ended = recording.logs.get(&stretch.log)?.ended.as_ref()?;
    stretch.segments.contains(&ended.segment).then_some(ended.time)
}

/// Gives `visit` the items of a stretch, until it breaks.
pub fn trace(
    recording: &Recording,
    stretch: &Stretch,
    visit: &mut dyn FnMut(Item) -> ControlFlow<()>,
) -> folder::Result<()> {
    let start = recording.first_time(stretch);
    let (waiting, plan) = Default::default();
    let mut tracer =
        Tracer { visit, start, now: start, thread: 0, pace: USUAL_PACE, waiting, plan };
    let mut events = recording.events_in(std::slice::from_ref(stretch));
    while let Some(flow) = events.next(|number, entry| tracer.entry(number, entry))? {
        if flow.is_break() {
            return Ok(());
        }
    }
    tracer.now = tracer.now.max(end_of(recording, stretch).unwrap_or(0));
    let threads: Vec<_> = tracer.waiting.keys().copied().collect();
    let _ = threads.into_iter().try_for_each(|thread| tracer.end_wait(thread));
    Ok(())
}

struct Tracer<'v> {
    visit: &'v mut dyn FnMut(Item) -> ControlFlow<()>,
    start: u64,
    /// The time of the latest event, and its thread.
    now: u64,
    thread: u32,
    /// Nanoseconds, and the ticks that were run in them.
    pace: (u64, u64),
    /// The threads that are in calls: since when, and in which.
    waiting: BTreeMap<u32, (u64, u64)>,
    plan: Plan,
}

impl Tracer<'_> {
    fn entry(&mut self, number: u64, entry: Entry) -> ControlFlow<()> {
        match entry {
            Entry::Event(event) => self.event(number, event),
            Entry::Effect(Effect::Retire(thread)) => self.end_wait(thread),
            Entry::Effect(Effect::Name(name)) => {
                let name = String::from_utf8_lossy(&name[..name.len().min(MAX_NAME)]).into();
                (self.visit)(Item::Name { thread: self.thread, name })
            }
            Entry::Effect(_) => ControlFlow::Continue(()),
        }
    }

    fn event(&mut self, number: u64, mut event: Event) -> ControlFlow<()> {
        // The real-time clock can be set back.
        event.time = event.time.max(self.now);
        let (Event { thread, ticks, time, kind, .. }, before) = (event, self.now);
        (self.now, self.thread) = (time, thread);
        let mut arrival = time;
        match kind {
            Kind::Start => {}
            Kind::Return(call, _) => {
                // It may have been entered before the stretch.
                self.waiting.entry(thread).or_insert((self.start, call.number));
                self.end_wait(thread)?;
            }
            _ if self.waiting.contains_key(&thread) => {}
            Kind::Call(call, _) | Kind::Enter(call) => {
                arrival = before + self.run_before(&call, ticks, time - before);
                self.slice(thread, before..arrival, Doing::Runs(Some(call.number)))?;
                if let Kind::Enter(_) = kind {
                    self.waiting.insert(thread, (arrival, call.number));
                } else {
                    self.slice(thread, arrival..time, Doing::Waits(call.number))?;
                }
            }
            _ => self.slice(thread, before..time, Doing::Runs(None))?,
        }
        if arrival == time && ticks >= TELLING_TICKS {
            let (spent, run) = self.pace;
            self.pace = (spent.saturating_add(time - before), run.saturating_add(ticks));
        }
        (self.visit)(Item::Event { number, event, arrival })
    }

    /// How much of `gap` went on the `ticks` before `call`.
    fn run_before(&mut self, call: &Syscall, ticks: u64, gap: u64) -> u64 {
        if gap <= SLACK[0] {
            return gap;
        }
        let run = u128::from(ticks) * u128::from(self.pace.0) / u128::from(self.pace.1);
        let run = u64::try_from(run).unwrap_or(u64::MAX);
        let explained = match self.blocking(call) {
            Blocking::Never => return gap,
            Blocking::Likely => run.saturating_add(run / 2).saturating_add(SLACK[0]),
            Blocking::Maybe => run.saturating_mul(4).saturating_add(SLACK[1]),
        };
        if gap > explained { run } else { gap }
    }

    fn blocking(&mut self, call: &Syscall) -> Blocking {
        let planned = lookup(call.number).map(|row| self.plan.prepare(row, &call.args, &Unknown));
        if matches!(planned, Some(Ok(()))) { self.plan.blocking } else { Blocking::Never }
    }

    fn end_wait(&mut self, thread: u32) -> ControlFlow<()> {
        match self.waiting.remove(&thread) {
            Some((since, call)) => self.slice(thread, since..self.now, Doing::Waits(call)),
            None => ControlFlow::Continue(()),
        }
    }

    fn slice(&mut self, thread: u32, time: Range<u64>, doing: Doing) -> ControlFlow<()> {
        if time.is_empty() {
            return ControlFlow::Continue(());
        }
        (self.visit)(Item::Slice { thread, time, doing })
    }
}

/// The program's memory, which a log doesn't hold.
struct Unknown;

impl linux::Peek for Unknown {
    fn peek(&self, _: u64, _: &mut [u8]) -> bool {
        false
    }
}
