//! Tells spinning from work, and a livelock from a long run.
//!
//! A thread's *state* is a hash of its registers, the top of its stack and the word that it is
//! about to touch. It spins if that recurs. When no thread has been in a new state for a while,
//! they are scheduled at random, which ends any wait that can end. If all of memory then comes back
//! to what it was, that is a livelock. A loop that counts its tries never does, and is taken for
//! one only if it goes on far longer than other runs, yielding all the while.

use super::cast::Player;
use super::clock::SECOND;
use super::{Conductor, conductor};
use crate::live::space::Space;
use crate::pages::{Pages, Wanted};
use alloc::vec;
use alloc::vec::Vec;
use machine::Register::Rsp;
use machine::host::memory;
use machine::{Backing, Registers};
use protocol::explore::End;
use schedule::{Op, mix};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// The ticks that a thread runs before it is taken to yield, at first and at most. That bounds a
/// spin which shows itself in no other way, and grows since it is mostly work.
const QUANTA: core::ops::RangeInclusive<u32> = 1 << 16..=1 << 22;
/// What a step takes of that.
const STEP_TICKS: u32 = 64;
/// Nanoseconds that a step takes, and a yield.
const STEP_TIME: u64 = 100;
const YIELD_TIME: u64 = 1000;
/// How many states of all threads are remembered.
const REMEMBERED: usize = 1024;
/// After so many steps in old states, or yields, threads are taken to wait for something else.
const RESTLESS: u64 = 256;
/// After so many, memory is compared, up to so often.
const SUSPECT: u64 = 2048;
const COMPARISONS: u32 = 16;
/// A run that is too long is a livelock if one step in so many yields.
const YIELD_SHARE: u64 = 64;
/// How often it is lengthened for a distant timeout, before it is given up.
const REPRIEVES: u32 = 4;

/// One thread's part.
pub struct Pace {
    /// What is left of its quantum.
    pub ticks: u32,
    quantum: u32,
    /// Its last states.
    recent: [u64; 8],
}

impl Default for Pace {
    fn default() -> Self {
        Self { ticks: *QUANTA.start(), quantum: *QUANTA.start(), recent: [0; 8] }
    }
}

#[derive(Default)]
pub struct Progress {
    /// The step at which the run is too long.
    pub limit: u64,
    seen: Vec<u64>,
    /// Steps since any was in a new state.
    pub stale: u64,
    /// Steps that were stale or yields, since anything outside was looked at.
    restless: u64,
    /// Yields and timeouts in the second half of the limit.
    pub yields: u64,
    /// How stale the threads must be for the next comparison.
    suspect: u64,
    /// Their states and a hash of memory, and how often that has been compared.
    sample: Option<(u64, u64, u32)>,
    reprieves: u32,
    /// The last step at which threads that went round were found to be waiting for time.
    jumped: u64,
}

impl Conductor {
    /// Whether the threads are to be scheduled at random.
    pub(super) fn go_round(&self) -> bool {
        self.progress.stale >= RESTLESS || self.cast.step >= self.progress.limit / 2
    }

    /// The running thread has come to `op`, where it `yields` or not.
    pub(super) fn arrive(&mut self, registers: &Registers, op: &Op, yields: bool) {
        let mut words = [0; 17 * 8 + 8 + 192];
        let (general, rest) = words.split_at_mut(17 * 8);
        general
            .as_chunks_mut()
            .0
            .iter_mut()
            .zip(registers.values)
            .for_each(|(to, it)| *to = it.to_le_bytes());
        // A system call leaves the flags there.
        general[11 * 8..12 * 8].fill(0);
        if op.objects[0] >= machine::layout::PAGE {
            memory::read(op.objects[0], &mut rest[..8]);
        }
        memory::read(registers[Rsp].wrapping_sub(64), &mut rest[8..]);
        let Self { cast, progress, clock, .. } = self;
        let state = xxh3_64_with_seed(&words, cast.running.into());
        if progress.seen.is_empty() {
            progress.seen = vec![0; REMEMBERED];
        }
        let known = &mut progress.seen[machine::layout::index(state) % REMEMBERED];
        let is_old = core::mem::replace(known, state) == state;
        let is_late = cast.step >= progress.limit / 2;
        let Player { pace, has_yielded, .. } = cast.player(cast.running);
        let spins = pace.recent.contains(&state);
        pace.recent.rotate_right(1);
        pace.recent[0] = state;
        progress.stale = if is_old || spins { progress.stale + 1 } else { 0 };
        progress.restless += u64::from(is_old || spins || yields);
        progress.yields += u64::from((spins || yields) && is_late);
        clock.pass(if spins || yields { YIELD_TIME } else { STEP_TIME });
        pace.ticks = pace.ticks.saturating_sub(STEP_TICKS);
        *has_yielded = yields || spins || pace.ticks == 0;
        if pace.ticks == 0 {
            clock.pass(pace.quantum.into());
            pace.quantum =
                if is_old { *QUANTA.start() } else { (pace.quantum * 2).min(*QUANTA.end()) };
            pace.ticks = pace.quantum;
        }
        if progress.restless >= RESTLESS {
            progress.restless = 0;
            let is_near = |&deadline: &u64| deadline.saturating_sub(clock.now) < SECOND;
            let near = cast.earliest_deadline(|_| true).filter(is_near);
            self.look_outside();
            if let Some(deadline) = near.filter(|_| !self.has_company()) {
                self.clock.now = self.clock.now.max(deadline);
            }
        }
    }

    /// Ends a run that has gone round for `steps`, unless time alone may yet change something.
    fn conclude_circling(&mut self, steps: u64, is_proven: bool) -> Option<End> {
        let since = self.cast.step.saturating_sub(steps);
        let deadline = self.cast.earliest_deadline(|player| player.stepped <= since);
        // Memory can only have come back if the clock that is read is coarse.
        let tick = (is_proven && self.clock.is_read).then(|| self.clock.after(SECOND));
        if let Some(time) = deadline.into_iter().chain(tick).min() {
            self.clock.now = self.clock.now.max(time);
            if is_proven {
                self.progress.jumped = self.cast.step;
            } else {
                self.progress.reprieves += 1;
            }
            return (self.progress.reprieves > REPRIEVES).then_some(End::Cut);
        }
        let circling = self.cast.all().filter(|(_, player)| player.stepped > since);
        Some(End::Livelock(circling.map(|(thread, _)| thread).collect(), is_proven))
    }
}

/// How the run ends, if it has gone round for long enough.
pub fn judge(space: &mut Space) -> Option<End> {
    let ours = conductor(space);
    let Progress { limit, stale, yields, jumped, .. } = ours.progress;
    if ours.cast.step >= limit {
        if yields < limit / 2 / YIELD_SHARE || jumped > limit / 2 || ours.has_company() {
            return Some(End::Cut);
        }
        ours.progress.limit = limit.saturating_add(limit / 2);
        return ours.conclude_circling(limit / 4, false);
    }
    if stale < SUSPECT {
        (ours.progress.sample, ours.progress.suspect) = (None, SUSPECT);
    }
    if stale < ours.progress.suspect {
        return None;
    }
    let states =
        ours.cast.all().fold(ours.cast.running.into(), |sum, it| mix(sum, it.1.pace.recent[0]));
    let sample = ours.progress.sample;
    let is_given_up =
        sample.is_some_and(|it| it.2 >= COMPARISONS) || stale >= 2 * ours.progress.suspect;
    if is_given_up || sample.is_none() && ours.has_company() {
        (ours.progress.sample, ours.progress.suspect) = (None, 2 * stale);
        return None;
    } else if sample.is_some_and(|it| it.0 != states) {
        return None;
    }
    let memory = hash_memory(space);
    let ours = conductor(space);
    ours.progress.sample = Some(sample.map_or((states, memory, 0), |it| (it.0, it.1, it.2 + 1)));
    ours.clock.is_read &= sample.is_some();
    sample.filter(|it| it.1 == memory)?;
    ours.progress.stale = 0;
    ours.conclude_circling(SUSPECT / 2, true)
}

fn hash_memory(space: &Space) -> u64 {
    let (mut pages, mut hash) = (Pages::new(), 0);
    for (range, region) in space.machine.regions().within(0..u64::MAX) {
        if region.is_writable() && region.backing != Backing::Shared {
            let wanted =
                if region.backing == Backing::File { Wanted::Copied } else { Wanted::Touched };
            pages.visit(&range, region.protection, wanted, |at, page| {
                hash = xxh3_64_with_seed(page, hash ^ at)
            });
        }
    }
    hash
}
