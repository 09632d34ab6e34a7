//! Runs a thread until the world is needed.

use crate::Register::{FsBase, GsBase, R11, Rax, Rcx, Rdx, Rip, Rsp};
use crate::budget::{Allowance, Budget};
use crate::cache::{Cache, Code, Limits, MAX_SOURCE};
use crate::host::gate::{self, Exit};
use crate::host::vectors::Features;
use crate::host::{detour, memory, veil};
use crate::layout::{CACHE, index, is_canonical};
use crate::shared::Mirrors;
use crate::{Fault, Region, Regions, Registers, Stop, saved_state};
use core::ops::Range;
use linux_raw_sys::general::{
    ILL_ILLOPN, SEGV_ACCERR, SI_KERNEL, SIGBUS, SIGILL, SIGSEGV, SIGTRAP, TRAP_BRKPT,
};
use translate::{MAX_INSTRUCTION, Mode, Operand, StateAccess, Target, Trap, slots};

/// Ticks between moves to huge pages: short programs make none, and long ones lose under 1% to them.
const CONSOLIDATION: u64 = 20_000_000;

/// One guest address space.
pub struct Machine {
    pub(crate) cache: Cache,
    pub(crate) regions: Regions,
    pub(crate) mirrors: Mirrors,
    ticks: u64,
    /// When the cache is next consolidated.
    next_consolidation: u64,
}

impl Machine {
    /// Claims the machine's addresses. Before it runs, faults must be handled as
    /// [`crate::host::signals`] says.
    pub fn new(limits: Limits) -> rustix::io::Result<Self> {
        Ok(Self {
            cache: Cache::new(limits)?,
            regions: Regions::default(),
            mirrors: Mirrors::default(),
            ticks: 0,
            next_consolidation: CONSOLIDATION,
        })
    }

    /// The ticks of all threads so far.
    pub fn ticks(&self) -> u64 {
        self.ticks
    }

    /// The guest's mappings.
    pub fn regions(&self) -> &Regions {
        &self.regions
    }

    /// The vector state that the guest may be using.
    pub fn vector_features(&self) -> Features {
        if self.cache.wide_vectors { Features::kept() } else { Features::shown() }
    }

    /// Learns that `range` has been mapped anew as `region`, or unmapped.
    pub fn set_region(&mut self, range: Range<u64>, region: Option<Region>) {
        self.contents_changed(&range);
        veil::forget_guards(range.clone());
        self.mirrors.remove(range.clone(), false);
        self.regions.set(range, region);
    }

    /// Learns that the mapped parts of `range` have a new protection.
    pub fn set_protection(&mut self, range: Range<u64>, protection: u8) {
        if self.regions.within(range.clone()).any(|(_, region)| region.protection != protection) {
            self.contents_changed(&range);
            self.mirrors.reprotected(range.clone());
        }
        veil::forget_guards(range.clone());
        self.regions.update(range, |region| Region { protection, ..region });
    }

    /// Changes the world's marks on the mapped parts of `range`.
    pub fn set_marks(&mut self, range: Range<u64>, change: impl Fn(u8) -> u8) {
        self.regions.update(range, |region| Region { marks: change(region.marks), ..region });
    }

    /// Learns that a mapping has been moved or resized.
    pub fn move_region(&mut self, from: Range<u64>, to: Range<u64>) {
        let region = self.regions.at(from.start).map(|(_, region)| region);
        self.set_region(from, None);
        self.set_region(to, region);
    }

    /// Learns that `range` has changed, and not by a store.
    pub fn contents_changed(&mut self, range: &Range<u64>) {
        if self.regions.within(range.clone()).any(|(_, region)| region.is_executable()) {
            self.cache.invalidate(range);
        }
    }

    /// Runs a thread until the world is needed, or its `budget` is spent.
    #[inline(always)]
    pub fn run(&mut self, registers: &mut Registers, budget: Budget) -> Stop {
        if self.ticks >= self.next_consolidation {
            self.next_consolidation = self.ticks + CONSOLIDATION;
            self.cache.consolidate();
        }
        let mut allowance = Allowance::new(budget);
        loop {
            let before = self.ticks;
            self.notice_writes();
            let stop = match self.cache.resume(&self.regions, registers[Rip]) {
                Ok(code) => self.cross(registers, code, allowance.share()),
                Err(stop) => return stop,
            };
            allowance.spend(self.ticks - before);
            match stop {
                Some(Raw::Ticked) if allowance.is_spent() => return Stop::Expired,
                stop => {
                    if let Some(stop) = stop.and_then(|stop| self.settle(registers, stop)) {
                        return stop;
                    }
                }
            }
        }
    }

    /// Runs one instruction of a thread, and counts its tick if it has one.
    pub fn step(&mut self, registers: &mut Registers) -> Stop {
        self.single(registers, Mode::Step)
    }

    /// Runs a thread for one instruction or more, but not past `rip`, a taken branch or a trap.
    pub fn step_towards(&mut self, registers: &mut Registers, rip: u64) -> Stop {
        // Such code can't change what follows it.
        let is_fixed =
            |address| self.regions.at(address).is_some_and(|(_, region)| !region.is_writable());
        let may_run = is_fixed(registers[Rip]) && is_fixed(registers[Rip] + MAX_SOURCE as u64);
        self.single(registers, if may_run { Mode::Until(rip) } else { Mode::Step })
    }

    /// Runs on this CPU the opaque instruction at which a thread has stopped.
    pub fn run_opaque(&mut self, registers: &mut Registers) -> Stop {
        self.single(registers, Mode::Native)
    }

    /// Runs the repeated string instruction at which a thread stands until `left` of its count is
    /// left, which must be less than there is now.
    pub fn repeat_until(&mut self, registers: &mut Registers, left: u64) -> Stop {
        let rip = registers[Rip];
        registers[Rcx] -= left;
        let stop = self.step(registers);
        registers[Rcx] += left;
        registers[Rip] = rip;
        stop
    }

    /// Where the instruction at which a thread stands has its first operand, if that is in memory.
    pub fn operand_address(&self, registers: &Registers) -> Option<u64> {
        let bases = [registers[FsBase], registers[GsBase]];
        translate::memory_address(
            &instruction(registers),
            registers[Rip],
            registers.general(),
            bases,
        )
    }

    /// Suspends the code that is no longer guarded.
    #[inline]
    fn notice_writes(&mut self) {
        while let Some(page) = veil::take_unguarded() {
            self.cache.unguarded(page, self.ticks);
        }
    }

    fn single(&mut self, registers: &mut Registers, mode: Mode) -> Stop {
        match self.cache.single(&self.regions, registers[Rip], mode) {
            Ok(host) => match self.run_block(registers, host) {
                Some(stop) => stop,
                None => self.single(registers, mode),
            },
            Err(stop) => stop,
        }
    }

    /// Runs the one block at `host`. `None` if it met a guard, and must go on from where it stands.
    pub(crate) fn run_block(&mut self, registers: &mut Registers, host: u64) -> Option<Stop> {
        match self.cross(registers, Code { host, joinable: false }, 1) {
            Some(Raw::Unguarded) => None,
            stop => {
                Some(stop.and_then(|stop| self.settle(registers, stop)).unwrap_or(Stop::Stepped))
            }
        }
    }

    /// Goes into the cache once, with `share` on each counter, and brings `registers` and the clock
    /// up to date.
    #[inline(always)]
    fn cross(&mut self, registers: &mut Registers, code: Code, share: u32) -> Option<Raw> {
        self.cache.arena.counters().fill(share);
        let exit = gate::enter(&mut self.cache.arena, registers, code.host);
        let counters = self.cache.arena.counters();
        self.ticks += counters.iter().map(|&left| u64::from(share - left)).sum::<u64>();
        match exit {
            Exit::Stub(stub) => {
                let exit = self.cache.exit(stub);
                registers[Rip] = exit.rip;
                match exit.target {
                    Target::Trap(trap, length) => return Some(Raw::Trap(trap, length)),
                    Target::Expired { rcx_spilled: false } => {}
                    Target::Expired { .. } => registers[Rcx] = *self.cache.arena.slot(slots::RCX),
                    Target::Enter(entry) => {
                        if entry.is_call() {
                            self.finish_call(registers);
                        }
                        self.ticks += u64::from(entry.ticks());
                        if code.joinable {
                            self.cache.join(&self.regions, stub, entry);
                        }
                        if !entry.ticks() {
                            return None;
                        }
                    }
                }
            }
            Exit::Miss => {
                registers[Rip] = registers[R11];
                registers[Rcx] = *self.cache.arena.slot(slots::RCX);
                registers[R11] = *self.cache.arena.slot(slots::SCRATCH);
                if !is_canonical(registers[Rip]) {
                    return Some(Raw::Stop(self.undo_transfer(registers).into()));
                }
                // A landing whose counter has run out has ticked, and then passed the transfer on.
                if !self.cache.arena.counters().contains(&0) {
                    self.ticks += 1;
                    if code.joinable {
                        self.cache.add_landing(&self.regions, registers[Rip]);
                    }
                }
            }
            Exit::Fault => return Some(self.recover(registers)),
            Exit::Detoured => {
                let host = self.last_transfer();
                self.rewind(registers, host);
                return Some(Raw::Stop(Stop::Shared));
            }
            Exit::Conflict => {
                let host = self.last_transfer();
                let rip = self.cache.locate(host).guest;
                let operand = Operand::at(&instruction_at(rip), rip).expect("it was diverted");
                detour::undo(&mut self.cache.arena, registers, operand.size.into());
                self.rewind(registers, host);
                return Some(Raw::Stop(Stop::Shared));
            }
            Exit::Unpublished => {
                // The shadow has the store, so as far as a replay goes the instruction is done.
                let host = self.last_transfer();
                let located = self.cache.locate(host);
                registers[Rip] = located.guest + u64::from(located.site.guest);
                let address = veil::guest_address(*self.cache.arena.slot(slots::ADDRESS));
                return Some(Raw::Stop(Fault::bus_error(address).into()));
            }
        }
        Some(Raw::Ticked)
    }

    /// Does what the header would have, for a real call that found none.
    fn finish_call(&mut self, registers: &mut Registers) {
        let rsp = registers[Rsp];
        let host = memory::word(rsp).expect("the call has pushed it");
        self.cache.arena.returns()[index(rsp % u64::from(slots::RETURN_ENTRIES))] = host;
        assert!(memory::write(rsp, &registers[Rax].to_le_bytes()));
        registers[Rax] = *self.cache.arena.slot(slots::SCRATCH);
    }

    /// The CPU doesn't go to what is no address, as from a smashed stack: the transfer faults.
    #[cold]
    fn undo_transfer(&mut self, registers: &mut Registers) -> Fault {
        let host = self.last_transfer();
        registers[Rip] = self.cache.locate(host).guest;
        let change = translate::stack_change(&instruction(registers));
        registers[Rsp] = registers[Rsp].wrapping_add_signed(-change);
        Fault::general_protection()
    }

    /// The host address of the latest indirect transfer, or call of a routine that left the cache.
    fn last_transfer(&mut self) -> u64 {
        CACHE.start >> 32 << 32 | u64::from(*self.cache.arena.half_slot(slots::TRANSFER))
    }

    /// Makes `registers` the guest's, before the instruction whose code holds `host`.
    fn rewind(&mut self, registers: &mut Registers, host: u64) {
        let located = self.cache.locate(host);
        registers[Rip] = located.guest;
        if located.site.borrows_rcx {
            registers[Rcx] = *self.cache.arena.slot(slots::RCX);
        }
        if let Some(scratch) = located.site.scratch {
            registers.values[usize::from(scratch)] = *self.cache.arena.slot(slots::SCRATCH);
        }
    }

    /// Finds out whether the fault by which the cache was left is the guest's, or came of a veil.
    #[cold]
    fn recover(&mut self, registers: &mut Registers) -> Raw {
        let (host, mut fault) = gate::fault(&mut self.cache.arena);
        let host = if Cache::is_shared(host) { self.last_transfer() } else { host };
        self.rewind(registers, host);
        let address = fault.info.address();
        if fault.info.signal() == SIGSEGV && fault.info.code().cast_unsigned() == SEGV_ACCERR {
            if veil::unguard(address..address + 1) {
                return Raw::Unguarded;
            }
            if self.claim_fault(registers[Rip], &fault) {
                return Raw::Stop(Stop::Shared);
            }
            // A joined `ret` writes to the stack, which the guest's need not allow.
            if fault.is_write() && translate::is_return(&instruction(registers)) {
                return match self.step(registers) {
                    Stop::Stepped => Raw::Ticked,
                    stop => Raw::Stop(stop),
                };
            }
        }
        if !matches!(fault.info.signal(), SIGSEGV | SIGBUS) {
            fault.info.set_address(registers[Rip]);
        }
        Raw::Stop(fault.into())
    }

    /// Does what a trap needs of the machine, and says why the world is needed, if it is.
    #[inline]
    fn settle(&mut self, registers: &mut Registers, stop: Raw) -> Option<Stop> {
        let (trap, length) = match stop {
            Raw::Stop(stop) => return Some(stop),
            Raw::Ticked | Raw::Unguarded => return None,
            Raw::Trap(trap, length) => (trap, length),
        };
        let (rip, next) = (registers[Rip], registers[Rip] + u64::from(length));
        Some(match trap {
            Trap::Syscall => {
                registers[Rip] = next - Registers::SYSCALL_LENGTH;
                Stop::Syscall
            }
            Trap::Opaque(opaque) => Stop::Opaque(opaque, length),
            Trap::State(access) => return self.access_state(registers, access),
            Trap::Pause => {
                registers[Rip] = next;
                Stop::Paused
            }
            Trap::Breakpoint => {
                registers[Rip] = next;
                Fault::new(SIGTRAP, SI_KERNEL, 0, 3).into()
            }
            Trap::Debug => {
                registers[Rip] = next;
                Fault::new(SIGTRAP, TRAP_BRKPT, next, 1).into()
            }
            Trap::Invalid => Fault::new(SIGILL, ILL_ILLOPN, rip, 6).into(),
            Trap::Foreign => Stop::Foreign,
        })
    }

    /// Saves or loads floating-point state as the CPU that the guest is shown would.
    fn access_state(&mut self, registers: &mut Registers, access: StateAccess) -> Option<Stop> {
        let address = self.operand_address(registers).expect("each has a memory operand");
        let asked = (registers[Rax], registers[Rdx]);
        let features = asked.0 & Features::shown().0;
        if matches!(access, StateAccess::Xsave | StateAccess::Xrstor) {
            (registers[Rax], registers[Rdx]) = (features, 0);
        }
        let stop = self.run_opaque(registers);
        (registers[Rax], registers[Rdx]) = asked;
        if !matches!(stop, Stop::Stepped) {
            return Some(stop);
        }
        saved_state::mend(access, address, features);
        None
    }
}

/// What is special about how the cache was left.
enum Raw {
    /// A tick has just been counted.
    Ticked,
    /// A store met a guard, which has been lifted.
    Unguarded,
    Stop(Stop),
    Trap(Trap, u8),
}

impl Registers {
    /// The count that is left, if the thread stands in a repeated string instruction.
    pub fn repeats(&self) -> Option<u64> {
        translate::is_repeated(&instruction(self)).then(|| self[Rcx])
    }
}

/// The bytes at which a thread stands, padded with zeros.
pub(crate) fn instruction(registers: &Registers) -> [u8; MAX_INSTRUCTION] {
    instruction_at(registers[Rip])
}

pub(crate) fn instruction_at(rip: u64) -> [u8; MAX_INSTRUCTION] {
    let mut bytes = [0; MAX_INSTRUCTION];
    memory::read_seen(rip, &mut bytes);
    bytes
}
