//! The lanes of all threads, and the time of each moment. Times are nanoseconds since the
//! recording's start.
//!
//! Memory is bounded: past [`MAX_PIECES`], what is shorter than a *grain* is merged, and the grain
//! is doubled until half of the room is free.

mod clock;
mod lane;

use crate::Subject;
use clock::{Clock, Stamp};
use inspect::lanes::{self, Item};
use lane::Lane;
use recording::event::Kind;
use recording::folder::{self, Stretch};
use recording::moment::Moment;
use recording::process::LogId;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::{ControlFlow, Range};
use std::sync::{Arc, RwLock};
use std::thread;

/// Each takes about 40 bytes, and an event up to three.
const MAX_PIECES: usize = 8 << 20;
const MAX_LANES: usize = 100_000;
/// How many items are added while the page is kept waiting.
const BATCH: usize = 4096;

#[derive(Default)]
pub struct Chart {
    /// In nanoseconds since 1970.
    span: Range<u64>,
    lanes: Vec<Lane>,
    /// Indices of those, by process and thread.
    by_thread: HashMap<(usize, u32), usize>,
    clocks: BTreeMap<LogId, Clock>,
    /// At most so many are held.
    pieces: usize,
    grain: u64,
    pub events: u64,
    pub is_read: bool,
    /// Why something is missing.
    pub error: Option<String>,
}

/// Returns one that is empty, and that a thread fills.
pub fn start(subject: &Arc<Subject>) -> Arc<RwLock<Chart>> {
    let logs: Vec<_> = subject.recording.logs.keys().copied().collect();
    let span = lanes::span(&subject.recording, &logs).unwrap_or_default();
    let chart = Arc::new(RwLock::new(Chart { span, ..Chart::default() }));
    let (subject, filled) = (Arc::clone(subject), Arc::clone(&chart));
    thread::spawn(move || {
        let change = || filled.write().expect("a panic ends the process");
        for (index, process) in subject.processes.iter().enumerate() {
            for stretch in process.logs.iter().flat_map(|&log| subject.recording.stretches(log)) {
                let mut add = |items: &mut Vec<_>| change().add(index, stretch.log, items);
                change().begin(&subject, &stretch);
                if let Err(error) = read(&subject, &stretch, &mut add) {
                    change().error = Some(error.to_string());
                }
            }
        }
        change().is_read = true;
    });
    chart
}

fn read(
    subject: &Subject,
    stretch: &Stretch,
    add: &mut dyn FnMut(&mut Vec<Item>),
) -> folder::Result<()> {
    let mut batch = Vec::new();
    let traced = lanes::trace(&subject.recording, stretch, &mut |item| {
        batch.push(item);
        if batch.len() == BATCH {
            add(&mut batch);
        }
        ControlFlow::Continue(())
    });
    add(&mut batch);
    traced
}

impl Chart {
    pub fn since_start(&self, time: u64) -> u64 {
        time.saturating_sub(self.span.start)
    }

    pub fn end(&self) -> u64 {
        self.since_start(self.span.end)
    }

    fn begin(&mut self, subject: &Subject, stretch: &Stretch) {
        let time = self.since_start(subject.recording.first_time(stretch));
        self.clocks
            .entry(stretch.log)
            .or_default()
            .begin(subject.recording.first_event(stretch), time);
    }

    fn add(&mut self, process: usize, log: LogId, items: &mut Vec<Item>) {
        self.pieces += items.len();
        let mut clock = self.clocks.remove(&log).unwrap_or_default();
        for item in items.drain(..) {
            match item {
                Item::Name { thread, name } => {
                    self.in_lane(process, thread, |it| it.name = Some(name))
                }
                Item::Slice { thread, time, doing } => {
                    let time = self.since_start(time.start)..self.since_start(time.end);
                    self.in_lane(process, thread, |lane| lane.add(time, doing));
                }
                Item::Event { number, event, arrival } => {
                    (self.events, self.span.end) = (self.events + 1, self.span.end.max(event.time));
                    let (time, arrival) = (self.since_start(event.time), self.since_start(arrival));
                    let (ticks, thread) = (event.ticks, event.thread);
                    clock.add(Stamp {
                        event: number,
                        time,
                        arrival,
                        ticks,
                        thread,
                        is_first: false,
                    });
                    match event.kind {
                        // Threads are numbered as they start, whenever they first run.
                        Kind::Start => self.in_lane(process, thread, |_| ()),
                        Kind::Signal(_, signal) => self.in_lane(process, thread, |lane| {
                            lane.add_signal(time, Moment::at_event(log, number), signal.number);
                        }),
                        _ => {}
                    }
                }
            }
        }
        self.clocks.insert(log, clock);
        if self.pieces > MAX_PIECES {
            self.coarsen(MAX_PIECES / 2);
        }
    }

    fn in_lane(&mut self, process: usize, thread: u32, change: impl FnOnce(&mut Lane)) {
        if let Some(&index) = self.by_thread.get(&(process, thread)) {
            change(&mut self.lanes[index]);
        } else if self.lanes.len() < MAX_LANES {
            self.by_thread.insert((process, thread), self.lanes.len());
            change(self.lanes.push_mut(Lane::new(process, thread)));
        } else if self.error.is_none() {
            self.error = Some(format!("only the first {MAX_LANES} threads have lanes"));
        }
    }

    fn coarsen(&mut self, room: usize) {
        loop {
            self.grain = self.grain.max(1000);
            let lanes = self.lanes.iter_mut().map(|lane| lane.coarsen(self.grain));
            let clocks = self.clocks.values_mut().map(|clock| clock.coarsen(self.grain));
            self.pieces = lanes.chain(clocks).sum();
            if self.pieces <= room || self.grain >= self.end() {
                return;
            }
            self.grain = self.grain.saturating_mul(2);
        }
    }

    /// A lane's id is its place in this list.
    pub fn lanes(&self) -> Value {
        self.lanes.iter().map(Lane::heading).collect()
    }

    /// Some lanes for this `time`, in so many `columns`.
    pub fn picture(&self, ids: &[usize], time: Range<u64>, columns: u64) -> Value {
        let (column, mut calls) = ((time.end - time.start).div_ceil(columns), BTreeSet::new());
        let lane = |&id: &usize| Some(self.lanes.get(id)?.picture(&time, column, &mut calls));
        let lanes: Value = ids.iter().map(lane).collect();
        let names = calls.into_iter().map(|it| (it.to_string(), lanes::call_name(it.into())));
        json!({ "lanes": lanes, "calls": names.collect::<Value>() })
    }

    /// `None` until its log has been read that far.
    pub fn time_of(&self, moment: Moment) -> Option<u64> {
        self.clocks.get(&moment.log)?.time_of(moment.event, moment.ticks, self.is_read)
    }

    pub fn thread_at(&self, moment: Moment) -> Option<u32> {
        self.clocks
            .get(&moment.log)?
            .thread_at(moment.event, moment.ticks > 0 || moment.place.is_some())
    }

    /// About where the process that has these `logs` was at `time`.
    pub fn moment_at(&self, logs: &[LogId], time: u64) -> Option<Moment> {
        let mut clocks = logs.iter().filter_map(|log| Some((*log, self.clocks.get(log)?)));
        let (log, clock) = clocks.clone().rfind(|it| it.1.has_begun_by(time)).or(clocks.next())?;
        clock.at(time).map(|(event, ticks)| Moment { log, event, ticks, place: None })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use inspect::lanes::Doing;
    use recording::event::Event;

    /// A thread that runs for 3 µs and waits for 1 µs, again and again.
    fn busy(events: u64) -> Chart {
        let mut chart = Chart { is_read: true, ..Chart::default() };
        let items = (0..events).flat_map(|number| {
            let (start, arrival, time) = (4000 * number, 4000 * number + 3000, 4000 * (number + 1));
            let kind = Kind::Instruction(recording::event::Opaque::Rdtsc);
            let event = Event { thread: 7, ticks: 300, sequence: 0, time, check: 0, kind };
            [
                Item::Slice { thread: 7, time: start..arrival, doing: Doing::Runs(Some(0)) },
                Item::Slice { thread: 7, time: arrival..time, doing: Doing::Waits(0) },
                Item::Event { number, event, arrival },
            ]
        });
        chart.add(0, LogId(1), &mut items.collect());
        chart
    }

    fn bars(chart: &Chart, time: Range<u64>, columns: u64) -> Vec<i64> {
        serde_json::from_value(chart.picture(&[0], time, columns)["lanes"][0]["bars"].take())
            .unwrap()
    }

    #[test]
    fn a_picture_has_single_calls_up_close_and_shares_from_afar() {
        let chart = busy(100_000);
        assert_eq!(bars(&chart, 4000..8000, 100), [4000, 7000, 8, 0, 0, 7000, 8000, 0, 8, 0]);
        assert_eq!(bars(&chart, 0..chart.end(), 100), [0, 400_000_000, 6, 2, -2]);
    }

    #[test]
    fn times_and_moments_lead_to_one_another() {
        let (chart, moment) = (busy(10), "1:4+100".parse().unwrap());
        assert_eq!(chart.time_of(moment), Some(21_000));
        assert_eq!(chart.moment_at(&[LogId(1)], 21_000), Some(moment));
    }

    #[test]
    fn a_coarser_chart_keeps_its_shares_and_its_times() {
        let (mut chart, moment) = (busy(100_000), "1:54321".parse().unwrap());
        chart.coarsen(1000);
        assert!(chart.pieces <= 1000);
        assert_eq!(bars(&chart, 0..chart.end(), 10)[2..], [6, 2, -2]);
        assert_eq!(chart.time_of(moment), Some(4000 * 54_322));
        assert_eq!(chart.moment_at(&[LogId(1)], 4000 * 54_322), Some(moment));
    }
}
