//! A folder's journal and segments.

#![no_main]

use backspin_fuzz::{folder, seed};

libfuzzer_sys::fuzz_target!(
    init: seed("log", |it| [folder::log_seed(it)]),
    |input: &[u8]| drop(folder::log(input))
);
