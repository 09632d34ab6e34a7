//! Ties the moments of one log to times. Between the events that it has, it goes by proportion.

pub struct Stamp {
    pub event: u64,
    pub time: u64,
    /// When the `ticks` before it had been run.
    pub arrival: u64,
    pub ticks: u64,
    pub thread: u32,
    /// Whether it begins a stretch, so that a gap may come before it.
    pub is_first: bool,
}

/// In the order of events, which is that of times too.
#[derive(Default)]
pub struct Clock(Vec<Stamp>);

/// `part` of `whole`, as the same share of `other`.
fn scale(part: u64, whole: u64, other: u64) -> u64 {
    let scaled = u128::from(part.min(whole)) * u128::from(other) / u128::from(whole.max(1));
    scaled.try_into().unwrap_or(other)
}

impl Clock {
    pub fn begin(&mut self, event: u64, time: u64) {
        self.add(Stamp { event, time, arrival: time, ticks: 0, thread: 0, is_first: true });
    }

    pub fn add(&mut self, mut stamp: Stamp) {
        // A log's own first event takes the place of its beginning.
        stamp.is_first |= self.0.pop_if(|last| last.event == stamp.event).is_some();
        let last = self.0.last();
        if last.is_none_or(|last| last.event < stamp.event) {
            stamp.arrival = stamp.arrival.max(last.map_or(0, |last| last.time));
            stamp.time = stamp.time.max(stamp.arrival);
            self.0.push(stamp);
        }
    }

    /// Leaves about one stamp in each `grain`, and returns how many those are.
    pub fn coarsen(&mut self, grain: u64) -> usize {
        let last = self.0.last().map(|it| it.event);
        self.0.dedup_by(|it, kept| {
            it.time - kept.time < grain && !it.is_first && Some(it.event) != last
        });
        self.0.len()
    }

    /// The last stamp of which `is_early` holds, or else the first; and the next of its stretch.
    fn around(&self, is_early: impl Fn(&Stamp) -> bool) -> Option<(&Stamp, Option<&Stamp>)> {
        let index = self.0.partition_point(is_early).saturating_sub(1);
        Some((self.0.get(index)?, self.0.get(index + 1).filter(|next| !next.is_first)))
    }

    pub fn time_of(&self, event: u64, ticks: u64, is_whole: bool) -> Option<u64> {
        let (last, next) = self.around(|it| it.event <= event)?;
        let Some(next) = next else { return is_whole.then_some(last.time) };
        let since = match next.event - last.event {
            1 => scale(ticks, next.ticks, next.arrival - last.time),
            events => scale(event.saturating_sub(last.event), events, next.time - last.time),
        };
        Some(last.time + since)
    }

    /// The thread of `event`, or the one that runs after it.
    pub fn thread_at(&self, event: u64, is_after: bool) -> Option<u32> {
        let (last, next) = self.around(|it| it.event <= event)?;
        Some(next.filter(|_| is_after).unwrap_or(last).thread).filter(|&thread| thread != 0)
    }

    pub fn has_begun_by(&self, time: u64) -> bool {
        self.0.first().is_some_and(|first| first.time <= time)
    }

    /// An event, and ticks since. For a time in a wait they are all that there can be.
    pub fn at(&self, time: u64) -> Option<(u64, u64)> {
        let (last, next) = self.around(|it| it.time <= time)?;
        let Some(next) = next else { return Some((last.event, 0)) };
        let since = time.saturating_sub(last.time);
        Some(match next.event - last.event {
            1 if time >= next.arrival => (last.event, u64::MAX),
            1 => (last.event, scale(since, next.arrival - last.time, next.ticks)),
            events => (last.event + scale(since, next.time - last.time, events), 0),
        })
    }
}
