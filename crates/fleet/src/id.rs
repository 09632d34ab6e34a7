//! The names of incidents, guards and chunks, which are safe in a path.

use recording::folder::{Incident, Recording};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::time::{Duration, UNIX_EPOCH};

const MAX_LENGTH: usize = 100;

/// Letters, digits and hyphens.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Id(String);

impl Id {
    /// `None` unless `text` is one.
    pub fn new(text: &str) -> Option<Self> {
        let is_plain = text.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-');
        (is_plain && (1..=MAX_LENGTH).contains(&text.len())).then(|| Self(text.into()))
    }

    /// That which `recording` has in a fleet, if it is an incident.
    pub fn of(recording: &Recording) -> Option<Self> {
        recording.incident.as_ref().map(|incident| Self::of_incident(recording, incident))
    }

    /// That which it will have as this one, as in `20300131T120000Z-crash-4be1a2c3`.
    pub(crate) fn of_incident(recording: &Recording, incident: &Incident) -> Self {
        let time = UNIX_EPOCH + Duration::from_nanos(incident.time);
        let time = humantime::format_rfc3339_seconds(time).to_string().replace(['-', ':'], "");
        let hash =
            blake3::hash([recording.id(), incident.time].map(u64::to_le_bytes).as_flattened());
        let reason = incident.reason.name().replace('_', "-");
        Self(format!("{time}-{reason}-{}", &hash.to_hex()[..8]))
    }

    pub(crate) fn of_hash(hash: blake3::Hash) -> Self {
        Self(hash.to_hex().as_str().into())
    }

    /// One that nobody else will think of.
    pub(crate) fn random() -> Self {
        let mut bytes = [0; 8];
        // Without the kernel's help, the time and the process are left to tell them apart.
        let _ = rustix::rand::getrandom(&mut bytes, rustix::rand::GetRandomFlags::empty());
        let time = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let hash = blake3::hash(format!("{bytes:?} {time} {}", std::process::id()).as_bytes());
        Self(hash.to_hex()[..16].into())
    }

    /// One that stands for any `text`, which may be another's too.
    pub(crate) fn like(text: &str) -> Self {
        let plain = text.chars().map(|it| if it.is_ascii_alphanumeric() { it } else { '-' });
        Self(plain.chain(text.is_empty().then_some('-')).take(MAX_LENGTH).collect())
    }

    /// Its text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Id {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::new(&text).ok_or("a name has only letters, digits and hyphens")
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}
