//! Packs that a stranger made, with correct checksums.

use crate::forge;
use crate::harness::input::{join, split};
use crate::trial::{edit::try_edits, sample};
use serde_json::json;
use std::fs;
use tempfile::TempDir;

fn replaced(input: &[u8], old: &str, new: &str) -> Vec<u8> {
    let replace = |section: &[u8]| match str::from_utf8(section) {
        Ok(text) => text.replace(old, new).into(),
        Err(_) => section.to_vec(),
    };
    let changed = join(&split(input).into_iter().map(replace).collect::<Vec<_>>());
    assert_ne!(changed, input);
    changed
}

#[test]
fn an_edited_pack_is_read_or_refused() {
    let [whole, _] = forge::seeds(&sample());
    try_edits(&whole, 600, |input| forge::pack(input, &[]).is_ok());
}

#[test]
fn an_edited_pack_of_deltas_is_read_or_refused() {
    let [_, deltas] = forge::seeds(&sample());
    try_edits(&deltas, 600, |input| forge::pack(input, &[sample()]).is_ok());
}

#[test]
fn no_path_in_a_pack_is_written_to() {
    let scratch = TempDir::new().unwrap();
    let outside = scratch.path().join("outside");
    let [whole, _] = forge::seeds(&sample());
    let content = fs::read_dir(sample().join("files")).unwrap().next().unwrap().unwrap();
    let (length, content) = (content.metadata().unwrap().len(), content.file_name());
    for path in ["../outside", "../../outside", outside.to_str().unwrap()] {
        let attachment = json!({
            "record": "attachment", "kind": "source", "path": path,
            "content": content.to_str(), "length": length,
        });
        let root = r#"{"record":"root""#;
        let input = replaced(&whole, root, &format!("{attachment}\n{root}"));
        forge::pack(&replaced(&input, "\"/sample\"", &json!(path).to_string()), &[]).unwrap();

        let error = forge::pack(&replaced(&whole, "\"file/", &format!("\"file/{path}")), &[]);
        assert!(error.unwrap_err().to_string().contains("an object's name is malformed"));
    }
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
}

#[test]
fn a_need_is_not_looked_for_outside_a_plain_base() {
    let scratch = TempDir::new().unwrap();
    let base = scratch.path().join("base");
    fs::create_dir(&base).unwrap();
    let stored = fs::read_dir(sample().join("files")).unwrap().next().unwrap().unwrap().path();
    let (inside, outside) = (base.join("sample"), scratch.path().join("sample"));
    fs::copy(stored, &inside).unwrap();
    let (path, bases) = (scratch.path().join("pack"), [base]);
    forge::write(&sample(), &path, &bases).unwrap();
    let input = forge::unseal(&fs::read(path).unwrap());
    forge::pack(&input, &bases).unwrap();
    fs::rename(inside, &outside).unwrap();
    for hint in ["../sample", outside.to_str().unwrap()] {
        let input = replaced(&input, r#""path":"sample""#, &format!(r#""path":"{hint}""#));
        assert!(matches!(forge::pack(&input, &bases), Err(backspin_pack::Error::MissingBase(..))));
    }
}
