//! A pack's index, journal and blocks, read in place and unpacked.

#![no_main]

use backspin_fuzz::{RECORDINGS, pack, seed};

libfuzzer_sys::fuzz_target!(
    init: seed("pack", pack::seeds),
    |input: &[u8]| drop(pack::pack(input, &RECORDINGS))
);
