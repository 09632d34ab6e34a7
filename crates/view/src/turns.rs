//! Lets the newest request cancel those before it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use timeline::Observer;

#[derive(Default)]
pub struct Turns(Arc<AtomicU64>);

/// Lasts until the next is taken.
pub struct Turn {
    latest: Arc<AtomicU64>,
    pub number: u64,
}

impl Turns {
    pub fn take(&self) -> Turn {
        Turn { latest: Arc::clone(&self.0), number: self.0.fetch_add(1, Ordering::Relaxed) + 1 }
    }
}

impl Turn {
    pub fn is_over(&self) -> bool {
        self.latest.load(Ordering::Relaxed) != self.number
    }
}

impl Observer for Turn {
    fn output(&mut self, _: &[u8]) {}

    fn goes_on(&mut self, _: u64) -> bool {
        !self.is_over()
    }
}
