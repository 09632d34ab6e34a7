//! The vDSO: one to give a program, and a way to find functions in the kernel's.
//!
//! The kernel's vDSO reads memory that the kernel keeps changing. Ours makes a system call for
//! everything, so each answer passes through whoever handles those.

mod image;
mod lookup;

pub use image::image;
pub use lookup::find;

const SYMBOL_SIZE: usize = 24;
const DYNAMIC_ENTRY_SIZE: usize = 16;

/// The hash of the System V ABI, for symbols and versions.
fn elf_hash(name: &[u8]) -> u32 {
    name.iter().fold(0, |hash: u32, &byte| {
        let hash = (hash << 4).wrapping_add(byte.into());
        (hash ^ (hash >> 24 & 0xf0)) & 0x0fff_ffff
    })
}

#[cfg(test)]
mod tests;
