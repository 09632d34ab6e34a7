//! The check that events carry is part of the stored format, so it may never change.

use backspin_machine::Registers;
use std::array::from_fn;

/// The value comes from the definition in `docs/format.md`, by way of the reference XXH3:
///
/// ```python
/// values = [0x0123456789abcdef * (i + 1) % 2**64 for i in range(20)]
/// xmm = [(0xf000000000000001 + i, 0xfedcba9876543210 * (i + 1) % 2**64) for i in range(16)]
/// words = values[:11] + [values[16]] + values[12:16] + [sum(half) % 2**64 for half in zip(*xmm)]
/// xxhash.xxh3_64_intdigest(struct.pack("<18Q", *words)) & 0xffffffff
/// ```
#[test]
fn the_check_is_the_one_that_the_format_defines() {
    let multiple = |word: u64, i: usize| word.wrapping_mul(i as u64 + 1);
    let registers = Registers {
        values: from_fn(|i| multiple(0x0123_4567_89ab_cdef, i)),
        xmm: from_fn(|i| [0xf000_0000_0000_0001 + i as u64, multiple(0xfedc_ba98_7654_3210, i)]),
    };
    assert_eq!(registers.check(), 0x5e92_3f53);
}
