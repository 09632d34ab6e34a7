//! Keeps a recording to what lies between two functions.

use crate::Between;
use protocol::live::Bounds;
use recording::process::ContentId;
use std::collections::HashMap;
use std::fs::File;

pub struct Range {
    between: Between,
    pub phase: Phase,
    found: HashMap<ContentId, Bounds>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Before,
    Inside,
    After,
}

impl Range {
    pub fn new(between: &Between) -> Self {
        let phase = if between.from.is_some() { Phase::Before } else { Phase::Inside };
        Self { between: between.clone(), phase, found: HashMap::new() }
    }

    /// Where the functions are in a stored file. The program's own descriptor must not be moved.
    pub fn bounds(&mut self, content: ContentId, open: impl FnOnce() -> Option<File>) -> Bounds {
        let search = || open().map(|file| self.between.bounds(&file)).unwrap_or_default();
        self.found.entry(content).or_insert_with(search).clone()
    }

    /// What to tell the user at the end, if a function never came.
    pub fn complaint(&self) -> Option<String> {
        let is_found =
            |offsets: fn(&Bounds) -> &[u64]| self.found.values().any(|it| !offsets(it).is_empty());
        let (name, is_found, what, so) = match self.phase {
            Phase::Before => (
                self.between.from.as_ref()?,
                is_found(|it| &it.from),
                "was never entered",
                "nothing was kept",
            ),
            Phase::Inside => (
                self.between.to.as_ref()?,
                is_found(|it| &it.to),
                "never returned",
                "all was kept to the end",
            ),
            Phase::After => return None,
        };
        let what = if is_found {
            what
        } else {
            "is not among the symbols of any program or library, or is chosen at run time as strlen is"
        };
        Some(format!("the function {name} {what}, so {so}"))
    }
}
