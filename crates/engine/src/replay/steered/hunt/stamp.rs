//! Fits when an access happened in the one word that the detector keeps of it.
//!
//! A *stamp* is the clock plus the number of the last event, which no two stretches share, with two
//! flags on top.

use alloc::vec::Vec;
use hazards::{Access, Hook, Known};
use protocol::steer::{Deed, Position};

/// It is a call, and the access names its return address.
const IS_CALL: u64 = 1 << 63;
const IS_FREE: u64 = 1 << 62;

#[derive(Default)]
pub struct Stamps {
    /// The last event.
    event: u64,
    /// The first stamp after each event, up to that.
    firsts: Vec<u64>,
}

impl Stamps {
    /// The clock was at `base` at `event`, which is the last or the one after that.
    pub fn begin(&mut self, event: u64, base: u64) {
        if self.firsts.is_empty() || event != self.event {
            self.firsts.push(base.wrapping_add(event));
            self.event = event;
        }
    }

    #[inline]
    pub fn make(&self, now: u64, known: &Known) -> u64 {
        let flags = match (known.hook, known.routine) {
            (Some(Hook::Free | Hook::Reallocate), _) => IS_CALL | IS_FREE,
            (_, Some(_)) => IS_CALL,
            _ => 0,
        };
        now.wrapping_add(self.event) | flags
    }

    pub fn read(&self, access: &Access) -> (Position, Deed) {
        let stamp = access.when & !(IS_CALL | IS_FREE);
        let index = self.firsts.partition_point(|&first| first <= stamp).saturating_sub(1);
        let position = Position {
            event: self.event - (self.firsts.len() - 1 - index) as u64,
            ticks: stamp - self.firsts[index],
            // A call into another file is indirect, so its target comes right after a tick.
            rip: if access.when & IS_CALL == 0 { access.rip } else { 0 },
            repeats: None,
        };
        let deed = match access.writes {
            _ if access.when & IS_FREE != 0 => Deed::Free,
            true => Deed::Write,
            false => Deed::Read,
        };
        (position, deed)
    }

    /// The bytes that it takes.
    pub fn size(&self) -> usize {
        size_of_val(&self.firsts[..])
    }
}
