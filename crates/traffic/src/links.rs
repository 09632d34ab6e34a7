//! A short account of each of a recording's connections, by which the other end can know it.

use crate::ends::Relation;
use crate::scan::{self, Visitor};
use crate::transfer::Evidence;
use crate::{Address, Ends, Nearness, Transfer};
use hashbrown::{HashMap, HashSet};
use recording::event::Medium;
use recording::folder::{Recording, Result};
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;

/// How many transfers of each direction a link has.
const SAMPLES: usize = 3;
/// So many of the latest links are remembered, and the latest of so many more peers.
const REMEMBERED: usize = 4096;
/// Fewer bytes than this that agree say nothing of who sent them.
pub(crate) const TELLING: u64 = 16;

/// One connection, and the last that went through it. It is stored JSON, and holds none of that.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    /// What it is.
    pub ends: Ends,
    /// Its last reads, in order.
    pub heard: Vec<Transfer>,
    /// Its last writes.
    pub said: Vec<Transfer>,
    /// When the program found that the other end was gone, or not there.
    pub ended: Option<u64>,
    /// When it closed or shut its own.
    pub closed: Option<u64>,
}

impl Link {
    pub(crate) fn new(ends: &Ends) -> Self {
        Self { ends: ends.clone(), heard: Vec::new(), said: Vec::new(), ended: None, closed: None }
    }

    /// A read's bytes are kept only if `has_bytes`.
    pub(crate) fn add(&mut self, transfer: &Transfer, has_bytes: bool) {
        if transfer.length == 0 {
            self.ended.get_or_insert(transfer.time);
            return;
        }
        let samples = if transfer.is_sent { &mut self.said } else { &mut self.heard };
        // Logs are read one after another, and several may share a connection.
        let place = samples.partition_point(|it| it.sequence <= transfer.sequence);
        let (mut pieces, mut bytes, place) = match (samples.len(), place) {
            (SAMPLES, 0) => return,
            (SAMPLES, _) => {
                let oldest = samples.remove(0);
                (oldest.pieces, oldest.bytes, place - 1)
            }
            _ => (Vec::new(), Vec::new(), place),
        };
        pieces.clone_from(&transfer.pieces);
        if has_bytes {
            bytes.clone_from(&transfer.bytes);
        }
        samples.insert(place, Transfer { pieces, bytes, ..*transfer });
    }

    /// When anything last happened to it.
    pub fn time(&self) -> u64 {
        let last = [&self.heard, &self.said].map(|it| Some(it.last()?.time));
        last.into_iter().chain([self.ended]).flatten().max().unwrap_or(0)
    }

    /// Compares a transfer at the other end with its own.
    pub(crate) fn compare(&self, theirs: &Transfer) -> Option<Evidence> {
        let ours = if theirs.is_sent { &self.heard } else { &self.said };
        ours.iter().filter(|it| it.overlaps(theirs)).map(|it| it.compare(theirs)).reduce(
            |mut sum, it| {
                sum += it;
                sum
            },
        )
    }

    /// Whether `other` seems to be the other end of it.
    pub fn fits(&self, other: &Self, nearness: Nearness) -> bool {
        let Some(relation) = self.ends.relation(&other.ends, nearness) else { return false };
        let mut evidence = Evidence::default();
        let theirs = other.heard.iter().chain(&other.said);
        if self.ends.medium != Medium::Datagrams {
            theirs.filter_map(|it| self.compare(it)).for_each(|it| evidence += it);
        }
        let needed = match relation {
            Relation::Same => 0,
            Relation::Alike if self.ends.medium == Medium::Datagrams => 0,
            Relation::Alike | Relation::Half => 1,
            Relation::Possible => TELLING,
        };
        !evidence.is_contradicted && evidence.agreed >= needed
    }

    /// The same, and their addresses say so too.
    pub fn is_mirrored_by(&self, other: &Self, nearness: Nearness) -> bool {
        self.ends.relation(&other.ends, nearness) >= Some(Relation::Alike)
            && self.fits(other, nearness)
    }

    /// Whether the program has heard nothing on it since it last wrote to it.
    pub fn is_waiting(&self) -> bool {
        let [heard, said] = [&self.heard, &self.said].map(|it| it.last().map(|it| it.sequence));
        heard <= said
    }

    /// Whether `other` is a connection to the server that this one went to, or this very one.
    pub fn has_server_of(&self, other: &Self, nearness: Nearness) -> bool {
        let is_near = !self.ends.is_local() || nearness >= Nearness::Network;
        let is_served = other.ends.is_served && self.ends.peer != Address::None;
        is_near && is_served && self.ends.peer == other.ends.local
            || self.ends.relation(&other.ends, nearness) == Some(Relation::Same)
    }
}

/// Gathers the latest links of a log or a recording.
pub struct Links {
    /// By id, and for datagrams by peer.
    all: HashMap<(u64, Address), Link>,
    has_bytes: bool,
}

impl Links {
    pub(crate) fn new(has_bytes: bool) -> Self {
        Self { all: HashMap::new(), has_bytes }
    }

    /// The links of `recording` with others than its own processes, the latest first. What it has
    /// from before the time `since` may be passed over.
    pub fn outward(recording: &Recording, since: u64) -> Result<Vec<Link>> {
        let mut links = Self::new(false);
        scan::all(recording, since, &mut links)?;
        let mut links: Vec<_> = links.all.into_values().collect();
        let pids: HashSet<_> = recording.logs.values().map(|log| log.begun.pid).collect();
        let own: HashSet<_> =
            links.iter().filter_map(|it| it.ends.local.ip().zip(it.ends.peer.ip())).collect();
        links.retain(|Link { ends, heard, said, .. }| match ends.peer.ip().zip(ends.local.ip()) {
            Some(mirrored) => !own.contains(&mirrored),
            None if ends.medium == Medium::Pipe => heard.is_empty() != said.is_empty(),
            None => !pids.contains(&ends.process),
        });
        links.sort_by_key(|link| Reverse(link.time()));
        Ok(links)
    }

    fn key(ends: &Ends) -> (u64, Address) {
        let is_datagram = ends.medium == Medium::Datagrams;
        (ends.id, if is_datagram { ends.peer.clone() } else { Address::None })
    }

    pub(crate) fn add(&mut self, ends: &Ends, transfer: &Transfer) -> &Link {
        if self.all.len() >= 4 * REMEMBERED {
            self.forget();
        }
        let link = self.all.entry(Self::key(ends)).or_insert_with(|| Link::new(ends));
        link.add(transfer, self.has_bytes);
        link
    }

    /// Whether the log or recording has written to the conduit with this id.
    pub(crate) fn has_written(&self, id: u64) -> bool {
        self.all.get(&(id, Address::None)).is_some_and(|link| !link.said.is_empty())
    }

    fn forget(&mut self) {
        let mut links: Vec<_> = self.all.drain().collect();
        links.sort_by_key(|(_, link)| Reverse(link.time()));
        let mut parties = HashSet::new();
        for (index, (key, link)) in links.into_iter().enumerate() {
            let is_first = parties.len() < REMEMBERED && parties.insert(link.ends.party());
            if is_first || index < REMEMBERED {
                self.all.insert(key, link);
            }
        }
    }
}

impl Visitor for Links {
    type Note = ();

    fn introduce(&mut self, _: &Ends) {}

    fn transfer(&mut self, ends: &Ends, (): &(), transfer: &Transfer) {
        self.add(ends, transfer);
    }

    fn closed(&mut self, id: u64, time: u64) {
        self.all.get_mut(&(id, Address::None)).into_iter().for_each(|it| it.closed = Some(time));
    }
}
