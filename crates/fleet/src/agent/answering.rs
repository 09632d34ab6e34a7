//! Listens for the asks that are for this guard, and writes its answers.

use super::keeping::{Keeper, answer_key};
use super::presence::Presence;
use super::{Agent, Duty, MAX_LINKS, STALE};
use crate::Id;
use crate::documents::{ASKS, Answer, Ask, bell_key, bell_of};
use crate::error::Result;
use crate::places::everywhere;
use crate::seal::unless_damaged;
use crate::store::Store;
use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

/// How often the bell is read.
const PACE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Answering {
    presence: Presence,
    bell: Option<Vec<u8>>,
    listened: Option<Instant>,
    seen: HashSet<String>,
    keeper: Keeper,
    /// The answers that the store doesn't have yet, by their keys.
    unsent: BTreeMap<String, Answer>,
}

impl Duty for Answering {
    fn step(&mut self, agent: &Agent, store: &Store) -> Result<bool> {
        // A window must be kept even if the store has just gone.
        let listened = self.listen(agent, store);
        self.unsent.extend(self.keeper.serve(agent));
        listened?;
        while let Some(first) = self.unsent.first_entry() {
            store.write(first.key(), first.get(), None)?;
            first.remove();
        }
        Ok(self.keeper.is_busy())
    }
}

impl Answering {
    fn listen(&mut self, agent: &Agent, store: &Store) -> Result<()> {
        if self.listened.is_some_and(|it| it.elapsed() < PACE) {
            return Ok(());
        }
        self.listened = Some(Instant::now());
        self.presence.renew(agent, store)?;
        let bell = store.get(&bell_key(bell_of(&agent.guard.id)), 1024)?;
        if bell == self.bell {
            return Ok(());
        }
        let listed = store.list(ASKS)?;
        let (stale, fresh): (Vec<_>, Vec<_>) =
            listed.into_iter().partition(|it| self.presence.now().saturating_sub(it.time) > STALE);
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
            // An earlier agent of this guard may have dealt with it.
            let key =
                ask.as_ref().filter(|_| self.bell.is_none()).map(|it| answer_key(agent, &name, it));
            let answer = key.map(|key| unless_damaged(store.read::<Answer>(&key))).transpose()?;
            let ask = ask.filter(|_| answer.flatten().is_none_or(|it| it.is_partial));
            self.seen.insert(name.clone());
            has_own |= ask.as_ref().is_some_and(|it| it.from.id == agent.guard.id);
            let ask = ask.filter(|it| it.from.id != agent.guard.id && it.links.len() <= MAX_LINKS);
            ask.into_iter().for_each(|ask| self.keeper.add(name.clone(), ask));
        }
        self.bell = bell;
        // Those who write asks clear them away, so that not every guard does.
        stale
            .iter()
            .filter(|_| has_own)
            .try_for_each(|it| store.delete(&format!("{ASKS}/{}", it.name)))
    }
}
