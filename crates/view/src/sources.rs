//! The sources that frames have named. The page asks for one by its number, and never by a path.

use crate::Subject;
use inspect::belongings::{self, Source};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::error::Error;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, UNIX_EPOCH};
use symbols::MAX_SOURCE;

pub struct Sources {
    subject: Arc<Subject>,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    found: Vec<Source>,
    /// Indices of those, by a binary's name and a source's.
    by_name: HashMap<(String, String), Option<usize>>,
}

impl Sources {
    pub fn new(subject: &Arc<Subject>) -> Self {
        Self { subject: Arc::clone(subject), known: Mutex::default() }
    }

    /// The number of the source that the binary `module` calls `name`, if it may be shown.
    pub fn find(&self, module: &str, name: &str) -> Option<usize> {
        let Subject { recording, source_map, .. } = &*self.subject;
        let Known { found, by_name } = &mut *self.known.lock().expect("a panic ends the process");
        *by_name.entry((module.into(), name.into())).or_insert_with(|| {
            found.push(belongings::source(recording, source_map, module, name.as_ref()).ok()??);
            Some(found.len() - 1)
        })
    }

    pub fn text(&self, number: usize) -> Result<Value, String> {
        let found = self.known.lock().expect("a panic ends the process").found.get(number).cloned();
        let source = found.ok_or("no frame has named that source")?;
        self.read(&source).map_err(|error| format!("can't read the source: {error}"))
    }

    fn read(&self, source: &Source) -> Result<Value, Box<dyn Error>> {
        let recording = &self.subject.recording;
        let file = match source {
            Source::Attached(content) => {
                recording.check_file(*content).and_then(|()| recording.open_file(*content))?
            }
            Source::Local(path) => File::open(path)?,
        };
        let facts = file.metadata()?;
        let mut bytes = vec![0; facts.len().min(MAX_SOURCE).try_into()?];
        file.read_exact_at(&mut bytes, 0)?;
        // A checkout of a stranger's sources is always newer than their recording.
        let is_newer = matches!(source, Source::Local(_))
            && !recording.is_received
            && facts.modified()? > UNIX_EPOCH + Duration::from_nanos(recording.header.time);
        Ok(json!({ "text": String::from_utf8_lossy(&bytes), "isNewer": is_newer }))
    }
}
