//! An agent's folder: its guard's id, the asks that it has yet to make, and what it has uploaded.

use crate::Id;
use recording::folder::{Incident, Recording};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use traffic::{Link, Links};

/// The most connections that are asked about, and the most of those with one address.
const MAX_LINKS: usize = 256;
const MAX_ALIKE: usize = 8;
/// The most asks that wait for the store. Older ones would come too late.
const MAX_WAITING: usize = 16;

const ASKS: &str = "asks";
/// A file here is named after an incident, and holds the URL of the store that has it.
const UPLOADED: &str = "uploaded";
/// The same, but it is empty, and a peer wants an incident that is otherwise not uploaded.
const WANTED: &str = "wanted";

/// An agent's folder.
pub struct Outbox(PathBuf);

/// An incident whose peers are to be asked. It is stored JSON.
#[derive(Serialize, Deserialize)]
pub(super) struct Pending {
    pub incident: Id,
    pub case: Id,
    pub depth: u32,
    /// The last input's comes first, if it `has_input`.
    pub links: Vec<Link>,
    pub has_input: bool,
}

impl Outbox {
    /// The one at `path`, which is made when it is needed.
    pub fn at(path: PathBuf) -> Self {
        Self(path)
    }

    /// Has those asked that `recording`, which is to be stored as `incident`, has heard from.
    pub fn ask_peers(&self, recording: &Recording, incident: &Incident) -> io::Result<()> {
        self.ask(recording, incident, None, &[])
    }

    /// The same, for the case and at the depth of `chain`, and not about the connections of `known`.
    pub(super) fn ask(
        &self,
        recording: &Recording,
        incident: &Incident,
        chain: Option<(Id, u32)>,
        known: &[u64],
    ) -> io::Result<()> {
        let mut links = Links::outward(recording).map_err(io::Error::other)?;
        links.retain(|it| !it.heard.is_empty() && !known.contains(&it.ends.id));
        let input = incident.moment.map(|it| traffic::last_input(recording, it)).transpose();
        let input = input.map_err(io::Error::other)?.flatten();
        let input = input.filter(|input| links.iter().any(|it| it.ends.id == input.ends.id));
        // Each party's latest connection comes before any party's second.
        let mut counts = HashMap::<String, usize>::new();
        let ranked = links.into_iter().map(|link| {
            (*counts.entry(link.ends.party()).and_modify(|it| *it += 1).or_insert(0), link)
        });
        let mut ranked: Vec<_> = ranked.filter(|it| it.0 < MAX_ALIKE).collect();
        ranked.sort_by_key(|it| it.0);
        let has_input = input.is_some();
        let links: Vec<_> =
            input.into_iter().chain(ranked.into_iter().map(|it| it.1)).take(MAX_LINKS).collect();
        if links.is_empty() {
            return Ok(());
        }
        let incident = Id::of_incident(recording, incident);
        let (case, depth) = chain.unwrap_or((incident.clone(), 0));
        self.names(ASKS).iter().rev().skip(MAX_WAITING).for_each(|it| self.remove(ASKS, it));
        let name = incident.to_string();
        self.write(
            ASKS,
            &name,
            &serde_json::to_vec(&Pending { incident, case, depth, links, has_input })?,
        )
    }

    /// Those that are not `known`. One that can't be read is dropped.
    pub(super) fn pending(&self, is_known: impl Fn(&str) -> bool) -> Vec<Pending> {
        let read = |name: String| {
            let bytes = fs::read(self.0.join(ASKS).join(&name)).ok()?;
            serde_json::from_slice(&bytes).inspect_err(|_| self.remove(ASKS, &name)).ok()
        };
        self.names(ASKS).into_iter().filter(|it| !is_known(it)).filter_map(read).collect()
    }

    pub(super) fn asked(&self, incident: &Id) {
        self.remove(ASKS, incident.as_str());
    }

    /// It stays the same for as long as the folder does.
    pub(super) fn guard_id(&self) -> Id {
        let known = fs::read_to_string(self.0.join("id")).ok();
        known.and_then(|it| Id::new(it.trim_start_matches('\u{feff}').trim())).unwrap_or_else(
            || {
                let id = Id::random();
                let _ = self.write("", "id", format!("{id}\n").as_bytes());
                id
            },
        )
    }

    pub(super) fn want(&self, incident: &Path) {
        let _ = self.write(WANTED, &name_of(incident), b"");
    }

    pub(super) fn is_wanted(&self, incident: &Path) -> bool {
        self.0.join(WANTED).join(name_of(incident)).exists()
    }

    /// On a full disk this is lost, and the store is asked again.
    pub(super) fn set_uploaded(&self, incident: &Path, url: &str) {
        let _ = self.write(UPLOADED, &name_of(incident), url.as_bytes());
    }

    pub(super) fn is_uploaded(&self, incident: &Path, url: &str) -> bool {
        fs::read(self.0.join(UPLOADED).join(name_of(incident))).is_ok_and(|it| it == url.as_bytes())
    }

    /// Forgets the incidents that are no longer in `folder`.
    pub(super) fn tidy(&self, incidents: &Path) {
        for folder in [UPLOADED, WANTED] {
            let gone = self.names(folder).into_iter().filter(|it| !incidents.join(it).exists());
            gone.for_each(|name| self.remove(folder, &name));
        }
    }

    /// In order, without drafts.
    fn names(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.0.join(folder)).into_iter().flatten().flatten();
        let names = entries.filter_map(|it| it.file_name().into_string().ok());
        let mut names: Vec<_> = names.filter(|it| !it.starts_with('.')).collect();
        names.sort();
        names
    }

    fn write(&self, folder: &str, name: &str, bytes: &[u8]) -> io::Result<()> {
        let folder = self.0.join(folder);
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        let draft = folder.join(format!(".{name}"));
        let written = fs::write(&draft, bytes).and_then(|()| fs::rename(&draft, folder.join(name)));
        written.inspect_err(|_| drop(fs::remove_file(&draft)))
    }

    fn remove(&self, folder: &str, name: &str) {
        let _ = fs::remove_file(self.0.join(folder).join(name));
    }
}

fn name_of(incident: &Path) -> String {
    incident.file_name().unwrap_or_default().to_string_lossy().into()
}
