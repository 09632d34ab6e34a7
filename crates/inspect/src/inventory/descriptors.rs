//! What a process's descriptors and relative paths stand for.

use super::Thing;
use linux_raw_sys::general::AT_FDCWD;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::rc::Rc;

/// Paths that build on one another can grow without end, and only so much of one is kept.
const MAX_PATH: usize = 4096;

/// What a descriptor shares with its duplicates.
#[derive(Debug)]
pub struct Opened {
    /// Nothing, for what has no data from outside, such as a timer.
    pub thing: Option<Thing>,
    /// Whether it is a connection that has been counted.
    pub is_counted: bool,
}

pub type Shared = Rc<RefCell<Opened>>;

/// Closing at `exec` needs no attention: the number is not used until it is opened again.
#[derive(Clone, Debug, Default)]
pub struct Descriptors {
    open: BTreeMap<u32, Shared>,
    pub cwd: Option<Vec<u8>>,
}

fn opened(thing: Option<Thing>) -> Shared {
    Rc::new(RefCell::new(Opened { thing, is_counted: false }))
}

impl Descriptors {
    pub fn in_folder(cwd: &[u8]) -> Self {
        Self { cwd: Some(cwd.into()), ..Self::default() }
    }

    pub fn get(&mut self, fd: u32) -> Shared {
        let unknown = if fd <= 2 { Thing::Stream(fd) } else { Thing::Descriptor(fd) };
        Rc::clone(self.open.entry(fd).or_insert_with(|| opened(Some(unknown))))
    }

    pub fn open(&mut self, fd: u32, thing: Option<Thing>) {
        self.open.insert(fd, opened(thing));
    }

    pub fn duplicate(&mut self, old: u32, new: u32) {
        let shared = self.get(old);
        self.open.insert(new, shared);
    }

    pub fn close(&mut self, fds: RangeInclusive<u32>) {
        if !fds.is_empty() {
            self.open.extract_if(fds, |_, _| true).for_each(drop);
        }
    }

    /// The path of the file or folder that `fd` is.
    pub fn path(&self, fd: u32) -> Option<Vec<u8>> {
        if fd.cast_signed() == AT_FDCWD {
            return self.cwd.clone();
        }
        match &self.open.get(&fd)?.borrow().thing {
            Some(Thing::File(path)) => Some(path.clone()),
            _ => None,
        }
    }

    /// `name`, from the folder `fd`. Its `..` stay, since they may follow links.
    pub fn resolve(&self, fd: u32, name: &[u8]) -> Vec<u8> {
        let folder = if name.starts_with(b"/") { None } else { self.path(fd) };
        let whole = folder.map_or(name.into(), |folder| [&folder, &b"/"[..], name].concat());
        let parts = whole.split(|&byte| byte == b'/').filter(|it| !matches!(*it, b"" | b"."));
        let root = if whole.starts_with(b"/") { &b"/"[..] } else { b"" };
        let mut path = [root, &parts.collect::<Vec<_>>().join(&b'/')].concat();
        path.truncate(MAX_PATH);
        if path.is_empty() { b".".into() } else { path }
    }
}
