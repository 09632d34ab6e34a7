//! Adds a note to a finished recording.

use super::error::{Problem, Result};
use super::journal::JournalWriter;
use super::{Annotation, Recording, State};
use std::fs::File;
use std::path::Path;

impl Recording {
    /// Adds `note` to the recording in `folder`, in one step, and returns its number.
    pub fn annotate(folder: &Path, note: Annotation) -> Result<usize> {
        // Two that did this at once would lose a note. Where there are no locks, they may.
        let turn = File::open(folder).map_err(|error| Problem::Read(error).at(folder))?;
        let _ = turn.lock();
        let mut recording = Self::open(folder)?;
        if recording.state != State::Finished {
            return Err(Problem::InUse.at(folder));
        }
        recording.annotations.push(note);
        JournalWriter::create(folder, recording.id, recording.journal(), true)?;
        Ok(recording.annotations.len())
    }
}
