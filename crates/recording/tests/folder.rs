//! A recording's files: what is written is read back, and any harm to them is named.

use backspin_recording::codec::Encoder;
use backspin_recording::event::{Entry, Event, Kind, Place, Signal};
use backspin_recording::folder::{
    self, Begun, Cause, Fate, Header, Home, LogWriter, Outcome, Problem, Record, Recording, State,
    Text, Unrecorded, Writer,
};
use backspin_recording::process::{Exit, LogId, Origin};
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

fn header() -> Header {
    Header { command: vec![Text::from("/bin/demo"), Text(vec![0xff])], ..Header::default() }
}

/// Begins a log, and gives it one frame for each of `kinds`.
fn begin(writer: &mut Writer, log: u32, origin: Origin, pid: u32, kinds: &[Kind]) -> LogWriter {
    let (program, args) = (Text::from("/bin/demo"), Vec::new());
    let begun = Begun {
        log: LogId(log),
        origin,
        pid,
        parent_pid: 1,
        program,
        args,
        time: 0,
        parent_segment: None,
    };
    let mut file = writer.begin_log(begun).unwrap();
    let mut encoder = Encoder::default();
    for &kind in kinds {
        let mut bytes = Vec::new();
        encoder.event(
            &Event { thread: 0, ticks: 1, sequence: 0, time: 0, check: 0, kind },
            &mut bytes,
        );
        writer.append(&mut file, &bytes).unwrap();
    }
    file
}

/// A recording in `scratch` with a stored file, and a log of three events that has not ended.
fn start(scratch: &Path, name: &str) -> (Writer, LogWriter) {
    let home = Home::at(&scratch.join("home"));
    let mut writer = Writer::create(&scratch.join(name), &header(), Some(home)).unwrap();
    let log = begin(&mut writer, 1, Origin::Command, 10, &[Kind::Start; 3]);
    fs::write(scratch.join("library"), "some code").unwrap();
    let library = File::open(scratch.join("library")).unwrap();
    writer.store(&library, Text::from("library")).unwrap().unwrap();
    (writer, log)
}

fn finished(scratch: &Path, name: &str) -> PathBuf {
    let (mut writer, log) = start(scratch, name);
    writer.end_log(log, Outcome::Exit(Exit::Status(0)), 1).unwrap();
    writer.finish(2).unwrap();
    writer.folder().to_owned()
}

/// Reads every byte, and counts the events.
fn read(folder: &Path) -> folder::Result<(State, u64)> {
    let recording = Recording::open(folder)?;
    recording.check_lengths()?;
    recording.files.keys().try_for_each(|&content| recording.check_file(content))?;
    let mut count = 0;
    for &log in recording.logs.keys() {
        let mut events = recording.events(log);
        while let Some(is_event) = events.next(|_, entry| matches!(entry, Entry::Event(_)))? {
            count += u64::from(is_event);
        }
    }
    Ok((recording.state, count))
}

fn stored_file(folder: &Path) -> PathBuf {
    fs::read_dir(folder.join("files")).unwrap().next().unwrap().unwrap().path()
}

fn replace(path: &Path, bytes: &[u8]) {
    fs::remove_file(path).unwrap();
    fs::write(path, bytes).unwrap();
}

#[test]
fn every_cut_flip_addition_and_loss_in_a_finished_recording_names_its_file() {
    let scratch = TempDir::new().unwrap();
    let folder = finished(scratch.path(), "a");
    assert_eq!(Recording::open(&folder).unwrap().header, header());
    for path in [folder.join("journal"), folder.join("logs/1"), stored_file(&folder)] {
        assert_eq!(read(&folder).unwrap(), (State::Finished, 3));
        let original = fs::read(&path).unwrap();
        let problem = || {
            let error = read(&folder).unwrap_err();
            assert_eq!(error.path, path);
            error.problem
        };
        for at in 0..original.len() {
            replace(&path, &original[..at]);
            assert!(matches!(problem(), Problem::Cut { .. }), "{path:?} cut at {at}");
            let mut flipped = original.clone();
            flipped[at] ^= 1 << (at % 8);
            replace(&path, &flipped);
            assert!(matches!(problem(), Problem::Damaged(_)), "{path:?} flipped at {at}");
        }
        replace(&path, &[&original[..], b"x"].concat());
        assert!(matches!(problem(), Problem::Damaged(_)));
        fs::remove_file(&path).unwrap();
        assert!(matches!(problem(), Problem::Missing));
        fs::write(&path, original).unwrap();
    }
}

#[test]
fn whole_frames_in_the_wrong_place_are_damage() {
    let scratch = TempDir::new().unwrap();
    let [a, b] = ["a", "b"].map(|name| finished(scratch.path(), name));
    let mut log = fs::read(a.join("logs/1")).unwrap();
    replace(&b.join("logs/1"), &log);
    let frame = log.len() / 3;
    log.rotate_left(frame);
    replace(&a.join("logs/1"), &log);
    for folder in [a, b] {
        assert!(matches!(read(&folder).unwrap_err().problem, Problem::Damaged(_)));
    }
}

#[test]
fn a_newer_version_is_not_damage() {
    let scratch = TempDir::new().unwrap();
    let folder = finished(scratch.path(), "a");
    let mut journal = b"backspin\x02\0\0\0".to_vec();
    journal.extend(xxhash_rust::xxh3::xxh3_64(&journal).to_le_bytes());
    replace(&folder.join("journal"), &journal);
    assert!(matches!(read(&folder).unwrap_err().problem, Problem::Newer(2)));
}

#[test]
fn a_recording_is_in_progress_until_its_writer_dies_and_then_has_its_whole_frames() {
    let scratch = TempDir::new().unwrap();
    let (writer, _log) = start(scratch.path(), "a");
    let folder = writer.folder().to_owned();
    assert_eq!(read(&folder).unwrap(), (State::InProgress, 3));
    assert!(matches!(folder::remove(&folder).unwrap_err().problem, Problem::InUse));
    drop(writer);
    let log = fs::read(folder.join("logs/1")).unwrap();
    for length in 0..=log.len() {
        replace(&folder.join("logs/1"), &log[..length]);
        assert_eq!(read(&folder).unwrap(), (State::Unfinished, (3 * length / log.len()) as u64));
    }
}

#[test]
fn stored_files_are_shared_until_their_last_recording_goes() {
    let scratch = TempDir::new().unwrap();
    let [a, b] = ["a", "b"].map(|name| finished(scratch.path(), name));
    assert_eq!(fs::metadata(stored_file(&b)).unwrap().nlink(), 3);
    assert_eq!(fs::metadata(scratch.path().join("library")).unwrap().nlink(), 1);
    let home = Home::at(&scratch.path().join("home"));
    for (folder, left) in [(a, 1), (b, 0)] {
        read(&folder).unwrap();
        folder::remove(&folder).unwrap();
        home.sweep();
        assert_eq!(fs::read_dir(home.path().join(".store")).unwrap().count(), left);
    }
}

#[test]
fn a_bad_store_entry_or_a_useless_home_costs_only_sharing() {
    let scratch = TempDir::new().unwrap();
    let name = stored_file(&finished(scratch.path(), "a")).file_name().unwrap().to_owned();
    let home = scratch.path().join("home");
    replace(&home.join(".store").join(name), b"other code");
    read(&finished(scratch.path(), "b")).unwrap();
    fs::remove_dir_all(&home).unwrap();
    fs::write(&home, "not a folder").unwrap();
    read(&finished(scratch.path(), "c")).unwrap();
}

#[test]
fn only_recordings_are_removed() {
    let scratch = TempDir::new().unwrap();
    for name in ["logs", "files"] {
        fs::create_dir(scratch.path().join(name)).unwrap();
    }
    for name in ["journal", "logs/1", "files/thesis.tex"] {
        fs::write(scratch.path().join(name), "dear diary").unwrap();
    }
    assert!(matches!(folder::remove(scratch.path()).unwrap_err().problem, Problem::NotARecording));
    assert!(scratch.path().join("files/thesis.tex").exists());
}

#[test]
fn the_failure_is_the_fault_and_not_its_handlers_abort_or_its_parents_exit() {
    let scratch = TempDir::new().unwrap();
    let (mut writer, root) = start(scratch.path(), "a");
    let signal = |number, code, fatal| {
        Kind::Signal(
            Place { rip: 1, repeats: None },
            Signal { number, code, address: 0, details: [0; 2], fatal },
        )
    };
    let fork =
        begin(&mut writer, 2, Origin::Fork { parent: LogId(1), event: 1 }, 11, &[Kind::Start]);
    writer.end_log(fork, Outcome::Exec, 1).unwrap();
    let kinds = [Kind::Start, signal(11, 1, false), signal(6, -6, true)];
    let child = begin(&mut writer, 4, Origin::Exec { parent: LogId(2), event: 0 }, 11, &kinds);
    writer.end_log(child, Outcome::Exit(Exit::Signal(6)), 2).unwrap();
    for pid in [12, 13] {
        let (program, reason) = (Text::from("/bin/old"), "it is 32-bit".into());
        let native = Unrecorded { log: LogId(1), pid, program, reason };
        writer.record(&Record::Unrecorded(native)).unwrap();
    }
    writer.record(&Record::ExecFailed { pid: 12 }).unwrap();
    writer.end_log(root, Outcome::Exit(Exit::Status(2)), 3).unwrap();
    writer.finish(4).unwrap();

    let recording = Recording::open(writer.folder()).unwrap();
    let processes = recording.processes();
    let tree: Vec<_> = processes.iter().map(|it| (it.pid, it.parent, it.fate.clone())).collect();
    let expected = [
        (10, None, Fate::Ended(Exit::Status(2))),
        (11, Some(0), Fate::Ended(Exit::Signal(6))),
        (13, Some(0), Fate::Unrecorded("it is 32-bit".into())),
    ];
    assert_eq!(tree, expected);
    let (failure, others) = recording.failures(&processes).unwrap();
    let failure = failure.unwrap();
    assert_eq!((failure.process, failure.moment.to_string()), (1, "4:1".into()));
    assert!(matches!(failure.cause, Cause::Fault(Signal { number: 11, .. })));
    assert_eq!(others.iter().map(|other| other.process).collect::<Vec<_>>(), [0]);
}
