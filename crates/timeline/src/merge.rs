//! Puts the writes of many logs back in the order in which they were made.
//!
//! A write that comes early is held. Past a budget, the logs that have something held are paused,
//! which leaves the cores to the log that has the write that is due. If no log has it, because its
//! process was killed, only a [`Census`] can tell; the driver takes one when all are paused.

use crate::Sink;
use crate::census::Census;
use protocol::replay::Piece;
use recording::moment::Moment;
use recording::process::LogId;
use std::collections::{BTreeMap, HashMap};
use std::io;

/// How many bytes may be held before logs are paused.
const BUDGET: usize = 16 << 20;
/// What holding a piece costs beside its bytes.
const OVERHEAD: usize = 256;

pub struct Merge<'a> {
    sink: &'a mut dyn Sink,
    /// The number of the write that is due; `None` if writes are passed on as they come.
    due: Option<u64>,
    census: Option<Census>,
    /// By write, and then by arrival.
    held: BTreeMap<(u64, u64), (LogId, Piece)>,
    arrivals: u64,
    held_bytes: usize,
    held_by_log: HashMap<LogId, usize>,
}

impl<'a> Merge<'a> {
    pub fn new(sink: &'a mut dyn Sink, reorder: bool) -> Self {
        let (held, held_by_log) = Default::default();
        let due = reorder.then_some(0);
        Self { sink, due, census: None, held, arrivals: 0, held_bytes: 0, held_by_log }
    }

    pub fn push(&mut self, log: LogId, piece: Piece) -> io::Result<()> {
        if self.due.is_none_or(|due| piece.order <= due) {
            self.emit(log, &piece)?;
            return self.release();
        }
        self.held_bytes += piece.bytes.len() + OVERHEAD;
        *self.held_by_log.entry(log).or_default() += 1;
        self.arrivals += 1;
        self.held.insert((piece.order, self.arrivals), (log, piece));
        Ok(())
    }

    pub fn is_full(&self) -> bool {
        self.held_bytes > BUDGET
    }

    pub fn is_paused(&self, log: LogId) -> bool {
        self.is_full() && self.held_by_log.contains_key(&log)
    }

    pub fn has_census(&self) -> bool {
        self.census.is_some()
    }

    pub fn set_census(&mut self, census: Census) -> io::Result<()> {
        self.census = Some(census);
        self.due = self.due.map(|due| self.existing_from(due));
        self.release()
    }

    /// Stops waiting for the writes before the first that is held. Returns false if none is.
    pub fn skip_gap(&mut self) -> io::Result<bool> {
        let Some((&(order, _), _)) = self.held.first_key_value() else { return Ok(false) };
        self.due = Some(order);
        self.release().map(|()| true)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }

    fn existing_from(&self, order: u64) -> u64 {
        self.census.as_ref().and_then(|census| census.next_from(order)).unwrap_or(order)
    }

    fn emit(&mut self, log: LogId, piece: &Piece) -> io::Result<()> {
        if piece.last && self.due == Some(piece.order) {
            self.due = Some(self.existing_from(piece.order.saturating_add(1)));
        }
        self.sink.write(Moment::at_event(log, piece.event), piece.stream, &piece.bytes)
    }

    fn release(&mut self) -> io::Result<()> {
        while let Some(first) = self.held.first_entry()
            && Some(first.key().0) <= self.due
        {
            let (log, piece) = first.remove();
            self.held_bytes -= piece.bytes.len() + OVERHEAD;
            match self.held_by_log.get_mut(&log) {
                Some(count @ 2..) => *count -= 1,
                _ => drop(self.held_by_log.remove(&log)),
            }
            self.emit(log, &piece)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use recording::event::Stream;

    impl Sink for Vec<u8> {
        fn write(&mut self, _: Moment, _: Stream, bytes: &[u8]) -> io::Result<()> {
            self.extend(bytes);
            Ok(())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    fn push(merge: &mut Merge, log: u32, order: u64, last: bool, bytes: &[u8]) {
        let piece = Piece { event: 0, order, stream: Stream::Output, last, bytes: bytes.into() };
        merge.push(LogId(log), piece).unwrap();
    }

    #[test]
    fn parts_of_a_write_stay_together() {
        let mut out = Vec::new();
        let mut merge = Merge::new(&mut out, true);
        push(&mut merge, 2, 1, false, b"c");
        push(&mut merge, 1, 0, false, b"a");
        push(&mut merge, 3, 2, true, b"e");
        push(&mut merge, 1, 0, true, b"b");
        push(&mut merge, 2, 1, true, b"d");
        assert_eq!(out, b"abcde");
    }

    #[test]
    fn only_logs_that_are_ahead_are_paused() {
        let mut out = Vec::new();
        let mut merge = Merge::new(&mut out, true);
        push(&mut merge, 2, 1, true, b"x");
        assert!(!merge.is_paused(LogId(2)));
        push(&mut merge, 2, 2, true, &vec![0; BUDGET]);
        assert!(merge.is_paused(LogId(2)) && !merge.is_paused(LogId(1)));
        push(&mut merge, 1, 0, true, b"");
        assert!(!merge.is_paused(LogId(2)));
    }

    #[test]
    fn a_census_skips_gaps_but_not_late_writes() {
        let mut census = Census::default();
        [4, 1, 5, 2, 3, 8].into_iter().for_each(|order| census.insert(order));
        let mut out = Vec::new();
        let mut merge = Merge::new(&mut out, true);
        for (order, byte) in [(1, b"a"), (3, b"c"), (4, b"d"), (5, b"e"), (8, b"f")] {
            push(&mut merge, 2, order, true, byte);
        }
        merge.set_census(census).unwrap();
        push(&mut merge, 1, 2, true, b"b");
        assert_eq!(out, b"abcdef");
    }
}
