//! Turns gdb's agent expressions into conditions that a replayer evaluates.
//!
//! What can't be turned is left to gdb, which evaluates each condition again anyway.

use super::registers;
use protocol::program::{Binary, Operation, Program};

/// The opcodes that a condition can use: each with its name, and the size of its operand.
#[rustfmt::skip]
const OPCODES: [(u8, &str, usize); 37] = [
    (0x02, "add", 0), (0x03, "sub", 0), (0x04, "mul", 0), (0x05, "div_signed", 0),
    (0x06, "div_unsigned", 0), (0x07, "rem_signed", 0), (0x08, "rem_unsigned", 0), (0x09, "lsh", 0),
    (0x0a, "rsh_signed", 0), (0x0b, "rsh_unsigned", 0), (0x0e, "log_not", 0), (0x0f, "bit_and", 0),
    (0x10, "bit_or", 0), (0x11, "bit_xor", 0), (0x12, "bit_not", 0), (0x13, "equal", 0),
    (0x14, "less_signed", 0), (0x15, "less_unsigned", 0), (0x16, "ext", 1), (0x17, "ref8", 0),
    (0x18, "ref16", 0), (0x19, "ref32", 0), (0x1a, "ref64", 0), (0x20, "if_goto", 2),
    (0x21, "goto", 2), (0x22, "const8", 1), (0x23, "const16", 2), (0x24, "const32", 4),
    (0x25, "const64", 8), (0x26, "reg", 2), (0x27, "end", 0), (0x28, "dup", 0), (0x29, "pop", 0),
    (0x2a, "zero_ext", 1), (0x2b, "swap", 0), (0x32, "pick", 1), (0x33, "rot", 0),
];

/// An instruction: where it is, its name, and its operand.
type Instruction<'a> = (u64, &'a str, u64);

/// From the bytes that come with a breakpoint.
pub fn from_bytes(bytes: &[u8]) -> Option<Program> {
    let (mut instructions, mut rest) = (Vec::new(), bytes);
    while let Some(opcode) = rest.split_off_first() {
        let offset = (bytes.len() - rest.len() - 1) as u64;
        let &(_, name, size) = OPCODES.iter().find(|it| it.0 == *opcode)?;
        let operand =
            rest.split_off(..size)?.iter().fold(0, |sum, &byte| sum << 8 | u64::from(byte));
        instructions.push((offset, name, operand));
    }
    convert(&instructions)
}

/// From what `maint agent-eval` prints.
pub fn from_listing(listing: &str) -> Option<Program> {
    let instruction = |line: &str| {
        let mut words = line.split_whitespace();
        let (offset, name) = (words.next()?.parse().ok()?, words.next()?);
        let &(_, name, size) = OPCODES.iter().find(|it| it.1 == name)?;
        let operand: i64 = words.next().map_or(Some(0), |word| word.parse().ok())?;
        let mask = u64::MAX.checked_shr(64 - 8 * u32::try_from(size).ok()?).unwrap_or(0);
        Some((offset, name, operand.cast_unsigned() & mask))
    };
    let lines = listing
        .lines()
        .filter(|line| line.trim_start().starts_with(|it: char| it.is_ascii_digit()));
    convert(&lines.map(instruction).collect::<Option<Vec<_>>>()?)
}

fn convert(instructions: &[Instruction]) -> Option<Program> {
    use Binary as B;
    use Operation as O;
    let operation = |(index, &(_, name, operand)): (usize, &Instruction)| {
        let byte = u8::try_from(operand).ok();
        let skip = |to: usize| u16::try_from(to.checked_sub(index + 1)?).ok();
        let jump = || skip(instructions.iter().position(|it| it.0 == operand)?);
        Some(match name {
            "add" => O::Binary(B::Add),
            "sub" => O::Binary(B::Subtract),
            "mul" => O::Binary(B::Multiply),
            "div_signed" => O::Binary(B::DivideSigned),
            "div_unsigned" => O::Binary(B::Divide),
            "rem_signed" => O::Binary(B::RemainderSigned),
            "rem_unsigned" => O::Binary(B::Remainder),
            "lsh" => O::Binary(B::ShiftLeft),
            "rsh_signed" => O::Binary(B::ShiftRightSigned),
            "rsh_unsigned" => O::Binary(B::ShiftRight),
            "bit_and" => O::Binary(B::And),
            "bit_or" => O::Binary(B::Or),
            "bit_xor" => O::Binary(B::Xor),
            "equal" => O::Binary(B::Equal),
            "less_signed" => O::Binary(B::LessSigned),
            "less_unsigned" => O::Binary(B::Less),
            "log_not" => O::IsZero,
            "bit_not" => O::Invert,
            "ext" => O::SignExtend(byte?),
            "zero_ext" => O::ZeroExtend(byte?),
            "ref8" => O::Load(1),
            "ref16" => O::Load(2),
            "ref32" => O::Load(4),
            "ref64" => O::Load(8),
            "if_goto" => O::SkipIf(jump()?),
            "goto" => O::Skip(jump()?),
            "end" => O::Skip(skip(instructions.len())?),
            "const8" | "const16" | "const32" | "const64" => O::Constant(operand),
            "reg" => O::Register(registers::value_index(operand)?.try_into().ok()?),
            "dup" => O::Pick(0),
            "pick" => O::Pick(byte?),
            "pop" => O::Pop,
            "swap" => O::Bury(1),
            "rot" => O::Bury(2),
            _ => return None,
        })
    };
    instructions.iter().enumerate().map(operation).collect::<Option<_>>().map(Program)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holds(digits: &str, rbx: u64) -> Option<bool> {
        let mut registers = [0; 20];
        registers[3] = rbx;
        let load = |address: u64, size: u8| (address == 0x10 && size == 4).then_some(0xffff_fffe);
        from_bytes(&hex::decode(digits).unwrap())?.holds(&registers, load)
    }

    #[test]
    fn registers_memory_signs_and_jumps_are_evaluated() {
        // *(int *)$rbx < 0
        assert_eq!(holds("26000119162022001427", 0x10), Some(true));
        assert_eq!(holds("26000119162022001427", 0x11), None);
        // $rbx ? 0 : 7
        assert_eq!(holds("260001200009220727220027", 0), Some(true));
        assert_eq!(holds("260001200009220727220027", 1), Some(false));
        // 1 2 3 rot leaves 3 1 2, and 1 - 2 + 3 == 2.
        assert_eq!(holds("22012202220333030222021327", 0), Some(true));
    }

    #[test]
    fn what_could_loop_or_fail_is_left_to_gdb() {
        for digits in ["210000", "2201220005", "02", "2600282700", "ff", "25"] {
            assert_eq!(holds(digits, 0), None, "{digits}");
        }
    }

    #[test]
    fn a_listing_gives_the_same_as_its_bytes() {
        let listing =
            "Scope: 0x1\nReg mask: 02\n  0  reg 1\n  3  const8 -1\n  5  equal\n  6  end\n";
        assert_eq!(from_listing(listing), from_bytes(&hex::decode("26000122ff1327").unwrap()));
        assert!(from_listing(listing).is_some());
    }
}
