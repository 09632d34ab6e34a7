//! Which stretches a replay needs, and how much of each.

use crate::Scope;
use recording::folder::{Recording, Stretch};
use recording::process::LogId;
use std::collections::BTreeMap;

/// Names what one engine replays, by its log and its first segment.
pub type Part = (LogId, u32);

/// How much of a stretch is replayed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// All, with its output.
    Whole,
    /// Silently and up to this event, where it forks a log that is needed.
    Through(u64),
}

pub fn plan(recording: &Recording, scope: Scope) -> BTreeMap<Part, (Stretch, Extent)> {
    let logs: Vec<_> = match scope {
        Scope::Process(logs) => logs.into(),
        Scope::All | Scope::Checkpoints => recording.logs.keys().copied().collect(),
    };
    let stretches = logs.into_iter().flat_map(|log| recording.stretches(log));
    let mut parts: Vec<_> = match scope {
        Scope::Checkpoints => stretches.flat_map(|it| split(recording, it)).collect::<Vec<_>>(),
        _ => stretches.filter(|it| !it.segments.is_empty()).collect(),
    }
    .into_iter()
    .map(|stretch| (stretch, Extent::Whole))
    .collect();
    // Only a process's first log can be a fork, and a log that `exec` began needs no ancestor.
    let mut child =
        parts.first().map(|part| part.0.clone()).filter(|_| matches!(scope, Scope::Process(_)));
    while let Some((parent, event)) = child.and_then(|child| recording.forked_from(&child)?) {
        parts.push((parent.clone(), Extent::Through(event)));
        child = Some(parent);
    }
    parts.into_iter().map(|part| ((part.0.log, part.0.segments.start), part)).collect()
}

/// Cuts a stretch at each of its checkpoints.
fn split(recording: &Recording, Stretch { log, segments }: Stretch) -> Vec<Stretch> {
    let inner =
        recording.checkpoints(&Stretch { log, segments: segments.clone() }).map(|it| it.segment);
    let inner = inner.filter(|&segment| segment > segments.start);
    let starts = [segments.start].into_iter().chain(inner.clone());
    starts
        .zip(inner.chain([segments.end]))
        .map(|(start, end)| Stretch { log, segments: start..end })
        .collect()
}
