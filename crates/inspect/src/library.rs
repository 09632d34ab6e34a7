//! The symbols of a recording's stored files, each loaded once.

use recording::folder::Recording;
use recording::process::ContentId;
use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use symbols::{Elf, Index};

/// Finds and keeps symbols.
#[derive(Default)]
pub struct Library {
    /// Files that have the symbols of stripped ones, by build id. The best come first.
    separate: Vec<(Vec<u8>, PathBuf)>,
    loaded: RefCell<HashMap<ContentId, Option<Rc<Binary>>>>,
}

/// One stored file.
pub(crate) struct Binary {
    /// What it was called, with no folder.
    pub name: String,
    pub elf: Elf,
    separate: Option<Elf>,
    index: OnceCell<Index>,
}

impl Library {
    /// Looks for the symbols of stripped files in `folder` too.
    pub fn add_folder(&mut self, folder: &Path) -> io::Result<()> {
        symbols::find_by_build_id(folder).map(|found| self.separate.extend(found))
    }

    pub(crate) fn binary(&self, recording: &Recording, content: ContentId) -> Option<Rc<Binary>> {
        let load = || {
            let elf = Elf::new(recording.open_file(content).ok()?);
            let id = elf.build_id().filter(|_| !elf.has_section(".debug_info"));
            let separate = self.separate.iter().find(|it| Some(&it.0[..]) == id);
            Some(Rc::new(Binary {
                name: String::from_utf8_lossy(recording.files.get(&content)?.1.file_name()).into(),
                separate: separate.and_then(|it| File::open(&it.1).ok()).map(Elf::new),
                elf,
                index: OnceCell::new(),
            }))
        };
        self.loaded.borrow_mut().entry(content).or_insert_with(load).clone()
    }
}

impl Binary {
    pub fn index(&self) -> &Index {
        self.index.get_or_init(|| Index::new(self.separate.as_ref().unwrap_or(&self.elf)))
    }
}
