//! Finds the sources that line tables name.

use super::{Belonging, Error, as_path, attached_names};
use recording::folder::{AttachmentKind, Recording};
use std::collections::BTreeSet;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use symbols::{MAX_SOURCE, MAX_SOURCES, MAX_SOURCES_SIZE, direct};

/// Where distributions put their libraries and headers.
const INSTALLED: [&str; 5] = ["/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/include"];
/// What Rust calls the folders of its own sources.
const RUSTS: [&str; 2] = ["/rustc", "/rust/deps"];

pub struct Sources<'a> {
    recording: &'a Recording,
    /// Where sources were, and where they are now, with no link in that path.
    map: Vec<(&'a Path, PathBuf)>,
    /// Of those that are attached, or found.
    names: BTreeSet<PathBuf>,
    missing: BTreeSet<PathBuf>,
    found: Vec<Belonging>,
    size: u64,
}

fn is_installed(path: &Path) -> bool {
    INSTALLED.iter().any(|folder| path.starts_with(folder))
}

/// Whether `path` is in `folder`, and is no hidden file there such as `.env` or `.git/config`.
fn is_shown_in(path: &Path, folder: &Path) -> bool {
    let is_shown = |rest: &Path| rest.iter().all(|name| !name.as_bytes().starts_with(b"."));
    path.strip_prefix(folder).is_ok_and(is_shown)
}

impl<'a> Sources<'a> {
    pub fn new(recording: &'a Recording, map: &'a [(PathBuf, PathBuf)]) -> Result<Self, Error> {
        let resolved = map.iter().map(|(from, to)| match to.canonicalize() {
            Ok(to) => Ok((from.as_path(), to)),
            Err(error) => Err(Error::Folder(to.clone(), error)),
        });
        let (map, (missing, found, size)) =
            (resolved.collect::<Result<_, _>>()?, Default::default());
        let names = attached_names(recording, AttachmentKind::Source);
        Ok(Self { recording, map, names, missing, found, size })
    }

    /// Finds the sources of these `names`, which the binary at `binary` has.
    pub fn add(&mut self, names: BTreeSet<PathBuf>, binary: &Path) -> Result<(), Error> {
        for name in names {
            // Compilers make up such names as `<built-in>`.
            if self.names.contains(&name) || name.as_os_str().as_bytes().ends_with(b">") {
                continue;
            }
            let Some((path, size)) = self.find(&name, binary) else {
                if !is_installed(binary) && !RUSTS.iter().any(|folder| name.starts_with(folder)) {
                    self.missing.insert(name);
                }
                continue;
            };
            self.size += size;
            if self.found.len() == MAX_SOURCES || self.size > MAX_SOURCES_SIZE {
                return Err(Error::TooManySources);
            }
            self.found.push(Belonging { kind: AttachmentKind::Source, name: (&name).into(), path });
            self.names.insert(name);
        }
        Ok(())
    }

    /// What was found, and how many were not.
    pub fn finish(self) -> (Vec<Belonging>, usize) {
        (self.found, self.missing.difference(&self.names).count())
    }

    /// Where the source called `name` is, and its size.
    fn find(&self, name: &Path, binary: &Path) -> Option<(PathBuf, u64)> {
        let (spellings, is_received) = ([name.into(), direct(name)], self.recording.is_received);
        let mapped = self.map.iter().flat_map(|(from, to)| {
            let rests = spellings.iter().filter_map(move |it| it.strip_prefix(from).ok());
            // With nothing left, `join` would add a slash to a file that is mapped by itself.
            let paths = rests.map(move |rest| to.iter().chain(rest).collect::<PathBuf>());
            let paths = paths.filter_map(|path| path.canonicalize().ok());
            paths.filter(move |path| !is_received || is_shown_in(path, to))
        });
        // A relative name is from some folder that the build no longer tells.
        let cwd = as_path(&self.recording.header.cwd);
        let folders = binary.ancestors().skip(1).filter(|_| name.is_relative()).chain([cwd]);
        // A distribution's library was built elsewhere, with other headers than this machine's.
        let is_foreign = is_installed(binary) && (name.is_relative() || is_installed(name));
        let unmapped = folders.filter(|_| !is_received && !is_foreign).flat_map(|folder| {
            let path = folder.join(name);
            let direct = direct(&path);
            [path, direct]
        });
        let (path, size) = mapped.chain(unmapped).find_map(|path| {
            let size = fs::metadata(&path).ok().filter(|it| it.is_file())?.len();
            fs::File::open(&path).is_ok().then_some((path, size))
        })?;
        (size <= MAX_SOURCE).then_some((path, size))
    }
}
