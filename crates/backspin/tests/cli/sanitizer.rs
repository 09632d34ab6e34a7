//! A program built with AddressSanitizer, which claims much of the address space for itself.

use crate::support::job::Outcome;
use crate::support::sandbox::{Sandbox, input};

/// Records and replays a program that writes `length` bytes to a block of 16.
fn fill(length: &str) -> Outcome {
    let sandbox = Sandbox::new();
    let build = ["gcc", "-g", "-fsanitize=address", "-pthread", "-o", "fill", &input("fill.c")];
    sandbox.run(&build).expect_status(0);
    let recorded = sandbox.record(&["./fill", length]);
    sandbox.expect_replay(&recorded);
    recorded
}

#[test]
fn address_sanitizer_is_silent_on_a_clean_run() {
    let recorded = fill("16").expect_status(0);
    assert_eq!(recorded.out(), "filled 16\n");
    assert!(!recorded.err().contains("=="), "{recorded}");
}

#[test]
fn address_sanitizer_reports_an_overflow_with_its_source_line() {
    let recorded = fill("17").expect_status(1);
    for words in ["heap-buffer-overflow", "thread T1", "in fill ", "fill.c:"] {
        assert!(recorded.err().contains(words), "expected {words:?}: {recorded}");
    }
}

#[test]
fn leak_sanitizer_reports_a_leak() {
    let recorded = fill("0").expect_status(1);
    assert!(recorded.err().contains("Direct leak of 16 byte"), "{recorded}");
}
