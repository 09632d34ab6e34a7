//! Forged checkpoints.

use crate::forge;
use crate::harness::input::join;
use crate::trial::bounds::{MIB, bomb, within};
use crate::trial::{edit::try_edits, sample};
use recording::codec::Decoder;
use recording::event::{Effect, Entry};
use recording::folder::{PAGE, Problem, Recording};
use recording::process::LogId;

/// An image with no entries, whose runs are all of these pages of chunk 1, and adjoin.
fn image(runs: usize, slot: u16, count: u16) -> Vec<u8> {
    let step = u64::from(count) * PAGE as u64;
    let run = [&step.to_le_bytes()[..], &[1, 0, 0, 0], &slot.to_le_bytes(), &count.to_le_bytes()];
    [vec![0; 16], run.concat().repeat(runs)].concat()
}

#[test]
fn an_edited_checkpoint_is_read_or_refused() {
    for seed in forge::checkpoint_seeds(&sample()) {
        try_edits(&seed, 500, |input| forge::checkpoint(input).is_ok());
    }
}

#[test]
fn pages_that_are_used_again_and_again_are_read_a_few_at_a_time() {
    let pages: Vec<_> = (0..=250).cycle().take(3 * PAGE).collect();
    let folder = forge::folder(&forge::with_checkpoint(&[&image(10_000, 1, 2), &pages]));
    let recording = Recording::open(folder.path()).unwrap();
    let mut reader = recording.read(&recording.stretches(LogId(1))[0]).unwrap();
    let (mut run, mut writes) = (Vec::new(), 0);
    within(32 * MIB, || {
        while reader.read(&mut run).unwrap() {
            let mut rest = &run[..];
            while let Some((entry, length)) = Decoder::default().next(rest).unwrap() {
                if let Entry::Effect(Effect::Write { address, bytes }) = entry {
                    writes += 1;
                    assert_eq!((address, bytes), (writes * 2 * PAGE as u64, &pages[PAGE..]));
                }
                rest = &rest[length..];
            }
            run.clear();
        }
    });
    assert_eq!(writes, 10_000);
}

#[test]
fn a_run_outside_its_chunk_is_damage() {
    for (slot, count) in [(0, 0), (0, 3), (2, 1), (1024, 1), (u16::MAX, u16::MAX)] {
        let error = forge::checkpoint(&join(&[image(1, slot, count), vec![1; 2 * PAGE]]));
        assert!(matches!(error.unwrap_err().problem, Problem::Damaged(_)), "{slot}, {count}");
    }
}

#[test]
fn a_chunk_gets_no_memory_for_more_than_it_may_or_can_hold() {
    let (most, pages) = (1 << 30, 4 * MIB + 1);
    for chunks in [
        vec![bomb(0, most + 1, Some(most + 1))],
        vec![bomb(0, most, None)],
        vec![bomb(0, most, Some(16))],
        vec![bomb(0, 16, Some(most))],
        vec![image(1, 0, 1), bomb(0, pages, Some(pages))],
    ] {
        let error = within(2 * MIB, || forge::checkpoint(&join(&chunks))).unwrap_err();
        assert!(error.to_string().ends_with("it can't be decompressed"), "{error}");
    }
}
