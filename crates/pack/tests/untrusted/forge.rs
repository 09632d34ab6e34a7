//! Makes a pack whose checksums are all correct, of any input, and reads it. It follows
//! `docs/format.md`, and shares no code with the writer.
//!
//! The input's first section is the index. Each block that this lists takes the next section, and
//! is given its true stored length and checksum. A length of 0 stands for the section's own.

use crate::harness::input::{compressed, join, split};
use crate::harness::survey::survey;
use backspin_pack::{Error, Identities, Opened, Opener, Options, Recipients, Written};
use recording::folder::Recording;
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use tempfile::TempDir;
use xxhash_rust::xxh3::xxh3_64;

const HEAD: usize = 20;
const TAIL: usize = 48;

/// The rows of an index's blocks, in the order that those lie in.
fn rows(index: &mut Value) -> Vec<&mut [Value; 4]> {
    let (mut objects, mut journal) = (None, None);
    for (key, value) in index.as_object_mut().into_iter().flatten() {
        match key.as_str() {
            "objects" => objects = value.as_array_mut(),
            "journal" => journal = Some(value),
            _ => {}
        }
    }
    let lists = objects.into_iter().flatten().filter_map(|it| it.get_mut("blocks")).chain(journal);
    let rows = lists.filter_map(Value::as_array_mut).flatten();
    rows.filter_map(|row| row.as_array_mut()?.first_chunk_mut()).collect()
}

pub fn seal(input: &[u8]) -> Vec<u8> {
    let mut pack = b"bspnpack\x01\0\0\0".to_vec();
    pack.extend(xxh3_64(&pack).to_le_bytes());
    let mut sections = split(input).into_iter();
    let mut json = sections.next().unwrap().to_vec();
    if let Ok(mut index) = serde_json::from_slice::<Value>(&json) {
        for ([stored, length, check, _], section) in rows(&mut index).into_iter().zip(sections) {
            let block = compressed(section);
            (*stored, *check) = (block.len().into(), xxh3_64(&block).into());
            if *length == 0 {
                *length = section.len().into();
            }
            pack.extend(block);
        }
        json = index.to_string().into();
    }
    let index = compressed(&json);
    let (length, hash) = ((index.len() as u64).to_le_bytes(), blake3::hash(&index));
    [&pack[..], &index, &length, hash.as_bytes(), b"bspn-end"].concat()
}

/// The input that stands for a true pack.
pub fn unseal(pack: &[u8]) -> Vec<u8> {
    let (body, tail) = pack.split_last_chunk::<TAIL>().unwrap();
    let length = usize::from_le_bytes(*tail.first_chunk().unwrap());
    let (mut blocks, index) = body[HEAD..].split_at(body.len() - HEAD - length);
    let mut index = serde_json::from_slice(&zstd::decode_all(index).unwrap()).unwrap();
    let mut sections = vec![Vec::new()];
    for [stored, length, check, cost] in rows(&mut index) {
        let end = usize::try_from(stored.as_u64().unwrap()).unwrap();
        sections.push(zstd::decode_all(blocks.split_off(..end).unwrap()).unwrap());
        (*stored, *check) = (0.into(), 0.into());
        if *cost == 0 {
            *length = 0.into();
        }
    }
    sections[0] = index.to_string().into();
    join(&sections)
}

pub fn open(path: &Path, bases: &[PathBuf]) -> Result<Opened, Error> {
    Opener::new(bases.into(), Identities::default(), None).open(path)
}

/// Packs `source` with the true writer.
pub fn write(source: &Path, output: &Path, bases: &[PathBuf]) -> Result<Written, Error> {
    let mut opener = Opener::new(bases.into(), Identities::default(), None);
    let source = opener.open(source)?;
    let options = Options { output, bases, recipients: &Recipients::default(), extras: &[] };
    opener.pack(&source, &options, &mut |_, _| {})
}

/// The inputs that stand for the recording in `folder`: whole, and as deltas of itself.
pub fn seeds(folder: &Path) -> [Vec<u8>; 2] {
    [vec![], vec![folder.to_owned()]].map(|bases| {
        let scratch = TempDir::new().unwrap();
        let path = scratch.path().join("pack");
        write(folder, &path, &bases).unwrap();
        unseal(&fs::read(path).unwrap())
    })
}

/// The target `pack`.
pub fn pack(input: &[u8], bases: &[PathBuf]) -> Result<blake3::Hash, Error> {
    read(&seal(input), bases)
}

/// Reads a pack both in place and unpacked, which must agree, and gives its [`survey`].
pub fn read(pack: &[u8], bases: &[PathBuf]) -> Result<blake3::Hash, Error> {
    let scratch = TempDir::new().unwrap();
    let (path, target) = (scratch.path().join("pack"), scratch.path().join("target"));
    fs::write(&path, pack).unwrap();
    let recording = open(&path, bases)?.recording;
    let (in_place, unpacked) = (survey(&recording), recording.extract(&target, &mut |_| {}));
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 1 + usize::from(unpacked.is_ok()));
    unpacked?;
    assert_only_a_recording(&target);
    let copy = Recording::open(&target).expect("what was unpacked can be opened");
    assert!(copy.is_received);
    let hash = in_place?;
    assert_eq!(survey(&copy).expect("what was unpacked can be read"), hash);
    Ok(hash)
}

/// No name is the sender's choice, and nothing is a link or can be executed.
fn assert_only_a_recording(folder: &Path) {
    use std::os::unix::fs::PermissionsExt;
    assert_eq!(fs::read_dir(folder).unwrap().count(), 4);
    for inner in ["logs", "chunks", "files"] {
        for entry in fs::read_dir(folder.join(inner)).unwrap().map(Result::unwrap) {
            let (name, metadata) = (entry.file_name().into_string().unwrap(), entry.metadata());
            assert!(name.chars().all(|it| it.is_ascii_hexdigit() || it == '.'), "{name}");
            assert!(metadata.is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o7177 == 0));
        }
    }
}
