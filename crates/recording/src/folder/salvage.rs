//! Makes a finished recording of what a writer left when it died.

use super::error::{Problem, Result};
use super::frame::{self, ENTRIES, FrameReader, Position};
use super::{CHUNKS, FILES, LOGS, Outcome, Record, Recording, Segment, State};
use super::{Ended, Writer, chunk_path, content, content_path, segment_path};
use std::collections::HashSet;
use std::fs::{self, File};
use std::path::Path;

impl Writer {
    /// Takes over the recording in `folder`, to be amended and finished. If its writer died, it is
    /// cut to what is whole and can be replayed.
    pub fn reopen(folder: &Path) -> Result<Self> {
        let mut recording = Recording::open(folder)?;
        match recording.state {
            State::InProgress => return Err(Problem::InUse.at(folder)),
            State::Finished => {}
            State::Unfinished => recording.salvage(),
        }
        Ok(Self::resume(recording))
    }
}

impl Recording {
    pub(super) fn salvage(&mut self) {
        let Self { folder, id, logs, chunks, files, .. } = self;
        // Where the machine lost power, files may be shorter than the journal says.
        let has = |path: &Path, length: u64| fs::metadata(path).is_ok_and(|it| it.len() == length);
        chunks.retain(|&chunk, length| has(&chunk_path(folder, chunk), *length));
        files.retain(|&file, _| content::check(&content_path(folder, file), file).is_ok());
        let mut last_time = self.header.time;
        for log in logs.values_mut() {
            log.checkpoints.retain(|_, checkpoint| {
                checkpoint.chunks.iter().all(|chunk| chunks.contains_key(chunk))
                    && checkpoint.files.iter().all(|file| files.contains_key(file))
            });
            log.segments.retain(|_, segment| match whole_frames(folder, *id, segment) {
                Some((length, time)) => {
                    last_time = last_time.max(time);
                    *segment.length.get_or_insert(length) == length
                }
                None => false,
            });
        }
        self.cut(last_time);
        let named: HashSet<_> = self.paths().map(|(path, _)| path).collect();
        let entries = [LOGS, CHUNKS, FILES].map(|name| fs::read_dir(self.folder.join(name)));
        for entry in entries.into_iter().flatten().flatten().flatten() {
            if !named.contains(&entry.path()) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }

    /// Ends the logs that go on. Their segments must be complete.
    pub(super) fn cut(&mut self, time: u64) {
        let open = self.logs.iter().filter(|(_, log)| log.ended.is_none());
        let end = |(&log, it): (_, &super::Log)| {
            let segment = it.segments.keys().next_back().copied().unwrap_or(0);
            Record::Ended(Ended { log, outcome: Outcome::Cut, segment, time })
        };
        for record in open.map(end).collect::<Vec<_>>() {
            self.apply(record);
        }
        self.finished = Some(time);
    }
}

/// The length of a segment's whole frames, to which it is cut if it was still being written, and
/// when that was last done.
fn whole_frames(folder: &Path, id: u64, segment: &Segment) -> Option<(u64, u64)> {
    let path = segment_path(folder, segment.log, segment.number);
    let (file, length) = frame::open(&path).ok()?;
    let time = file.metadata().ok()?.modified().ok()?.duration_since(std::time::UNIX_EPOCH).ok()?;
    let first = Position::of_segment(id, segment.log, segment.number);
    let mut frames = FrameReader::new(path.clone(), file, first, None).ok()?;
    while let Ok(Some(_)) = frames.next(ENTRIES) {}
    if segment.length.is_none() && frames.next.offset < length {
        File::options().write(true).open(&path).ok()?.set_len(frames.next.offset).ok()?;
    }
    Some((frames.next.offset, time.as_nanos().try_into().ok()?))
}
