//! `pack --last`, `--from` and `-p`.

mod choices;
mod exact;
mod secrets;

use std::collections::BTreeMap;
use std::fs;

use pack::{Identities, Opener};
use recording::event::Entry;
use recording::folder::Recording;
use recording::moment::Moment;
use recording::process::LogId;

use crate::support::job::Outcome;
use crate::support::sandbox::Sandbox;

/// Packs `from` with `flags` as the file `to`, which must verify.
#[track_caller]
fn cut(sandbox: &Sandbox, from: &str, to: &str, flags: &[&str]) -> Outcome {
    let _ = fs::remove_file(sandbox.work().join(to));
    let packed = sandbox.backspin(&[&["pack", from, "-o", to], flags].concat()).expect_status(0);
    let verified = sandbox.json(&["verify", to]);
    // Only a checkpoint that a stretch begins with has no replay to be compared with.
    let recording = open(sandbox, to);
    let stretches = recording.logs.keys().flat_map(|&log| recording.stretches(log));
    let firsts = stretches.filter(|it| it.segments.start > 0).count() as u64;
    assert!(
        verified["compared"].as_u64().map(|it| it + firsts) >= verified["checkpoints"].as_u64(),
        "{flags:?}: {verified}"
    );
    packed
}

fn open(sandbox: &Sandbox, name: &str) -> Recording {
    let mut opener = Opener::new(Vec::new(), Identities::default(), None);
    opener.open(&sandbox.work().join(name)).unwrap().recording
}

/// Shows `visit` each entry of a recording, log by log.
fn each_entry(recording: &Recording, mut visit: impl FnMut(Moment, Entry)) {
    for &log in recording.logs.keys() {
        let mut events = recording.events(log);
        let mut see = |event, entry: Entry| visit(Moment::at_event(log, event), entry);
        while events.next(&mut see).unwrap().is_some() {}
    }
}

/// When each event happened.
fn times(recording: &Recording) -> BTreeMap<(LogId, u64), u64> {
    let mut times = BTreeMap::new();
    each_entry(recording, |moment, entry| {
        if let Entry::Event(event) = entry {
            times.insert((moment.log, moment.event), event.time);
        }
    });
    times
}

/// The moment at which the line `text` was printed.
#[track_caller]
fn moment_of(sandbox: &Sandbox, name: &str, text: &str) -> String {
    let marked = sandbox.backspin(&["replay", "--mark", name]);
    let lines = marked.out();
    let found = lines.lines().filter_map(|line| line.split_once(' ')).find(|line| line.1 == text);
    found.unwrap_or_else(|| panic!("no {text}: {marked}")).0.into()
}
