//! Follows a read to its write: in the same recording, or else in a fleet's.

use crate::error::{Error, Result};
use crate::places::{guards_at, place_of};
use crate::{Fate, Fleet, Id, Peer};
use recording::folder::Recording;
use recording::moment::Moment;
use std::collections::hash_map::{Entry, HashMap};
use std::sync::Arc;
use traffic::{Link, Nearness, Scope, Sender, find_senders};

/// The most recordings that are searched for one read, beside those that were kept for it.
const MAX_CANDIDATES: usize = 8;
/// Where many reads are traced, so many of each of so many logs are.
const READS: usize = 16;
const MAX_READERS: usize = 12;

/// A read, and where it came from.
pub struct Hop {
    /// The recording that read.
    pub reader: Arc<Recording>,
    /// Its connection, whose last read is the one.
    pub link: Link,
    /// The write; or else what is known of the peer, if it was asked to keep its past.
    pub found: std::result::Result<Found, Option<Peer>>,
}

/// A write.
#[derive(Clone)]
pub struct Found {
    /// The recording that has it.
    pub recording: Arc<Recording>,
    /// Where.
    pub sender: Sender,
}

/// Finds senders, and remembers the recordings that it has opened for that.
pub struct Tracer<'f> {
    fleet: Option<&'f Fleet>,
    opened: HashMap<Id, Arc<Recording>>,
}

impl<'f> Tracer<'f> {
    /// One that begins at `recording`.
    pub fn new(fleet: Option<&'f Fleet>, recording: &Arc<Recording>) -> Self {
        Self {
            fleet,
            opened: Id::of(recording).map(|id| (id, Arc::clone(recording))).into_iter().collect(),
        }
    }

    /// Traces the last read by `moment`, if there is one.
    pub fn hop(&mut self, reader: &Arc<Recording>, moment: Moment) -> Result<Option<Hop>> {
        let Some(link) = traffic::last_input(reader, moment)? else { return Ok(None) };
        let found = match self.senders(reader, std::slice::from_ref(&link))?.pop().flatten() {
            Some(found) => Ok(found),
            None => Err(self.peer(reader, &link)?),
        };
        Ok(Some(Hop { reader: Arc::clone(reader), link, found }))
    }

    /// Traces the last reads by `moment`, then those of their senders by then, and so on.
    pub fn hops(&mut self, reader: &Arc<Recording>, moment: Moment) -> Result<Vec<Hop>> {
        let (mut readers, mut hops) = (vec![(Arc::clone(reader), moment)], Vec::new());
        for next in 0..MAX_READERS {
            let Some((reader, moment)) = readers.get(next).cloned() else { break };
            let (links, mut peers) =
                (traffic::last_inputs(&reader, moment, READS)?, HashMap::new());
            let senders = self.senders(&reader, &links)?;
            for (link, found) in links.into_iter().zip(senders).rev() {
                if let Some(Found { recording, sender }) = &found {
                    let moment = sender.write.moment;
                    if !readers
                        .iter()
                        .any(|it| Arc::ptr_eq(&it.0, recording) && it.1.log == moment.log)
                    {
                        readers.push((Arc::clone(recording), moment));
                    }
                } else if let Entry::Vacant(entry) = peers.entry(link.ends.party()) {
                    entry.insert(self.peer(&reader, &link)?);
                }
                let found = found.ok_or_else(|| peers[&link.ends.party()].clone());
                hops.push(Hop { reader: Arc::clone(&reader), link, found });
            }
        }
        Ok(hops)
    }

    /// The write that each of `links` last heard.
    fn senders(&mut self, reader: &Arc<Recording>, links: &[Link]) -> Result<Vec<Option<Found>>> {
        let mut found = vec![None; links.len()];
        search(
            reader,
            Scope { nearness: Nearness::Recording, infers: false, since: 0 },
            links,
            &mut found,
        )?;
        let Some(fleet) = self.fleet else { return Ok(found) };
        let own = Id::of(reader);
        let mut tried = Vec::from_iter(own.clone());
        for is_wide in [false, true] {
            let open = links.iter().zip(&found).filter(|it| it.1.is_none()).map(|it| it.0);
            let candidates = match (open.collect::<Vec<_>>(), &own) {
                (open, _) if open.is_empty() => break,
                (open, _) if is_wide => related(fleet, reader, &open)?,
                (open, Some(id)) => kept_for(fleet, id, &open)?,
                (_, None) => continue,
            };
            for (id, infers) in candidates {
                if found.iter().all(is_certain) {
                    break;
                } else if !tried.contains(&id)
                    && let Some(writer) = self.open(fleet, &id)?
                {
                    let nearness = Nearness::of(&reader.header.host, &writer.header.host);
                    search(&writer, Scope { nearness, infers, since: 0 }, links, &mut found)?;
                }
                tried.push(id);
            }
        }
        Ok(found)
    }

    /// `None` if it has not been uploaded.
    fn open(&mut self, fleet: &Fleet, id: &Id) -> Result<Option<Arc<Recording>>> {
        if !self.opened.contains_key(id) {
            match fleet.recording(id) {
                Err(Error::NoIncident(_)) => return Ok(None),
                opened => self.opened.insert(id.clone(), opened?.into()),
            };
        }
        Ok(self.opened.get(id).cloned())
    }

    fn peer(&self, reader: &Recording, link: &Link) -> Result<Option<Peer>> {
        let (Some(fleet), party) = (self.fleet, link.ends.party()) else { return Ok(None) };
        let asked = Id::of(reader).map(|id| fleet.settled(&id)).transpose()?.unwrap_or_default();
        let asked = asked.into_iter().filter(|it| it.1.party == party);
        let peer = asked.min_by_key(|it| it.0.ends.id != link.ends.id).map(|it| it.1);
        if peer.is_none() && !link.ends.is_local() {
            let guards = guards_at(&fleet.store, &place_of(&link.ends, &reader.header.host))?;
            let fate = if guards.is_empty() { Fate::Unrecorded } else { Fate::NotAsked };
            return Ok(Some(Peer { party, server: None, fate }));
        }
        // What it has kept begins after this write.
        Ok(peer.map(|peer| match peer.fate {
            Fate::Kept(..) => Peer { fate: Fate::TooLate, ..peer },
            _ => peer,
        }))
    }
}

fn is_certain(found: &Option<Found>) -> bool {
    found.as_ref().is_some_and(|it| !it.sender.is_by_content)
}

/// Improves on what has been `found` for each of `links`.
fn search(
    writer: &Arc<Recording>,
    scope: Scope,
    links: &[Link],
    found: &mut [Option<Found>],
) -> Result<()> {
    let open = links.iter().zip(found).filter(|it| !is_certain(it.1));
    let (links, found): (Vec<_>, Vec<_>) = open.map(|(link, found)| (link.clone(), found)).unzip();
    for (known, sender) in found.into_iter().zip(find_senders(writer, &links, scope)?) {
        match (known, sender) {
            (Some(known), Some(sender)) if known.sender.score >= sender.score => {
                // Two incidents of one run may both have it.
                let is_rival =
                    known.sender.score == sender.score && known.recording.id() != writer.id();
                known.sender.rivals = known.sender.rivals.saturating_add(is_rival.into());
            }
            (known, Some(sender)) => *known = Some(Found { recording: Arc::clone(writer), sender }),
            (_, None) => {}
        }
    }
    Ok(())
}

/// The incidents that were kept for the peers of `links`, each with whether only its content shows
/// it to be that peer.
fn kept_for(fleet: &Fleet, id: &Id, links: &[&Link]) -> Result<Vec<(Id, bool)>> {
    let Some((inquiry, fates)) = fleet.inquiry(id)? else { return Ok(Vec::new()) };
    let kept = inquiry.peers.iter().zip(fates).filter_map(|((asked, _), peer)| {
        let Fate::Kept(id, is_inferred) = peer.fate else { return None };
        let is_other = links.iter().all(|it| it.ends.id != asked.ends.id);
        links.iter().any(|it| it.ends.party() == peer.party).then_some((is_other, id, is_inferred))
    });
    let mut kept: Vec<_> = kept.collect();
    kept.sort_by_key(|it| (it.0, !it.2));
    Ok(kept.into_iter().map(|it| (it.1, it.2)).collect())
}

/// The same for any incidents whose latest connections suggest them, the likeliest first.
fn related(fleet: &Fleet, reader: &Recording, links: &[&Link]) -> Result<Vec<(Id, bool)>> {
    let (entries, own) = (fleet.entries()?, Id::of(reader));
    let time = entries.iter().find(|it| Some(&it.id) == own.as_ref()).map(|it| it.time);
    let others = entries.iter().filter(|it| Some(&it.id) != own.as_ref());
    let ranked = others.filter(|it| time.is_none_or(|time| it.is_near(time))).filter_map(|entry| {
        let nearness = Nearness::of(&reader.header.host, &entry.summary.host);
        let any = |holds: fn(&Link, &Link, Nearness) -> bool| {
            links.iter().any(|ours| entry.summary.links.iter().any(|it| holds(ours, it, nearness)))
        };
        let tests = [Link::is_mirrored_by, Link::has_server_of, Link::fits];
        Some((
            tests.into_iter().position(any)?,
            entry.time.abs_diff(time.unwrap_or(u64::MAX)),
            entry.id.clone(),
        ))
    });
    let mut ranked: Vec<_> = ranked.collect();
    ranked.sort();
    Ok(ranked.into_iter().take(MAX_CANDIDATES).map(|(rank, _, id)| (id, rank == 2)).collect())
}
