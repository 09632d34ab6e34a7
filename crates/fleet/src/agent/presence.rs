//! Tells the store at which places this guard is.

use super::Agent;
use crate::Id;
use crate::documents::GUARDS;
use crate::error::Result;
use crate::store::Store;
use recording::folder::Host;
use std::collections::BTreeSet;
use std::time::{Duration, Instant};

/// How often the machine's addresses are looked at, and how often they are written again so that
/// they don't expire.
const LOOK: Duration = Duration::from_secs(10);
const RENEW: Duration = Duration::from_secs(12 * 3600);

fn own_places(host: &Host) -> BTreeSet<Id> {
    let interfaces = if_addrs::get_if_addrs().unwrap_or_default().into_iter();
    let addresses = interfaces.filter(|it| !it.is_loopback() && !it.is_link_local());
    addresses
        .map(|it| it.ip().to_string())
        .chain([host.boot.clone()])
        .map(|it| Id::like(&it))
        .collect()
}

fn key(place: &Id, agent: &Agent) -> String {
    format!("{GUARDS}/{place}/{}", agent.guard.id)
}

/// A guard whose program failed stays, since its peers may ask for it before it is back.
pub fn leave(agent: &Agent, store: &Store) -> Result<()> {
    own_places(&agent.setting.host).iter().try_for_each(|place| store.delete(&key(place, agent)))
}

/// This guard's places, as the store has them.
#[derive(Default)]
pub struct Presence {
    pub places: BTreeSet<Id>,
    looked: Option<Instant>,
    written: Option<Instant>,
    /// When that was by the store's clock.
    stamp: u64,
}

impl Presence {
    /// The time by the store's clock, in seconds.
    pub fn now(&self) -> u64 {
        self.stamp.saturating_add(self.written.map_or(0, |it| it.elapsed().as_secs()))
    }

    pub fn renew(&mut self, agent: &Agent, store: &Store) -> Result<()> {
        if self.looked.is_some_and(|it| it.elapsed() < LOOK) {
            return Ok(());
        }
        let places = own_places(&agent.setting.host);
        if places != self.places || self.written.is_none_or(|it| it.elapsed() > RENEW) {
            places
                .iter()
                .try_for_each(|place| store.write(&key(place, agent), &agent.guard, None))?;
            self.places
                .difference(&places)
                .try_for_each(|place| store.delete(&key(place, agent)))?;
            let first = places.first().map(|place| store.head(&key(place, agent))).transpose()?;
            self.stamp = first.flatten().map_or(0, |it| it.time);
            (self.places, self.written) = (places, Some(Instant::now()));
        }
        self.looked = Some(Instant::now());
        Ok(())
    }
}
