//! Hosts one guest address space: the machine, and one of two worlds around it.
//!
//! The live world asks the kernel and logs what it says. The replayed world reads the log. Neither
//! knows the files of a recording: entries go to and come from another process.

#![no_std]
#![allow(non_upper_case_globals, reason = "calls go by the kernel's names, as in `__NR_read`")]

extern crate alloc;

mod contents;
mod live;
mod pages;
mod process;
mod replay;
mod sent;
mod startup;

pub use startup::Startup;

use replay::Manner;

/// Becomes whichever engine `startup` asks for.
pub fn main(startup: &Startup) -> ! {
    let is_asked = |argument: &str| startup.arguments().nth(1) == Some(argument.as_bytes());
    process::begin_usage();
    if let Some(base) = startup.inherited_slots() {
        live::main(startup, base)
    } else if is_asked(protocol::replay::ARGUMENT) {
        replay::main(startup, Manner::Plain)
    } else if is_asked(protocol::replay::COMPARING) {
        replay::main(startup, Manner::Comparing)
    } else if is_asked(protocol::steer::ARGUMENT) {
        replay::main(startup, Manner::Steered)
    } else if is_asked(protocol::replay::PROBE) {
        replay::describe_host()
    } else {
        fail(format_args!("this is backspin's engine, which only backspin can start"))
    }
}

/// Says why to whoever listens, and ends the process as a failure of backspin's.
pub fn fail(message: core::fmt::Arguments) -> ! {
    replay::fail_if_replaying(message);
    process::fail(message)
}
