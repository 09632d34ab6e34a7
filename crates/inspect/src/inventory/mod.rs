//! Lists what logs hold of the outside: files, environment variables and connections.
//!
//! It reads the logs once, and follows descriptors from parents to children. A descriptor that was
//! passed in a message, or opened before the recording begins, is known only by its number.

mod addresses;
mod calls;
mod descriptors;
mod environment;

use calls::Reader;
use descriptors::Descriptors;
use recording::event::Span;
use recording::folder::{Recording, Result};
use recording::process::{LogId, Origin};
use std::collections::{BTreeMap, BTreeSet};

/// How many things, and how many variables, are listed.
pub const MAX_THINGS: usize = 200_000;

/// What some logs hold.
#[derive(Debug, Default)]
pub struct Inventory {
    /// What they have used, and how.
    pub things: BTreeMap<Thing, Use>,
    /// The names of their environment variables.
    pub variables: BTreeSet<Vec<u8>>,
    /// Whether there was more than [`MAX_THINGS`].
    pub is_partial: bool,
}

/// Where bytes came from or went to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Thing {
    /// A file or a folder, by its path. That is relative only if the working folder is unknown.
    File(Vec<u8>),
    /// Standard input, output or error, by its descriptor.
    Stream(u32),
    /// All pipes and pairs of sockets.
    Pipes,
    /// Whatever had this number.
    Descriptor(u32),
    /// All connections of one kind with one peer.
    Connection(Way, Peer),
}

/// How a connection came about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Way {
    /// The program made it.
    Outgoing,
    /// It accepted it.
    Incoming,
    /// It used a socket without one.
    Datagrams,
}

/// The other end of a connection.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Peer {
    /// Its address. A client's has no port.
    Named(String),
    /// Its address is in the program's memory, where [`Inventory::name_peers`] finds it.
    Unread(Unread),
    /// The program never asked.
    Unknown,
}

/// Where memory holds an address after an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unread {
    log: LogId,
    event: u64,
    address: u64,
    length: u64,
}

/// What was done with a thing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Use {
    /// The bytes that were read or received.
    pub read: u64,
    /// The bytes that were written or sent.
    pub written: u64,
    /// The length of the copy that is stored, if there is one.
    pub stored: Option<u64>,
    /// Whether it was mapped.
    pub is_mapped: bool,
    /// Whether it is a folder whose names were read.
    pub is_listed: bool,
    /// How many connections there were.
    pub connections: u64,
    /// Whether the events that are kept use it. If not, it may still linger in memory.
    pub is_after_cut: bool,
}

impl Use {
    /// Counts `other` in.
    pub fn add(&mut self, other: Self) {
        *self = Self {
            read: self.read.saturating_add(other.read),
            written: self.written.saturating_add(other.written),
            stored: self.stored.max(other.stored),
            is_mapped: self.is_mapped || other.is_mapped,
            is_listed: self.is_listed || other.is_listed,
            connections: self.connections + other.connections,
            is_after_cut: self.is_after_cut || other.is_after_cut,
        };
    }
}

impl Inventory {
    fn note(&mut self, thing: &Thing, more: Use) {
        if let Some(known) = self.things.get_mut(thing) {
            known.add(more);
        } else if self.things.len() < MAX_THINGS {
            self.things.insert(thing.clone(), more);
        } else {
            self.is_partial = true;
        }
    }

    fn note_variables(&mut self, names: Vec<Vec<u8>>) {
        for name in names {
            if self.variables.len() < MAX_THINGS {
                self.variables.insert(name);
            } else {
                self.is_partial = true;
            }
        }
    }
}

/// What is wanted of one log.
#[derive(Debug, Default)]
struct Part {
    /// The last event whose traces a kept log can hold, if there is one.
    held_until: Option<u64>,
    /// By event, the logs that take their descriptors from there.
    children: BTreeMap<u64, Vec<LogId>>,
}

/// What `logs` hold. `from` has the first event that a cut keeps of each, if that isn't all. What a
/// fork's parent did counts as before the cut, unless that is among them.
pub fn take(
    recording: &Recording,
    logs: &[LogId],
    from: &BTreeMap<LogId, u64>,
) -> Result<Inventory> {
    let whole = || Part { held_until: Some(u64::MAX), ..Part::default() };
    let mut parts: BTreeMap<_, _> = logs.iter().map(|&log| (log, whole())).collect();
    let kept: BTreeSet<_> = parts.keys().copied().collect();
    // A parent has the lower number.
    for (&id, log) in recording.logs.iter().rev() {
        let Some(is_held) = parts.get(&id).map(|part| part.held_until.is_some()) else { continue };
        let origin = log.begun.origin;
        if let Origin::Fork { parent, event } | Origin::Exec { parent, event } = origin {
            let part = parts.entry(parent).or_default();
            part.children.entry(event).or_default().push(id);
            if is_held && matches!(origin, Origin::Fork { .. }) {
                part.held_until = part.held_until.max(Some(event));
            }
        }
    }
    let (mut inventory, mut bequests) = (Inventory::default(), BTreeMap::new());
    for (log, part) in parts {
        let Some(origin) = recording.logs.get(&log).map(|it| it.begun.origin) else { continue };
        let cut = kept.contains(&log).then(|| from.get(&log).copied().unwrap_or(0));
        let first = || Descriptors::in_folder(&recording.header.cwd.0);
        let mut inherited = bequests.remove(&log).or((origin == Origin::Command).then(first));
        for (index, stretch) in recording.stretches(log).iter().enumerate() {
            let checkpoint = recording.checkpoint(stretch);
            let inherited = inherited.take().filter(|_| checkpoint.is_none()).unwrap_or_default();
            if part.held_until.is_some() && index == 0 {
                inventory.note_variables(environment::names(recording, stretch)?);
            }
            let mut reader = Reader::new(recording, log, &part, cut, inherited, &mut inventory);
            checkpoint.iter().flat_map(|it| &it.files).for_each(|&file| reader.stored(file, None));
            bequests.extend(reader.read(stretch)?);
        }
    }
    Ok(inventory)
}

impl Unread {
    /// A `sockaddr` is never longer.
    const MAX: u64 = 128;

    fn new(log: LogId, event: u64, span: Span) -> Self {
        Self { log, event, address: span.start, length: span.length.min(Self::MAX) }
    }
}
