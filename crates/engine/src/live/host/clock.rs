//! The kernel's vDSO, which tells the time with no system call.

use super::kernel;
use core::mem::transmute;
use linux_raw_sys::general::{
    __NR_clock_getres, __NR_clock_gettime, __NR_getcpu, __NR_gettimeofday, __NR_time,
    CLOCK_REALTIME,
};
use machine::host::memory::Guest;

type Function = extern "C" fn(u64, u64, u64) -> i64;

const FUNCTIONS: [(u32, &[u8]); 5] = [
    (__NR_clock_gettime, b"__vdso_clock_gettime"),
    (__NR_gettimeofday, b"__vdso_gettimeofday"),
    (__NR_time, b"__vdso_time"),
    (__NR_getcpu, b"__vdso_getcpu"),
    (__NR_clock_getres, b"__vdso_clock_getres"),
];

/// An argument of one of those calls.
pub enum Arg<'a> {
    Value(u64),
    /// Where it puts a result. None is longer.
    Out(&'a mut [u64; 2]),
}

/// For how many cycles a reading of the time serves, which is about 3 µs. Reading it stalls the
/// CPU, and its last digits would be much of a compressed log.
const FRESH: u64 = 8192;

pub struct Clock {
    functions: [Option<Function>; 5],
    /// The time stamp counter at the latest reading, and that reading.
    latest: (u64, u64),
}

impl Clock {
    /// `vdso` is where the kernel mapped it, if it did.
    pub fn new(vdso: Option<u64>) -> Self {
        let functions = FUNCTIONS.map(|(_, name)| {
            let address = linux::vdso::find(&Guest, vdso?, name)?;
            // SAFETY: the kernel exports a C function there, of at most three word arguments.
            Some(unsafe { transmute::<u64, Function>(address) })
        });
        Self { functions, latest: (0, 0) }
    }

    /// Makes one of the system calls that the vDSO has. Each pointer must be `Out` or null.
    #[inline]
    pub fn call(&self, number: u32, args: [Arg; 2]) -> i64 {
        let [first, second] = args.map(|arg| match arg {
            Arg::Value(value) => value,
            Arg::Out(out) => out.as_mut_ptr() as u64,
        });
        match FUNCTIONS
            .iter()
            .position(|function| function.0 == number)
            .and_then(|i| self.functions[i])
        {
            Some(function) if number == __NR_time => function(first, 0, 0),
            // The others return an `int`.
            Some(function) => function(first, second, 0) << 32 >> 32,
            None => kernel::call(number, &[first, second]),
        }
    }

    /// The CPU that the calling thread is on.
    pub fn cpu(&self) -> usize {
        let mut cpu = [0; 2];
        self.call(__NR_getcpu, [Arg::Out(&mut cpu), Arg::Value(0)]);
        machine::layout::index(cpu[0])
    }

    /// Nanoseconds since 1970.
    #[inline]
    pub fn now(&mut self) -> u64 {
        // SAFETY: it only reads the counter, as the vDSO does.
        let cycles = unsafe { core::arch::x86_64::_rdtsc() };
        if cycles.wrapping_sub(self.latest.0) >= FRESH {
            let mut time = [0; 2];
            self.call(__NR_clock_gettime, [Arg::Value(CLOCK_REALTIME.into()), Arg::Out(&mut time)]);
            self.latest = (cycles, time[0].wrapping_mul(1_000_000_000).wrapping_add(time[1]));
        }
        self.latest.1
    }
}
