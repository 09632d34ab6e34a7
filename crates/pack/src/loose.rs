//! A plain folder as a base, such as a sysroot or a release build. Its files go by their content,
//! wherever in it they are.

use crate::container::open_regular;
use crate::error::past_limit;
use crate::item::Item;
use crate::name::Name;
use recording::folder::{Problem, Result, Text, identify};
use recording::process::ContentId;
use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

const MAX_ENTRIES: usize = 4_000_000;
const MAX_DEPTH: usize = 64;

pub struct Loose {
    root: PathBuf,
    /// Its regular files by their lengths, once it has been walked.
    files: OnceCell<BTreeMap<u64, Vec<PathBuf>>>,
    hashes: RefCell<HashMap<PathBuf, Option<ContentId>>>,
}

/// One of its files, and the path of that within it.
pub type Found = (Item, Text);

impl Loose {
    pub fn new(root: &Path) -> Result<Self> {
        fs::read_dir(root).map_err(|error| Problem::Read(error).at(root))?;
        Ok(Self { root: root.into(), files: OnceCell::new(), hashes: RefCell::default() })
    }

    /// The file that has this content and length. `hint` is where it may be.
    pub fn find(&self, name: Name, length: u64, hint: Option<&Text>) -> Result<Option<Found>> {
        let holds = |path: &Path| self.file(path, length).filter(|it| it.0.name == name);
        let hint = hint.map(|it| Path::new(OsStr::from_bytes(&it.0)));
        let is_inside = |it: &&Path| it.components().all(|it| matches!(it, Component::Normal(_)));
        if let Some(found) = hint.filter(is_inside).and_then(holds) {
            return Ok(Some(found));
        }
        Ok(self.files()?.get(&length).into_iter().flatten().find_map(|path| holds(path)))
    }

    /// The files whose names are wanted, shortest first, as far as they fit in `room`.
    pub fn named(&self, is_wanted: impl Fn(&[u8]) -> bool, mut room: u64) -> Result<Vec<Found>> {
        let mut found = Vec::new();
        for (&length, paths) in self.files()? {
            let is_wanted =
                |it: &&PathBuf| it.file_name().is_some_and(|it| is_wanted(it.as_bytes()));
            for path in paths.iter().filter(is_wanted) {
                let Some(left) = room.checked_sub(length) else { return Ok(found) };
                room = left;
                found.extend(self.file(path, length));
            }
        }
        Ok(found)
    }

    fn file(&self, inner: &Path, length: u64) -> Option<Found> {
        let path = self.root.join(inner);
        path.metadata().ok().filter(|it| it.is_file() && it.len() == length)?;
        let hash = || identify(&open_regular(&path).ok()?);
        let content = (*self.hashes.borrow_mut().entry(inner.into()).or_insert_with(hash))?;
        Some((Item::in_file(Name::of_file(content), path, length), Text::from(inner)))
    }

    fn files(&self) -> Result<&BTreeMap<u64, Vec<PathBuf>>> {
        match self.files.get() {
            Some(files) => Ok(files),
            None => self.walk().map(|files| self.files.get_or_init(|| files)),
        }
    }

    /// It follows no link to a folder and enters no other file system, so `/` is a base too.
    fn walk(&self) -> Result<BTreeMap<u64, Vec<PathBuf>>> {
        let device = self.root.metadata().map_err(|it| Problem::Read(it).at(&self.root))?.dev();
        let (mut files, mut seen) = (BTreeMap::<u64, Vec<PathBuf>>::new(), 0);
        let mut folders = vec![(PathBuf::new(), 0)];
        while let Some((folder, depth)) = folders.pop() {
            for entry in fs::read_dir(self.root.join(&folder)).into_iter().flatten().flatten() {
                seen += 1;
                if seen > MAX_ENTRIES || depth > MAX_DEPTH {
                    let limit = format!("it has over {MAX_ENTRIES} files or {MAX_DEPTH} levels");
                    return Err(past_limit(&self.root, limit));
                }
                let Ok(found) = entry.path().metadata() else { continue };
                let inner = folder.join(entry.file_name());
                if found.is_file() && found.len() > 0 {
                    files.entry(found.len()).or_default().push(inner);
                } else if found.dev() == device && entry.file_type().is_ok_and(|it| it.is_dir()) {
                    folders.push((inner, depth + 1));
                }
            }
        }
        files.values_mut().for_each(|paths| paths.sort());
        Ok(files)
    }
}
