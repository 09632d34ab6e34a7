//! gdb numbers signals in its own way, whatever the system.

/// Its numbers for Linux's signals 1 to 33. It has none for SIGSTKFLT.
const NUMBERS: [u8; 33] = [
    1, 2, 3, 4, 5, 6, 10, 8, 9, 30, 11, 31, 13, 14, 15, UNKNOWN, 20, 19, 17, 18, 21, 22, 16, 24,
    25, 26, 27, 28, 23, 32, 12, 77, 45,
];
const UNKNOWN: u8 = 143;

pub fn to_gdb(signal: u64) -> u8 {
    match u8::try_from(signal) {
        Ok(signal @ 1..=33) => NUMBERS[usize::from(signal) - 1],
        Ok(signal @ 34..=63) => signal + 12,
        Ok(64) => 78,
        _ => UNKNOWN,
    }
}

/// The mask of the signal that gdb calls `number`, which is empty if Linux has none.
pub fn mask(number: u64) -> u64 {
    (1..=64).filter(|&signal| u64::from(to_gdb(signal)) == number).map(|it| 1 << (it - 1)).sum()
}
