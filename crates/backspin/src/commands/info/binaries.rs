//! The build ids of a recording's stored files.

use recording::folder::{Recording, Text};
use symbols::Elf;

/// A pack's files are read whole when they are opened, so no more than this is looked at.
const MAX_READ: u64 = 2 << 30;

pub struct Binary {
    pub path: Text,
    pub length: u64,
    /// In hexadecimal.
    pub build_id: Option<String>,
}

/// Its mapped files: `program` first, and then by their paths.
pub fn list(recording: &Recording, program: Option<&Text>) -> Vec<Binary> {
    let mut files = Vec::from_iter(&recording.files);
    let is_program = |path: &Text| program.is_some_and(|it| it.file_name() == path.file_name());
    files.sort_by_key(|(_, (_, path))| (!is_program(path), &path.0));
    let mut room = MAX_READ;
    let mut build_id = |content, length| {
        room = room.checked_sub(length)?;
        let elf = Elf::new(recording.open_file(content).ok()?);
        Some(elf.build_id()?.iter().take(64).map(|byte| format!("{byte:02x}")).collect())
    };
    let binary = |(&content, (length, path)): (_, &(u64, Text))| Binary {
        path: path.clone(),
        length: *length,
        build_id: build_id(content, *length),
    };
    files.into_iter().map(binary).collect()
}
