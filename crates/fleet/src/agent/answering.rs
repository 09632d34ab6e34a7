//! Keeps this guard's window for the peers that have heard from it, and has its own peers asked.
//!
//! All asks that wait are served by one copy of the window. One that a stored incident already
//! answers needs none, and no case is kept for twice, which ends cycles.

use super::presence::Presence;
use super::{Agent, Duty, Held, MAX_DEPTH};
use crate::Id;
use crate::documents::{ANSWERS, ASKS, Answer, Ask, BELL, Verdict};
use crate::error::Result;
use crate::places::everywhere;
use crate::seal::unless_damaged;
use crate::store::Store;
use recording::folder::{Incident, Reason, Recording};
use std::collections::{BTreeMap, HashSet, VecDeque};
use std::path::PathBuf;
use std::time::{Duration, Instant, UNIX_EPOCH};
use traffic::{Link, Links, Nearness, Scope, Sender, find_senders};

/// How often the bell is read.
const PACE: Duration = Duration::from_secs(1);
/// An ask is deleted when one has been written so many seconds after it. No older incident is
/// searched for one.
const STALE: u64 = 600;
/// So many windows are kept within this time. Further asks wait, and are then served together.
const RATE: (usize, Duration) = (3, Duration::from_secs(30));
/// Searching for asks that are for all guards takes at most this part of the time.
const THRIFT: u32 = 10;
/// How long an ask waits for an incident that is being stored.
const FILING: Duration = Duration::from_secs(30);
const MAX_WAITING: usize = 256;
const MAX_LINKS: usize = 256;
const MAX_SEARCHED: usize = 4;
const MAX_CASES: usize = 1024;

#[derive(Default)]
pub struct Answering {
    presence: Presence,
    bell: Option<Vec<u8>>,
    listened: Option<Instant>,
    seen: HashSet<String>,
    waiting: Vec<Waiting>,
    /// The answers that the store doesn't have yet, by their keys.
    unsent: Vec<(String, Answer)>,
    /// The latest cases that it has kept a window for, each with that incident.
    kept: VecDeque<(Id, Id)>,
    /// When it kept each of the latest.
    times: VecDeque<Instant>,
    rests_until: Option<Instant>,
}

struct Waiting {
    /// Its key in [`ASKS`].
    name: String,
    ask: Ask,
    came: Instant,
    /// Whether it has been searched for in vain while an incident was being stored.
    awaits_filing: bool,
    verdicts: BTreeMap<usize, Verdict>,
}

impl Duty for Answering {
    fn step(&mut self, agent: &Agent, store: &Store) -> Result<bool> {
        // A window must be kept even if the store has just gone.
        let listened = self.listen(agent, store);
        self.serve(agent);
        listened?;
        while let Some((key, answer)) = self.unsent.last() {
            store.write(key, answer, None)?;
            self.unsent.pop();
        }
        Ok(false)
    }
}

impl Answering {
    fn listen(&mut self, agent: &Agent, store: &Store) -> Result<()> {
        if self.listened.is_some_and(|it| it.elapsed() < PACE) {
            return Ok(());
        }
        self.listened = Some(Instant::now());
        self.presence.renew(agent, store)?;
        let bell = store.get(BELL, 1024)?;
        if bell == self.bell {
            return Ok(());
        }
        let listed = store.list(ASKS)?;
        let newest = listed.iter().map(|it| it.time).max().unwrap_or(0);
        let (stale, fresh): (Vec<_>, Vec<_>) =
            listed.into_iter().partition(|it| newest - it.time > STALE);
        self.seen.retain(|name| fresh.iter().any(|it| it.name == *name));
        let mut has_own = false;
        for name in fresh.into_iter().map(|it| it.name) {
            let place = name.split_once('/').and_then(|it| Id::new(it.0));
            let is_ours =
                place.is_some_and(|it| it == everywhere() || self.presence.places.contains(&it));
            if !is_ours || self.seen.contains(&name) {
                continue;
            }
            let ask = unless_damaged(store.read::<Ask>(&format!("{ASKS}/{name}")))?;
            self.seen.insert(name.clone());
            has_own |= ask.as_ref().is_some_and(|it| it.from.id == agent.guard.id);
            let ask = ask.filter(|it| it.from.id != agent.guard.id && it.links.len() <= MAX_LINKS);
            let (came, verdicts) = (Instant::now(), BTreeMap::new());
            self.waiting.extend(ask.map(|ask| Waiting {
                name,
                ask,
                came,
                awaits_filing: false,
                verdicts,
            }));
        }
        self.waiting.drain(..self.waiting.len().saturating_sub(MAX_WAITING));
        self.bell = bell;
        // Those who write asks clear them away, so that not every guard does.
        stale
            .iter()
            .filter(|_| has_own)
            .try_for_each(|it| store.delete(&format!("{ASKS}/{}", it.name)))
    }

    fn serve(&mut self, agent: &Agent) {
        let is_limited = self.times.len() == RATE.0 && self.times[0].elapsed() < RATE.1;
        if self.waiting.is_empty() || is_limited {
            return;
        }
        let (post, began) = (agent.setting.post, Instant::now());
        let (is_filing, is_resting) =
            (post.is_filing(), self.rests_until.is_some_and(|it| began < it));
        let may_wait = |it: &Waiting| is_filing && it.came.elapsed() < FILING;
        let is_due =
            |it: &mut Waiting| !(it.awaits_filing && may_wait(it) || is_resting && it.is_for_all());
        let mut due: Vec<_> = self.waiting.extract_if(.., is_due).collect();
        if due.is_empty() {
            return;
        }
        let held = post.hold();
        let window = held.as_ref().and_then(|it| Recording::open(it.path()).ok());
        let stored = recent_incidents(agent);
        for (path, id, recording) in &stored {
            for waiting in &mut due {
                for (index, sender) in waiting.search(recording) {
                    agent.setting.outbox.want(path);
                    waiting.verdicts.insert(index, kept(id, &sender));
                }
            }
        }
        let found: Vec<_> = due
            .iter()
            .map(|it| window.iter().flat_map(|window| it.search(window)).collect())
            .collect();
        if due.iter().any(Waiting::is_for_all) {
            self.rests_until = Some(Instant::now() + began.elapsed() * THRIFT);
        }
        let recordings = window.iter().chain(stored.iter().map(|it| &it.2));
        let is_unexplained = |(it, found): (&Waiting, &Vec<_>)| {
            !it.is_for_all() && it.verdicts.len() + found.len() < it.ask.links.len()
        };
        if due.iter().zip(&found).any(is_unexplained) {
            recordings.for_each(|recording| note_lateness(&mut due, recording));
        }
        if let Some((held, window)) = held.zip(window) {
            let own: Vec<_> = stored.into_iter().map(|it| it.1).collect();
            self.keep(agent, (held, &window), &mut due, found, &own);
        }
        // The program may have failed meanwhile.
        let is_filing = is_filing || post.is_filing();
        for waiting in due {
            let is_kept = waiting.verdicts.values().any(|it| matches!(it, Verdict::Kept { .. }));
            if !is_kept && is_filing && !waiting.awaits_filing {
                self.waiting.push(Waiting {
                    awaits_filing: true,
                    verdicts: BTreeMap::new(),
                    ..waiting
                });
            } else if !waiting.verdicts.is_empty() || !waiting.is_for_all() {
                let Waiting { name, ask, verdicts, .. } = waiting;
                let key = format!(
                    "{ANSWERS}/{}/{}-{}",
                    ask.incident,
                    agent.guard.id,
                    &blake3::hash(name.as_bytes()).to_hex()[..8]
                );
                self.unsent.push((key, Answer { from: agent.guard.clone(), verdicts }));
            }
        }
    }

    /// Stores the window, if it has what any of `due` has `found` there, and none has been stored
    /// for that case. This guard's `own` incidents may be cases too.
    fn keep(
        &mut self,
        agent: &Agent,
        (held, window): (Box<dyn Held>, &Recording),
        due: &mut [Waiting],
        found: Vec<Vec<(usize, Sender)>>,
        own: &[Id],
    ) {
        let mut new = Vec::new();
        for (waiting, senders) in due.iter_mut().zip(found).filter(|it| !it.1.is_empty()) {
            let case = &waiting.ask.case;
            let earlier = self.kept.iter().find(|it| it.0 == *case).map(|it| &it.1);
            match earlier.or(own.iter().find(|&it| it == case)) {
                Some(id) => {
                    waiting.verdicts.extend(senders.iter().map(|it| (it.0, kept(id, &it.1))))
                }
                None => new.push((waiting, senders)),
            }
        }
        let Some((first, senders)) = new.iter().min_by_key(|it| it.0.ask.depth) else { return };
        let Ask { from, case, depth, .. } = first.ask.clone();
        let time =
            UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos().try_into().unwrap_or(u64::MAX);
        let incident = Incident {
            reason: Reason::Peer,
            why: format!(
                "this window is kept for {}, which had heard from it before {}",
                from.name, first.ask.incident
            ),
            time,
            moment: Some(senders[0].1.write.moment),
            stacks: Vec::new(),
            input: None,
        };
        let id = Id::of_incident(window, &incident);
        held.keep(&incident);
        self.times.push_back(Instant::now());
        self.times.drain(..self.times.len().saturating_sub(RATE.0));
        let stored = recent_incidents(agent).into_iter().find(|it| it.1 == id).map(|it| it.2);
        let mut known = Vec::new();
        for (waiting, senders) in new {
            let verdict =
                |sender| if stored.is_some() { kept(&id, sender) } else { Verdict::NoRoom };
            waiting.verdicts.extend(senders.iter().map(|it| (it.0, verdict(&it.1))));
            known.extend(senders.iter().map(|it| it.1.ends.id));
            self.kept.extend(stored.as_ref().map(|_| (waiting.ask.case.clone(), id.clone())));
        }
        self.kept.drain(..self.kept.len().saturating_sub(MAX_CASES));
        if let Some(recording) = stored.filter(|_| depth < MAX_DEPTH - 1)
            && let Err(error) =
                agent.setting.outbox.ask(&recording, &incident, Some((case, depth + 1)), &known)
        {
            agent.say(&format!("the peers of {id} can't be asked: {error}"));
        }
    }
}

impl Waiting {
    fn is_for_all(&self) -> bool {
        self.name.split('/').next() == Some(everywhere().as_str())
    }

    /// The senders in `recording` of its links that have no verdict yet, by their indices.
    fn search(&self, recording: &Recording) -> Vec<(usize, Sender)> {
        let open = self.ask.links.iter().filter(|it| !self.verdicts.contains_key(&it.0));
        let (indices, links): (Vec<usize>, Vec<Link>) = open.cloned().unzip();
        let nearness = Nearness::of(&self.ask.host, &recording.header.host);
        let scope = Scope { nearness, infers: self.ask.infers };
        let senders = (!links.is_empty()).then(|| find_senders(recording, &links, scope).ok());
        let senders = indices.into_iter().zip(senders.flatten().unwrap_or_default());
        senders.filter_map(|(index, sender)| Some((index, sender?))).collect()
    }
}

fn kept(id: &Id, sender: &Sender) -> Verdict {
    Verdict::Kept { incident: id.clone(), is_inferred: sender.is_by_content }
}

/// Takes each link for too late that went to a server of `recording`, until more is known of it.
fn note_lateness(due: &mut [Waiting], recording: &Recording) {
    let own = Links::outward(recording).unwrap_or_default();
    for Waiting { ask, verdicts, .. } in due {
        let nearness = Nearness::of(&ask.host, &recording.header.host);
        for (index, link) in &ask.links {
            if own.iter().any(|it| link.has_server_of(it, nearness)) {
                verdicts.entry(*index).or_insert(Verdict::TooLate);
            }
        }
    }
}

/// The latest first.
fn recent_incidents(agent: &Agent) -> Vec<(PathBuf, Id, Recording)> {
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let open = |filed: super::Filed| {
        let recording = Recording::open(&filed.path).ok()?;
        let is_recent = recording.incident.as_ref()?.time / 1_000_000_000 + STALE > now;
        is_recent.then_some((filed.path, Id::of(&recording)?, recording))
    };
    agent.setting.post.ledger().0.into_iter().rev().take(MAX_SEARCHED).filter_map(open).collect()
}
