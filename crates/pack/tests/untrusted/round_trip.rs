//! What is packed comes back, with any kind of base.

use crate::forge;
use crate::harness::survey::survey;
use crate::trial::{edit::runner, sample};
use backspin_pack::Error;
use proptest::prelude::*;
use recording::codec::Encoder;
use recording::event::{Effect, Event, Kind, MAX_PAYLOAD};
use recording::folder::{Begun, Header, Outcome, Recording, Text, Writer};
use recording::process::{Exit, LogId, Origin};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use tempfile::TempDir;

fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    blake3::Hasher::new().update(&seed.to_le_bytes()).finalize_xof().fill(&mut bytes);
    bytes
}

/// Makes `folder` a recording of a program that maps `library` and reads `data`.
fn record(folder: &Path, library: &Path, data: &[u8]) -> blake3::Hash {
    let mut writer = Writer::create(folder, &Header::default(), None).unwrap();
    writer.store(&File::open(library).unwrap(), Text::from(library)).unwrap();
    let begun = Begun {
        log: LogId(1),
        origin: Origin::Command,
        pid: 2,
        parent_pid: 1,
        program: Text::from(library),
        args: Vec::new(),
        time: 0,
        parent_segment: None,
    };
    let (mut log, mut encoder) = (writer.begin_log(begun).unwrap(), Encoder::default());
    for bytes in data.chunks(MAX_PAYLOAD) {
        let event =
            Event { thread: 2, ticks: 1, sequence: 0, time: 0, check: 0, kind: Kind::Start };
        let mut entries = Vec::new();
        encoder.event(&event, &mut entries);
        encoder.effect(&Effect::Write { address: 4096, bytes }, &mut entries);
        writer.append(&mut log, &entries).unwrap();
    }
    writer.end_log(log, Outcome::Exit(Exit::Status(0)), 1).unwrap();
    writer.finish(2).unwrap();
    drop(writer);
    survey(&Recording::open(folder).unwrap()).unwrap()
}

#[test]
fn a_real_recording_comes_back_from_its_pack_and_from_a_pack_of_that() {
    let scratch = TempDir::new().unwrap();
    let original = survey(&Recording::open(&sample()).unwrap()).unwrap();
    let [first, second] = ["first", "second"].map(|name| scratch.path().join(name));
    for (source, output) in [(&sample(), &first), (&first, &second)] {
        forge::write(source, output, &[]).unwrap();
        assert_eq!(forge::read(&fs::read(output).unwrap(), &[]).unwrap(), original);
    }
}

#[test]
fn a_recording_comes_back_with_any_base_and_is_smaller_for_it() {
    let length = || prop_oneof![4 => 20_000..100_000usize, 1 => 1_000_000..1_200_000usize];
    let change = (any::<prop::sample::Index>(), 0..200usize, 0..200usize);
    let cases = (any::<u64>(), length(), length(), prop::collection::vec(change, 0..4));
    let outcome = runner(16).run(&cases, |(seed, library, data, changes)| {
        let scratch = TempDir::new().unwrap();
        let at = |name: &str| -> PathBuf { scratch.path().join(name) };
        let (library, mut data) = (noise(seed, library), noise(!seed, data));
        fs::create_dir(at("plain")).unwrap();
        fs::write(at("plain/library"), &library).unwrap();
        record(&at("old"), &at("plain/library"), &data);
        forge::write(&at("old"), &at("old.pack"), &[]).unwrap();
        for (place, removed, added) in changes {
            let start = place.index(data.len() - removed);
            data.splice(start..start + removed, noise(start as u64, added));
        }
        let original = record(&at("new"), &at("plain/library"), &data);

        let whole = forge::write(&at("new"), &at("whole"), &[]).unwrap().length;
        assert_eq!(forge::read(&fs::read(at("whole")).unwrap(), &[]).unwrap(), original);
        let both = library.len() + data.len() / 2;
        for (base, saved) in [("old", both), ("old.pack", both), ("plain", library.len())] {
            let (output, bases) = (at(&format!("on-{base}")), [at(base)]);
            let length = forge::write(&at("new"), &output, &bases).unwrap().length;
            assert!(length + saved as u64 <= whole + 1000, "{length} of {whole} with {base}");
            let pack = fs::read(output).unwrap();
            assert_eq!(forge::read(&pack, &bases).unwrap(), original);
            let without = forge::read(&pack, &[]);
            assert!(matches!(without, Err(Error::MissingBase(_, it)) if it.name == base));
        }
        Ok(())
    });
    outcome.unwrap();
}
