//! Answers requests to store a file, without reading again one that hasn't changed.

use crate::host;
use recording::folder::{Result, Text, Writer};
use recording::process::ContentId;
use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;

/// When more files than this have been seen, all are forgotten.
const MAX_KNOWN: usize = 1 << 14;
const SECOND: i128 = 1_000_000_000;

/// What changes when a file does.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Version {
    device: u64,
    inode: u64,
    length: u64,
    modified: i128,
    changed: i128,
}

impl Version {
    fn of(file: &Metadata) -> Self {
        let time = |seconds, nanoseconds| i128::from(seconds) * SECOND + i128::from(nanoseconds);
        Self {
            device: file.dev(),
            inode: file.ino(),
            length: file.len(),
            modified: time(file.mtime(), file.mtime_nsec()),
            changed: time(file.ctime(), file.ctime_nsec()),
        }
    }

    /// Whether a change from `now` on would get a later time stamp. Stamps move in steps of a
    /// timer tick, or of up to two seconds on file systems that keep no fraction.
    fn is_settled(&self, now: u64) -> bool {
        let step = if self.changed % SECOND == 0 { 2 * SECOND } else { SECOND / 20 };
        self.changed + step < i128::from(now)
    }
}

#[derive(Default)]
pub struct Files(HashMap<Version, ContentId>);

impl Files {
    /// Returns `None` if the file can't be read, or is new and longer than `room`.
    pub fn store(
        &mut self,
        file: &File,
        writer: &mut Writer,
        room: u64,
    ) -> Result<Option<ContentId>> {
        let now = host::now();
        let Some(metadata) = file.metadata().ok().filter(Metadata::is_file) else {
            return Ok(None);
        };
        let version = Version::of(&metadata);
        let known = self.0.get(&version).filter(|it| writer.recording().files.contains_key(it));
        if known.is_some() || metadata.len() > room {
            return Ok(known.copied());
        }
        let path = fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd())).unwrap_or_default();
        let content = writer.store(file, Text::from(&path))?;
        // A file with no name is shared memory, which changes without its times.
        if let Some(content) = content
            && version.is_settled(now)
            && metadata.nlink() > 0
        {
            if self.0.len() == MAX_KNOWN {
                self.0.clear();
            }
            self.0.insert(version, content);
        }
        Ok(content)
    }
}
