//! When a program that has failed is started again.

use std::time::{Duration, Instant};

/// The first restart is at once. While the program keeps failing, the next waits twice as long each
/// time, but never for long: a client that sends a fatal request must not keep the server from the
/// others.
const FIRST_WAIT: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// A run that lasts this long ends a series of failures.
const STEADY: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Backoff(Option<Duration>);

impl Backoff {
    /// When to start the next run, after one that `lasted` so long.
    pub fn next(&mut self, lasted: Duration) -> Instant {
        let wait = self.0.filter(|_| lasted < STEADY).unwrap_or_default();
        self.0 = Some((wait * 2).clamp(FIRST_WAIT, LONGEST_WAIT));
        Instant::now() + wait
    }
}
