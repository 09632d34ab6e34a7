//! The changes of a value, in bounded memory.
//!
//! When there are too many, each run of them gives way to its least and its greatest, so that a
//! plot loses no spike. The first and the last always stay.

use recording::moment::Moment;
use serde_json::{Value, json};
use std::ops::Range;

const MAX_KEPT: usize = 1 << 17;
/// The most characters of a value.
const MAX_VALUE: usize = 256;

#[derive(Clone)]
pub struct Point {
    pub moment: Moment,
    pub thread: u32,
    pub value: String,
    pub number: Option<f64>,
    /// Who made the change, in words.
    pub writer: String,
}

/// A point, and how many came before it.
type Counted = (u64, Point);

#[derive(Default)]
pub struct Series {
    kept: Vec<Counted>,
    /// The run that is being gathered, and how long it is to be, once they are thinned.
    run: Vec<Counted>,
    stride: usize,
    last: Option<Counted>,
    total: u64,
    /// Once there are no more: a remark on them, or why they end early.
    end: Option<Result<Option<String>, String>>,
}

/// At most two of `run`, in order. Where there are no numbers, they are its first and its last.
fn extremes(run: &[Counted]) -> impl Iterator<Item = Counted> + use<> {
    let order = |a: &&Counted, b: &&Counted| {
        a.1.number.unwrap_or_default().total_cmp(&b.1.number.unwrap_or_default())
    };
    let mut both: Vec<_> = [run.iter().min_by(order), run.iter().max_by(order)]
        .into_iter()
        .flatten()
        .cloned()
        .collect();
    both.sort_by_key(|it| it.0);
    both.dedup_by_key(|it| it.0);
    both.into_iter()
}

impl Series {
    pub fn add(&mut self, mut point: Point) {
        if let Some((end, _)) = point.value.char_indices().nth(MAX_VALUE) {
            point.value = format!("{}...", &point.value[..end]);
        }
        self.total += 1;
        if self.stride == 0 {
            self.kept.push((self.total - 1, point));
        } else {
            self.run.extend(self.last.replace((self.total - 1, point)));
            if self.run.len() >= self.stride {
                self.kept.extend(extremes(&std::mem::take(&mut self.run)));
            }
        }
        if self.kept.len() > MAX_KEPT {
            let rest = self.kept.split_off(1);
            let (last, inner) = rest.split_last().expect("there are many");
            self.kept.extend(inner.chunks(4).flat_map(extremes).chain([last.clone()]));
            self.stride = (2 * self.stride).max(4);
        }
    }

    pub fn finish(&mut self, end: Result<Option<String>, String>) {
        self.kept.extend(extremes(&std::mem::take(&mut self.run)).chain(self.last.take()));
        self.end = Some(end);
    }

    /// Some of those that are kept, and how many of these had come by the moment `at`.
    pub fn rows(&self, rows: Range<usize>, at: Option<Moment>) -> Value {
        let order = |it: Moment| (it.log, it.event, it.ticks, it.place.map(|place| place.rip));
        let reached = at.map(|at| self.kept.partition_point(|it| order(it.1.moment) <= order(at)));
        let row = |(index, Point { moment, thread, value, writer, .. }): &Counted| {
            json!({
                "index": index,
                "moment": moment,
                "thread": thread,
                "value": value,
                "writer": writer,
            })
        };
        json!({
            "count": self.kept.len(),
            "total": self.total,
            "reached": reached,
            "isDone": self.end.is_some(),
            "remark": self.end.as_ref().and_then(|it| it.as_ref().ok()),
            "error": self.end.as_ref().and_then(|it| it.as_ref().err()),
            "rows": rows.map_while(|index| self.kept.get(index)).map(row).collect::<Value>(),
        })
    }

    /// The least and the greatest number in each of at most so many `columns`, which all stand for
    /// the same count of those that are kept.
    pub fn plot(&self, columns: u64) -> Value {
        let each = self.kept.len().div_ceil(columns.try_into().unwrap_or(1)).max(1);
        let column = |run: &[Counted]| {
            let numbers = run.iter().filter_map(|it| it.1.number).filter(|it| it.is_finite());
            json!(numbers.clone().reduce(f64::min).zip(numbers.reduce(f64::max)))
        };
        json!({ "each": each, "columns": self.kept.chunks(each).map(column).collect::<Value>() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_keeps_the_ends_the_spikes_and_the_order() {
        let (mut series, moment) = (Series::default(), "1:0".parse().unwrap());
        for index in 0..1_000_000 {
            let number = Some(if index == 123_457 { -1.0 } else { f64::from(index % 10) });
            series.add(Point {
                moment,
                thread: 1,
                value: String::new(),
                number,
                writer: String::new(),
            });
        }
        series.finish(Ok(None));
        let kept: Vec<_> = series.kept.iter().map(|it| it.0).collect();
        assert!(kept.len() <= MAX_KEPT + 3 && kept.is_sorted_by(|a, b| a < b));
        assert!([0, 123_457, 999_999].iter().all(|index| kept.contains(index)));
        assert_eq!(series.plot(1)["columns"], json!([[-1.0, 9.0]]));
    }
}
