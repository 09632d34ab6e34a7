//! The symbols of a recording's stored files, each loaded once.

use recording::folder::{AttachmentKind, Recording};
use recording::process::ContentId;
use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use symbols::Elf;
use values::Binary;

/// Where distributions put their libraries.
const SYSTEM: [&str; 4] = ["/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/"];

/// Finds and keeps symbols.
#[derive(Default)]
pub struct Library {
    /// Files that have the symbols of stripped ones, by the names that those ask for.
    separate: HashMap<String, PathBuf>,
    loaded: RefCell<HashMap<ContentId, Option<Rc<Binary>>>>,
}

impl Library {
    /// Looks for the symbols of stripped files in `folder` too.
    pub fn add_folder(&mut self, folder: &Path) -> io::Result<()> {
        for (id, path) in symbols::find_by_build_id(folder)? {
            if let Some(name) = symbols::by_build_id(&id, "debug") {
                self.separate.entry(name).or_insert(path);
            }
        }
        Ok(())
    }

    /// The file of this name in those folders.
    pub(crate) fn path_of(&self, name: &str) -> Option<&Path> {
        self.separate.get(name).map(PathBuf::as_path)
    }

    pub(crate) fn binary(&self, recording: &Recording, content: ContentId) -> Option<Rc<Binary>> {
        let load = || {
            let elf = Elf::new(recording.open_file(content).ok()?);
            let separate = self.debug_file(recording, elf.debug_name());
            let supplement = separate.as_ref().unwrap_or(&elf).supplement_name();
            let path = &recording.files.get(&content)?.1;
            let is_system = SYSTEM.iter().any(|folder| path.0.starts_with(folder.as_bytes()));
            let debug = [separate, self.debug_file(recording, supplement)];
            let name = String::from_utf8_lossy(path.file_name()).into();
            Some(Rc::new(Binary::new(name, elf, is_system, debug)))
        };
        self.loaded.borrow_mut().entry(content).or_insert_with(load).clone()
    }

    /// The user's own file of this name, or else the one that is attached.
    fn debug_file(&self, recording: &Recording, name: Option<String>) -> Option<Elf> {
        let name = name?;
        let own = self.separate.get(&name).and_then(|path| File::open(path).ok());
        own.or_else(|| recording.open_file(attached(recording, &name)?).ok()).map(Elf::new)
    }
}

/// The attached debug file of this name.
pub(crate) fn attached(recording: &Recording, name: &str) -> Option<ContentId> {
    let mut all = recording.attachments.iter().filter(|it| it.kind == AttachmentKind::Debug);
    all.find(|it| it.path.0 == name.as_bytes()).map(|it| it.content)
}
