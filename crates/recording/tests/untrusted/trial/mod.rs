//! What the tests of both stored forms share: seeded edits, and bounds on what reading takes.

pub mod bounds;
pub mod edit;

use std::path::{Path, PathBuf};

/// A real recording: three logs, a checkpoint and a file.
pub fn sample() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/recordings/1")
}
