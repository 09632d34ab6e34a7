//! Which probes are points.
//!
//! A point is an atomic instruction, a call of one of glibc's functions for threads, or an access
//! that is known to race. Inside glibc there are none, so each of its functions is one step unless
//! it has to wait. Which they are never depends on whether accesses are being watched.

use crate::live::space::Space;
use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use hazards::{Code, Hook, Known, Manner, Misuse, Observer, Role};
use machine::Register::{Rdi, Rip, Rsi, Rsp};
use machine::host::memory::{self, Guest};
use machine::{Gates, Probes, Registers};
use protocol::explore::{Order, Scope, Scopes};
use schedule::{Action, Op};

/// What steps bear on that is not memory.
pub const KERNEL: u64 = 1;
pub const THREADS: u64 = 2;

/// Why a probe has stopped a thread.
pub enum Sight {
    /// It is at a point, and there at the start of this function.
    Point(Op, Option<Hook>),
    Misuse(Misuse),
    /// It is about to free the block that is to be marked.
    Freeing,
}

/// One thread's part.
#[derive(Default)]
pub struct Trail {
    /// The point that it has been chosen to pass.
    pub cleared: Option<u64>,
    /// Its last call of one of glibc's functions for threads.
    pub hooked: Op,
    /// Whether it last stopped inside glibc.
    pub is_in_libc: bool,
    /// The `pause` instructions since its last point.
    pub pauses: u32,
    /// The word that its step began on, and what that held.
    pub touched: Option<(u64, u32)>,
    /// The calls of functions with a [`Scope`] that it may be in: where each one's return address
    /// is, that address, and whether it shelters.
    calls: Vec<(u64, u64, bool)>,
}

#[derive(Default)]
pub struct Points {
    pub observer: Observer,
    scopes: Scopes,
    sites: Vec<u64>,
    /// The instructions that have been decoded since the fork.
    pub decoded: Vec<u64>,
    /// How many accesses have been watched, and how many may be.
    pub watched: u64,
    budget: u64,
    block: Option<u64>,
    /// By the address of a word, the threads that have raised it and not lowered it again.
    raisers: BTreeMap<u64, Vec<u32>>,
}

fn granule(address: u64) -> u64 {
    address & !7
}

fn half_word(address: u64) -> Option<u32> {
    memory::array(address).map(u32::from_le_bytes)
}

/// Sets the probes for `sites`, if those are new.
pub fn set_sites(space: &mut Space, sites: &[u64], is_first: bool) {
    let points = &mut super::conductor(space).points;
    if !is_first && points.sites == sites {
        return;
    }
    let Points { observer, scopes, .. } = points;
    points.sites.iter().for_each(|&site| observer.set_manner(site, Manner::Plain));
    sites.iter().for_each(|&site| observer.set_manner(site, Manner::Atomic));
    points.sites = sites.into();
    let entries = scopes.only.iter().chain([&scopes.never]).flat_map(|scope| &scope.entries);
    let instructions = observer.code().hooked().chain(entries.chain(sites).copied()).collect();
    space.machine.set_probes(Probes { instructions, traces: true, ..Probes::default() });
}

impl Points {
    pub fn prepare(&mut self, code: Code, scopes: Scopes) {
        self.observer.set_code(code);
        self.observer.detector.is_strict = true;
        self.scopes = scopes;
    }

    pub fn obey(&mut self, order: &Order) {
        (self.budget, self.block, self.observer.detects) =
            (order.watch, order.block, order.watch > 0);
        self.decoded.clear();
    }

    pub fn role(&self, address: u64) -> Role {
        self.observer.code().role(address)
    }

    #[inline]
    pub fn know(&mut self, rip: u64) -> Known {
        self.observer.know(rip, &Guest, |_| {
            self.decoded.push(rip);
            // A point orders threads as an atomic does.
            if self.sites.binary_search(&rip).is_ok() { Manner::Atomic } else { Manner::Plain }
        })
    }

    fn is_site(&self, address: u64) -> bool {
        self.sites.binary_search(&address).is_ok()
    }

    /// `thread` is at a probe. Says why it has to stop, if it does.
    #[inline]
    pub fn look(
        &mut self,
        thread: u32,
        trail: &mut Trail,
        registers: &Registers,
        gates: &mut Gates,
    ) -> Option<Sight> {
        let (rip, known) = (registers[Rip], self.know(registers[Rip]));
        let is_in_call = self.observer.is_in_call(thread);
        if !is_in_call {
            self.note_call(trail, registers);
            let point = self.point(&known, registers);
            if point.is_some() && trail.cleared.take() != Some(rip) {
                return point.map(|op| Sight::Point(op, known.hook));
            }
        }
        let misuse = self.observer.observe((thread, 0), &known, &registers.values, &Guest);
        self.watched += u64::from(self.observer.detects);
        self.observer.detects &= self.watched < self.budget;
        *gates = self.observer.gates(thread);
        let is_freeing = matches!(known.hook, Some(Hook::Free | Hook::Reallocate))
            && self.block == Some(registers[Rdi]);
        misuse.map(Sight::Misuse).or((is_freeing && !is_in_call).then_some(Sight::Freeing))
    }

    #[inline]
    fn point(&self, known: &Known, registers: &Registers) -> Option<Op> {
        let (rip, caller) = (registers[Rip], || memory::word(registers[Rsp]).unwrap_or(0));
        if let Some(hook) = known.hook {
            let (site, object) = (caller(), granule(registers[Rdi]));
            return match hook {
                _ if self.role(site) == Role::Libc => None,
                Hook::Allocate | Hook::AllocateThrough => None,
                Hook::Free | Hook::Reallocate => {
                    self.is_site(site).then(|| Op::on(Action::Global, site, 0))
                }
                Hook::Exit => Some(Op::on(Action::Write, site, THREADS)),
                Hook::Wait => Some(Op {
                    action: Action::Write,
                    site,
                    objects: [object, granule(registers[Rsi])],
                }),
                Hook::Lock | Hook::SpinLock | Hook::Join | Hook::Touch => {
                    Some(Op::on(Action::Write, site, object))
                }
            };
        }
        if known.routine.is_some() {
            return Some(caller())
                .filter(|&site| self.is_site(site))
                .map(|site| Op::on(Action::Global, site, 0));
        }
        let is_point = match (known.role, known.traced.is_atomic) {
            (Role::Program, is_atomic) => is_atomic || known.manner == Manner::Atomic,
            (Role::Libc, true) => self.is_named(rip),
            (Role::Support, true) => true,
            (Role::Libc | Role::Support, false) => false,
        };
        let mut op = None;
        if is_point {
            known.traced.touches(&registers.values, |touch| {
                let objects = [touch.range.start, touch.range.end.wrapping_sub(1)].map(granule);
                let action = match touch.writes {
                    _ if op.is_some() || objects[1].wrapping_sub(objects[0]) > 8 => Action::Global,
                    true => Action::Write,
                    false => Action::Read,
                };
                op = Some(Op { action, site: rip, objects });
            });
        }
        op
    }

    /// Whether the user has asked for preemptions in the code at `address`.
    fn is_named(&self, address: u64) -> bool {
        self.scopes.only.as_ref().is_some_and(|scope| holds(scope, address))
    }

    #[inline]
    fn note_call(&self, trail: &mut Trail, registers: &Registers) {
        let (rip, rsp) = (registers[Rip], registers[Rsp]);
        let shelters = self.scopes.never.entries.contains(&rip);
        if shelters || self.scopes.only.as_ref().is_some_and(|only| only.entries.contains(&rip)) {
            trail.calls.retain(|call| call.0 > rsp);
            trail.calls.push((rsp, memory::word(rsp).unwrap_or(0), shelters));
        }
    }

    /// Whether a thread that stands at a point of this `site` may not be preempted.
    pub fn shelters(&self, trail: &mut Trail, registers: &Registers, site: u64) -> bool {
        trail
            .calls
            .retain(|&(at, address, _)| at >= registers[Rsp] && memory::word(at) == Some(address));
        let is_in = |scope: &Scope, shelters: bool| {
            holds(scope, site)
                || holds(scope, registers[Rip])
                || trail.calls.iter().any(|call| call.2 == shelters)
        };
        let is_supports =
            self.role(registers[Rip]) == Role::Support && !self.is_named(registers[Rip]);
        is_supports
            || is_in(&self.scopes.never, true)
            || self.scopes.only.as_ref().is_some_and(|only| !is_in(only, false))
    }

    /// Notes what the step that `thread` has just ended did to its word, and where the next begins.
    pub fn follow_locks(&mut self, thread: u32, trail: &mut Trail, next: Option<u64>) {
        if let Some((address, before)) = trail.touched.take()
            && let Some(after) = half_word(address).filter(|&after| after != before)
        {
            let raisers = self.raisers.entry(address).or_default();
            raisers.retain(|&other| other != thread && after != 0);
            raisers.extend((after > before).then_some(thread));
        }
        trail.touched = next.and_then(|address| Some((address, half_word(address)?)));
    }

    /// The thread that is taken to hold the lock at `address`, other than `waiter`.
    pub fn holder(&self, address: u64, waiter: u32) -> Option<u32> {
        self.raisers.get(&address)?.iter().copied().find(|&thread| thread != waiter)
    }
}

fn holds(scope: &Scope, address: u64) -> bool {
    scope.code.iter().any(|range| range.contains(&address))
}
