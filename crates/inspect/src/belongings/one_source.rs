//! Finds a single source, by the same rules as all of them.

use super::sources::Sources;
use super::{Error, as_path};
use recording::folder::{AttachmentKind, Recording};
use recording::process::ContentId;
use std::path::{Path, PathBuf};
use symbols::MAX_SOURCE;

/// Where a source's text is.
#[derive(Clone, Debug)]
pub enum Source {
    /// In the recording.
    Attached(ContentId),
    /// On this machine.
    Local(PathBuf),
}

/// The source that the DWARF of the stored file `module` calls `name`, if it may be shown.
pub fn source(
    recording: &Recording,
    source_map: &[(PathBuf, PathBuf)],
    module: &str,
    name: &Path,
) -> Result<Option<Source>, Error> {
    let mut attached = recording.attachments.iter().filter(|it| it.kind == AttachmentKind::Source);
    if let Some(it) = attached.find(|it| as_path(&it.path) == name && it.length <= MAX_SOURCE) {
        return Ok(Some(Source::Attached(it.content)));
    }
    let mut paths = recording.files.values().map(|(_, path)| path);
    let binary = paths.find(|path| path.file_name() == module.as_bytes());
    let mut sources = Sources::new(recording, source_map)?;
    sources.add([name.to_owned()].into(), binary.map_or(Path::new(""), as_path))?;
    Ok(sources.finish().0.pop().map(|found| Source::Local(found.path)))
}
