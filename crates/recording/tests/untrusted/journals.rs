//! Forged journals and segments.

use crate::forge::{self, beginning, lines};
use crate::harness::input::join;
use crate::harness::survey::survey;
use crate::trial::bounds::{MIB, bomb, within};
use crate::trial::{edit::try_edits, sample};
use recording::folder::{Archive, Object, Record, Recording, Result, Sizes};
use recording::process::ContentId;
use serde_json::{Value, json};
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

/// Has nothing in any object, so that a long journal needs no files.
#[derive(Debug)]
struct Empty;

impl Archive for Empty {
    fn read(&self, _: Object, _: u64, _: &mut Vec<u8>) -> Result<bool> {
        Ok(false)
    }

    fn write_file(&self, _: ContentId, _: &File, _: &Path) -> Result<()> {
        unreachable!("no journal here names a file")
    }

    fn open_file(&self, _: ContentId) -> Result<File> {
        unreachable!("no journal here names a file")
    }

    fn sizes(&self) -> Sizes {
        Sizes { logs: 0, checkpoints: 0, files: 0 }
    }
}

/// The recording that has these `records` after its beginning.
fn archived(records: impl IntoIterator<Item = Value>) -> Result<Recording> {
    let records = beginning().into_iter().chain(records);
    let records = records.map(|it| Ok(serde_json::from_value::<Record>(it).unwrap()));
    Recording::archived(Path::new("forged"), 1, records, Arc::new(Empty))
}

fn fork(log: u32, parent: u32) -> Value {
    json!({
        "record": "begun", "log": log, "origin": {"fork": {"parent": parent, "event": 1}},
        "pid": log, "parent_pid": parent, "program": "a", "args": [], "time": 0,
    })
}

fn segment(log: u32, number: u32, length: u64) -> Value {
    json!({"record": "segment", "log": log, "number": number, "length": length})
}

#[test]
fn an_edited_recording_is_read_or_refused() {
    try_edits(&forge::log_seed(&sample()), 1000, |input| forge::log(input).is_ok());
}

#[test]
fn the_forger_and_the_writer_agree() {
    let original = survey(&Recording::open(&sample()).unwrap()).unwrap();
    assert_eq!(forge::log(&forge::log_seed(&sample())).unwrap(), original);
}

#[test]
fn no_log_is_its_own_ancestor_or_comes_before_the_commands() {
    let mut late = beginning();
    late[1]["log"] = json!(5);
    late.push(fork(3, 2));
    let cycles = [vec![fork(2, 2)], vec![fork(2, 3), fork(3, 2)], vec![fork(2, 1), fork(1, 0)]];
    for records in cycles.map(|it| [beginning(), it].concat()).into_iter().chain([late]) {
        let error = forge::log(&lines(&records)).unwrap_err();
        assert!(error.to_string().ends_with("contradict each other"), "{error}");
    }
}

#[test]
fn absurd_lengths_add_up_to_the_largest_size() {
    for length in [u64::MAX, 1 << 63] {
        let recording = archived([segment(1, 0, length), segment(1, 1, length)]).unwrap();
        assert_eq!(recording.select_all().bytes, u64::MAX);
    }
}

#[test]
fn the_failure_at_the_end_of_a_very_long_line_of_processes_is_found_quickly() {
    const COUNT: u32 = 150_000;
    let records = (1..=COUNT).flat_map(|log| {
        let outcome = json!({"exit": {"status": 1}});
        let ended =
            json!({"record": "ended", "log": log, "outcome": outcome, "segment": 0, "time": 1});
        [segment(log, 0, 0), ended].into_iter().chain((log < COUNT).then(|| fork(log + 1, log)))
    });
    let recording = archived(records).unwrap();
    let (failure, _) = within(256 * MIB, || recording.failures(&recording.processes())).unwrap();
    assert_eq!(failure.unwrap().moment.log.0, COUNT);
}

#[test]
fn very_many_failed_execs_are_withdrawn_quickly() {
    const COUNT: u32 = 300_000;
    let native =
        |pid| json!({"record": "unrecorded", "log": 1, "pid": pid, "program": "", "reason": ""});
    let failed = |pid| json!({"record": "exec_failed", "pid": pid});
    let records = (0..COUNT).chain([1]).map(native).chain((1..COUNT).map(failed));
    let recording = within(256 * MIB, || archived(records)).unwrap();
    assert_eq!(Vec::from_iter(recording.unrecorded.iter().map(|it| it.pid)), [0, 1]);
}

#[test]
fn a_frame_holds_8_mib_and_no_more() {
    let read = |frame| {
        let journal = lines(&[beginning(), vec![segment(1, 0, 0)]].concat());
        let folder = forge::folder(&join(&[journal, frame]));
        let recording = Recording::open(folder.path()).unwrap();
        let stretch = &recording.stretches(recording::process::LogId(1))[0];
        within(9 * MIB, || recording.read(stretch)?.read(&mut Vec::new()))
    };
    let most = 8 * MIB;
    assert!(read(bomb(1, most, Some(most))).unwrap());
    for frame in [bomb(1, most + 1, Some(most + 1)), bomb(1, 1 << 30, Some(9)), bomb(1, 9, None)] {
        assert!(read(frame).unwrap_err().to_string().ends_with("can't be decompressed"));
    }
}

#[test]
fn a_long_record_or_journal_is_refused_unread() {
    let note = json!({"record": "note", "text": "a".repeat(8 * MIB)});
    let folder = forge::folder(&lines(&[beginning(), vec![note]].concat()));
    let refusal = || within(MIB, || Recording::open(folder.path())).unwrap_err().to_string();
    assert!(refusal().ends_with("has an impossible length"));
    let journal = File::options().write(true).open(folder.path().join("journal")).unwrap();
    journal.set_len((1 << 30) + 1).unwrap();
    assert!(refusal().ends_with("longer than the format allows"));
}
