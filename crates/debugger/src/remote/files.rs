//! The files that the debugger can read with `vFile`: the recorded programs and libraries, and what
//! `/proc` would say of the process now, from which `gcore` works. No file of this machine is among
//! them.

use super::wire::{MAX_PACKET, escape};
use super::{Reply, fields, number, numbers, text, unhex};
use crate::Error;
use crate::target::Target;
use linux_raw_sys::general::{PROT_EXEC, PROT_READ, PROT_WRITE};
use protocol::steer::Mapping;
use recording::folder::Text;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs::File;
use std::os::unix::fs::FileExt;

/// The protocol's own numbers for errors.
const NO_SUCH_FILE: &[u8] = b"F-1,2";
const BAD_DESCRIPTOR: &[u8] = b"F-1,9";
const READ_ONLY: &[u8] = b"F-1,1e";

enum Opened {
    Stored(File),
    Made(Vec<u8>),
}

#[derive(Default)]
pub struct Files(BTreeMap<u64, Opened>);

impl Files {
    pub fn answer(&mut self, request: &str, target: &Target) -> Reply {
        let [operation, rest] = fields(request, ':')?;
        Ok(match operation {
            "setfs" => b"F0".into(),
            "open" => {
                let [path, flags, _] = fields(rest, ',')?;
                match open(text(&unhex(path)?)?, target)? {
                    _ if number(flags)? != 0 => READ_ONLY.into(),
                    Some(opened) => {
                        let descriptor = self.0.last_key_value().map_or(3, |(last, _)| last + 1);
                        self.0.insert(descriptor, opened);
                        format!("F{descriptor:x}").into()
                    }
                    None => NO_SUCH_FILE.into(),
                }
            }
            "close" => self.0.remove(&number(rest)?).map_or(BAD_DESCRIPTOR, |_| b"F0").into(),
            "pread" => {
                let [descriptor, length, offset] = numbers(rest)?;
                self.0
                    .get(&descriptor)
                    .map_or(BAD_DESCRIPTOR.into(), |it| attached(&it.read(offset, length)))
            }
            "fstat" => self
                .0
                .get(&number(rest)?)
                .map_or(BAD_DESCRIPTOR.into(), |it| attached(&it.status())),
            "readlink" => match (in_proc(text(&unhex(rest)?)?), target.recording()) {
                (Some("exe"), _) => attached(target.program_name().as_bytes()),
                (Some("cwd"), recording) => attached(harmless(&recording.header.cwd).as_bytes()),
                _ => NO_SUCH_FILE.into(),
            },
            _ => Vec::new(),
        })
    }
}

/// gdb prints these as they are.
fn harmless(text: &Text) -> String {
    text.lossy().replace(char::is_control, "?")
}

fn attached(bytes: &[u8]) -> Vec<u8> {
    [format!("F{:x};", bytes.len()).into(), escape(bytes)].concat()
}

impl Opened {
    fn read(&self, offset: u64, length: u64) -> Vec<u8> {
        let mut bytes =
            vec![0; usize::try_from(length).unwrap_or(usize::MAX).min(MAX_PACKET / 2 - 16)];
        let length = match self {
            Self::Stored(file) => file.read_at(&mut bytes, offset),
            Self::Made(text) => {
                let rest = usize::try_from(offset).ok().and_then(|at| text.get(at..));
                std::io::Read::read(&mut rest.unwrap_or_default(), &mut bytes)
            }
        };
        bytes.truncate(length.unwrap_or(0));
        bytes
    }

    /// The protocol's `stat`, of a regular file that can be read.
    fn status(&self) -> [u8; 64] {
        let size = match self {
            Self::Stored(file) => file.metadata().map_or(0, |it| it.len()),
            Self::Made(text) => text.len() as u64,
        };
        let mut status = [0; 64];
        status[8..12].copy_from_slice(&0o100_444u32.to_be_bytes());
        status[28..36].copy_from_slice(&size.to_be_bytes());
        status
    }
}

/// The name of a file in a process's folder.
fn in_proc(path: &str) -> Option<&str> {
    Some(path.strip_prefix("/proc/")?.rsplit_once('/')?.1)
}

fn open(path: &str, target: &Target) -> Result<Option<Opened>, Error> {
    let made = match in_proc(path) {
        Some("maps") => maps(target, false)?.into(),
        Some("smaps") => maps(target, true)?.into(),
        Some("coredump_filter") => b"00000033\n".into(),
        Some("cmdline") => {
            target.args().iter().flat_map(|arg| (harmless(arg) + "\0").into_bytes()).collect()
        }
        _ => {
            return Ok(target
                .sysroot
                .find(path)
                .and_then(|it| File::open(it).ok())
                .map(Opened::Stored));
        }
    };
    Ok(Some(Opened::Made(made)))
}

fn maps(target: &Target, is_detailed: bool) -> Result<String, Error> {
    let mut text = String::new();
    for Mapping { range, protection, content } in target.view().mappings()? {
        let letters = letters(protection);
        let file =
            content.and_then(|(id, offset)| Some((target.recording().files.get(&id)?, offset)));
        let (offset, inode, path) =
            file.map_or((0, 0, String::new()), |((_, path), offset)| (offset, 1, harmless(path)));
        let _ = writeln!(
            text,
            "{:x}-{:x} {letters}p {offset:08x} 00:00 {inode} {path}",
            range.start, range.end
        );
        if is_detailed {
            // A core gets all but a file's code and what can't be accessed.
            let anonymous = if file.is_some() && letters.ends_with('x') {
                0
            } else {
                (range.end - range.start) >> 10
            };
            let flags = if protection == 0 { "dd" } else { "rd" };
            let _ = writeln!(text, "Anonymous: {anonymous} kB\nVmFlags: {flags}");
        }
    }
    Ok(text)
}

/// As in `r-x`.
pub(super) fn letters(protection: u8) -> String {
    let letters = [(PROT_READ, 'r'), (PROT_WRITE, 'w'), (PROT_EXEC, 'x')].into_iter();
    letters
        .map(|(bit, letter)| if u32::from(protection) & bit != 0 { letter } else { '-' })
        .collect()
}
