//! Upsets one real run, so that rare orders of events become common.
//!
//! Threads make way for one another after a few ticks, at any instruction. And now and then a
//! thread naps, there or around a system call, while all else goes on: other threads and processes
//! overtake it, signals land where it stands, and descriptors become ready together. A nap is as
//! likely in a thread's tenth chance as in its next hundred, since nothing is known of how long it
//! will live.

use super::calls::Call;
use super::host::kernel;
use super::space::{self, Turn};
use super::task::{self, Task};
use crate::process;
use alloc::vec;
use core::num::NonZeroU32;
use linux_raw_sys::general::{self as nr, __NR_nanosleep};
use machine::Register::Rax;
use machine::host::memory;
use machine::{Budget, Stop};
use schedule::{Rng, mix};

/// The binary logarithms of the longest stretch in ticks, and of the longest nap in microseconds.
const STRETCH_BITS: u32 = 16;
const NAP_BITS: u32 = 15;
/// The most instructions that a thread goes on for after the last tick of a stretch.
const MAX_STEPS: u32 = 24;
/// The first chances lead to a nap once in so many, the nth once in n/2 more, and none less often
/// than this.
const ODDS: core::ops::RangeInclusive<u64> = 3..=500;
/// Naps take at most this many nanoseconds more than all else does.
const ALLOWANCE: u64 = 200_000_000;

/// One thread's part.
pub struct Chaos {
    random: Rng,
    began: u64,
    napped: u64,
    chances: u64,
    /// Whether it has just begun, or made a call that others could notice.
    has_called: bool,
}

impl Chaos {
    /// For the calling thread.
    pub fn new() -> Self {
        let began = process::now();
        let random = Rng::with_seed(mix(began, task::tid().into()));
        Self { random, began, napped: 0, chances: 0, has_called: true }
    }

    /// A number whose logarithm is about as likely to be any up to `bits`.
    fn any_size(&mut self, bits: u32) -> u32 {
        let bits = self.random.u32(1..=bits);
        self.random.u32(1..1 << bits)
    }

    /// The nanoseconds of a nap, if one is due.
    fn nap(&mut self) -> Option<u64> {
        self.chances += 1;
        let odds = (ODDS.start() + self.chances / 2).min(*ODDS.end());
        let is_affordable = || 2 * self.napped < process::now() - self.began + 2 * ALLOWANCE;
        (self.random.u64(..odds) == 0 && is_affordable()).then_some(())?;
        let nap = 1000 * u64::from(self.any_size(NAP_BITS));
        self.napped += nap;
        Some(nap)
    }
}

/// Whether nobody else can tell when call `number` is made.
#[rustfmt::skip]
fn is_private(number: u64) -> bool {
    u32::try_from(number).is_ok_and(|number| matches!(number,
        nr::__NR_mmap | nr::__NR_mprotect | nr::__NR_munmap | nr::__NR_madvise | nr::__NR_brk | nr::__NR_fstat
        | nr::__NR_newfstatat | nr::__NR_pread64 | nr::__NR_arch_prctl | nr::__NR_set_tid_address | nr::__NR_set_robust_list
        | nr::__NR_rseq | nr::__NR_prlimit64 | nr::__NR_getrandom | nr::__NR_clock_gettime | nr::__NR_gettimeofday
    ))
}

fn perhaps_nap(task: &mut Task, turn: &mut Turn) -> bool {
    let Some(nap) = task.chaos.as_mut().and_then(Chaos::nap) else { return false };
    let time = [0, nap];
    space::log_standstill(task, turn);
    space::away(task, turn, || {
        kernel::interruptible(task.host, __NR_nanosleep, &[time.as_ptr() as u64, 0, 0, 0, 0, 0])
    });
    true
}

/// Runs `task` for a stretch.
#[cold]
pub fn run(task: &mut Task, turn: &mut Turn) -> Stop {
    let Some(chaos) = &mut task.chaos else { return Stop::Stepped };
    if core::mem::take(&mut chaos.has_called) {
        perhaps_nap(task, turn);
        return Stop::Stepped;
    }
    let (ticks, steps) = (chaos.any_size(STRETCH_BITS), chaos.random.u32(..MAX_STEPS));
    let budget = Budget::Exactly(NonZeroU32::new(ticks).unwrap_or(NonZeroU32::MIN));
    let mut stop = turn.machine.run(&mut task.registers, budget);
    for _ in 0..steps {
        if matches!(stop, Stop::Expired | Stop::Stepped) {
            stop = turn.machine.step(&mut task.registers);
        }
    }
    match stop {
        Stop::Syscall if !is_private(task.registers[Rax]) => {
            chaos.has_called = true;
            perhaps_nap(task, turn);
        }
        Stop::Expired | Stop::Stepped => {
            let makes_way = chaos.random.bool();
            if !perhaps_nap(task, turn) && makes_way && turn.is_wanted() {
                space::switch(task, turn);
            }
        }
        _ => {}
    }
    stop
}

/// Shuffles the `count` events that a wait on an epoll descriptor has just given.
pub fn shuffle_events(call: &mut Call, count: i64) {
    let (Some(chaos), Ok(count @ 2..)) = (&mut call.task.chaos, usize::try_from(count)) else {
        return;
    };
    let mut events = vec![[0; size_of::<nr::epoll_event>()]; count];
    if memory::read(call.args[1], events.as_flattened_mut()) == size_of_val(&events[..]) {
        chaos.random.shuffle(&mut events);
        call.turn.log.write(call.args[1], events.as_flattened());
    }
}
