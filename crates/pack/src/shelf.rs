//! Anything that has objects: a pack, a recording's folder, a plain folder or the home's store.

use crate::index::{Base, Need};
use crate::item::{Item, Linked};
use crate::loose::Loose;
use crate::name::Name;
use recording::folder::{Home, Object, Recording, Result};
use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

pub struct Shelf {
    pub base: Base,
    pub kind: Kind,
    /// Those that its needs were found on.
    pub below: Vec<Rc<Shelf>>,
    /// How many levels there are below it.
    pub depth: usize,
}

pub enum Kind {
    Pack(Arc<Linked>),
    Recording(Arc<Recording>, BTreeSet<Name>),
    Loose(Loose),
    Store(Home),
}

impl Shelf {
    pub fn new(path: &Path, kind: Kind, below: Vec<Rc<Self>>) -> Rc<Self> {
        let id = match &kind {
            Kind::Pack(pack) => Some(pack.container.index.recording),
            Kind::Recording(recording, _) => Some(recording.id()),
            Kind::Loose(_) | Kind::Store(_) => None,
        };
        let real = path.file_name().is_none().then(|| path.canonicalize().ok()).flatten();
        let path = real.as_deref().unwrap_or(path);
        let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into();
        let depth = below.iter().map(|it| it.depth + 1).max().unwrap_or(0);
        Rc::new(Self { base: Base { name, id }, kind, below, depth })
    }

    pub fn of_recording(recording: Recording) -> Rc<Self> {
        let names = recording.objects().map(|object| Name::new(recording.id(), object)).collect();
        let path = recording.folder().to_owned();
        Self::new(&path, Kind::Recording(Arc::new(recording), names), Vec::new())
    }

    /// The objects that it is known to have without a search.
    pub fn names(&self) -> Vec<Name> {
        match &self.kind {
            Kind::Pack(pack) => pack.container.index.objects.iter().map(|it| it.name).collect(),
            Kind::Recording(_, names) => names.iter().copied().collect(),
            Kind::Loose(_) | Kind::Store(_) => Vec::new(),
        }
    }

    /// One of those.
    pub fn item(&self, name: Name) -> Result<Option<Item>> {
        match &self.kind {
            Kind::Pack(pack) => Ok(Item::in_pack(pack, name)),
            Kind::Recording(recording, names) if names.contains(&name) => {
                Item::in_recording(recording, name).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// The object that meets `need`, if it has one.
    pub fn find(&self, need: &Need) -> Result<Option<Item>> {
        let item = match (&self.kind, need.name.object) {
            (Kind::Loose(folder), Object::File(_)) => {
                folder.find(need.name, need.length, need.path.as_ref())?.map(|it| it.0)
            }
            (Kind::Store(home), Object::File(content)) => {
                let path = home.stored(content);
                let is_there = path.metadata().is_ok_and(|it| it.len() == need.length);
                is_there.then(|| Item::in_file(need.name, path, need.length))
            }
            _ => self.item(need.name)?,
        };
        Ok(item.filter(|item| item.length() >= need.length))
    }
}
