//! One thread's lane, at any level of detail.
//!
//! Each slice has the totals of running and waiting up to its end. So any run of slices is summed
//! with one search, and a picture costs by its width and not by the events in it.

use inspect::lanes::Doing;
use recording::moment::Moment;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::ops::Range;

/// A bar has so many shares, of running and of waiting.
const SHARES: u64 = 8;
/// In place of a call's number: there is none, and there are several.
const NO_CALL: i16 = -1;
const MIXED: i16 = -2;
/// Signals are at least so many columns apart.
const SIGNAL_COLUMNS: u64 = 4;

struct Slice {
    start: u64,
    end: u64,
    /// The time run and waited, in this and all before it.
    totals: [u64; 2],
    call: i16,
}

struct Signal {
    time: u64,
    moment: Moment,
    number: u8,
}

/// What is drawn for one slice, or for many that are thinner than a column.
struct Bar {
    time: Range<u64>,
    shares: [u64; 2],
    call: i16,
}

pub struct Lane {
    process: usize,
    thread: u32,
    pub name: Option<String>,
    slices: Vec<Slice>,
    signals: Vec<Signal>,
}

impl Lane {
    pub fn new(process: usize, thread: u32) -> Self {
        Self { process, thread, name: None, slices: Vec::new(), signals: Vec::new() }
    }

    pub fn add(&mut self, time: Range<u64>, doing: Doing) {
        let (last, mut totals) = self.slices.last().map_or((0, [0; 2]), |it| (it.end, it.totals));
        // The logs before and after an `exec` may overlap a little.
        let (start, end) = (time.start.max(last), time.end);
        let (total, call) = match doing {
            Doing::Runs(call) => (&mut totals[0], call),
            Doing::Waits(call) => (&mut totals[1], Some(call)),
        };
        if start < end {
            *total += end - start;
            let call = call.and_then(|it| it.try_into().ok()).unwrap_or(NO_CALL);
            self.slices.push(Slice { start, end, totals, call });
        }
    }

    pub fn add_signal(&mut self, time: u64, moment: Moment, number: u8) {
        let time = self.signals.last().map_or(time, |last| last.time.max(time));
        self.signals.push(Signal { time, moment, number });
    }

    /// Merges what fits in a `grain`, and returns how many pieces are left.
    pub fn coarsen(&mut self, grain: u64) -> usize {
        self.slices.dedup_by(|it, kept| {
            let fits = it.end - kept.start <= grain;
            if fits {
                (kept.end, kept.totals, kept.call) = (it.end, it.totals, MIXED);
            }
            fits
        });
        self.signals.dedup_by(|it, kept| it.time - kept.time < grain);
        self.slices.len() + self.signals.len()
    }

    pub fn heading(&self) -> Value {
        let span = self.slices.first().zip(self.slices.last()).map(|it| [it.0.start, it.1.end]);
        json!({ "process": self.process, "thread": self.thread, "name": self.name, "span": span })
    }

    /// Adds the numbers of the calls that it has to `calls`.
    pub fn picture(&self, time: &Range<u64>, column: u64, calls: &mut BTreeSet<u16>) -> Value {
        let mut numbers = Vec::<Value>::new();
        for Bar { time, shares, call } in self.bars(time, column) {
            calls.extend(u16::try_from(call));
            numbers.extend([time.start, time.end, shares[0], shares[1]].map(Value::from));
            numbers.push(call.into());
        }
        let (mut signals, mut from) = (Vec::new(), time.start);
        while let Some(it) = self.signals.get(self.signals.partition_point(|it| it.time < from))
            && (from..time.end).contains(&it.time)
        {
            let name = linux::signal::name(it.number.into());
            signals.push(json!({ "time": it.time, "moment": it.moment, "text": name }));
            from = it.time.saturating_add(column.saturating_mul(SIGNAL_COLUMNS));
        }
        json!({ "bars": numbers, "signals": signals })
    }

    fn bars(&self, time: &Range<u64>, column: u64) -> Vec<Bar> {
        let mut bars = Vec::<Bar>::new();
        let mut first = self.slices.partition_point(|it| it.end <= time.start);
        while let Some(slice) = self.slices.get(first).filter(|it| it.start < time.end) {
            let fitting = self.slices[first..].partition_point(|it| it.end - slice.start <= column);
            let bar = self.bar(first..first + fitting.max(1));
            first += fitting.max(1);
            match bars.last_mut() {
                Some(last)
                    if (last.call, bar.call) == (MIXED, MIXED)
                        && last.shares == bar.shares
                        && bar.time.start - last.time.end < column =>
                {
                    last.time.end = bar.time.end;
                }
                _ => bars.push(bar),
            }
        }
        bars
    }

    fn bar(&self, slices: Range<usize>) -> Bar {
        let (first, last) = (&self.slices[slices.start], &self.slices[slices.end - 1]);
        let before = slices.start.checked_sub(1).map_or([0; 2], |index| self.slices[index].totals);
        let share = |which: usize| {
            let spent = last.totals[which] - before[which];
            let length = last.end - first.start;
            let share = spent.saturating_mul(SHARES).saturating_add(length / 2) / length;
            // The briefest run is still to be seen.
            share.max((spent > 0).into())
        };
        let call = if slices.len() == 1 { first.call } else { MIXED };
        Bar { time: first.start..last.end, shares: [share(0), share(1)], call }
    }
}
