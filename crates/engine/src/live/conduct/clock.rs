//! Virtual time. It moves a little with each step, and jumps when every thread waits.

use crate::live::host::clock::{self, Arg};
use crate::process;
use linux_raw_sys::general::{
    __NR_clock_gettime, CLOCK_BOOTTIME, CLOCK_BOOTTIME_ALARM, CLOCK_MONOTONIC,
    CLOCK_MONOTONIC_COARSE, CLOCK_MONOTONIC_RAW, CLOCK_PROCESS_CPUTIME_ID, CLOCK_REALTIME,
    CLOCK_REALTIME_ALARM, CLOCK_REALTIME_COARSE, CLOCK_TAI, CLOCK_THREAD_CPUTIME_ID,
};
use machine::host::memory;

pub const SECOND: u64 = 1_000_000_000;
/// Nanoseconds that reading the clock takes.
const READING: u64 = 1000;
/// After each so many readings in a row they take twice as long, so that a busy wait is soon over.
const READINGS_TO_DOUBLE: u64 = 1024;
const MAX_DOUBLINGS: u64 = 6;

#[derive(Default)]
pub struct Clock {
    /// Nanoseconds since the program began.
    pub now: u64,
    /// What the real-time and the monotonic clock showed then, in whole seconds.
    origins: [u64; 2],
    /// How often it has been read since a thread last waited.
    pub readings: u64,
    /// Whether it has been read since this was cleared.
    pub is_read: bool,
    /// Once the kernel has a timer, it must not fall behind real time. This is what both once
    /// showed.
    tether: Option<(u64, u64)>,
}

/// The time that the `timespec` at `address` holds, or a `timeval` if its `unit` is a microsecond.
pub fn time_at(address: u64, unit: u64) -> Option<u64> {
    let (seconds, parts) = memory::word(address).zip(memory::word(address.wrapping_add(8)))?;
    (seconds.cast_signed() >= 0 && parts < SECOND / unit)
        .then(|| seconds.saturating_mul(SECOND).saturating_add(parts * unit))
}

/// The other way round.
pub fn to_bytes(time: u64, unit: u64) -> [[u8; 8]; 2] {
    [time / SECOND, time % SECOND / unit].map(u64::to_le_bytes)
}

impl Clock {
    pub fn new(real: &clock::Clock) -> Self {
        let origins = [CLOCK_REALTIME, CLOCK_MONOTONIC].map(|id| {
            let mut time = [0; 2];
            real.call(__NR_clock_gettime, [Arg::Value(id.into()), Arg::Out(&mut time)]);
            time[0] * SECOND
        });
        Self { origins, ..Self::default() }
    }

    fn origin(&self, id: u32) -> Option<u64> {
        match id {
            CLOCK_REALTIME | CLOCK_REALTIME_COARSE | CLOCK_REALTIME_ALARM | CLOCK_TAI => {
                Some(self.origins[0])
            }
            CLOCK_MONOTONIC
            | CLOCK_MONOTONIC_COARSE
            | CLOCK_MONOTONIC_RAW
            | CLOCK_BOOTTIME
            | CLOCK_BOOTTIME_ALARM => Some(self.origins[1]),
            CLOCK_PROCESS_CPUTIME_ID | CLOCK_THREAD_CPUTIME_ID => Some(0),
            _ => None,
        }
    }

    /// What clock `id` shows, if it is one of the usual.
    pub fn read(&mut self, id: u32) -> Option<u64> {
        (self.readings, self.is_read) = (self.readings + 1, true);
        self.catch_up();
        self.pass(READING << (self.readings / READINGS_TO_DOUBLE).min(MAX_DOUBLINGS));
        Some(self.origin(id)?.saturating_add(self.now))
    }

    fn catch_up(&mut self) {
        if let Some((real, shown)) = self.tether {
            self.now = self.now.max(shown.saturating_add(process::now() - real));
        }
    }

    /// From now on it goes at least as fast as real time.
    pub fn tether(&mut self) {
        self.catch_up();
        self.tether = Some((process::now(), self.now));
    }

    /// How long it is until `time`, on whichever clock is nearer to that.
    pub fn until(&self, time: u64) -> u64 {
        let shown = self.origins.map(|origin| origin.saturating_add(self.now));
        time.saturating_sub(shown[usize::from(shown[1].abs_diff(time) < shown[0].abs_diff(time))])
    }

    pub fn pass(&mut self, time: u64) {
        self.now = self.now.saturating_add(time);
    }

    /// When `time` will have passed.
    pub fn after(&self, time: u64) -> u64 {
        self.now.saturating_add(time)
    }

    /// When clock `id` will show `time`.
    pub fn when(&self, id: u32, time: u64) -> Option<u64> {
        Some(time.saturating_sub(self.origin(id)?))
    }
}
