//! What the guest sends away, and above all what it writes to the recorded streams.
//!
//! Output is recomputed by replay, so the log holds only a hash, and its place among all writes.

use super::{Call, plain};
use crate::live::host::tree::Tree;
use crate::live::log::Log;
use crate::process::descriptor;
use alloc::vec;
use linux_raw_sys::general::{__NR_sendfile, __NR_tee};
use machine::host::memory;
use machine::layout::index;
use recording::event::{Effect, MAX_PAYLOAD, Stream};
use rustix::fs::tell;
use rustix::io::{Errno, pread};

/// A write to a recorded stream.
pub struct Output {
    stream: Stream,
    tree: &'static Tree,
    order: Option<u64>,
}

impl Output {
    /// A write to `fd`, if that is a recorded stream.
    #[inline]
    pub fn of(call: &Call, fd: i32) -> Option<Self> {
        let stream =
            call.task.process.borrow().streams.of(fd).filter(|_| !call.turn.log.is_lost())?;
        Some(Self { stream, tree: call.turn.log.tree, order: None })
    }

    pub fn foresee(&mut self, _call: &mut Call) {}

    /// Makes the write, after any other that is under way.
    pub fn in_order(&mut self, write: impl FnOnce() -> Option<i64>) -> Option<i64> {
        self.order = Some(self.tree.begin_output());
        let result = write();
        self.tree.end_output();
        result
    }

    /// Logs that the `length` bytes which follow went to the stream.
    pub fn log(self, log: &mut Log, length: u64) {
        if let Some(order) = self.order {
            log.effect(Effect::Output { stream: self.stream, order, length });
        }
    }

    /// Logs that a signal came first, so that nobody waits for this write's number.
    pub fn log_unmade(self, call: &mut Call) {
        call.enter();
        self.log(&mut call.turn.log, 0);
    }
}

/// Logs checks on the first `length` bytes of the `parts` that a call sent.
#[inline]
pub fn log_sent(log: &mut Log, parts: &[(u64, u64)], mut length: u64) {
    for &(address, size) in parts {
        log.sent(address, size.min(length));
        length -= size.min(length);
    }
}

/// The calls that copy from one descriptor to another. What they copy to a stream never is in the
/// guest's memory, so it is read again and logged.
pub fn relay(call: &mut Call) -> Option<()> {
    let (to, from, offset) = match call.number {
        __NR_sendfile => (0, 1, call.args[2]),
        __NR_tee => (1, 0, 0),
        _ => (2, 0, call.args[1]),
    };
    let Some(output) = Output::of(call, call.int(to)) else { return plain::make(call).map(drop) };
    let source = descriptor(call.int(from));
    let start = match tell(source) {
        // Programs take this to mean that they must copy through memory.
        Err(Errno::SPIPE) => return call.fail(Errno::INVAL),
        position if offset == 0 => position.ok(),
        _ => memory::word(offset),
    };
    let length = u64::try_from(plain::make_with_output(call, Some(output))?).unwrap_or(0);
    let (mut buffer, mut done) = (vec![0; index(length).min(MAX_PAYLOAD)], 0);
    while let Some(start) = start.filter(|_| done < length) {
        let wanted = buffer.len().min(index(length - done));
        let Ok(got @ 1..) = pread(source, &mut buffer[..wanted], start + done) else {
            call.turn.log.note(
                "a file changed while it was copied to the output, so replay prints less".into(),
            );
            break;
        };
        call.turn.log.effect(Effect::Relayed(&buffer[..got]));
        done += got as u64;
    }
    Some(())
}
