//! Finds the Rust panic that made a process fail.
//!
//! A panic that ends in a plain exit leaves no mark in a log, so the process is replayed with a
//! breakpoint where panics begin. Some are caught, and tests may even expect theirs. The one that
//! counts is the first whose place in the source the process went on to print. In a long recording,
//! one since the last checkpoint counts before any other.

use super::{Console, Target, Watcher};
use crate::Error;
use protocol::steer::{Breakpoint, Hooks, Position, Seen};
use std::rc::Rc;
use symbols::Elf;
use timeline::{Observer, Outcome, Replayer};

/// The status with which a panic ends a Rust program, and a failed test its harness.
const STATUS: recording::process::Exit = recording::process::Exit::Status(101);
/// How much of the end of the output is searched.
const MAX_OUTPUT: usize = 16 << 20;
const RDI: usize = 7;

struct Panic {
    position: Position,
    thread: u32,
    /// As in `src/lib.rs:4:9`.
    location: Option<String>,
}

/// Keeps what the program prints.
struct Transcript<'c> {
    watcher: Watcher<'c>,
    text: Vec<u8>,
}

impl Observer for Transcript<'_> {
    fn output(&mut self, bytes: &[u8]) {
        if self.text.len() > 2 * MAX_OUTPUT {
            self.text.drain(..MAX_OUTPUT);
        }
        self.text.extend(bytes);
    }

    fn goes_on(&mut self, work: u64) -> bool {
        self.watcher.goes_on(work)
    }
}

impl Target<'_> {
    pub(super) fn find_panic(
        &mut self,
        console: &mut dyn Console,
    ) -> Result<Option<Position>, Error> {
        if let Some(known) = self.panic {
            return Ok(known);
        }
        let failed = self.failure.map(|failure| failure.cause);
        let content = self
            .program
            .content
            .filter(|_| matches!(failed, Some(recording::folder::Cause::Exit(STATUS))));
        let Some(content) = content else { return Ok(None) };
        let elf = Elf::new(self.recording().open_file(content)?);
        // Nearly all pass the first, which knows their place; `panic_any` passes only the second.
        let [handlers, unwinders] = ["rust_begin_unwind", "rust_panic"].map(|name| {
            elf.functions(name)
                .into_iter()
                .map(|it| it.wrapping_add(self.program.entry()))
                .collect::<Vec<_>>()
        });
        let mut addresses = [&handlers[..], &unwinders].concat();
        addresses.sort_unstable();
        let breakpoint = |address| Breakpoint { address, thread: None, condition: None };
        let hooks = Rc::new(Hooks {
            breakpoints: addresses.into_iter().map(breakpoint).collect(),
            ..Hooks::default()
        });

        // The very last checkpoint may be that of the exit itself.
        let end = self.failure.map_or(0, |failure| failure.moment.event.saturating_sub(2));
        let recent = self.recording().from_event(self.history.stretch(), end);
        let mut starts =
            vec![Position::after(self.recording().first_event(&recent)), self.history.start()];
        starts.dedup();
        for (index, &start) in starts.iter().enumerate() {
            let (panics, output) = self.panics_from(start, &hooks, &handlers, console)?;
            if let Some((panic, is_reported)) = choose(&panics, &output)
                && (is_reported || index + 1 == starts.len())
            {
                return Ok(*self.panic.insert(Some(panic.position)));
            }
        }
        Ok(*self.panic.insert(None))
    }

    /// The panics from `start` to the end, and what is printed meanwhile.
    fn panics_from(
        &mut self,
        start: Position,
        hooks: &Rc<Hooks>,
        handlers: &[u64],
        console: &mut dyn Console,
    ) -> Result<(Vec<Panic>, String), Error> {
        let mut transcript = Transcript { watcher: self.watcher(console), text: Vec::new() };
        let mut panics = Vec::new();
        self.history.seek(start, &mut ())?;
        loop {
            let hit = match self.history.forward(
                hooks,
                Seen::Breakpoint,
                Position::END,
                &mut transcript,
            )? {
                Outcome::Hit(hit) => hit,
                Outcome::Interrupted => return Err(Error::Interrupted),
                Outcome::Arrived | Outcome::End => break,
            };
            let is_handler = handlers.contains(&self.rip(hit.thread)?);
            let info = self.registers(hit.thread)?.values[RDI];
            let location = is_handler.then(|| location(self.history.here(), info)).flatten();
            panics.push(Panic { position: hit.at.position, thread: hit.thread, location });
        }
        Ok((panics, String::from_utf8_lossy(&transcript.text).into()))
    }
}

/// The place of the panic whose `PanicInfo` is at `info`. Its layout is not stable, but one of its
/// first words points to a file's name and length, a line and a column.
fn location(replayer: &Replayer, info: u64) -> Option<String> {
    (0..8).find_map(|index| {
        let location = replayer.word(info.wrapping_add(8 * index))?;
        let [name, length, place] =
            [0, 8, 16].map(|offset| replayer.word(location.wrapping_add(offset)));
        let name =
            String::from_utf8(replayer.read(name?, length.filter(|&it| it < 4096)?).ok()?).ok()?;
        let place = place.filter(|_| name.ends_with(".rs"))?;
        Some(format!("{name}:{}:{}", place & 0xffff_ffff, place >> 32))
    })
}

/// The first that `output` names, by the best evidence that there is for any, and whether there is
/// some.
fn choose<'p>(panics: &'p [Panic], output: &str) -> Option<(&'p Panic, bool)> {
    let reports: Vec<_> = output.lines().filter(|line| line.contains(" panicked at ")).collect();
    let evidence = |panic: &&Panic| {
        let thread = format!("({}) panicked at", panic.thread);
        let score = |report: &&str| {
            let is_at =
                |location: &String| report.trim_end().trim_end_matches(':').ends_with(location);
            2 * u8::from(report.contains(&thread))
                + u8::from(panic.location.as_ref().is_some_and(is_at))
        };
        std::cmp::Reverse(reports.iter().map(score).max())
    };
    panics.iter().min_by_key(evidence).map(|panic| (panic, evidence(&panic).0 > Some(0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(output: &str) -> u64 {
        let panics =
            [(7, "a.rs:1:5"), (8, "b.rs:2:5"), (9, "b.rs:2:5")].map(|(thread, location)| Panic {
                position: Position::after(thread.into()),
                thread,
                location: Some(location.into()),
            });
        choose(&panics, output).unwrap().0.position.event
    }

    #[test]
    fn the_panic_that_was_reported_is_chosen_over_earlier_ones() {
        assert_eq!(chosen("thread 'x' (9) panicked at b.rs:2:5:\nboom"), 9);
        assert_eq!(chosen("thread 'x' panicked at b.rs:2:5:\nboom"), 8);
        assert_eq!(chosen("thread 'x' panicked at 'boom', b.rs:2:5\n"), 8);
        assert_eq!(chosen("nothing"), 7);
    }
}
