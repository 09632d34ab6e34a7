//! Runs a thread until the world is needed.

use crate::Register::{FsBase, GsBase, R11, Rax, Rcx, Rdx, Rip, Rsp};
use crate::budget::{Allowance, Budget};
use crate::cache::{Cache, Code, Limits};
use crate::host::gate::{self, Exit};
use crate::host::memory;
use crate::host::vectors::Features;
use crate::layout::{CACHE, is_canonical};
use crate::{Fault, Region, Regions, Registers, Stop, saved_state};
use core::ops::Range;
use linux_raw_sys::general::{ILL_ILLOPN, SI_KERNEL, SIGBUS, SIGILL, SIGSEGV, SIGTRAP, TRAP_BRKPT};
use translate::{Entry, MAX_INSTRUCTION, Mode, StateAccess, Target, Trap, slots};

/// One guest address space.
pub struct Machine {
    cache: Cache,
    regions: Regions,
    ticks: u64,
}

impl Machine {
    /// Claims the machine's addresses. Before it runs, faults must be handled as
    /// [`crate::host::signals`] says.
    pub fn new(limits: Limits) -> rustix::io::Result<Self> {
        Ok(Self { cache: Cache::new(limits)?, regions: Regions::default(), ticks: 0 })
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
        self.regions.set(range, region);
    }

    /// Learns that the mapped parts of `range` have a new protection.
    pub fn set_protection(&mut self, range: Range<u64>, protection: u8) {
        if self.regions.within(range.clone()).any(|(_, region)| region.protection != protection) {
            self.contents_changed(&range);
        }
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

    /// Learns that `range` has changed, though the guest may not write to it.
    pub fn contents_changed(&mut self, range: &Range<u64>) {
        let has_code = |(_, region): (_, Region)| region.is_executable() && !region.is_volatile();
        if self.regions.within(range.clone()).any(has_code) {
            self.cache.invalidate(range);
        }
    }

    /// Runs a thread until the world is needed, or its `budget` is spent.
    #[inline]
    pub fn run(&mut self, registers: &mut Registers, budget: Budget) -> Stop {
        let mut allowance = Allowance::new(budget);
        loop {
            let before = self.ticks;
            let stop = match self.cache.resume(&self.regions, registers[Rip]) {
                Ok(code) => self.cross(registers, code, allowance.share()),
                Err(fault) => return Stop::Fault(fault),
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
            .and_then(|stop| self.settle(registers, stop))
            .unwrap_or(Stop::Stepped)
    }

    /// Runs on this CPU the opaque instruction at which a thread has stopped.
    pub fn run_opaque(&mut self, registers: &mut Registers) -> Stop {
        self.single(registers, Mode::Native)
            .and_then(|stop| self.settle(registers, stop))
            .unwrap_or(Stop::Stepped)
    }

    /// The count that is left, if a thread stands in a repeated string instruction.
    pub fn repeats(&self, registers: &Registers) -> Option<u64> {
        translate::is_repeated(&instruction(registers)).then(|| registers[Rcx])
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

    fn single(&mut self, registers: &mut Registers, mode: Mode) -> Option<Raw> {
        match self.cache.single(&self.regions, registers[Rip], mode) {
            Ok((host, mark)) => {
                let stop = self.cross(registers, Code { host, joinable: false }, 1);
                self.cache.release(mark);
                stop
            }
            Err(fault) => Some(Raw::Stop(Stop::Fault(fault))),
        }
    }

    /// Goes into the cache once, with `share` on each counter, and brings `registers` and the clock
    /// up to date.
    #[inline]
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
                    Target::Plain | Target::Tick => {
                        let ticks = exit.target == Target::Tick;
                        self.ticks += u64::from(ticks);
                        if code.joinable {
                            let entry = if ticks { Entry::Tick } else { Entry::Plain };
                            self.cache.join(&self.regions, exit, entry);
                        }
                        if !ticks {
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
            Exit::Fault => return Some(Raw::Stop(self.recover(registers).into())),
        }
        Some(Raw::Ticked)
    }

    /// The CPU doesn't go to what is no address, as from a smashed stack: the transfer faults.
    #[cold]
    fn undo_transfer(&mut self, registers: &mut Registers) -> Fault {
        let low_half = *self.cache.arena.half_slot(slots::TRANSFER);
        registers[Rip] = self.cache.locate(CACHE.start >> 32 << 32 | u64::from(low_half)).0;
        let change = translate::stack_change(&instruction(registers));
        registers[Rsp] = registers[Rsp].wrapping_add_signed(-change);
        Fault::general_protection()
    }

    /// Makes the fault by which the cache was left, and `registers`, those of the guest.
    #[cold]
    fn recover(&mut self, registers: &mut Registers) -> Fault {
        let (host, mut fault) = gate::fault(&mut self.cache.arena);
        let (rip, scratch) = self.cache.locate(host);
        registers[Rip] = rip;
        if let Some(scratch) = scratch {
            registers.values[usize::from(scratch)] = *self.cache.arena.slot(slots::SCRATCH);
        }
        if !matches!(fault.info.signal(), SIGSEGV | SIGBUS) {
            fault.info.set_address(rip);
        }
        fault
    }

    /// Does what a trap needs of the machine, and says why the world is needed, if it is.
    #[inline]
    fn settle(&mut self, registers: &mut Registers, stop: Raw) -> Option<Stop> {
        let (trap, length) = match stop {
            Raw::Stop(stop) => return Some(stop),
            Raw::Ticked => return None,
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
    Stop(Stop),
    Trap(Trap, u8),
}

/// The bytes at which a thread stands, padded with zeros.
fn instruction(registers: &Registers) -> [u8; MAX_INSTRUCTION] {
    let mut bytes = [0; MAX_INSTRUCTION];
    memory::read(registers[Rip], &mut bytes);
    bytes
}
