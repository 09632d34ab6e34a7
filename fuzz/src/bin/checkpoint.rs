//! A checkpoint's image and pages.

#![no_main]

use backspin_fuzz::{folder, seed};

libfuzzer_sys::fuzz_target!(
    init: seed("checkpoint", folder::checkpoint_seeds),
    |input: &[u8]| drop(folder::checkpoint(input))
);
