//! Packs that were harmed on their way.

use crate::forge;
use crate::harness::survey::survey;
use crate::trial::sample;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use tempfile::TempDir;

#[test]
fn every_flip_cut_and_addition_is_an_error() {
    for bases in [vec![], vec![sample()]] {
        let scratch = TempDir::new().unwrap();
        let [original, path] = ["original", "harmed"].map(|name| scratch.path().join(name));
        forge::write(&sample(), &original, &bases).unwrap();
        let (pack, file) = (fs::read(original).unwrap(), File::create(&path).unwrap());
        let is_read = || forge::open(&path, &bases).is_ok_and(|it| survey(&it.recording).is_ok());
        for (&byte, at) in pack.iter().zip(0..) {
            assert!(!is_read(), "cut at {at}");
            file.write_all_at(&[byte], at).unwrap();
        }
        for (&byte, at) in pack.iter().zip(0..) {
            file.write_all_at(&[byte ^ 1 << (at % 8)], at).unwrap();
            assert!(!is_read(), "flipped at {at}");
            file.write_all_at(&[byte], at).unwrap();
        }
        assert!(is_read());
        for addition in [&b"x"[..], &pack] {
            file.write_all_at(addition, pack.len() as u64).unwrap();
            assert!(!is_read(), "{} bytes were added", addition.len());
        }
    }
}
