//! The throwaway copy in which a debugger sets variables and calls functions.
//!
//! It lasts until the next move through history. A thread whose rip or rsp has been changed has
//! left history, so it runs in the copy, alone, and no system call of its reaches the kernel.

use super::{Console, Stop, Target, Why, registers};
use crate::Error;
use linux_raw_sys::errno::{ENOMEM, ENOSYS};
use linux_raw_sys::general::{
    self as nr, FUTEX_CMD_MASK, FUTEX_WAKE, MAP_ANONYMOUS, MAP_FIXED, SIGSYS,
};
use protocol::steer::{Alteration, Cause, Hooks, MAX_BYTES, State};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::SystemTime;
use timeline::Replayer;

/// Where a copy's new memory goes, if that is free: far from the kernel's choices and the engine's.
const FRESH_MEMORY: u64 = 0x6800_0000_0000;
const PAGE: u64 = 4096;

pub struct Throwaway {
    pub replayer: Replayer,
    /// The threads whose registers have been set.
    touched: BTreeSet<u32>,
    /// The system calls that the user has been told of.
    refused: BTreeSet<u64>,
}

impl Target<'_> {
    fn throwaway(&mut self) -> Result<&mut Throwaway, Error> {
        if self.copy.is_none() {
            let (touched, refused) = Default::default();
            self.copy = Some(Throwaway { replayer: self.history.copy()?, touched, refused });
        }
        Ok(self.copy.as_mut().expect("it has just been made"))
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        let replayer = &mut self.throwaway()?.replayer;
        for (part, offset) in bytes.chunks(MAX_BYTES).zip((0..).step_by(MAX_BYTES)) {
            if !replayer.alter(Alteration::Write(address.wrapping_add(offset), part.into()))? {
                return Err(Error::refused(format!("there is no memory at {address:#x}")));
            }
        }
        Ok(())
    }

    pub fn set_registers(&mut self, thread: u32, state: State) -> Result<(), Error> {
        if self.registers(thread)? != state {
            let copy = self.throwaway()?;
            copy.touched.insert(thread);
            copy.replayer.alter(Alteration::Registers(thread, state))?;
        }
        Ok(())
    }

    pub fn has_copy(&self) -> bool {
        self.copy.is_some()
    }

    pub(super) fn drop_copy(&mut self, console: &mut dyn Console) {
        if self.copy.take().is_some() && !std::mem::replace(&mut self.has_dropped_copy, true) {
            console
                .say("history goes on as recorded: what you set or call lasts until the next move");
        }
    }

    /// The thread that has left history, if one has.
    pub fn diverted_thread(&self) -> Result<Option<u32>, Error> {
        let Some(copy) = &self.copy else { return Ok(None) };
        let place = |replayer: &Replayer, thread: u32| {
            registers(replayer, thread).map(|it| [it.values[State::RIP], it.values[State::RSP]])
        };
        let current = copy.touched.get(&self.stop.thread);
        for &thread in current.into_iter().chain(&copy.touched) {
            if place(&copy.replayer, thread)? != place(self.history.here(), thread)? {
                return Ok(Some(thread));
            }
        }
        Ok(None)
    }

    /// Runs `thread` in the copy.
    pub(super) fn wander(
        &mut self,
        thread: u32,
        hooks: Hooks,
        console: &mut dyn Console,
    ) -> Result<Stop, Error> {
        let (is_stepping, pid) = (hooks.steps.is_some(), self.pid());
        let hooks = Rc::new(Hooks { steps: is_stepping.then_some(thread), ..hooks });
        // Back in history, the thread is to go on from the stop that it left.
        let left = self.stop;
        let copy = self.throwaway()?;
        let why = loop {
            match copy.replayer.wander(thread, &hooks)?.map(|hit| hit.cause) {
                Some(Cause::Entry(_)) if !copy.call(pid, thread, console)? => {
                    break Why::Hit(Cause::Signal([SIGSYS.into(), 0, 0, 0]));
                }
                Some(Cause::Entry(_)) if is_stepping => break Why::Hit(Cause::Step),
                Some(Cause::Entry(_)) | None if console.goes_on(None) => {}
                Some(Cause::Entry(_)) | None => break Why::Interrupted,
                Some(cause) => break Why::Hit(cause),
            }
        };
        self.stop = left;
        Ok(Stop { thread, why })
    }
}

impl Throwaway {
    /// Answers the system call at which `thread` stands. Returns false if it can't go on from that.
    fn call(&mut self, pid: u32, thread: u32, console: &mut dyn Console) -> Result<bool, Error> {
        let mut state = registers(&self.replayer, thread)?;
        let [number, _, third, _, _, _, second, first, _, _, fourth, ..] = state.values;
        let name = linux::calls::lookup(number).map_or("an unknown system call", |row| row.name);
        let is_wake = (second & 0xffff) as u32 & FUTEX_CMD_MASK.cast_unsigned() == FUTEX_WAKE;
        let result = match u32::try_from(number).unwrap_or(u32::MAX) {
            nr::__NR_write if matches!(first, 1 | 2) => self.print(second, third, console)?,
            nr::__NR_writev if matches!(first, 1 | 2) && third > 0 => {
                let part = |number: u64| {
                    let field =
                        |offset| self.replayer.word(second.wrapping_add(16 * number + offset));
                    field(0).zip(field(8))
                };
                let parts: Vec<_> = (0..third.min(nr::UIO_MAXIOV.into())).map_while(part).collect();
                parts
                    .into_iter()
                    .map(|(at, length)| self.print(at, length, console))
                    .sum::<Result<_, _>>()?
            }
            nr::__NR_mmap if fourth & u64::from(MAP_ANONYMOUS) != 0 => {
                let fixed = (fourth & u64::from(MAP_FIXED) != 0).then_some(first);
                self.map(fixed, second, third.to_le_bytes()[0])?.unwrap_or(failure(ENOMEM))
            }
            nr::__NR_mprotect => {
                let range = first
                    ..first.saturating_add(second).checked_next_multiple_of(PAGE).unwrap_or(first);
                let is_done =
                    self.replayer.alter(Alteration::Protect(range, third.to_le_bytes()[0]))?;
                if is_done { 0 } else { failure(ENOMEM) }
            }
            nr::__NR_clock_gettime => {
                let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
                let time =
                    [now.as_secs(), now.subsec_nanos().into()].map(u64::to_le_bytes).concat();
                self.replayer.alter(Alteration::Write(second, time)).map(|_| 0)?
            }
            nr::__NR_getpid => pid.into(),
            nr::__NR_gettid => thread.into(),
            // A break that doesn't move sends an allocator to `mmap`.
            nr::__NR_brk | nr::__NR_munmap | nr::__NR_madvise | nr::__NR_rt_sigprocmask => 0,
            nr::__NR_futex if is_wake => 0,
            nr::__NR_futex
            | nr::__NR_exit
            | nr::__NR_exit_group
            | nr::__NR_tgkill
            | nr::__NR_kill => {
                console.say(&format!(
                    "a throwaway copy has one thread and no kernel, so it can't go on past {name}; \
                     a move backwards, or `goto`, returns to history"
                ));
                return Ok(false);
            }
            // The C library asks this of a stream before it first prints, and does without.
            nr::__NR_fstat | nr::__NR_newfstatat if matches!(first, 1 | 2) => failure(ENOSYS),
            _ => {
                if self.refused.insert(number) {
                    console.say(&format!("in a throwaway copy, {name} fails with ENOSYS"));
                }
                failure(ENOSYS)
            }
        };
        state.values[0] = result;
        state.values[State::RIP] += 2;
        Ok(self.replayer.alter(Alteration::Registers(thread, state))?)
    }

    fn print(&self, address: u64, length: u64, console: &mut dyn Console) -> Result<u64, Error> {
        let bytes = self.replayer.read(address, length.min(1 << 20))?;
        console.print(&bytes);
        Ok(bytes.len() as u64)
    }

    fn map(
        &mut self,
        fixed: Option<u64>,
        length: u64,
        protection: u8,
    ) -> Result<Option<u64>, Error> {
        let Some(length) = length.checked_next_multiple_of(PAGE) else { return Ok(None) };
        let mut start = FRESH_MEMORY;
        for mapping in self.replayer.mappings()? {
            if mapping.range.end > start && mapping.range.start < start.saturating_add(length) {
                start = mapping.range.end;
            }
        }
        let start = fixed.unwrap_or(start);
        let is_done = self
            .replayer
            .alter(Alteration::Map(start..start.saturating_add(length), protection))?;
        Ok(is_done.then_some(start))
    }
}

fn failure(errno: u32) -> u64 {
    u64::from(errno).wrapping_neg()
}
