//! Bounds on time and memory, and the frames that try them.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::{Duration, Instant};

pub const MIB: usize = 1 << 20;
/// Loose enough for a busy machine. What it guards against takes minutes.
const PATIENCE: Duration = Duration::from_secs(20);

/// Runs `read`, which must be quick and hold at most `memory` bytes at once.
pub fn within<T>(memory: usize, read: impl FnOnce() -> T) -> T {
    let (start, mut result) = (Instant::now(), None);
    // The counter can't be used again after a panic has passed through it.
    let caught = || result = Some(catch_unwind(AssertUnwindSafe(read)));
    let held = allocation_counter::measure(caught).bytes_max;
    let result = result.unwrap().unwrap_or_else(|panic| resume_unwind(panic));
    assert!(held <= memory as u64, "it held {held} bytes");
    assert!(start.elapsed() < PATIENCE, "it took {:?}", start.elapsed());
    result
}

/// A Zstandard frame of `length` times `byte`, which claims to hold `stated` bytes and to need a
/// window of 2 GiB.
pub fn bomb(byte: u8, length: usize, stated: Option<usize>) -> Vec<u8> {
    const BLOCK: usize = 128 << 10;
    let mut frame = vec![0x28, 0xb5, 0x2f, 0xfd, if stated.is_some() { 0xc0 } else { 0 }, 21 << 3];
    frame.extend(stated.into_iter().flat_map(usize::to_le_bytes));
    for start in (0..length).step_by(BLOCK) {
        let header = BLOCK.min(length - start) << 3 | 2 | usize::from(start + BLOCK >= length);
        frame.extend(&header.to_le_bytes()[..3]);
        frame.push(byte);
    }
    frame
}
