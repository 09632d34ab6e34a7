//! Finds the files on this machine that a debugger elsewhere will need with a recording.
//!
//! A received recording's paths are a stranger's, and must not make us send the user's own files.
//! So for one of those, a debug file counts only by its build id, and a source only if it is in a
//! folder that the user has mapped.

mod debug_files;
mod one_source;
mod sources;

pub use one_source::{Source, source};

use crate::Library;
use debug_files::{DebugFiles, SYSTEM};
use recording::folder::{self, AttachmentKind, Recording, Text};
use recording::process::ContentId;
use sources::Sources;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fmt, io};
use symbols::{Elf, MAX_SOURCES, MAX_SOURCES_SIZE};

/// What to look for, and where.
#[derive(Clone, Copy, Debug, Default)]
pub struct Search<'a> {
    /// Folders that have debug files, under any names.
    pub symbols: &'a [PathBuf],
    /// Where sources were, and where they are now.
    pub source_map: &'a [(PathBuf, PathBuf)],
    /// Whether sources are wanted.
    pub has_sources: bool,
}

/// What the recording lacks and this machine has.
#[derive(Debug, Default)]
pub struct Found {
    /// The files to attach.
    pub files: Vec<Belonging>,
    /// How many sources were not found, or are too large. Those of installed libraries and of
    /// Rust's own don't count, since few machines have them.
    pub missing_sources: usize,
    /// The paths of those that the system installed, each with the binary that it describes.
    pub installed: BTreeMap<PathBuf, ContentId>,
}

/// A regular file to attach.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Belonging {
    /// What it is.
    pub kind: AttachmentKind,
    /// What its binary asks for a debug file by, or what DWARF calls a source.
    pub name: Text,
    /// Where it is.
    pub path: PathBuf,
}

/// Why the search failed.
#[derive(Debug)]
pub enum Error {
    /// The recording can't be read.
    Recording(folder::Error),
    /// Nor can this folder, which the user named.
    Folder(PathBuf, io::Error),
    /// The sources are past [`MAX_SOURCES`] or [`MAX_SOURCES_SIZE`].
    TooManySources,
}

impl From<folder::Error> for Error {
    fn from(error: folder::Error) -> Self {
        Self::Recording(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Recording(error) => error.fmt(f),
            Self::Folder(path, error) => write!(f, "can't read {}: {error}", path.display()),
            Self::TooManySources => write!(
                f,
                "the sources are more than {MAX_SOURCES} files, or {} MiB",
                MAX_SOURCES_SIZE >> 20
            ),
        }
    }
}

impl std::error::Error for Error {}

/// The debug files of `recording`'s binaries, and if wanted their sources, that it has not
/// attached.
pub fn find(recording: &Recording, search: &Search) -> Result<Found, Error> {
    let mut library = Library::default();
    for folder in search.symbols {
        library.add_folder(folder).map_err(|error| Error::Folder(folder.clone(), error))?;
    }
    let mut debug_files = DebugFiles::new(recording, search.symbols, library);
    let mut sources = Sources::new(recording, search.source_map)?;
    let mut installed = BTreeMap::new();
    for (&content, (_, path)) in &recording.files {
        let (binary, path) = (Elf::new(recording.open_file(content)?), as_path(path));
        let before = debug_files.found.len();
        let (separate, supplement) = debug_files.add(&binary, path)?;
        let paths = debug_files.found[before..].iter().map(|it| it.path.clone());
        installed.extend(paths.filter(|it| it.starts_with(SYSTEM)).map(|it| (it, content)));
        if search.has_sources {
            let described = separate.as_ref().unwrap_or(&binary);
            sources.add(described.sources(supplement.as_ref()), path)?;
        }
    }
    let (mut files, missing_sources) = sources.finish();
    files.splice(..0, debug_files.found);
    Ok(Found { files, missing_sources, installed })
}

fn as_path(text: &Text) -> &Path {
    OsStr::from_bytes(&text.0).as_ref()
}

/// The names of what `recording` has attached of this kind.
fn attached_names(recording: &Recording, kind: AttachmentKind) -> BTreeSet<PathBuf> {
    let attached = recording.attachments.iter().filter(|it| it.kind == kind);
    attached.map(|it| as_path(&it.path).to_owned()).collect()
}
