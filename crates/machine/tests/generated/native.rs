//! Runs a loaded program on the CPU itself, with none of the machine's code.
//!
//! A signal handler is the way both in and out: it swaps the test's context for the program's, and
//! back again at the program's first fault.

#![allow(unsafe_code, reason = "the reference is generated code, run in this process")]

use backspin_machine::Register::{Flags, Rip};
use backspin_machine::host::signals;
use backspin_machine::{Fault, Registers};
use libc::*;
use linux::signal::{Info, Trap};
use std::cell::RefCell;
use std::{mem, ptr};

const TRAP_FLAG: u64 = 0x100;

/// Where a context has each of [`Registers::values`], up to the flags.
#[rustfmt::skip]
const ORDER: [c_int; 18] = [
    REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI, REG_R8, REG_R9,
    REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP, REG_EFL,
];

#[derive(Default)]
struct Run {
    /// The test's registers, while the program runs.
    host: Option<Registers>,
    /// The program's at its start, after each step, and at its fault.
    states: Vec<Registers>,
    fault: Option<Fault>,
}

thread_local! {
    static RUN: RefCell<Run> = RefCell::default();
}

/// Gives this thread a signal stack, and keeps it on one CPU: the cores of a hybrid processor may
/// differ in the flags that an instruction leaves undefined.
pub fn prepare_thread() {
    let stack = vec![0u8; 256 << 10].leak().as_mut_ptr_range();
    // SAFETY: the memory is leaked, so nothing else uses it.
    unsafe { signals::set_stack(stack.start as u64..stack.end as u64) };
    // SAFETY: zeros are an empty set, and the kernel reads no more than its size.
    let pinned = unsafe {
        let mut cpus = mem::zeroed();
        CPU_SET(sched_getcpu().try_into().unwrap(), &mut cpus);
        sched_setaffinity(0, size_of::<cpu_set_t>(), &cpus)
    };
    assert_eq!(pinned, 0);
}

/// Runs from `start` to the first fault, and returns what its handler sees.
pub fn run(start: &Registers) -> (Registers, Fault) {
    let mut run = enter(start.clone());
    (run.states.pop().unwrap(), run.fault.unwrap())
}

/// The registers at `start` and after each instruction, up to the first fault.
pub fn steps(start: &Registers) -> Vec<Registers> {
    let mut start = start.clone();
    start[Flags] |= TRAP_FLAG;
    enter(start).states
}

fn enter(start: Registers) -> Run {
    for signal in [SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP] {
        // SAFETY: zeros are a valid action, and the handler has the signature for `SA_SIGINFO`.
        let result = unsafe {
            let mut action: sigaction = mem::zeroed();
            action.sa_sigaction = handler as *const () as usize;
            action.sa_flags = SA_SIGINFO | SA_ONSTACK;
            sigaction(signal, &action, ptr::null_mut())
        };
        assert_eq!(result, 0);
    }
    RUN.set(Run { states: vec![start], ..Run::default() });
    // SAFETY: the program writes only its own mappings. The handler comes back after the `ud2`
    // with the general registers and the flags restored, and the rest are declared clobbered.
    unsafe { std::arch::asm!("ud2", clobber_abi("C")) };
    RUN.take()
}

/// It may allocate, since it interrupts only the `ud2` above and the program.
extern "C" fn handler(_: c_int, info: &[u8; 128], context: &mut ucontext_t) {
    const UD2_LENGTH: u64 = 2;
    let (info, context) = (Info(*info), &mut context.uc_mcontext);
    // SAFETY: the kernel points it into the signal frame, apart from the context.
    let vectors = unsafe { &mut (*context.fpregs)._xmm };
    let word = |register: c_int| context.gregs[register as usize].cast_unsigned();
    let trap = Trap { number: word(REG_TRAPNO), error: word(REG_ERR), cr2: word(REG_CR2) };
    let mut now = Registers::default();
    now.values[..ORDER.len()].copy_from_slice(&ORDER.map(word));
    now.xmm = vectors.map(|xmm| {
        let [a, b, c, d] = xmm.element.map(u64::from);
        [a | b << 32, c | d << 32]
    });

    let next = RUN.with_borrow_mut(|run| {
        if run.host.is_none() {
            now[Rip] += UD2_LENGTH;
            run.host = Some(now);
            return Some(run.states[0].clone());
        }
        run.states.push(now);
        if (info.signal().cast_signed(), info.code()) == (SIGTRAP, TRAP_TRACE) {
            return None;
        }
        run.fault = Some(Fault { info, trap });
        run.host.take()
    });

    let Some(next) = next else { return };
    for (register, value) in ORDER.into_iter().zip(next.values) {
        context.gregs[register as usize] = value.cast_signed();
    }
    for (xmm, [low, high]) in vectors.iter_mut().zip(next.xmm) {
        xmm.element = [low, low >> 32, high, high >> 32].map(|part| (part & 0xffff_ffff) as u32);
    }
}
