//! Hosts one guest address space: the machine, and one of two worlds around it.
//!
//! The live world asks the kernel and logs what it says. The replayed world reads the log. Neither
//! knows the files of a recording: entries go to and come from another process.

#![no_std]
#![allow(non_upper_case_globals, reason = "calls go by the kernel's names, as in `__NR_read`")]

extern crate alloc;

mod live;
mod process;
mod replay;
mod sent;
mod startup;

pub use process::fail;
pub use startup::Startup;

/// Becomes whichever engine `startup` asks for.
pub fn main(startup: &Startup) -> ! {
    if let Some(base) = startup.inherited_slots() {
        live::main(startup, base)
    } else if startup.arguments().nth(1) == Some(protocol::replay::ARGUMENT.as_bytes()) {
        replay::main(startup)
    } else {
        fail(format_args!("this is backspin's engine, which only backspin can start"))
    }
}
