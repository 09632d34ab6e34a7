//! The registers, in the order and the form in which the debugger has them.

use protocol::steer::State;
use std::fmt::Write;
use std::sync::LazyLock;

/// The numbers of rbp, rsp and rip, which go with each stop.
pub const EXPEDITED: [u64; 3] = [6, 7, 16];

/// Offsets in an XSAVE image.
const STATUS: usize = 2;
const TAGS: usize = 4;
const STACK: usize = 32;
const XMM: usize = 160;
const IN_USE: usize = 512;
const YMM: usize = 576;

#[derive(Clone, Copy)]
enum Source {
    /// One of [`State::values`].
    Value(usize),
    /// So many bytes from this offset of the XSAVE image.
    Image(usize, usize),
    Constant(u64),
    /// The x87 tags, of which the image has only a summary.
    Tags,
}

struct Register {
    feature: &'static str,
    name: String,
    size: usize,
    kind: &'static str,
    source: Source,
}

const TYPES: [(&str, &str); 2] = [
    (
        "core",
        r#"<flags id="i386_eflags" size="4"><field name="CF" start="0" end="0"/>
<field name="PF" start="2" end="2"/><field name="AF" start="4" end="4"/>
<field name="ZF" start="6" end="6"/><field name="SF" start="7" end="7"/>
<field name="TF" start="8" end="8"/><field name="IF" start="9" end="9"/>
<field name="DF" start="10" end="10"/><field name="OF" start="11" end="11"/>
<field name="AC" start="18" end="18"/><field name="ID" start="21" end="21"/></flags>"#,
    ),
    (
        "sse",
        r#"<vector id="v4f" type="ieee_single" count="4"/><vector id="v2d" type="ieee_double" count="2"/>
<vector id="v16i8" type="int8" count="16"/><vector id="v8i16" type="int16" count="8"/>
<vector id="v4i32" type="int32" count="4"/><vector id="v2i64" type="int64" count="2"/>
<union id="vec128"><field name="v4_float" type="v4f"/><field name="v2_double" type="v2d"/>
<field name="v16_int8" type="v16i8"/><field name="v8_int16" type="v8i16"/>
<field name="v4_int32" type="v4i32"/><field name="v2_int64" type="v2i64"/>
<field name="uint128" type="uint128"/></union>"#,
    ),
];

static REGISTERS: LazyLock<Vec<Register>> = LazyLock::new(|| {
    use Source::{Constant, Image, Tags, Value};
    let mut all = Vec::new();
    let mut add = |feature, name: &str, size, kind, source| {
        all.push(Register { feature, name: name.into(), size, kind, source });
    };
    for (name, index) in [("rax", 0), ("rbx", 3), ("rcx", 1), ("rdx", 2), ("rsi", 6), ("rdi", 7)] {
        add("core", name, 8, "int64", Value(index));
    }
    add("core", "rbp", 8, "data_ptr", Value(5));
    add("core", "rsp", 8, "data_ptr", Value(State::RSP));
    (8..16).for_each(|index| add("core", &format!("r{index}"), 8, "int64", Value(index)));
    add("core", "rip", 8, "code_ptr", Value(State::RIP));
    add("core", "eflags", 4, "i386_eflags", Value(State::FLAGS));
    for (name, value) in [("cs", 0x33), ("ss", 0x2b), ("ds", 0), ("es", 0), ("fs", 0), ("gs", 0)] {
        add("core", name, 4, "int32", Constant(value));
    }
    (0..8).for_each(|i| add("core", &format!("st{i}"), 10, "i387_ext", Image(STACK + 16 * i, 10)));
    for (name, source) in [("fctrl", Image(0, 2)), ("fstat", Image(STATUS, 2)), ("ftag", Tags)] {
        add("core", name, 4, "int", source);
    }
    for name in ["fiseg", "fioff", "foseg", "fooff", "fop"] {
        add("core", name, 4, "int", Constant(0));
    }
    (0..16).for_each(|i| add("sse", &format!("xmm{i}"), 16, "vec128", Image(XMM + 16 * i, 16)));
    add("sse", "mxcsr", 4, "int", Image(24, 4));
    add("linux", "orig_rax", 8, "int", Constant(u64::MAX));
    add("segments", "fs_base", 8, "int", Value(State::FS_BASE));
    add("segments", "gs_base", 8, "int", Value(State::FS_BASE + 1));
    (0..16).for_each(|i| add("avx", &format!("ymm{i}h"), 16, "uint128", Image(YMM + 16 * i, 16)));
    all
});

/// The target description.
pub fn description() -> String {
    let mut xml = String::from(
        "<?xml version=\"1.0\"?>\n<target version=\"1.0\">\n\
         <architecture>i386:x86-64</architecture><osabi>GNU/Linux</osabi>\n",
    );
    for registers in REGISTERS.chunk_by(|a, b| a.feature == b.feature) {
        let feature = registers[0].feature;
        let types = TYPES.iter().find(|it| it.0 == feature).map_or("", |it| it.1);
        let _ = writeln!(xml, "<feature name=\"org.gnu.gdb.i386.{feature}\">{types}");
        for Register { name, size, kind, .. } in registers {
            let group = match name.as_str() {
                "mxcsr" => " group=\"vector\"",
                _ if feature == "core" && *kind == "int" => " group=\"float\"",
                _ => "",
            };
            let _ = writeln!(
                xml,
                "<reg name=\"{name}\" bitsize=\"{}\" type=\"{kind}\"{group}/>",
                8 * size
            );
        }
        xml += "</feature>\n";
    }
    xml + "</target>\n"
}

/// Which of [`State::values`] the debugger's register `number` is.
pub fn value_index(number: u64) -> Option<usize> {
    match REGISTERS.get(usize::try_from(number).ok()?)?.source {
        Source::Value(index) => Some(index),
        _ => None,
    }
}

fn bytes(register: &Register, state: &State) -> Vec<u8> {
    let mut bytes: Vec<u8> = match register.source {
        Source::Value(index) => state.values[index].to_le_bytes().into(),
        Source::Image(at, length) => state.vectors.get(at..at + length).unwrap_or_default().into(),
        Source::Constant(value) => value.to_le_bytes().into(),
        Source::Tags => tags(&state.vectors).to_le_bytes().into(),
    };
    bytes.resize(register.size, 0);
    bytes
}

/// Two bits for each x87 register: 0 if it is valid, 1 if zero, 2 if special and 3 if empty.
fn tags(image: &[u8]) -> u16 {
    let top = usize::from(image[STATUS + 1] >> 3 & 7);
    let tag = |physical: usize| {
        let value = &image[STACK + 16 * ((physical + 8 - top) % 8)..][..10];
        match u16::from_le_bytes([value[8], value[9]]) & 0x7fff {
            _ if image[TAGS] >> physical & 1 == 0 => 3,
            0 if value[..8] == [0; 8] => 1,
            1..0x7fff if value[7] >= 0x80 => 0,
            _ => 2,
        }
    };
    (0..8).map(|physical| tag(physical) << (2 * physical)).sum()
}

/// A debugger that has no description assumes all but those of AVX.
pub fn all(state: &State, is_described: bool) -> Vec<u8> {
    REGISTERS
        .iter()
        .filter(|register| is_described || register.feature != "avx")
        .flat_map(|register| bytes(register, state))
        .collect()
}

pub fn one(state: &State, number: u64) -> Option<Vec<u8>> {
    Some(bytes(REGISTERS.get(usize::try_from(number).ok()?)?, state))
}

/// Sets registers from `first` on. `None` unless `values` are those of whole ones.
pub fn set(state: &mut State, first: u64, mut values: &[u8]) -> Option<()> {
    let mut registers = REGISTERS.get(usize::try_from(first).ok()?..)?.iter();
    while !values.is_empty() {
        let register = registers.next()?;
        let value = values.split_off(..register.size)?;
        let word = value.iter().take(8).rfold(0, |word, &byte| word << 8 | u64::from(byte));
        match register.source {
            _ if value == bytes(register, state) => {}
            Source::Value(index) => state.values[index] = word,
            Source::Image(at, length) => {
                state.vectors.get_mut(at..at + length)?.copy_from_slice(&value[..length]);
                state.vectors[IN_USE] |= if at >= YMM { 4 } else { 3 };
            }
            Source::Constant(_) => {}
            Source::Tags => {
                state.vectors[TAGS] = (0..8).map(|i| u8::from(word >> (2 * i) & 3 != 3) << i).sum();
            }
        }
    }
    Some(())
}
