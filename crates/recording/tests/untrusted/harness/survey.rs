//! Asks a recording all that can be asked without a replay, and checks what callers rely on.

use recording::event::Entry;
use recording::folder::{Error, Failure, Process, Recording, Result, Spot, Stretch};
use recording::moment::Moment;
use recording::process::LogId;
use std::collections::BTreeSet;
use std::io::Write;

/// A pack's block, which is the most that one read may give.
const MAX_RUN: usize = 16 << 20;
/// A short input may rightly stand for a very long log, so only this much of each is read.
const ENOUGH_BYTES: usize = 24 << 20;
const ENOUGH_ENTRIES: usize = 100_000;

/// A hash of what it holds, however that is stored, or the first error. One error doesn't keep the
/// other readers from running.
pub fn survey(recording: &Recording) -> Result<blake3::Hash> {
    let mut hasher = blake3::Hasher::new();
    let processes = recording.processes();
    write!(hasher, "{:?} {processes:?}", recording.header).unwrap();
    let mut results = vec![recording.check_lengths().map(drop)];
    for content in recording.stored_files().into_keys() {
        hasher.update(&content.0);
        results.push(recording.check_file(content));
    }
    for &log in recording.logs.keys() {
        results.push(events(recording, log, &mut hasher));
        for stretch in recording.stretches(log) {
            if let Some(Some((parent, _))) = recording.forked_from(&stretch) {
                assert!(parent.log < log, "forks make a cycle");
            }
            let starts = recording.checkpoints(&stretch).map(|it| it.segment);
            for start in starts.chain([stretch.segments.start]).collect::<BTreeSet<_>>() {
                let rest = Stretch { log, segments: start..stretch.segments.end };
                results.push(replayed(recording, &rest, &mut hasher));
            }
        }
    }
    let failure = recording.failures(&processes).map_err(|it| results.push(Err(it)));
    let failure = failure.ok().and_then(|it| it.0);
    assert!(failure.is_none_or(|it| it.process < processes.len()));
    for (index, process) in processes.iter().enumerate() {
        assert!(process.parent.is_none_or(|parent| parent < index), "parents make a cycle");
        spots(recording, process, failure.filter(|it| it.process == index));
    }
    selections(recording);
    results.into_iter().collect::<std::result::Result<(), Error>>().map(|()| hasher.finalize())
}

fn events(recording: &Recording, log: LogId, hasher: &mut blake3::Hasher) -> Result<()> {
    let mut events = recording.events(log);
    for _ in 0..ENOUGH_ENTRIES {
        let Some(number) = events.next(|number, _: Entry| number)? else { break };
        hasher.update(&number.to_le_bytes());
    }
    Ok(())
}

/// Reads what a replay of `stretch` would.
fn replayed(recording: &Recording, stretch: &Stretch, hasher: &mut blake3::Hasher) -> Result<()> {
    let (mut reader, mut run, mut left) = (recording.read(stretch)?, Vec::new(), ENOUGH_BYTES);
    while left > 0 {
        let is_in_image = reader.is_in_image();
        let is_first = left == ENOUGH_BYTES;
        if !reader.read(&mut run)? {
            break;
        }
        // An image's own entries come whole, and have their own limit.
        assert!(run.len() <= MAX_RUN || (is_in_image && is_first), "{} bytes at once", run.len());
        run.truncate(left);
        left -= run.len();
        hasher.update(&run);
        run.clear();
    }
    Ok(())
}

fn spots(recording: &Recording, process: &Process, failure: Option<Failure>) {
    let Some(&log) = process.logs.first() else { return };
    let time = Spot::Time(recording.logs[&log].begun.time.saturating_add(1_000_000));
    let moment = Spot::Moment(Moment::at_event(log, 2));
    for spot in [Spot::Start, Spot::End, Spot::Failure, time, moment] {
        if let Ok(found) = spot.moment(recording, &process.logs, failure) {
            assert!(process.logs.contains(&found.log), "{spot:?} is in another process");
        }
    }
}

fn selections(recording: &Recording) {
    let all = recording.select_all();
    let within = |room| recording.select(|_| 0, BTreeSet::new(), [room; 2]);
    for selection in [recording.select_thinned(), within(u64::MAX), within(20_000)] {
        assert!(selection.bytes <= all.bytes, "a part is larger than the whole");
        let mut part = recording.clone();
        part.retain(&selection);
        assert_eq!(part.logs.keys().next(), recording.logs.keys().next());
    }
}
