//! Finished recordings whose files were cut, altered or lost.

use std::fs;

use crate::support::program::files_under;
use crate::support::sandbox::Sandbox;

/// Damages each file of a recording in turn, and checks that reading it fails and says why.
/// `damage` returns the file's new bytes, or nothing to remove it.
fn each_file_is_checked(cause: &str, damage: impl Fn(Vec<u8>) -> Option<Vec<u8>>) {
    let sandbox = Sandbox::new();
    sandbox.backspin(&["record", "-o", "sample", "--", "sh", "-c", "date; echo"]).expect_status(0);
    let files = files_under(&sandbox.work().join("sample"));
    assert!(!files.is_empty());
    for file in files {
        let name = file.strip_prefix(sandbox.work()).unwrap().to_str().unwrap();
        // The original may be read-only, or linked to from elsewhere.
        let original = sandbox.path("original");
        fs::rename(&file, &original).unwrap();
        let damaged = damage(fs::read(&original).unwrap());
        // Without its top file, a folder can't be told from one that never was a recording.
        let named =
            if damaged.is_none() && name.matches('/').count() == 1 { "sample" } else { name };
        if let Some(bytes) = damaged {
            fs::write(&file, bytes).unwrap();
        }
        for command in ["verify", "replay"] {
            println!("{command}, with {name} damaged");
            sandbox
                .backspin(&[command, "sample"])
                .expect_status(125)
                .expect_message(&[named, cause]);
        }
        fs::rename(original, file).unwrap();
    }
    sandbox.backspin(&["verify", "sample"]).expect_status(0);
}

const ALTERED: &str = "damaged|altered|checksum|corrupt|not a recording";
const CUT: &str = "cut|truncated|short";

fn flip(position: fn(usize) -> usize) -> impl Fn(Vec<u8>) -> Option<Vec<u8>> {
    move |mut bytes| {
        let position = position(bytes.len());
        bytes[position] ^= 1;
        Some(bytes)
    }
}

#[test]
fn an_altered_first_byte_is_reported() {
    each_file_is_checked(ALTERED, flip(|_| 0));
}

#[test]
fn an_altered_middle_byte_is_reported() {
    each_file_is_checked(ALTERED, flip(|length| length / 2));
}

#[test]
fn an_altered_last_byte_is_reported() {
    each_file_is_checked(ALTERED, flip(|length| length - 1));
}

#[test]
fn an_added_byte_is_reported() {
    each_file_is_checked(ALTERED, |bytes| Some([bytes, vec![0]].concat()));
}

#[test]
fn a_file_cut_by_one_byte_is_reported() {
    each_file_is_checked(CUT, |bytes| Some(bytes[..bytes.len() - 1].to_vec()));
}

#[test]
fn a_file_cut_in_half_is_reported() {
    each_file_is_checked(CUT, |bytes| Some(bytes[..bytes.len() / 2].to_vec()));
}

#[test]
fn an_emptied_file_is_reported() {
    each_file_is_checked(CUT, |_| Some(Vec::new()));
}

#[test]
fn a_removed_file_is_reported() {
    each_file_is_checked("missing|not a recording", |_| None);
}

#[test]
fn a_newer_format_is_told_from_damage() {
    let sandbox = Sandbox::new();
    sandbox.backspin(&["record", "-o", "sample", "--", "true"]).expect_status(0);
    let journal = sandbox.work().join("sample/journal");
    let mut bytes = fs::read(&journal).unwrap();
    bytes[8..12].copy_from_slice(&(recording::folder::VERSION + 1).to_le_bytes());
    let checksum = xxhash_rust::xxh3::xxh3_64(&bytes[..12]);
    bytes[12..20].copy_from_slice(&checksum.to_le_bytes());
    fs::write(journal, bytes).unwrap();
    for command in ["replay", "verify", "info", "events"] {
        let outcome = sandbox.backspin(&[command, "sample"]).expect_status(125);
        outcome.expect_message(&["sample/journal", "newer"]);
    }
}
