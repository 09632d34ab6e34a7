//! Which logs a replay needs, and how much of each.

use recording::folder::Recording;
use recording::process::{LogId, Origin};
use std::collections::BTreeMap;

/// How much of a log is replayed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// All, with its output.
    Whole,
    /// Silently and up to this event, where it forks a log that is needed.
    Through(u64),
}

pub fn plan(recording: &Recording, only: Option<&[LogId]>) -> BTreeMap<LogId, Extent> {
    let Some(only) = only else {
        return recording.logs.keys().map(|&log| (log, Extent::Whole)).collect();
    };
    let mut plan: BTreeMap<_, _> = only.iter().map(|&log| (log, Extent::Whole)).collect();
    // Only a process's first log can be a fork, and a log that `exec` began needs no ancestor.
    let mut log = only.first().copied();
    while let Some(Origin::Fork { parent, event }) =
        log.and_then(|log| Some(recording.logs.get(&log)?.begun.origin))
    {
        plan.insert(parent, Extent::Through(event));
        log = Some(parent);
    }
    plan
}
