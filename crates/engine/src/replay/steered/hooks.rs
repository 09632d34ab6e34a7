//! Decides whether an instruction or an effect hits a hook.

use alloc::vec;
use alloc::vec::Vec;
use core::ops::Range;
use machine::Register::{Rcx, Rip};
use machine::host::memory;
use machine::layout::index;
use machine::{Probes, Registers, Touch};
use protocol::steer::{Access, Cause, Hooks};
use recording::event::Effect;

#[derive(Default)]
pub struct Lookout {
    pub hooks: Hooks,
    /// The watched memory that the step under way may write, as it was before.
    before: Vec<(u64, Vec<u8>, Access)>,
    /// What [`Hooks::changing`] gave then.
    verdict: Option<(Option<bool>, u64)>,
}

#[inline]
fn load(address: u64, size: u8) -> Option<u64> {
    let mut bytes = [0; 8];
    let length = memory::read(address, bytes.get_mut(..size.into())?);
    (length == usize::from(size)).then(|| u64::from_le_bytes(bytes))
}

fn contents(address: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    // What is unmapped counts as zeros, so that mapping fresh pages changes nothing.
    memory::read(address, &mut bytes);
    bytes
}

fn overlap(a: &Range<u64>, b: &Range<u64>) -> Option<Range<u64>> {
    Some(a.start.max(b.start)..a.end.min(b.end)).filter(|both| !both.is_empty())
}

impl Lookout {
    pub fn new(hooks: Hooks) -> Self {
        Self { hooks, ..Self::default() }
    }

    pub fn probes(&self) -> Probes {
        let ranges = |changes: bool| {
            let watches = self.hooks.watches.iter();
            let chosen = watches.filter(|watch| (watch.access == Access::Change) == changes);
            chosen.map(|watch| watch.range.clone()).collect()
        };
        let instructions = self.hooks.breakpoints.iter().map(|it| it.address).collect();
        Probes { instructions, writes: ranges(true), reads: ranges(false), ..Probes::default() }
    }

    /// Whether what `thread` does counts at all.
    #[inline]
    pub fn heeds(&self, thread: u32) -> bool {
        self.hooks.only.is_none_or(|only| only == thread)
    }

    pub fn catches(&self, call: u64) -> bool {
        self.hooks.calls.as_ref().is_some_and(|calls| calls.is_empty() || calls.contains(&call))
    }

    /// Whether `thread` stands at a breakpoint that counts.
    #[inline]
    pub fn breaks(&self, thread: u32, registers: &Registers) -> bool {
        let (all, rip) = (&self.hooks.breakpoints, registers[Rip]);
        let here = all[all.partition_point(|it| it.address < rip)..].iter();
        here.take_while(|it| it.address == rip).any(|it| {
            it.thread.is_none_or(|only| only == thread)
                && it
                    .condition
                    .as_ref()
                    .is_none_or(|condition| condition.holds(&registers.values, load) != Some(false))
        })
    }

    /// Whether the instruction at which a thread stands may touch watched memory.
    #[inline]
    pub fn is_near_watch(&self, registers: &Registers) -> bool {
        let mut is_near = false;
        self.touches(registers, |_, _, _| is_near = true);
        is_near
    }

    fn touches(&self, registers: &Registers, mut visit: impl FnMut(&Touch, Range<u64>, Access)) {
        if self.hooks.watches.is_empty() {
            return;
        }
        registers.accesses(|touch| {
            for watch in &self.hooks.watches {
                let counts = match watch.access {
                    Access::Change => touch.writes,
                    Access::Read => touch.reads,
                    Access::Any => touch.reads || touch.writes,
                };
                if let Some(both) = overlap(&touch.range, &watch.range).filter(|_| counts) {
                    visit(&touch, both, watch.access);
                }
            }
        });
    }

    /// Does `step`, which executes one instruction, and says which watch that hit.
    pub fn around<R>(
        &mut self,
        registers: &mut Registers,
        step: impl FnOnce(&mut Registers) -> R,
    ) -> (R, Option<Cause>) {
        let mut touched = Vec::new();
        self.touches(registers, |_, range, access| touched.push((range, access)));
        if touched.is_empty() {
            return (step(registers), None);
        }
        let (changes, others): (Vec<_>, Vec<_>) =
            touched.into_iter().partition(|&(_, access)| access == Access::Change);
        changes.into_iter().for_each(|(range, access)| self.remember(range, access));
        let mut done = registers.clone();
        let result = step(registers);
        let mut cause = self.change();
        if cause.is_none() && !others.is_empty() {
            // A repeated instruction may have stopped short of its count.
            if done.repeats().is_some() {
                done[Rcx] = done[Rcx].wrapping_sub(registers[Rcx]);
            }
            self.touches(&done, |_, range, access| {
                if access != Access::Change {
                    cause.get_or_insert(Cause::Watch(access, range.start));
                }
            });
        }
        (result, cause)
    }

    /// `effect` is about to be applied. [`Self::change`] will tell what came of it.
    #[inline]
    pub fn expect(&mut self, effect: &Effect) {
        let range = match *effect {
            _ if self.hooks.watches.is_empty() => return,
            Effect::Write { address, bytes } => address..address.saturating_add(bytes.len() as u64),
            Effect::Map { span, .. } | Effect::Discard(span) | Effect::Move { to: span, .. } => {
                span.start..span.end()
            }
            _ => return,
        };
        let watches = self.hooks.watches.iter().filter(|watch| watch.access != Access::Read);
        let touched = watches.filter_map(|it| Some((overlap(&range, &it.range)?, it.access)));
        for (range, access) in touched.collect::<Vec<_>>() {
            self.remember(range, access);
        }
    }

    fn remember(&mut self, range: Range<u64>, access: Access) {
        if self.before.is_empty() {
            self.verdict = self.judge();
        }
        self.before.push((
            range.start,
            contents(range.start, index(range.end - range.start)),
            access,
        ));
    }

    /// The first watched byte that has changed since it was remembered.
    #[inline]
    pub fn change(&mut self) -> Option<Cause> {
        if self.before.is_empty() {
            return None;
        }
        let changed = self.before.drain(..).find_map(|(address, old, access)| {
            let new = contents(address, old.len());
            let at = old.iter().zip(new).position(|(&old, new)| old != new)?;
            Some(Cause::Watch(access, address + at as u64))
        });
        changed.filter(|_| self.verdict.is_none() || self.verdict != self.judge())
    }

    /// The value of [`Hooks::changing`], and a hash of the addresses that it depends on.
    fn judge(&self) -> Option<(Option<bool>, u64)> {
        let (condition, registers) = self.hooks.changing.as_ref()?;
        let mut hash = 0;
        let value = condition.holds(registers, |address, size| {
            hash = xxhash_rust::xxh3::xxh3_64_with_seed(&address.to_le_bytes(), hash);
            load(address, size)
        });
        Some((value, hash))
    }
}
