//! Makes a folder whose checksums are all correct, of any input. It follows `docs/format.md`, and
//! shares no code with the writer.
//!
//! The input's first section has the journal's records, one a line. Each record of a segment, a
//! chunk or a file takes the next section as its content, and is given the true length and name.

use crate::harness::input::{compressed, join, split};
use crate::harness::survey::survey;
use recording::folder::{Record, Recording, Result, Stretch};
use recording::process::ContentId;
use serde_json::json;
use std::fs;
use std::path::Path;
use tempfile::TempDir;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

const ID: u64 = 7;
const PREAMBLE: usize = 44;

fn append_frame(file: &mut Vec<u8>, number: u64, kind: u8, body: &[u8]) {
    let rest = [&u32::try_from(body.len()).unwrap().to_le_bytes()[..], &[kind], body].concat();
    let seed = xxh3_64([ID, number, file.len() as u64].map(u64::to_le_bytes).as_flattened());
    file.extend(xxh3_64_with_seed(&rest, seed).to_le_bytes());
    file.extend(rest);
}

fn hex(content: ContentId) -> String {
    blake3::Hash::from_bytes(content.0).to_string()
}

pub fn folder(input: &[u8]) -> TempDir {
    let folder = TempDir::new().unwrap();
    let put = |path: String, bytes: &[u8]| fs::write(folder.path().join(path), bytes).unwrap();
    for name in ["logs", "chunks", "files"] {
        fs::create_dir(folder.path().join(name)).unwrap();
    }
    let mut sections = split(input).into_iter();
    let (mut journal, mut is_finished, mut names) = (vec![0; PREAMBLE], false, Vec::new());
    for line in sections.next().unwrap().split(|&it| it == b'\n').filter(|it| !it.is_empty()) {
        let Ok(mut record) = serde_json::from_slice(line) else {
            append_frame(&mut journal, 0, 1, line);
            continue;
        };
        let mut store = |place: &str, bytes: &[u8], content: &mut ContentId, length: &mut u64| {
            let name = ContentId(blake3::hash(bytes).into());
            put(format!("{place}/{}", hex(name)), bytes);
            names.push((*content, name));
            (*content, *length) = (name, bytes.len() as u64);
        };
        match &mut record {
            Record::Segment(it) => {
                let (mut file, number) = (Vec::new(), it.number);
                let body = compressed(sections.next().unwrap_or_default());
                append_frame(&mut file, u64::from(number) << 32 | u64::from(it.log.0), 2, &body);
                let suffix = if number == 0 { String::new() } else { format!(".{number}") };
                put(format!("logs/{}{suffix}", it.log.0), &file);
                it.length = it.length.map(|_| file.len() as u64);
            }
            Record::Chunk { content, length } => {
                store("chunks", &compressed(sections.next().unwrap_or_default()), content, length);
            }
            Record::File { content, length, .. } => {
                store("files", sections.next().unwrap_or_default(), content, length);
            }
            Record::Checkpoint(it) => {
                for chunk in &mut it.chunks {
                    *chunk = names.iter().find(|it| it.0 == *chunk).map_or(*chunk, |it| it.1);
                }
            }
            Record::Finished { .. } => is_finished = true,
            _ => {}
        }
        append_frame(&mut journal, 0, 1, &serde_json::to_vec(&record).unwrap());
    }
    let mut preamble = b"backspin\x01\0\0\0".to_vec();
    preamble.extend(xxh3_64(&preamble).to_le_bytes());
    preamble.extend(ID.to_le_bytes());
    preamble.extend(if is_finished { journal.len() as u64 } else { 0 }.to_le_bytes());
    preamble.extend(xxh3_64(&preamble).to_le_bytes());
    journal[..PREAMBLE].copy_from_slice(&preamble);
    put("journal".into(), &journal);
    folder
}

/// The target `log`: a journal and all that it names.
pub fn log(input: &[u8]) -> Result<blake3::Hash> {
    survey(&Recording::open(folder(input).path())?)
}

/// The target `checkpoint`: each section is a chunk of one checkpoint, whose image is first.
pub fn checkpoint(input: &[u8]) -> Result<blake3::Hash> {
    log(&with_checkpoint(&split(input)))
}

/// An input for [`folder`], whose log 1 has only a checkpoint, before segment 1.
pub fn with_checkpoint(chunks: &[&[u8]]) -> Vec<u8> {
    let names: Vec<_> = (0..chunks.len()).map(|index| format!("{index:064x}")).collect();
    let mut records = beginning();
    records.extend(names.iter().map(|it| json!({"record": "chunk", "content": it, "length": 0})));
    records.push(json!({
        "record": "checkpoint", "log": 1, "segment": 1, "event": 5, "ticks": 9, "time": 0,
        "chunks": names, "files": [], "added": 0, "pause": 0,
    }));
    let sections = [lines(&records)].into_iter().chain(chunks.iter().map(|it| it.to_vec()));
    join(&sections.collect::<Vec<_>>())
}

/// A header, and the beginning of log 1.
pub fn beginning() -> Vec<serde_json::Value> {
    let begun = json!({
        "record": "begun", "log": 1, "origin": "command", "pid": 1, "parent_pid": 0,
        "program": "a", "args": [], "time": 0,
    });
    vec![json!(Record::Header(Default::default())), begun]
}

pub fn lines(records: &[impl serde::Serialize]) -> Vec<u8> {
    let lines: Vec<_> = records.iter().map(|it| serde_json::to_vec(it).unwrap()).collect();
    lines.join(&b'\n')
}

fn chunk(recording: &Recording, content: ContentId) -> Vec<u8> {
    zstd::decode_all(&recording.packed_chunk(content).unwrap()[..]).unwrap()
}

/// The input for [`log`] that stands for the recording in `folder`.
pub fn log_seed(folder: &Path) -> Vec<u8> {
    let recording = Recording::open(folder).unwrap();
    let records: Vec<_> = recording.journal().collect();
    let content = |record: &Record| match *record {
        Record::Segment(ref it) => {
            let stretch = Stretch { log: it.log, segments: it.number..it.number + 1 };
            let (mut reader, mut entries) = (recording.read_segments(&stretch), Vec::new());
            while reader.read(&mut entries).unwrap() {}
            Some(entries)
        }
        Record::Chunk { content, .. } => Some(chunk(&recording, content)),
        Record::File { content, .. } => Some(fs::read(recording.file_path(content)).unwrap()),
        _ => None,
    };
    let sections = [lines(&records)].into_iter().chain(records.iter().filter_map(content));
    join(&sections.collect::<Vec<_>>())
}

/// The inputs for [`checkpoint`] that stand for its checkpoints.
pub fn checkpoint_seeds(folder: &Path) -> Vec<Vec<u8>> {
    let recording = Recording::open(folder).unwrap();
    let checkpoints = recording.logs.values().flat_map(|log| log.checkpoints.values());
    checkpoints
        .map(|it| join(&Vec::from_iter(it.chunks.iter().map(|&it| chunk(&recording, it)))))
        .collect()
}
