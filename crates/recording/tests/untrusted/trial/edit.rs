//! Random edits of an input, the same on every run.

use super::bounds::{MIB, within};
use crate::harness::input::{join, split};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use std::cell::Cell;

const NUMBERS: [u64; 10] =
    [0, 1, 2, 3, 255, 1 << 24, (1 << 32) - 1, 1 << 63, u64::MAX - 1, u64::MAX];

#[derive(Clone, Debug)]
enum Edit {
    Byte(Index, u8),
    /// Overwrites eight bytes.
    Word(Index, u64),
    /// Replaces one of the numbers that JSON has.
    Number(Index, u64),
    Cut(Index),
    DropLine(Index),
    MoveLine(Index, Index),
}

impl Edit {
    fn apply(&self, bytes: &mut Vec<u8>) {
        let length = bytes.len();
        let mut lines: Vec<_> = bytes.split_inclusive(|&it| it == b'\n').collect();
        match *self {
            _ if length == 0 => {}
            Self::Byte(at, byte) => bytes[at.index(length)] = byte,
            Self::Word(at, word) => {
                let place = bytes[at.index(length)..].iter_mut();
                place.zip(word.to_le_bytes()).for_each(|(old, new)| *old = new);
            }
            Self::Number(which, number) => {
                let is_start =
                    |&at: &usize| bytes[at].is_ascii_digit() && b":,[".contains(&bytes[at - 1]);
                let starts: Vec<_> = (1..length).filter(is_start).collect();
                if !starts.is_empty() {
                    let start = *which.get(&starts);
                    let digits = bytes[start..].iter().take_while(|it| it.is_ascii_digit()).count();
                    bytes.splice(start..start + digits, number.to_string().bytes());
                }
            }
            Self::Cut(at) => bytes.truncate(at.index(length)),
            Self::DropLine(which) => {
                lines.remove(which.index(lines.len()));
                *bytes = lines.concat();
            }
            Self::MoveLine(from, to) => {
                let line = lines.remove(from.index(lines.len()));
                lines.insert(to.index(lines.len() + 1), line);
                *bytes = lines.concat();
            }
        }
    }
}

fn edit() -> impl Strategy<Value = Edit> {
    let (at, number) = (any::<Index>, || select(&NUMBERS[..]));
    prop_oneof![
        2 => (at(), any::<u8>()).prop_map(|(at, byte)| Edit::Byte(at, byte)),
        2 => (at(), number()).prop_map(|(at, word)| Edit::Word(at, word)),
        6 => (at(), number()).prop_map(|(at, number)| Edit::Number(at, number)),
        1 => at().prop_map(Edit::Cut),
        1 => at().prop_map(Edit::DropLine),
        1 => (at(), at()).prop_map(|(from, to)| Edit::MoveLine(from, to)),
    ]
}

/// `BACKSPIN_TEST_SEED=N` gives it other cases.
pub fn runner(cases: u32) -> TestRunner {
    let seed = std::env::var("BACKSPIN_TEST_SEED").map_or(1, |it| it.parse().unwrap());
    let rng_seed = RngSeed::Fixed(seed);
    TestRunner::new(Config { cases, rng_seed, failure_persistence: None, ..Config::default() })
}

/// Gives `target` edits of `seed`. It says whether it accepted one, and has to do both often: else
/// the edits don't get past the checksums, or change nothing.
pub fn try_edits(seed: &[u8], cases: u32, target: impl Fn(&[u8]) -> bool) {
    assert!(target(seed), "the seed itself is refused");
    let accepted = Cell::new(0);
    // The first and last sections say what the others are, so they get more of the edits.
    let edits = prop::collection::vec((0..4usize, any::<Index>(), edit()), 1..4);
    let outcome = runner(cases).run(&edits, |edits| {
        let mut sections: Vec<_> = split(seed).into_iter().map(Vec::from).collect();
        let count = sections.len();
        for (choice, section, edit) in edits {
            let index = [0, count - 1].get(choice).copied();
            edit.apply(&mut sections[index.unwrap_or(section.index(count))]);
        }
        let input = join(&sections);
        accepted.set(accepted.get() + u32::from(within(128 * MIB, || target(&input))));
        Ok(())
    });
    outcome.unwrap();
    let accepted = accepted.get();
    assert!((cases / 20..cases - cases / 20).contains(&accepted), "{accepted} of {cases} passed");
}
