//! Each stated limit is refused quickly, and with little memory.

use crate::forge::{self, seal};
use crate::harness::input::join;
use crate::trial::bounds::{MIB, bomb, within};
use backspin_pack::Error;
use recording::folder::Record;
use serde_json::{Value, json};
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use tempfile::TempDir;
use xxhash_rust::xxh3::xxh3_64;

fn name(chunk: usize) -> String {
    format!("chunk/{chunk:064x}")
}

fn header() -> String {
    format!("{}\n", json!(Record::Header(Default::default())))
}

fn row(length: usize) -> Value {
    json!([1, length, 0, 0])
}

/// An index with one block of journal and nothing else, but for `changes`.
fn index(changes: Value) -> Vec<u8> {
    let mut index =
        json!({"recording": 1, "bases": [], "needs": [], "objects": [], "journal": [row(0)]});
    index.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    index.to_string().into()
}

/// A pack whose only object is a chunk of these blocks, each with its length. If it has `needs`,
/// they are deltas.
fn with_chunk(chunk: usize, needs: &[usize], blocks: Vec<(usize, Vec<u8>)>) -> Vec<u8> {
    let rows: Vec<_> = blocks.iter().map(|it| json!([0, it.0, 0, needs.len()])).collect();
    let need = |&chunk: &usize| json!({"name": name(chunk), "length": 1, "base": 0});
    let index = index(json!({
        "bases": [{"name": "below"}],
        "needs": Vec::from_iter(needs.iter().map(need)),
        "objects": [{"name": name(chunk), "blocks": rows}],
    }));
    let record = json!({"record": "chunk", "content": format!("{chunk:064x}"), "length": 1});
    let journal = format!("{}{record}\n", header()).into();
    let blocks = blocks.into_iter().map(|it| it.1);
    seal(&join(&Vec::from_iter([index].into_iter().chain(blocks).chain([journal]))))
}

/// A delta that copies a byte, which is 1, from each of these offsets of its first need.
fn delta(offsets: &[usize]) -> (usize, Vec<u8>) {
    let mut delta = xxh3_64(&vec![1; offsets.len()]).to_le_bytes().to_vec();
    delta.extend(u32::try_from(offsets.len()).unwrap().to_le_bytes());
    let mut end = 0;
    for &offset in offsets {
        delta.extend([0u32, 1, 0].map(u32::to_le_bytes).as_flattened());
        delta.extend(offset.wrapping_sub(end).to_le_bytes());
        end = offset + 1;
    }
    (offsets.len(), delta)
}

fn save(scratch: &TempDir, name: usize, pack: &[u8]) -> PathBuf {
    let path = scratch.path().join(name.to_string());
    fs::write(&path, pack).unwrap();
    path
}

#[track_caller]
fn assert_refused<T>(memory: usize, words: &str, read: impl FnOnce() -> Result<T, Error>) {
    let error = within(memory, read).err().expect("it is refused").to_string();
    assert!(error.ends_with(words), "{error}");
}

#[track_caller]
fn assert_input_refused(memory: usize, words: &str, sections: &[Vec<u8>]) {
    let pack = seal(&join(sections));
    assert_refused(memory, words, || forge::read(&pack, &[]));
}

#[test]
fn an_index_is_at_most_128_mib_stored_or_not() {
    let (words, length) = ("its index is over 128 MiB", 128 * MIB + 1);
    assert_input_refused(MIB, words, &[bomb(b' ', length, Some(length))]);
    assert_input_refused(MIB, words, &[bomb(b' ', 1 << 30, None)]);

    let scratch = TempDir::new().unwrap();
    let path = save(&scratch, 0, &seal(b"")[..20]);
    let tail = [&length.to_le_bytes()[..], &[0; 32], b"bspn-end"].concat();
    File::options().write(true).open(&path).unwrap().write_all_at(&tail, 1 << 30).unwrap();
    assert_refused(MIB, words, || forge::open(&path, &[]));
}

#[test]
fn a_path_in_an_index_takes_no_more_memory_than_its_text() {
    let need = json!({"name": name(0), "length": 1, "base": 0, "path": vec![255; MIB]});
    let index = index(json!({"needs": [need], "journal": []}));
    assert_input_refused(8 * MIB, "its index contradicts itself", &[index]);
}

#[test]
fn a_block_is_at_most_16_mib_stored_or_not() {
    let most = 16 * MIB;
    forge::read(&with_chunk(0, &[], vec![(most, bomb(1, most, Some(most)))]), &[]).unwrap();
    for row in [json!([most + 1, 1, 0, 0]), row(most + 1)] {
        assert_input_refused(MIB, "a block is over 16 MiB", &[index(json!({"journal": [row]}))]);
    }
}

#[test]
fn a_journal_is_at_most_256_mib() {
    let rows = [vec![row(16 * MIB); 16], vec![row(1)]].concat();
    assert_input_refused(MIB, "its journal is over 256 MiB", &[index(json!({"journal": rows}))]);
}

#[test]
fn a_bad_journal_is_refused_at_its_first_bad_block() {
    let mut sections = vec![index(json!({"journal": vec![row(16 * MIB); 16]}))];
    sections.extend(vec![bomb(b' ', 16 * MIB, None); 16]);
    assert_input_refused(64 * MIB, "a record is over 8 MiB", &sections);
}

#[test]
fn a_record_is_at_most_8_mib() {
    let input = |length: usize| {
        let note = r#"{"record":"note","text":""}"#;
        let padding = " ".repeat(length - note.len() - 1);
        [index(json!({})), format!("{}{note}{padding}\n", header()).into()]
    };
    forge::pack(&join(&input(8 * MIB)), &[]).unwrap();
    assert_input_refused(32 * MIB, "a record is over 8 MiB", &input(8 * MIB + 1));
}

#[test]
fn a_record_may_span_blocks() {
    let mut sections = vec![index(json!({"journal": vec![row(0); header().len()]}))];
    sections.extend(header().bytes().map(|byte| vec![byte]));
    let whole = forge::pack(&join(&[index(json!({})), header().into()]), &[]).unwrap();
    assert_eq!(forge::pack(&join(&sections), &[]).unwrap(), whole);
}

#[test]
fn a_file_is_at_most_64_gib() {
    let file = json!({"name": format!("file/{:064}", 0), "blocks": vec![row(16 * MIB); 4097]});
    let index = index(json!({"objects": [file], "journal": []}));
    assert_input_refused(MIB, "a stored file is over 64 GiB", &[index]);
}

#[test]
fn there_are_at_most_1024_bases() {
    let input = |n| [index(json!({"bases": vec![json!({"name": ""}); n]})), header().into()];
    forge::pack(&join(&input(1024)), &[]).unwrap();
    assert_input_refused(MIB, "it has more than 1024 bases", &input(1025));
}

#[test]
fn a_chain_is_at_most_16_deep() {
    let scratch = TempDir::new().unwrap();
    let mut packs = vec![with_chunk(0, &[], vec![(1, vec![1])])];
    packs.extend((1..=17).map(|level| with_chunk(level, &[level - 1], vec![delta(&[0])])));
    let paths: Vec<_> = packs.iter().zip(0..).map(|(it, name)| save(&scratch, name, it)).collect();
    forge::read(&packs[16], &paths[..16]).unwrap();
    let words = "its chain of bases is more than 16 deep";
    assert_refused(MIB, words, || forge::read(&packs[17], &paths[..17]));
    let output = scratch.path().join("output");
    assert_refused(4 * MIB, words, || forge::write(&paths[0], &output, &paths[..17]));
}

#[test]
fn packs_that_need_each_other_lack_a_base() {
    let scratch = TempDir::new().unwrap();
    let paths = [0, 1].map(|it| save(&scratch, it, &with_chunk(it, &[1 - it], vec![delta(&[0])])));
    assert!(matches!(within(MIB, || forge::open(&paths[0], &paths)), Err(Error::MissingBase(..))));
}

#[test]
fn a_need_is_listed_once() {
    let scratch = TempDir::new().unwrap();
    let bases = [save(&scratch, 0, &with_chunk(0, &[], vec![(1, vec![1]); 2000]))];
    let pack = with_chunk(1, &[0; 2000], vec![delta(&[0])]);
    assert_refused(4 * MIB, "its index contradicts itself", || forge::read(&pack, &bases));
}

#[test]
fn a_block_takes_at_most_2_gib_to_read() {
    let scratch = TempDir::new().unwrap();
    let blocks = vec![(16 * MIB, bomb(1, 16 * MIB, None)); 129];
    let bases = [save(&scratch, 0, &with_chunk(0, &[], blocks))];
    let offsets: Vec<_> = (0..129).map(|block| block * 16 * MIB).collect();
    forge::read(&with_chunk(1, &[0], vec![delta(&offsets[..4])]), &bases).unwrap();
    let pack = with_chunk(1, &[0], vec![delta(&offsets)]);
    assert_refused(64 * MIB, "one block takes over 2 GiB to read", || forge::read(&pack, &bases));
}

#[test]
fn padding_in_a_block_counts_as_work() {
    // More blocks than are kept, each a byte and then a frame that Zstandard skips.
    let (count, padding) = (80, 128 << 10);
    let skipped = [0x184d_2a50, padding].map(u32::to_le_bytes).concat();
    let block = [bomb(1, 1, None), skipped, vec![0; padding as usize]].concat();
    let scratch = TempDir::new().unwrap();
    let offsets: Vec<_> = (0..300).collect();
    let bases = [
        save(&scratch, 0, &with_chunk(0, &[], vec![(1, block); count])),
        save(&scratch, 1, &with_chunk(1, &[0], vec![delta(&offsets[..count]); 300])),
    ];
    let offsets: Vec<_> = offsets.iter().map(|block| block * count).collect();
    let pack = with_chunk(2, &[1], vec![delta(&offsets)]);
    assert_refused(8 * MIB, "one block takes over 2 GiB to read", || forge::read(&pack, &bases));
}

#[test]
fn a_frame_is_not_believed_about_its_length_or_its_window() {
    let scratch = TempDir::new().unwrap();
    let bases = [save(&scratch, 0, &with_chunk(0, &[], vec![(1, vec![1])]))];
    let huge = 1 << 30;
    for frame in [bomb(1, huge, None), bomb(1, huge, Some(huge)), bomb(1, huge, Some(100))] {
        let pack = with_chunk(1, &[], vec![(100, frame.clone())]);
        assert_refused(MIB, "a block can't be decompressed", || forge::read(&pack, &[]));
        let pack = with_chunk(1, &[0], vec![(100, frame.clone())]);
        assert_refused(MIB, "is malformed", || forge::read(&pack, &bases));
        assert_input_refused(MIB, "is malformed", &[index(json!({})), frame]);
    }
    let pack = with_chunk(1, &[], vec![(100, bomb(1, 100, None))]);
    within(MIB, || forge::read(&pack, &[])).unwrap();
}
