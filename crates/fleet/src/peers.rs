//! What became of those that an incident's program had heard from.

use crate::documents::{ANSWERS, Answer, INQUIRIES, Inquiry, PARTS, Verdict, inquiry_name};
use crate::error::Result;
use crate::reader::Entry;
use crate::seal::unless_damaged;
use crate::store::{Store, in_parallel};
use crate::{Fleet, Id};
use std::fmt;
use traffic::{Link, Nearness};

/// One of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Peer {
    /// Its address, or else what it is.
    pub party: String,
    /// What its guard calls it, if it has one that has answered.
    pub server: Option<String>,
    /// Whether its past was kept.
    pub fate: Fate,
}

/// Whether a peer's past was kept.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    /// It was, as this incident. If the second holds, only content shows that it is the peer.
    Kept(Id, bool),
    /// It was, but its guard has not uploaded it, or it has expired.
    Absent(Id),
    /// Its guard had no room for it.
    NoRoom,
    /// Its window had moved on.
    TooLate,
    /// A guard at its address has not answered.
    Unreachable,
    /// No guard of the fleet has it.
    Unrecorded,
    /// It has a guard, which nobody asked: it was too far from the failure, or one of too many.
    NotAsked,
}

impl Fate {
    /// One word for it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Kept(..) => "kept",
            Self::Absent(_) => "not_uploaded",
            Self::NoRoom => "no_room",
            Self::TooLate => "too_late",
            Self::Unreachable => "unreachable",
            Self::Unrecorded => "unrecorded",
            Self::NotAsked => "not_asked",
        }
    }
}

impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.party)?;
        self.server.iter().try_for_each(|server| write!(f, " ({server})"))?;
        match &self.fate {
            Fate::Kept(id, false) => write!(f, " kept its past as {id}"),
            Fate::Kept(id, true) => write!(f, ", inferred from content, kept its past as {id}"),
            Fate::Absent(id) => write!(f, " kept its past as {id}, which is not in the store"),
            Fate::NoRoom => f.write_str(" had no room to keep its past"),
            Fate::TooLate => f.write_str(" was asked too late: its window had moved on"),
            Fate::Unreachable => f.write_str(" is unreachable: its guard has not answered"),
            Fate::Unrecorded => f.write_str(" is unrecorded: no guard of the fleet has it"),
            Fate::NotAsked => f.write_str(" has a guard, which was not asked to keep its past"),
        }
    }
}

/// All that has been answered so far to the inquiry of this name.
pub(crate) fn answers(store: &Store, name: &str) -> Result<Vec<Answer>> {
    let folder = format!("{ANSWERS}/{name}");
    let read = in_parallel(&store.list(&folder)?, |it| {
        unless_damaged(store.read(&format!("{folder}/{}", it.name)))
    })?;
    Ok(read.into_iter().flatten().collect())
}

impl Inquiry {
    /// What `answers` say of each of its links.
    pub(crate) fn fates(&self, answers: &[Answer]) -> Vec<Peer> {
        let peer = |(index, (link, guards)): (usize, &(Link, Vec<Id>))| {
            let said = answers.iter().filter_map(|answer| {
                let fate = match answer.verdicts.get(&index)?.clone() {
                    Verdict::Kept { incident, is_inferred } => Fate::Kept(incident, is_inferred),
                    Verdict::TooLate => Fate::TooLate,
                    Verdict::NoRoom => Fate::NoRoom,
                };
                Some((fate, Some(answer.from.name.clone())))
            });
            let is_silent =
                |guard: &Id| answers.iter().all(|it| it.from.id != *guard || it.is_partial);
            let otherwise =
                if guards.iter().any(is_silent) { Fate::Unreachable } else { Fate::Unrecorded };
            let best = said.min_by_key(|it| (!matches!(it.0, Fate::Kept(_, false)), it.0.clone()));
            let (fate, server) = best.unwrap_or((otherwise, None));
            Peer { party: link.ends.party(), server, fate }
        };
        self.peers.iter().enumerate().map(peer).collect()
    }
}

/// Each once. A server that has kept its past need not have kept every connection.
pub(crate) fn distinct(all: Vec<Peer>) -> Vec<Peer> {
    let is_covered = |peer: &Peer| {
        let is_kept = |it: &Peer| matches!(it.fate, Fate::Kept(..) | Fate::Absent(_));
        !is_kept(peer)
            && all
                .iter()
                .any(|it| is_kept(it) && it.party == peer.party && it.server == peer.server)
    };
    let mut found: Vec<Peer> = Vec::new();
    for peer in all.iter().filter(|it| !is_covered(it)) {
        if !found.contains(peer) {
            found.push(peer.clone());
        }
    }
    found
}

impl Fleet {
    /// The links that the guard of an incident asked about, and what was answered to each.
    pub(crate) fn inquiry(&self, id: &Id) -> Result<Option<(Inquiry, Vec<Peer>)>> {
        let mut whole: Option<(Inquiry, Vec<Peer>)> = None;
        for name in (0..PARTS).map(|part| inquiry_name(id, part)) {
            let inquiry = self.store.read::<Inquiry>(&format!("{INQUIRIES}/{name}"));
            let Some(inquiry) = unless_damaged(inquiry)? else { continue };
            let fates = inquiry.fates(&answers(&self.store, &name)?);
            match &mut whole {
                Some(whole) => {
                    whole.0.peers.extend(inquiry.peers);
                    whole.1.extend(fates);
                }
                None => whole = Some((inquiry, fates)),
            }
        }
        Ok(whole)
    }

    /// The same, set right by the incidents that the store has: a peer that failed itself may have
    /// had no guard left to answer.
    pub(crate) fn settled(&self, id: &Id) -> Result<Vec<(Link, Peer)>> {
        let Some((Inquiry { host, peers }, fates)) = self.inquiry(id)? else {
            return Ok(Vec::new());
        };
        let entries = self.entries()?;
        let own = entries.iter().find(|it| it.id == *id).map(|it| it.time);
        let near: Vec<_> =
            entries.iter().filter(|it| own.is_none_or(|own| it.is_near(own))).collect();
        let settle = |((link, _), mut peer): ((Link, _), Peer)| {
            let has_other_end = |it: &&Entry| {
                let nearness = Nearness::of(&host, &it.summary.host);
                it.id != *id
                    && it.summary.links.iter().any(|theirs| link.is_mirrored_by(theirs, nearness))
            };
            match &peer.fate {
                Fate::Kept(kept, _) if entries.iter().all(|it| it.id != *kept) => {
                    peer.fate = Fate::Absent(kept.clone());
                }
                Fate::Kept(..) => {}
                _ => {
                    let found = near
                        .iter()
                        .copied()
                        .filter(has_other_end)
                        .min_by_key(|it| it.time.abs_diff(own.unwrap_or(u64::MAX)));
                    if let Some(Entry { id, summary, .. }) = found {
                        (peer.fate, peer.server) =
                            (Fate::Kept(id.clone(), false), Some(summary.server.clone()));
                    }
                }
            }
            (link, peer)
        };
        Ok(peers.into_iter().zip(fates).map(settle).collect())
    }
}
