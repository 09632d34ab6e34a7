//! Lays a recording's attached sources out where a debugger finds them by the names in DWARF.
//!
//! A debugger is told to look for every absolute name below one folder, and for every relative one
//! below another. So no text of the recording's goes into its commands.

use super::Front;
use crate::{Error, tree};
use recording::folder::{Attachment, AttachmentKind, Recording};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use symbols::{MAX_SOURCE, MAX_SOURCES, MAX_SOURCES_SIZE};

/// Relative names start so far down, since they may begin with `..`.
const NESTED: &str = "_/_/_/_/_/_/_/_";

pub struct Sources {
    /// Stands for the root.
    pub absolute: PathBuf,
    /// Stands for the working folder.
    pub relative: PathBuf,
    /// gdb appends a path that it has not found to each of its source folders. In this one, the two
    /// above lead back to what they stand for, and so to the sources that are not attached.
    pub fallback: PathBuf,
}

impl Sources {
    /// Fills `folder`, if any are attached.
    pub fn place(
        recording: &Recording,
        front: &Front,
        folder: &Path,
    ) -> Result<Option<Self>, Error> {
        let attached = recording.attachments.iter().filter(|it| it.kind == AttachmentKind::Source);
        let attached: Vec<_> = attached.collect();
        let size = attached.iter().fold(0, |size, it| it.length.saturating_add(size));
        if attached.is_empty() {
            return Ok(None);
        } else if attached.len() > MAX_SOURCES || size > MAX_SOURCES_SIZE {
            (front.terminal.say)(&format!(
                "the attached sources are left out: they are more than {MAX_SOURCES} files, or {} MiB",
                MAX_SOURCES_SIZE >> 20
            ));
            return Ok(None);
        }
        let (absolute, nest) = (folder.join("root"), folder.join("relative"));
        let sources = Self { absolute, relative: nest.join(NESTED), fallback: folder.join("here") };
        let failed = Error::system::<io::Error>("write the sources to a temporary folder");
        sources.link_back().map_err(&failed)?;
        for source in attached.into_iter().filter(|it| it.length <= MAX_SOURCE) {
            let name = Path::new(OsStr::from_bytes(&source.path.0));
            let place = if name.is_absolute() {
                tree::make_way(&sources.absolute, name)
            } else {
                tree::make_way(&nest, &Path::new(NESTED).join(name))
            };
            // gdb applies the user's map to a name's parts, and so may miss it for the whole.
            match (place, mapped(name, &front.source_map)) {
                (Ok(place), Some(own)) => symlink(own, place).map_err(&failed)?,
                (Ok(place), None) => copy(recording, source, front, &place)?,
                (Err(_), _) => {}
            }
        }
        Ok(Some(sources))
    }

    fn link_back(&self) -> io::Result<()> {
        let cwd = std::env::current_dir().unwrap_or_else(|_| "/".into());
        for (ours, real) in [(&self.absolute, "/".into()), (&self.relative, cwd)] {
            fs::create_dir_all(ours)?;
            symlink(real, tree::make_way(&self.fallback, ours)?)?;
        }
        Ok(())
    }
}

/// The file to which the user maps `name`, if that exists.
fn mapped(name: &Path, map: &[(PathBuf, PathBuf)]) -> Option<PathBuf> {
    map.iter().find_map(|(from, to)| {
        let path = to.join(name.strip_prefix(from).ok()?).canonicalize().ok()?;
        path.is_file().then_some(path)
    })
}

/// gdb passes a source's escape sequences on, and warns if it is newer than its binary. lldb
/// takes one whose time is 0 for missing.
fn copy(recording: &Recording, it: &Attachment, front: &Front, place: &Path) -> Result<(), Error> {
    recording.place_file(it.content, place)?;
    let rewrite = || {
        let text = String::from_utf8_lossy(&fs::read(place)?).replace("\r\n", "\n");
        fs::remove_file(place)?;
        let mut file = File::create_new(place)?;
        file.write_all(front.terminal.inert_lines(&text).as_bytes())?;
        file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1))
    };
    rewrite().map_err(Error::system("write a source to a temporary folder"))
}
