//! Reads the transfers out of a log.

use crate::transfer::hash;
use crate::{Ends, Transfer};
use hashbrown::HashMap;
use linux_raw_sys::general as nr;
use recording::event::{Effect, Entry, Event, Flow, Kind, Medium};
use recording::folder::{Recording, Result, Stretch};
use recording::moment::Moment;

/// The bytes of a longer read are not looked at.
const MAX_BYTES: usize = 1 << 20;
/// So many of a write's pieces are kept, from its end.
const MAX_PIECES: usize = 8;

pub trait Visitor {
    /// What it works out once for each conduit.
    type Note;

    fn introduce(&mut self, ends: &Ends) -> Self::Note;

    fn transfer(&mut self, ends: &Ends, note: &Self::Note, transfer: &Transfer);

    /// The program has closed or shut the conduit with this id, at this time.
    fn closed(&mut self, _id: u64, _time: u64) {}
}

/// Visits all that the recording has from the time `since`, and from the checkpoints before that.
pub fn all(recording: &Recording, since: u64, visitor: &mut impl Visitor) -> Result<()> {
    let logs =
        recording.logs.iter().filter(|it| it.1.ended.as_ref().is_none_or(|it| it.time >= since));
    logs.flat_map(|(&log, _)| recording.stretches(log)).try_for_each(|it| {
        stretch(recording, &recording.from_last(&it, |it| it.time <= since), u64::MAX, visitor)
    })
}

/// Visits a stretch, up to and with the event `last`.
pub fn stretch<V: Visitor>(
    recording: &Recording,
    stretch: &Stretch,
    last: u64,
    visitor: &mut V,
) -> Result<()> {
    let pid = recording.logs.get(&stretch.log).map_or(0, |log| log.begun.pid);
    let moment = Moment::at_event(stretch.log, 0);
    let (conduits, descriptors, call, sent) = Default::default();
    let transfer = Transfer { moment, pid, ..Transfer::empty() };
    let mut scan = Scan { visitor, conduits, descriptors, call, sent, transfer };
    let mut events = recording.events_in(std::slice::from_ref(stretch));
    while events.next(|number, entry| (number <= last).then(|| scan.see(number, entry)))?
        == Some(Some(()))
    {}
    Ok(())
}

struct Scan<'v, V: Visitor> {
    visitor: &'v mut V,
    conduits: HashMap<u64, (Ends, V::Note)>,
    /// The id of what each descriptor was when it was last used.
    descriptors: HashMap<u64, u64>,
    /// The number and the first argument of the current event's call, if that has returned.
    call: Option<(u32, u64)>,
    /// The length and hash of each part that it sent.
    sent: Vec<(u64, u32)>,
    /// The current event. Its bytes are all that the call has written to memory.
    transfer: Transfer,
}

impl<V: Visitor> Scan<'_, V> {
    fn see(&mut self, number: u64, entry: Entry) {
        let effect = match entry {
            Entry::Event(event) => return self.begin(number, &event),
            Entry::Effect(effect) => effect,
        };
        match effect {
            Effect::Write { bytes, .. }
                if self.is_read() && self.transfer.bytes.len() <= MAX_BYTES =>
            {
                self.transfer.bytes.extend_from_slice(bytes);
            }
            Effect::Sent { span, hash } if self.sent.len() <= MAX_BYTES => {
                self.sent.push((span.length, hash));
            }
            Effect::Conduit(conduit) => {
                let ends = Ends::of(&conduit);
                let note = self.visitor.introduce(&ends);
                self.conduits.insert(conduit.id, (ends, note));
            }
            Effect::Flow(flow) => self.flow(flow),
            // Whatever is still open is introduced again.
            Effect::Checkpoint { .. } => self.conduits.clear(),
            _ => {}
        }
    }

    fn begin(&mut self, number: u64, event: &Event) {
        let it = &mut self.transfer;
        (it.moment.event, it.thread, it.sequence, it.time) =
            (number, event.thread, event.sequence, event.time);
        it.bytes.clear();
        self.sent.clear();
        self.call = match event.kind {
            Kind::Call(call, _) | Kind::Return(call, _) => {
                u32::try_from(call.number).ok().zip(Some(call.args[0] & 0xffff_ffff))
            }
            _ => None,
        };
        if let Some((nr::__NR_close | nr::__NR_shutdown, fd)) = self.call
            && let Some(id) = self.descriptors.remove(&fd)
        {
            self.visitor.closed(id, event.time);
        }
    }

    fn is_read(&self) -> bool {
        const READS: [u32; 5] =
            [nr::__NR_read, nr::__NR_readv, nr::__NR_preadv2, nr::__NR_recvfrom, nr::__NR_recvmsg];
        self.call.is_some_and(|(number, _)| READS.contains(&number))
    }

    fn flow(&mut self, flow: Flow) {
        let Some((ends, note)) = self.conduits.get(&flow.conduit) else { return };
        let Some((number, fd)) = self.call else { return };
        let it = &mut self.transfer;
        (it.is_sent, it.offset, it.length, it.tail) =
            (flow.is_sent, flow.offset, flow.length, flow.tail);
        it.pieces.clear();
        if flow.is_sent {
            add_pieces(it, &self.sent);
        } else {
            keep_data(it, number == nr::__NR_recvmsg, ends.medium);
        }
        if !matches!(number, nr::__NR_splice | nr::__NR_tee) {
            self.descriptors.insert(fd, flow.conduit);
        }
        self.visitor.transfer(ends, note, it);
    }
}

/// Parts in shared memory have no hashes, and then the offsets of the others are not known.
fn add_pieces(write: &mut Transfer, sent: &[(u64, u32)]) {
    if sent.iter().try_fold(0, |sum: u64, it| sum.checked_add(it.0)) != Some(write.length) {
        return;
    }
    let mut end = write.end();
    for &(length, hash) in sent.iter().rev().take(MAX_PIECES) {
        end = end.saturating_sub(length);
        write.pieces.push((end, length, hash));
    }
}

/// Leaves of what a read wrote to memory only its data, which comes before an address, or else
/// `is_last`. The tail shows whether that is right, since shared memory is not logged.
fn keep_data(read: &mut Transfer, is_last: bool, medium: Medium) {
    let (bytes, length) = (&mut read.bytes, usize::try_from(read.length).unwrap_or(usize::MAX));
    if is_last {
        bytes.drain(..bytes.len().saturating_sub(length));
    }
    bytes.truncate(length);
    let tail = &bytes[bytes.len().saturating_sub(medium.tail())..];
    if bytes.len() == length && read.tail == Some(hash(tail)) {
        read.pieces.push((read.offset, read.length, hash(bytes)));
    } else {
        bytes.clear();
    }
}
