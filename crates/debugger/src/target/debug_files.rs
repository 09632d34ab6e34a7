//! Puts a binary's attached debug files in the folder in which debuggers are told to look.

use crate::{Error, tree};
use recording::folder::{AttachmentKind, Recording};
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use symbols::Elf;

/// Gives `folder` those of the binary that the debugger will find at `binary`.
pub fn place(recording: &Recording, binary: &Path, folder: &Path) -> Result<(), Error> {
    let attached = || recording.attachments.iter().filter(|it| it.kind == AttachmentKind::Debug);
    let open = |path: &Path| File::open(path).ok().map(Elf::new);
    let Some(elf) = attached().next().and_then(|_| open(binary)) else { return Ok(()) };
    // What is there already, as from `--symbols`, stays.
    let put = |content, path: &Path| match tree::make_way(folder, path) {
        Ok(place) => recording.place_file(content, &place),
        Err(_) => Ok(()),
    };
    let put_named = |name: &str, path: &Path| {
        attached()
            .find(|it| it.path.0 == name.as_bytes())
            .map_or(Ok(()), |it| put(it.content, path))
    };
    let mut separate = None;
    if let Some(name) = elf.debug_name() {
        put_named(&name, name.as_ref())?;
        separate = open(&folder.join(&name));
        // gdb follows a debug link into the folder's copy of the binary's own path.
        if separate.as_ref().is_some_and(|it| it.build_id().is_none())
            && let Some((link, _)) = elf.debug_link()
            && let Ok(real) = binary.canonicalize()
        {
            put_named(&name, &real.with_file_name(link))?;
        }
    }
    if let Some(name) = separate.as_ref().unwrap_or(&elf).supplement_name() {
        put_named(&name, name.as_ref())?;
    }
    if let Some((name, file_name)) = elf.package_name().zip(binary.file_name()) {
        put_named(&name, &Path::new(file_name).with_added_extension("dwp"))?;
    }
    let Some(prefix) = elf.split_prefix() else { return Ok(()) };
    for unit in attached() {
        if let Some(name) = unit.path.0.strip_prefix(prefix.as_bytes()) {
            put(unit.content, OsStr::from_bytes(name).as_ref())?;
        }
    }
    Ok(())
}
