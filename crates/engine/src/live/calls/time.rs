//! The calls that the kernel's vDSO answers without entering the kernel.

use super::Call;
use crate::live::host::clock::Arg;

/// `sizes` are those of the results that the first two arguments point to; 0 for a plain value.
#[inline]
pub fn read(call: &mut Call, sizes: [usize; 2]) -> Option<()> {
    let mut results = [[0; 2]; 2];
    let [first, second] = &mut results;
    let arg = |i: usize, out| {
        if sizes[i] > 0 && call.args[i] != 0 { Arg::Out(out) } else { Arg::Value(call.args[i]) }
    };
    if call.number == linux_raw_sys::general::__NR_clock_gettime && call.args[1] == 0 {
        return super::plain::make(call).map(drop);
    }
    let result = call.turn.log.clock.call(call.number, [arg(0, first), arg(1, second)]);
    let results = results.map(|words| words.map(u64::to_le_bytes));
    let output = |i: usize| {
        (
            if sizes[i] > 0 && result >= 0 { call.args[i] } else { 0 },
            &results[i].as_flattened()[..sizes[i]],
        )
    };
    let outputs = [output(0), output(1)];
    call.answer(result, &outputs)
}
