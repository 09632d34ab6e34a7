//! The words that translated code reads and writes for itself, and their addresses.
//!
//! They lie below 2 GB, so code anywhere reaches them with no register, and belong to whichever
//! thread is running. The range ends below AddressSanitizer's shadow.

/// The first address of the range.
pub const START: u32 = 0x7fe0_0000;
/// The first address after it.
pub const END: u32 = TABLE + TABLE_ENTRIES * 8;

/// The ticks left before the machine is called, in 32 bits. Never 0 while code runs.
pub const BUDGET: u32 = START + 0x840;
/// The guest's rcx, while a tick or an indirect transfer uses the register.
pub const RCX: u32 = BUDGET + 8;
/// The guest's r11 during an indirect transfer, or the register that reaches a far operand.
pub const SCRATCH: u32 = BUDGET + 16;
/// Which exit left the cache, in 32 bits.
pub const EXIT: u32 = BUDGET + 24;
/// The address of the machine's code that exits go to.
pub const LEAVE: u32 = BUDGET + 32;
/// From here to the table, the machine keeps words of its own.
pub const MACHINE: u32 = BUDGET + 64;

/// For each value of a target's low 16 bits, the first landing to try.
pub const TABLE: u32 = START + 0x1000;
/// How many addresses the table holds.
pub const TABLE_ENTRIES: u32 = 1 << 16;
