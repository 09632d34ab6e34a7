//! Finds what a process had read last from another, at some moment.

use crate::scan::{self, Visitor};
use crate::{Ends, Link, Links, Transfer};
use recording::event::{Entry, Medium};
use recording::folder::{Recording, Result, Stretch};
use recording::moment::Moment;
use recording::process::Origin;
use std::collections::VecDeque;

/// The latest reads of a log.
struct Reads {
    links: Links,
    /// Only those of this thread count, if it is given.
    thread: Option<u32>,
    /// Each as its connection was just after it.
    latest: VecDeque<Link>,
    wanted: usize,
    /// A read at this event counts even if the process only woke itself.
    event: u64,
}

impl Visitor for Reads {
    type Note = ();

    fn introduce(&mut self, _: &Ends) {}

    fn transfer(&mut self, ends: &Ends, (): &(), transfer: &Transfer) {
        let is_own = match ends.medium {
            Medium::Pipe => self.links.has_written(ends.id),
            // The two ends of a pair get their ids one after the other.
            _ => [ends.id.wrapping_sub(1), ends.id.wrapping_add(1)]
                .into_iter()
                .any(|id| ends.is_paired() && self.links.has_written(id)),
        };
        let link = self.links.add(ends, transfer);
        let is_wanted = self.thread.is_none_or(|it| it == transfer.thread)
            && (!is_own || transfer.moment.event == self.event);
        if is_wanted && !transfer.is_sent && transfer.length > 0 {
            self.latest.push_back(link.clone());
            self.latest.drain(..self.latest.len().saturating_sub(self.wanted));
        }
    }
}

/// The last read by `moment` of the thread that ran then, or else of any thread, or else of the
/// process that this one came from. It is the last that the link has heard.
pub fn last_input(recording: &Recording, mut moment: Moment) -> Result<Option<Link>> {
    loop {
        let Some(stretch) = recording.stretch_with(moment.log, moment.event) else {
            return Ok(None);
        };
        for thread in
            thread_at(recording, &stretch, moment.event)?.map(Some).into_iter().chain([None])
        {
            if let Some(link) = search(recording, &stretch, moment.event, thread, 1)?.pop() {
                return Ok(Some(link));
            }
        }
        // A parent's log has a lower number, so this ends.
        moment = match recording.logs.get(&moment.log).map(|log| log.begun.origin) {
            Some(Origin::Fork { parent, event } | Origin::Exec { parent, event })
                if stretch.segments.start == 0 =>
            {
                Moment::at_event(parent, event)
            }
            _ => return Ok(None),
        };
    }
}

/// The last `count` reads of a log by `moment`, in order.
pub fn last_inputs(recording: &Recording, moment: Moment, count: usize) -> Result<Vec<Link>> {
    let stretch = recording.stretch_with(moment.log, moment.event);
    stretch.map_or(Ok(Vec::new()), |it| search(recording, &it, moment.event, None, count))
}

fn thread_at(recording: &Recording, stretch: &Stretch, event: u64) -> Result<Option<u32>> {
    let rest = recording.from_event(stretch, event.saturating_sub(1));
    let (mut events, mut thread) = (recording.events_in(&[rest]), None);
    let mut see = |number: u64, entry: Entry| {
        if let (Entry::Event(it), true) = (entry, number <= event) {
            thread = Some(it.thread);
        }
        number < event
    };
    while events.next(&mut see)? == Some(true) {}
    Ok(thread)
}

/// Begins two checkpoints back, since an exchange may straddle one, and then ever further.
fn search(
    recording: &Recording,
    whole: &Stretch,
    event: u64,
    thread: Option<u32>,
    wanted: usize,
) -> Result<Vec<Link>> {
    let earlier = recording.checkpoints(whole).filter(|it| it.event < event);
    let mut back = 1;
    loop {
        let start = earlier.clone().nth_back(back).map_or(whole.segments.start, |it| it.segment);
        let stretch = Stretch { log: whole.log, segments: start..whole.segments.end };
        let (links, latest) = (Links::new(true), VecDeque::new());
        let mut reads = Reads { links, thread, latest, wanted, event };
        scan::stretch(recording, &stretch, event, &mut reads)?;
        if reads.latest.len() == wanted || stretch == *whole {
            return Ok(reads.latest.into());
        }
        back *= 4;
    }
}
