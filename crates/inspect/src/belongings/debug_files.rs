//! Finds the DWARF that is not in a binary, where gdb would.

use super::{Belonging, Error, attached_names};
use crate::Library;
use crate::library::attached;
use recording::folder::{AttachmentKind, Recording};
use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Component, Path, PathBuf};
use symbols::Elf;

pub const SYSTEM: &str = "/usr/lib/debug";

pub struct DebugFiles<'a> {
    recording: &'a Recording,
    folders: &'a [PathBuf],
    library: Library,
    /// Of those that are attached, or found.
    names: BTreeSet<PathBuf>,
    pub found: Vec<Belonging>,
}

/// Opening anything but a regular file might wait for ever.
fn open(path: &Path) -> Option<File> {
    path.is_file().then(|| File::open(path).ok())?
}

fn has_id(path: &Path, id: &[u8]) -> bool {
    open(path).is_some_and(|file| Elf::new(file).build_id() == Some(id))
}

fn has_section(path: &Path, sections: &[&str]) -> bool {
    open(path).map(Elf::new).is_some_and(|elf| sections.iter().any(|it| elf.has_section(it)))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

impl<'a> DebugFiles<'a> {
    pub fn new(recording: &'a Recording, folders: &'a [PathBuf], library: Library) -> Self {
        let names = attached_names(recording, AttachmentKind::Debug);
        Self { recording, folders, library, names, found: Vec::new() }
    }

    /// Finds those of `binary`, which was at `path`. Returns its separate debug file and the
    /// supplement, wherever they are.
    pub fn add(&mut self, binary: &Elf, path: &Path) -> Result<(Option<Elf>, Option<Elf>), Error> {
        let (mut separate, mut supplement, mut home) = (None, None, path.to_owned());
        if let Some(name) = binary.debug_name() {
            let by_id = binary.build_id().and_then(|id| self.by_id(&name, id));
            let found = by_id.or_else(|| self.by_link(binary, path));
            home = found.as_ref().and_then(|it| it.canonicalize().ok()).unwrap_or(home);
            separate = self.take(&name, found)?;
        }
        let described = separate.as_ref().unwrap_or(binary);
        if let Some(((linked, id), name)) = described.supplement().zip(described.supplement_name())
        {
            let beside = Some(folder_of(&home).join(linked));
            let beside = || beside.filter(|it| !self.recording.is_received && has_id(it, id));
            supplement = self.take(&name, self.by_id(&name, id).or_else(beside))?;
        }
        if !self.recording.is_received {
            self.add_split(binary, described, path);
        }
        Ok((separate, supplement))
    }

    fn by_id(&self, name: &str, id: &[u8]) -> Option<PathBuf> {
        let installed = || Some(Path::new(SYSTEM).join(name)).filter(|it| has_id(it, id));
        self.library.path_of(name).map(PathBuf::from).or_else(installed)
    }

    fn by_link(&self, binary: &Elf, path: &Path) -> Option<PathBuf> {
        let (name, checksum) = binary.debug_link().filter(|_| !self.recording.is_received)?;
        let folder = folder_of(path);
        let mirror = Path::new(SYSTEM).join(folder.strip_prefix("/").unwrap_or(folder));
        let usual = [folder.into(), folder.join(".debug"), mirror];
        // A link may have the name of the stripped file itself.
        let is_right = |path: &PathBuf| {
            has_section(path, &[".debug_info", ".zdebug_info", ".symtab"])
                && (binary.build_id().is_some_and(|id| has_id(path, id))
                    || open(path).and_then(|it| symbols::link_checksum(it).ok()) == Some(checksum))
        };
        let candidates = self.folders.iter().chain(&usual).map(|folder| folder.join(name));
        candidates.filter(|it| it != path).find(is_right)
    }

    /// A package has all units. Without one, those count that gdb can be led to: it takes an
    /// absolute name as it is.
    fn add_split(&mut self, binary: &Elf, described: &Elf, path: &Path) {
        let Some((package, prefix)) = binary.package_name().zip(binary.split_prefix()) else {
            return;
        };
        let units = described.split_units();
        let Some(mut name) = path.file_name().filter(|_| !units.is_empty()).map(PathBuf::from)
        else {
            return;
        };
        name.as_mut_os_string().push(".dwp");
        let folders: Vec<_> =
            self.folders.iter().map(PathBuf::as_path).chain([folder_of(path)]).collect();
        let mut packages = folders.iter().map(|folder| folder.join(&name));
        if let Some(found) = packages.find(|it| has_section(it, &[".debug_cu_index"])) {
            return self.note(package.into(), found);
        }
        let is_inner = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        for unit in units.iter().filter(|unit| unit.name.components().all(is_inner)) {
            let folders = [unit.folder.as_path()].into_iter().chain(folders.iter().copied());
            let mut files = folders.map(|folder| folder.join(&unit.name));
            if let Some(found) = files.find(|it| has_section(it, &[".debug_info.dwo"])) {
                self.note(Path::new(&prefix).join(&unit.name), found);
            }
        }
    }

    /// Opens what is attached under `name`, or else `found`, which is then to be attached.
    fn take(&mut self, name: &str, found: Option<PathBuf>) -> Result<Option<Elf>, Error> {
        if let Some(content) = attached(self.recording, name) {
            return Ok(Some(Elf::new(self.recording.open_file(content)?)));
        }
        let Some((file, path)) = found.and_then(|path| Some((open(&path)?, path))) else {
            return Ok(None);
        };
        self.note(name.into(), path);
        Ok(Some(Elf::new(file)))
    }

    fn note(&mut self, name: PathBuf, path: PathBuf) {
        if !self.names.contains(&name) {
            self.found.push(Belonging { kind: AttachmentKind::Debug, name: (&name).into(), path });
            self.names.insert(name);
        }
    }
}
