//! Whatever a program passes, a plan keeps its promises. No call here reaches the kernel.

use backspin_linux::Peek;
use backspin_linux::calls::{Arg, Call, Plan, Pointer, SUBJECTS, describe};

const ROUNDS: u64 = 1000;

/// SplitMix64.
fn mix(seed: u64) -> u64 {
    let x = seed.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

/// Mostly small counts and likely addresses, so that nested structures get followed.
fn word(seed: u64) -> u64 {
    let random = mix(seed);
    let near = (random >> 8) % 5;
    match random % 16 {
        0..=6 => near,
        7..=9 => (random >> 20) & !7,
        10 => 1022 + near,
        11 => (1 << 31) - 2 + near,
        12 => (1 << 63) - 2 + near,
        13 => u64::MAX - near,
        14 => random << 32 | near,
        _ => random,
    }
}

/// Memory that is a function of its address, with one page in sixteen missing.
struct Noise(u64);

impl Peek for Noise {
    fn peek(&self, address: u64, into: &mut [u8]) -> bool {
        into.iter_mut().zip(0..).all(|(byte, offset)| {
            let Some(address) = address.checked_add(offset) else { return false };
            *byte = word(self.0 ^ (address / 8)).to_le_bytes()[(address % 8) as usize];
            !mix(self.0 ^ (address / 4096)).is_multiple_of(16)
        })
    }
}

/// Random numbers would hardly ever name a command.
fn choose_commands(row: &Call, first: usize, args: &mut [u64; 6], seed: u64) {
    let decided = row.args.iter().take_while(|arg| !matches!(arg, Arg::Varies)).count();
    for (index, arg) in row.args.iter().enumerate() {
        if let Arg::Command(commands) = arg {
            let command = &commands.rows[usize::try_from(seed).unwrap() % commands.rows.len()];
            args[first + index] = command.number.into();
            choose_commands(command, first + decided, args, mix(seed));
        }
    }
}

fn check(plan: &Plan, args: &[u64; 6], memory: &Noise, result: i64) {
    let mut pointers = vec![Vec::new(); plan.buffers.len()];
    for (index, buffer) in plan.buffers.iter().enumerate() {
        assert!(buffer.address != 0 && (1..=1 << 31).contains(&buffer.capacity));
        assert!(buffer.address.checked_add(buffer.capacity).is_some());
        match buffer.pointer {
            Pointer::Arg(arg) => assert_eq!(args[arg], buffer.address),
            Pointer::Inside { buffer: parent, offset } => {
                pointers[parent].push(offset as u64);
                assert!(parent < index);
                let parent = &plan.buffers[parent];
                assert!(parent.read_first && offset as u64 + 8 <= parent.capacity);
                let mut stored = [0; 8];
                assert!(memory.peek(parent.address + offset as u64, &mut stored));
                assert_eq!(u64::from_le_bytes(stored), buffer.address);
            }
        }
    }
    let after = |index: usize, offset: usize| {
        assert!(offset as u64 + 4 <= plan.buffers[index].capacity);
        u32::try_from(word(memory.0 ^ offset as u64) & 0xffff_ffff).unwrap()
    };
    plan.written(result, after, |index, offset, length| {
        assert!(length > 0 && offset + length <= plan.buffers[index].capacity);
        assert!(pointers[index].iter().all(|&at| at + 8 <= offset || offset + length <= at));
    });
}

#[test]
fn junk_arguments_give_well_formed_plans_and_printable_lines() {
    let mut plan = Plan::default();
    let mut nested = 0;
    for call in SUBJECTS.iter().flat_map(|subject| subject.calls) {
        let has_commands = call.args.iter().any(|arg| matches!(arg, Arg::Command(_)));
        for round in 0..if has_commands { ROUNDS * 10 } else { ROUNDS } {
            let seed = mix(u64::from(call.number) << 32 | round);
            let mut args = std::array::from_fn(|index| word(seed ^ index as u64));
            if round % 8 != 0 {
                choose_commands(call, 0, &mut args, seed);
            }
            let result = word(!seed).cast_signed();
            let text = seed.to_le_bytes();
            let texts = [((round % 8) as usize, &text[..])];
            let line = describe(call.number.into(), &args, &texts, Some(result));
            assert!(line.bytes().all(|byte| (b' '..=b'~').contains(&byte)), "{line:?}");

            let memory = Noise(seed);
            if plan.prepare(call, &args, &memory).is_ok() {
                for result in [result, 0, -4, -14, i64::MAX, i64::MIN] {
                    check(&plan, &args, &memory, result);
                }
                let inside = |pointer| matches!(pointer, Pointer::Inside { .. });
                nested += usize::from(plan.buffers.iter().any(|buffer| inside(buffer.pointer)));
            }
        }
    }
    assert!(nested > 500, "only {nested} plans followed a pointer");
}
