//! Finds the fleet that the user named, and the incident in it.

use crate::args::Source;
use crate::error::Error;
use crate::{select, streams};
use fleet::{Fleet, Id, Location};
use recording::folder::Recording;
use std::path::{Path, PathBuf};

/// Where the incident is that `source` names: as `URL#ID`, or beside `--fleet` by its id alone. A
/// file of that name comes first.
fn place(source: &Source) -> Result<Option<(Location, Id)>, Error> {
    let name = source.recording.to_str().filter(|&it| it != "latest");
    let is_here = || select::folder(&source.recording).is_ok_and(|it| it.exists());
    let Some(name) = name.filter(|_| !is_here()) else { return Ok(None) };
    let is_store = |url: &str| url.contains("://") || Path::new(url).is_dir();
    match name.rsplit_once('#').filter(|it| is_store(it.0)) {
        Some((url, id)) => {
            let unknown = || fleet::Error::NoIncident(name.into());
            Ok(Some((Location::parse(url)?, Id::new(id).ok_or_else(unknown)?)))
        }
        None if name.starts_with("s3://") => Err(fleet::Error::NoIncident(name.into()).into()),
        None => Ok(source.fleet.clone().zip(Id::new(name))),
    }
}

/// The fleet at `location`, which the private keys in `identity` open.
pub fn fleet(location: &Location, identity: &[PathBuf]) -> Result<Fleet, Error> {
    Ok(Fleet::open(location, select::identities(identity)?)?)
}

pub fn is_named(source: &Source) -> bool {
    matches!(place(source), Ok(Some(_)))
}

/// The recording that `source` names, if that is in a fleet.
pub fn recording(source: &Source) -> Result<Option<Recording>, Error> {
    let Some((location, id)) = place(source)? else { return Ok(None) };
    Ok(Some(fleet(&location, &source.identity)?.recording(&id)?))
}

/// The recording that `source` names, and the fleet that has its peers.
pub fn open_with_fleet(source: &Source) -> Result<(Recording, Option<Fleet>), Error> {
    let open = |it| fleet(it, &source.identity);
    match &place(source)? {
        Some((location, id)) if source.fleet.as_ref().is_none_or(|it| it == location) => {
            let fleet = open(location)?;
            Ok((fleet.recording(id)?, Some(fleet)))
        }
        _ => Ok((select::open(source)?, source.fleet.as_ref().map(open).transpose()?)),
    }
}

/// Says why incidents have been passed over, if any have.
pub fn warn_of_unread(fleet: &Fleet) {
    const MOST: usize = 3;
    fleet.unread().iter().take(MOST).for_each(|why| streams::say(why));
    if let Some(more @ 1..) = fleet.unread().len().checked_sub(MOST) {
        streams::say(&format!("and {more} more incidents can't be read"));
    }
}
