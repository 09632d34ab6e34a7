//! The harnesses, which are those of the property tests, and the first inputs for them.

#[path = "../../crates/recording/tests/untrusted/forge.rs"]
pub mod folder;
#[path = "../../crates/recording/tests/untrusted/harness/mod.rs"]
mod harness;
#[path = "../../crates/pack/tests/untrusted/forge.rs"]
pub mod pack;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// The folders in `tests/recordings`.
pub static RECORDINGS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    recording::folder::list(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/recordings"))
        .unwrap()
});

/// Adds the inputs that stand for each of the [`RECORDINGS`] to the corpus of `target`.
pub fn seed<I: IntoIterator<Item = Vec<u8>>>(target: &str, inputs: impl Fn(&Path) -> I) {
    assert!(!RECORDINGS.is_empty(), "there is no recording to begin with");
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target);
    fs::create_dir_all(&corpus).unwrap();
    for (index, input) in RECORDINGS.iter().flat_map(|it| inputs(it)).enumerate() {
        fs::write(corpus.join(format!("seed-{index}")), input).unwrap();
    }
}
