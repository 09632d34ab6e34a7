//! The engine's executable: what a C library and Rust's runtime would otherwise provide.

#![no_std]
#![no_main]
#![allow(unsafe_code, reason = "this is the bottom of a program with no runtime")]

mod builtins;
mod heap;

use backspin_engine::Startup;
use core::arch::naked_asm;
use core::panic::PanicInfo;

const STACK_SIZE: usize = 256 << 10;

#[repr(align(16))]
struct Stack(#[expect(dead_code, reason = "only the CPU reads it")] [u8; STACK_SIZE]);

static mut STACK: Stack = Stack([0; STACK_SIZE]);

/// The kernel's stack will be the guest's, so not a byte of it is written.
#[unsafe(no_mangle)]
#[unsafe(naked)]
extern "C" fn _start() -> ! {
    naked_asm!("mov rdi, rsp", "lea rsp, [rip + {} + {}]", "call {}", sym STACK, const STACK_SIZE, sym start)
}

extern "C" fn start(stack: *const u64) -> ! {
    // SAFETY: it is the stack pointer that the kernel started us with.
    backspin_engine::main(&unsafe { Startup::read(stack) })
}

#[panic_handler]
fn panic(info: &PanicInfo) -> ! {
    backspin_engine::fail(format_args!("internal error in the engine, please report it: {info}"))
}

/// The precompiled `alloc` names these two, but nothing ever unwinds.
#[unsafe(no_mangle)]
extern "C" fn rust_eh_personality() {}

#[unsafe(no_mangle)]
extern "C" fn _Unwind_Resume() -> ! {
    backspin_engine::fail(format_args!("internal error in the engine: it tried to unwind"))
}
