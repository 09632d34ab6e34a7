//! Searches a recording for the writes that others' reads came from.
//!
//! Each *clue* is a link, and asks for the write of the last byte that it heard. Every connection
//! that might be its other end gets a tally, and the best tally wins. Connections whose addresses
//! say nothing are tallied in a second pass, if the first saw them carry a tail that a clue has.

use crate::ends::Relation;
use crate::links::TELLING;
use crate::scan::{self, Visitor};
use crate::transfer::Evidence;
use crate::{Ends, Link, Nearness, Transfer};
use hashbrown::{HashMap, HashSet};
use recording::event::Medium;
use recording::folder::{Recording, Result};

/// The most connections that are tallied for one clue. The oldest give way.
const MAX_TALLIES: usize = 4096;
/// A tail that a recording has sent more often than this is too common to know a message by.
const RARE: u32 = 2;

/// Where the clues come from, and what may be made of them.
#[derive(Clone, Copy, Debug)]
pub struct Scope {
    /// How near their recording is.
    pub nearness: Nearness,
    /// Whether a connection may be taken for theirs by its content alone.
    pub infers: bool,
    /// What the recording has from before this time may be passed over.
    pub since: u64,
}

/// The write that a read came from.
#[derive(Clone, Debug)]
pub struct Sender {
    /// The connection, as the writer saw it.
    pub ends: Ends,
    /// The write.
    pub write: Transfer,
    /// Whether it was found by content, since addresses or offsets differ.
    pub is_by_content: bool,
    /// How many other writes fit as well.
    pub rivals: u32,
    /// Of senders in several recordings, the highest is the likeliest.
    pub score: (bool, u8, u64),
}

impl Sender {
    /// Whether it is only the likeliest.
    pub fn is_inferred(&self) -> bool {
        self.is_by_content || self.rivals > 0
    }
}

/// The sender of each of `clues`, if `recording` has it.
pub fn find_senders(
    recording: &Recording,
    clues: &[Link],
    scope: Scope,
) -> Result<Vec<Option<Sender>>> {
    let mut tails = HashMap::<_, Vec<usize>>::new();
    for (index, clue) in clues.iter().enumerate().filter(|_| scope.infers) {
        for it in clue.heard.last().into_iter().chain(clue.said.last()) {
            it.tail
                .into_iter()
                .for_each(|tail| tails.entry((!it.is_sent, tail)).or_default().push(index));
        }
    }
    let (tallies, suspects) =
        (vec![HashMap::new(); clues.len()], vec![HashSet::new(); clues.len()]);
    let mut search = Search { clues, scope, tails, tallies, suspects, is_second: false };
    scan::all(recording, scope.since, &mut search)?;
    let mut found = search.verdicts();
    for (suspects, _) in search.suspects.iter_mut().zip(&found).filter(|it| it.1.is_some()) {
        suspects.clear();
    }
    if search.suspects.iter().any(|it| !it.is_empty()) {
        (search.is_second, search.tails) = (true, HashMap::new());
        scan::all(recording, scope.since, &mut search)?;
        found.iter_mut().zip(search.verdicts()).for_each(|(it, new)| *it = it.take().or(new));
    }
    Ok(found)
}

struct Search<'c> {
    clues: &'c [Link],
    scope: Scope,
    /// The clues whose other ends would have sent, or read, each tail.
    tails: HashMap<(bool, u32), Vec<usize>>,
    /// For each clue, by the ids of connections.
    tallies: Vec<HashMap<u64, Tally>>,
    /// For each clue, the connections that have carried one of those tails.
    suspects: Vec<HashSet<u64>>,
    is_second: bool,
}

/// What one connection has in common with a clue.
#[derive(Clone)]
struct Tally {
    ends: Ends,
    relation: Relation,
    /// Of all that was compared.
    evidence: Evidence,
    /// The write at the offset that is sought, and the evidence of that alone.
    covering: Option<(Transfer, Evidence)>,
    /// Of the writes that end as the read does, the nearest to that offset, and how many there are.
    alike: Option<(Transfer, u32)>,
    sequence: u64,
}

impl Visitor for Search<'_> {
    /// The clues that it is tallied for.
    type Note = Vec<(usize, Relation)>;

    fn introduce(&mut self, ends: &Ends) -> Self::Note {
        let related = |(index, clue): (usize, &Link)| {
            let relation = clue.ends.relation(ends, self.scope.nearness)?;
            let is_tallied = match relation {
                Relation::Possible => self.is_second && self.suspects[index].contains(&ends.id),
                _ => !self.is_second,
            };
            is_tallied.then_some((index, relation))
        };
        self.clues.iter().enumerate().filter_map(related).collect()
    }

    fn transfer(&mut self, ends: &Ends, related: &Self::Note, transfer: &Transfer) {
        let known = transfer.tail.and_then(|tail| self.tails.get(&(transfer.is_sent, tail)));
        for &index in known.into_iter().flatten() {
            if self.suspects[index].len() < 16 * MAX_TALLIES {
                self.suspects[index].insert(ends.id);
            }
        }
        related.iter().for_each(|&(index, relation)| self.tally(index, relation, ends, transfer));
    }
}

impl Search<'_> {
    fn tally(&mut self, index: usize, relation: Relation, ends: &Ends, transfer: &Transfer) {
        let (clue, tallies) = (&self.clues[index], &mut self.tallies[index]);
        let Some(read) = clue.heard.last() else { return };
        // A write from memory takes its place in the order before the call, and others after it.
        let is_ordered = !transfer.is_sent || !transfer.pieces.is_empty();
        let is_late = self.scope.nearness == Nearness::Recording
            && is_ordered
            && transfer.sequence > read.sequence;
        if is_late || transfer.length == 0 || ends.medium == Medium::Pipe && !transfer.is_sent {
            return;
        }
        let is_datagram = ends.medium == Medium::Datagrams;
        let evidence = clue.compare(transfer).filter(|_| !is_datagram);
        let least = if relation >= Relation::Alike { 1 } else { TELLING };
        let is_alike = transfer.is_sent
            && match ends.medium {
                Medium::Datagrams => {
                    (transfer.length, transfer.tail) == (read.length, read.tail)
                        && read.length >= least
                }
                Medium::Stream => transfer.common_end(read) >= TELLING && !transfer.differs(read),
                Medium::Pipe => transfer.common_end(read) >= least,
            };
        if evidence.is_none() && !is_alike {
            return;
        } else if tallies.len() >= MAX_TALLIES {
            let mut sequences: Vec<_> = tallies.values().map(|it| it.sequence).collect();
            let (_, &mut median, _) = sequences.select_nth_unstable(MAX_TALLIES / 2);
            tallies.retain(|_, it| it.sequence > median);
        }
        let tally = tallies.entry(ends.id).or_insert_with(|| {
            let (evidence, covering, alike) = Default::default();
            Tally { ends: ends.clone(), relation, evidence, covering, alike, sequence: 0 }
        });
        tally.sequence = tally.sequence.max(transfer.sequence);
        tally.evidence += evidence.unwrap_or_default();
        if transfer.is_sent && !is_datagram && transfer.covers(read) {
            tally.covering = Some((transfer.clone(), read.compare(transfer)));
        }
        if is_alike {
            let distance = |write: &Transfer| write.end().abs_diff(read.end());
            let (nearest, count) = tally.alike.get_or_insert_with(|| (transfer.clone(), 0));
            *count = count.saturating_add(1);
            if distance(transfer) <= distance(nearest) {
                (*nearest, tally.ends) = (transfer.clone(), ends.clone());
            }
        }
    }

    fn verdicts(&self) -> Vec<Option<Sender>> {
        let verdict = |(clue, tallies): (&Link, &HashMap<u64, Tally>)| {
            let alike = tallies.values().filter_map(|it| Some(it.alike.as_ref()?.1));
            let is_rare = alike.fold(0, u32::saturating_add) <= RARE;
            let senders = tallies.values().filter_map(|it| it.sender(clue, is_rare));
            let senders: Vec<_> = senders.collect();
            let mut best = senders.iter().max_by_key(|it| (it.score, it.write.sequence))?.clone();
            // An address is one connection's at a time, and in one recording their order is known.
            let is_settled = self.scope.nearness == Nearness::Recording
                && best.ends.medium == Medium::Stream
                && tallies[&best.ends.id].relation == Relation::Same;
            let equals = senders.iter().filter(|it| it.score == best.score && !is_settled).skip(1);
            best.rivals = best.rivals.saturating_add(equals.count().try_into().unwrap_or(u32::MAX));
            Some(best)
        };
        self.clues.iter().zip(&self.tallies).map(verdict).collect()
    }
}

impl Tally {
    /// `is_rare` says whether few of the recording's writes end as the clue's read does.
    fn sender(&self, clue: &Link, is_rare: bool) -> Option<Sender> {
        let (&Self { relation, evidence, ref ends, .. }, read) = (self, clue.heard.last()?);
        let fits = |(_, own): &&(Transfer, Evidence)| match relation {
            // Those who share a pipe may have taken their offsets in another order than they wrote.
            Relation::Same if ends.medium == Medium::Pipe => !own.is_contradicted,
            _ if evidence.is_contradicted => false,
            Relation::Same | Relation::Alike => true,
            Relation::Half => evidence.agreed > 0,
            Relation::Possible => own.agreed > 0 && evidence.agreed >= TELLING,
        };
        // The served end of a Unix connection knows who made the other.
        let is_vouched = |write: &Transfer| match ends.is_served {
            _ if ends.is_paired() => ends.id.abs_diff(clue.ends.id) == 1,
            true => ends.process == read.pid,
            false => clue.ends.process == write.pid,
        };
        // A connection that is known by its addresses has the write unless its offsets are off.
        let may_resemble = match relation {
            Relation::Possible => is_rare,
            Relation::Half => true,
            _ => evidence.is_contradicted || ends.medium == Medium::Pipe,
        };
        let (write, is_by_content, rivals) =
            match (self.covering.as_ref().filter(fits), &self.alike) {
                (Some((write, _)), _) => {
                    let is_sure = match relation {
                        Relation::Same => true,
                        Relation::Alike => {
                            is_vouched(write) || ends.is_paired() && evidence.agreed > 0
                        }
                        Relation::Half | Relation::Possible => false,
                    };
                    (write, !is_sure, 0)
                }
                // A socket's offsets count datagrams that were lost, or were for others.
                (None, Some((write, count))) if ends.medium == Medium::Datagrams => {
                    (write, relation < Relation::Alike, count - 1)
                }
                (None, Some((write, count))) if may_resemble => (write, true, count - 1),
                _ => return None,
            };
        let rank = 2 * relation as u8 + u8::from(relation == Relation::Alike && is_vouched(write));
        // In one connection, what was compared depends on how the bytes were cut into calls.
        let agreed = if relation == Relation::Same { 0 } else { evidence.agreed };
        let score = (!is_by_content, rank, agreed);
        Some(Sender { ends: ends.clone(), write: write.clone(), is_by_content, rivals, score })
    }
}
