//! Where recordings are kept, found and deleted.

use super::error::{Error, Problem, Result};
use super::{CHUNKS, FILES, Header, JOURNAL, LOGS, Recording, Writer, content_name, journal};
use crate::process::ContentId;
use std::env;
use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::path::{self, Path, PathBuf};

const STORE: &str = ".store";
const LATEST: &str = ".latest";

/// The user's folder of recordings, which need not exist yet.
#[derive(Clone, Debug)]
pub struct Home(PathBuf);

impl Home {
    /// The home at `path`.
    pub fn at(path: &Path) -> Self {
        Self(path::absolute(path).unwrap_or_else(|_| path.to_owned()))
    }

    /// `$BACKSPIN_HOME`, else `backspin` in the user's XDG data folder.
    pub fn from_environment() -> Option<Self> {
        let variable = |name| env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        let data = || {
            variable("XDG_DATA_HOME")
                .filter(|path| path.is_absolute())
                .or_else(|| Some(variable("HOME")?.join(".local/share")))
        };
        let path = variable("BACKSPIN_HOME").or_else(|| Some(data()?.join("backspin")))?;
        Some(Self::at(&path))
    }

    /// Its absolute path.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Makes a recording here, named after its program, as in `make-3`.
    pub fn create(&self, header: &Header) -> Result<Writer> {
        make_private(&self.0).map_err(Error::writing(&self.0))?;
        let program = header.command.first().map(|program| program.file_name()).unwrap_or_default();
        let plain = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_+-.".contains(byte);
        let name: String = program.iter().filter(plain).take(64).map(|&c| char::from(c)).collect();
        let name = name.trim_start_matches(['.', '-']);
        let prefix = format!("{}-", if name.is_empty() { "recording" } else { name });
        let taken = fs::read_dir(&self.0).map_err(Error::reading(&self.0))?.filter_map(|entry| {
            entry.ok()?.file_name().to_str()?.strip_prefix(&prefix)?.parse::<u32>().ok()
        });
        let mut number = u64::from(taken.max().unwrap_or(0));
        loop {
            number += 1;
            let folder = self.0.join(format!("{prefix}{number}"));
            match Writer::create(&folder, header, Some(self.clone())) {
                Err(Error { problem: Problem::Exists, .. }) => {}
                created => return created,
            }
        }
    }

    /// The recording that was begun last, wherever it is; if that is gone, the newest one here.
    pub fn latest(&self) -> Option<PathBuf> {
        let marked = fs::read_link(self.0.join(LATEST)).ok();
        marked.filter(|folder| is_recording(folder)).or_else(|| {
            let began = |folder: &PathBuf| Recording::header_of(folder).ok().map(|it| it.time);
            list(&self.0).ok()?.into_iter().max_by_key(began)
        })
    }

    /// Makes the recording in `folder` the one that `latest` names.
    pub fn set_latest(&self, folder: &Path) {
        let link = self.0.join(format!("{LATEST}-{}", std::process::id()));
        if symlink(folder, &link).and_then(|()| fs::rename(&link, self.0.join(LATEST))).is_err() {
            let _ = fs::remove_file(&link);
        }
    }

    /// Where its store has a file, if it has it.
    pub fn stored(&self, content: ContentId) -> PathBuf {
        self.0.join(STORE).join(content_name(content))
    }

    pub(super) fn make_store(&self) -> Option<PathBuf> {
        Some(self.0.join(STORE)).filter(|store| make_private(store).is_ok())
    }

    /// Drops the stored files that no recording links. A writer that loses a race with this just
    /// makes a copy of its own.
    pub fn sweep(&self) {
        for entry in fs::read_dir(self.0.join(STORE)).into_iter().flatten().flatten() {
            if entry.metadata().is_ok_and(|metadata| metadata.nlink() == 1) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}

pub(super) fn make_private(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Whether `folder` is a recording, even one whose journal is damaged or gone.
pub fn is_recording(folder: &Path) -> bool {
    // Without the magic, every name in it has to be one that we would have given.
    let only = |folder: &Path, ours: fn(&str) -> bool| {
        fs::read_dir(folder).is_ok_and(|mut entries| {
            entries.all(|entry| entry.is_ok_and(|it| it.file_name().to_str().is_some_and(ours)))
        })
    };
    journal::has_magic(folder)
        || (only(folder, |name| [JOURNAL, LOGS, FILES, CHUNKS].contains(&name))
            && folder.join(LOGS).join("1").is_file()
            && only(&folder.join(LOGS), |name| name.split('.').all(|it| it.parse::<u32>().is_ok()))
            && only(&folder.join(FILES), |name| blake3::Hash::from_hex(name).is_ok()))
}

/// The recordings directly in `folder`, by name.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).map_err(|error| Problem::Read(error).at(folder))?;
    let mut recordings: Vec<_> = (entries.flatten())
        .filter(|entry| entry.file_name() != LATEST)
        .map(|entry| entry.path())
        .filter(|path| is_recording(path))
        .collect();
    recordings.sort();
    Ok(recordings)
}

/// Deletes the recording in `folder`, unless it is something else or is still being recorded.
pub fn remove(folder: &Path) -> Result<()> {
    let real = fs::canonicalize(folder).map_err(|error| Problem::Read(error).at(folder))?;
    if !is_recording(&real) {
        return Err(Problem::NotARecording.at(folder));
    } else if journal::is_locked(&real) {
        return Err(Problem::InUse.at(folder));
    }
    fs::remove_dir_all(&real).map_err(Error::writing(folder))
}
