//! Copies a recording, or the present state of one that goes on. Stored files never change, so they
//! are linked where the file system allows.

use super::error::{Error, Result};
use super::writer::make_folder;
use super::{Recording, Writer};
use crate::process::LogId;
use std::fs;
use std::path::Path;

impl Recording {
    /// Makes `folder`, which must not exist, a finished copy that ends at `time`. Each of `tails`
    /// holds the entries of a segment that is not complete.
    pub fn copy(mut self, folder: &Path, tails: &[(LogId, u32, Vec<u8>)], time: u64) -> Result<()> {
        self.logs.values_mut().for_each(|log| log.segments.retain(|_, it| it.length.is_some()));
        self.into_folder(folder, false, |mut writer| {
            for (log, segment, entries) in tails {
                let mut tail = writer.begin_segment(*log, *segment)?;
                writer.append(&mut tail, entries)?;
                writer.complete(tail)?;
            }
            writer.conclude(time)
        })
    }

    /// The same without its writer's help, of as much as is whole.
    pub fn rescue(self, folder: &Path) -> Result<()> {
        self.into_folder(folder, true, |mut writer| writer.conclude(0))
    }

    fn into_folder(
        mut self,
        folder: &Path,
        is_rescue: bool,
        finish: impl FnOnce(Writer) -> Result<()>,
    ) -> Result<()> {
        make_folder(folder)?;
        let fill = || {
            for (path, length) in self.paths() {
                let target = folder
                    .join(path.strip_prefix(&self.folder).expect("it is the recording's own"));
                let is_linked = length.is_some() && fs::hard_link(&path, &target).is_ok();
                if !is_linked && (!is_rescue || path.exists()) {
                    fs::copy(&path, &target).map_err(Error::writing(&target))?;
                }
            }
            self.folder = folder.into();
            if is_rescue {
                self.salvage();
            }
            finish(Writer::resume(self))
        };
        fill().inspect_err(|_| drop(fs::remove_dir_all(folder)))
    }
}
