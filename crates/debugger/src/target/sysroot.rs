//! A folder in which a debugger finds a recording's programs and libraries, by their recorded
//! paths.
//!
//! Each is the stored file, or a link to it. An installed file that this machine has too, byte for
//! byte, is a link to that one, beside which the debugger finds its pretty-printers and debugging
//! information.

use super::debug_files;
use crate::{Error, tree};
use recording::folder::Recording;
use recording::process::ContentId;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

pub struct Sysroot {
    folder: PathBuf,
    /// Where their debug files go.
    debug: PathBuf,
    /// What each path in it holds.
    files: BTreeMap<String, ContentId>,
}

/// `path`, if it is absolute, stays below the root and is safe to show.
fn plain(path: &[u8]) -> Option<&str> {
    let path = str::from_utf8(path).ok().filter(|path| !path.contains(is_unusual))?;
    let is_name = |part: &str| !matches!(part, "" | "." | "..");
    path.strip_prefix('/')?.split('/').all(is_name).then_some(path)
}

fn is_unusual(character: char) -> bool {
    !(character.is_alphanumeric() || character.is_ascii_graphic() || character == ' ')
}

fn holds(path: &Path, content: ContentId, length: u64) -> bool {
    let hash = || blake3::Hasher::new().update_reader(File::open(path)?).map(|it| it.finalize());
    fs::metadata(path).is_ok_and(|it| it.is_file() && it.len() == length)
        && hash().is_ok_and(|hash| hash == content.0)
}

impl Sysroot {
    pub fn new(folder: PathBuf, debug: PathBuf) -> Self {
        Self { folder, debug, files: BTreeMap::new() }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Where the file is that has the path `name` in it, if one has.
    pub fn find(&self, name: &str) -> Option<PathBuf> {
        self.files.contains_key(name).then(|| self.place(name))
    }

    /// A path at which it has `content`.
    pub fn name_of(&self, content: ContentId) -> Option<&str> {
        self.files.iter().find(|it| *it.1 == content).map(|it| it.0.as_str())
    }

    fn place(&self, name: &str) -> PathBuf {
        self.folder.join(&name[1..])
    }

    /// Adds a stored file that the program knew as `path`, and returns the path that it gets. That
    /// is another if `path` is relative, odd or taken.
    pub fn add(
        &mut self,
        recording: &Recording,
        path: &[u8],
        content: ContentId,
    ) -> Result<String, Error> {
        let found = recording.files.get(&content).map_or(&[][..], |(_, path)| &path.0);
        let last =
            String::from_utf8_lossy(found.rsplit(|&byte| byte == b'/').next().unwrap_or_default());
        let last: String =
            last.replace(is_unusual, "_").trim_matches('.').chars().take(60).collect();
        let unique = format!(
            "/{}/{}",
            hex::encode(&content.0[..8]),
            if last.is_empty() { "file" } else { &last }
        );
        let mut failure = io::ErrorKind::AlreadyExists.into();
        for name in [plain(path), plain(found), Some(&unique)].into_iter().flatten() {
            let linked = match self.files.get(name) {
                Some(&known) if known == content => return Ok(name.into()),
                Some(_) => continue,
                None => self.link(recording, name, content),
            };
            match linked {
                Ok(()) => {
                    self.files.insert(name.into(), content);
                    debug_files::place(recording, &self.place(name), &self.debug)?;
                    return Ok(name.into());
                }
                Err(error) => failure = error,
            }
        }
        Err(Error::System(format!("fill {}", self.folder.display()), failure))
    }

    fn link(&self, recording: &Recording, name: &str, content: ContentId) -> io::Result<()> {
        let length = recording.files.get(&content).map_or(0, |it| it.0);
        let place = tree::make_way(&self.folder, name.as_ref())?;
        let is_installed = ["/usr/", "/lib", "/opt/"].iter().any(|folder| name.starts_with(folder));
        let is_here = is_installed && holds(Path::new(name), content, length);
        if is_here {
            return symlink(name, place);
        }
        recording.place_file(content, &place).map_err(io::Error::other)
    }
}

#[cfg(test)]
mod tests {
    use super::plain;

    #[test]
    fn only_a_plain_absolute_path_is_used_as_it_is() {
        assert_eq!(plain("/opt/my tools/é.so".as_bytes()), Some("/opt/my tools/é.so"));
        for path in [&b"./a.so"[..], b"/a/../../b", b"/a//b", b"/", b"/a\x1b[2J", b"/\xff", b""] {
            assert_eq!(plain(path), None);
        }
    }
}
