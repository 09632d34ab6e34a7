//! A store as those who read it see it.

use crate::documents::{INCIDENTS, MANIFESTS, Summary};
use crate::error::{Error, Result};
use crate::store::{Store, in_parallel};
use crate::{Id, Location, archive};
use pack::Identities;
use recording::folder::Recording;
use std::cmp::Reverse;
use std::sync::{Arc, OnceLock};

/// Only so many of the latest incidents are looked at.
const MAX_INCIDENTS: usize = 5000;

/// A fleet's store, and the keys that open what is encrypted there.
pub struct Fleet {
    pub(crate) store: Arc<Store>,
    keys: Arc<Identities>,
    catalogue: OnceLock<Catalogue>,
}

#[derive(Default)]
pub(crate) struct Catalogue {
    /// The latest first.
    pub entries: Vec<Entry>,
    /// Why each of the others is left out.
    pub unread: Vec<String>,
}

/// An incident that has been uploaded.
pub(crate) struct Entry {
    pub id: Id,
    /// When, by the store's clock, in seconds.
    pub time: u64,
    pub summary: Summary,
}

impl Entry {
    /// Whether it was uploaded so near to `time` that the two may have to do with each other.
    /// Ports are used again, and so a connection of another day can look the same.
    pub fn is_near(&self, time: u64) -> bool {
        self.time.abs_diff(time) <= 3600
    }
}

impl Fleet {
    /// It makes no request yet.
    pub fn open(location: &Location, keys: Identities) -> Result<Self> {
        let (store, keys) = (Arc::new(Store::open(location)?), Arc::new(keys));
        Ok(Self { store, keys, catalogue: OnceLock::new() })
    }

    /// What every command takes for the recording of this incident.
    pub fn name(&self, id: &Id) -> String {
        format!("{}#{id}", self.store.location)
    }

    /// Opens an incident.
    pub fn recording(&self, id: &Id) -> Result<Recording> {
        let manifest = self.store.read_with(&format!("{MANIFESTS}/{id}"), &self.keys)?;
        let manifest = manifest.ok_or_else(|| Error::NoIncident(self.name(id)))?;
        Ok(archive::open(&self.store, &self.keys, self.name(id).into(), manifest)?)
    }

    /// Why each incident that has been passed over could not be read.
    pub fn unread(&self) -> &[String] {
        self.catalogue.get().map_or(&[], |it| &it.unread)
    }

    /// It fails if there are incidents, and none can be read.
    pub(crate) fn entries(&self) -> Result<&[Entry]> {
        if let Some(catalogue) = self.catalogue.get() {
            return Ok(&catalogue.entries);
        }
        let listed = self.store.list(INCIDENTS)?.into_iter();
        let mut listed: Vec<_> =
            listed.filter_map(|it| Some((it.time, Id::new(&it.name)?))).collect();
        listed.sort_by_key(|it| Reverse(it.clone()));
        let (mut catalogue, mut first) = (Catalogue::default(), None);
        if let Some(more @ 1..) = listed.len().checked_sub(MAX_INCIDENTS) {
            catalogue.unread.push(format!(
                "only the latest {MAX_INCIDENTS} incidents are read, and {more} are older"
            ));
            listed.truncate(MAX_INCIDENTS);
        }
        let read = in_parallel(&listed, |(_, id)| {
            match self.store.read_with(&format!("{INCIDENTS}/{id}"), &self.keys) {
                Err(error @ Error::Store(_)) => Err(error),
                read => Ok(read),
            }
        })?;
        for ((time, id), summary) in listed.into_iter().zip(read) {
            match summary {
                Ok(summary) => {
                    catalogue.entries.extend(summary.map(|summary| Entry { id, time, summary }))
                }
                Err(error) => {
                    catalogue.unread.push(error.to_string());
                    first.get_or_insert(error);
                }
            }
        }
        match first.filter(|_| catalogue.entries.is_empty()) {
            Some(error) => Err(error),
            None => Ok(&self.catalogue.get_or_init(|| catalogue).entries),
        }
    }
}
