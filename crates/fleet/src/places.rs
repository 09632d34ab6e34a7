//! Which guards are at which *place*: an IP address, or a machine, for what can't leave it.

use crate::Id;
use crate::documents::GUARDS;
use crate::error::Result;
use crate::store::Store;
use recording::folder::Host;
use traffic::Ends;

/// The place of an ask that is for every guard.
pub fn everywhere() -> Id {
    Id::like("all")
}

/// Where the other end of `ends` is, as seen from `host`.
pub fn place_of(ends: &Ends, host: &Host) -> Id {
    let remote = ends.peer.ip().filter(|_| !ends.is_local());
    Id::like(&remote.map_or(host.boot.clone(), |it| it.ip().to_string()))
}

pub fn guards_at(store: &Store, place: &Id) -> Result<Vec<Id>> {
    Ok(store
        .list(&format!("{GUARDS}/{place}"))?
        .iter()
        .filter_map(|it| Id::new(&it.name))
        .collect())
}
