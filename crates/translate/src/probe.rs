//! The one instrumentation hook: leave the cache before chosen instructions, or before any that may
//! touch chosen memory.
//!
//! An operand at a fixed address is decided here, and costs nothing. Any other is looked up as the
//! code runs, in two *filters*: tables of a byte for each value of 16 bits of its address. The
//! first knows the 64 KB that it lies in, and the second its very byte, so a hot neighbour of a
//! watched word stays in the cache. A filter may pass what is 4 GB from a watched address, so the
//! machine's caller looks again, with [`accesses`].

use crate::block::Target;
use crate::emit::{Emitter, RCX};
use crate::operand::number;
use crate::{slots, trace};
use alloc::collections::BTreeSet;
use alloc::vec::Vec;
use core::ops::Range;
use iced_x86::{
    Decoder, DecoderOptions, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind,
    Register, UsedMemory,
};

/// The largest operand that a filter is kept for.
const LARGEST: u64 = 64;
/// How much an instruction such as `xsave` touches, whose size depends on the CPU.
const SAVED_STATE: u64 = 832;
const DIRECTION_FLAG: u64 = 1 << 10;

/// Where translated code is to stop.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Probes {
    /// Before these instructions.
    pub instructions: BTreeSet<u64>,
    /// Before any that may write here.
    pub writes: Vec<Range<u64>>,
    /// Before any that may read or write here.
    pub reads: Vec<Range<u64>>,
    /// Before every atomic instruction, and whatever else the [`crate::Gates`] say. Then no memory
    /// is watched.
    pub traces: bool,
    /// Before every `call` and `ret`, while the gate of returns is open.
    pub transfers: bool,
    /// Whether the watched memory changes often, so that no operand is decided here.
    pub watches_move: bool,
}

impl Probes {
    /// Whether there are any.
    pub fn any(&self) -> bool {
        self.traces || self.transfers || self.watches() || !self.instructions.is_empty()
    }

    /// Whether any memory is watched.
    pub fn watches(&self) -> bool {
        self.watches_move || !self.writes.is_empty() || !self.reads.is_empty()
    }

    /// The ranges that matter to an access.
    fn ranges(&self, writes: bool) -> impl Iterator<Item = &Range<u64>> {
        self.reads.iter().chain(self.writes.iter().filter(move |_| writes))
    }

    /// Shows `mark` the offset from [`slots::FILTERS`] of each byte that must not be 0.
    pub fn filters(&self, mut mark: impl FnMut(usize)) {
        const ENTRIES: usize = slots::FILTER_SIZE as usize;
        let low = |value: u64| (value & 0xffff) as u16;
        for writes in [false, true] {
            for range in self.ranges(writes).filter(|range| !range.is_empty()) {
                let chunks = range.start.saturating_sub(LARGEST) >> 16..=(range.end - 1) >> 16;
                chunks.take(ENTRIES).for_each(|chunk| mark(low(chunk).swap_bytes().into()));
                for size in (0..=LARGEST.ilog2()).map(|bits| 1 << bits) {
                    let table = (fine_filter(size, writes) - slots::FILTERS) as usize;
                    let starts = range.start.saturating_sub(size - 1)..range.end;
                    starts.take(ENTRIES).for_each(|start| mark(table + usize::from(low(start))));
                }
            }
        }
    }
}

/// The second filter for an access. The first is at [`slots::FILTERS`].
fn fine_filter(size: u64, writes: bool) -> u32 {
    let class = 2 * size.next_power_of_two().ilog2() + u32::from(writes);
    slots::FILTERS + (1 + class) * slots::FILTER_SIZE
}

/// Memory that an instruction touches, or may.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Touch {
    /// Where.
    pub range: Range<u64>,
    /// Whether it reads.
    pub reads: bool,
    /// Whether it writes.
    pub writes: bool,
}

/// Whether it is read, and whether it is written.
pub(crate) fn directions(used: &UsedMemory) -> (bool, bool) {
    match used.access() {
        OpAccess::Read | OpAccess::CondRead => (true, false),
        OpAccess::Write | OpAccess::CondWrite => (false, true),
        OpAccess::ReadWrite | OpAccess::ReadCondWrite => (true, true),
        _ => (false, false),
    }
}

/// Whether a bit's number in a register moves the operand.
pub(crate) fn strays(instruction: &Instruction) -> bool {
    matches!(instruction.mnemonic(), Mnemonic::Bt | Mnemonic::Btc | Mnemonic::Btr | Mnemonic::Bts)
        && instruction.op1_kind() == OpKind::Register
}

/// Shows `visit` what the instruction that `bytes` begin with touches. `registers` are the general
/// ones in hardware order, then rip, the flags, and the bases of FS and GS. A repeated instruction
/// is taken to use up its count. A scatter may write anywhere, and what a gather reads is left out.
pub fn accesses(bytes: &[u8], registers: &[u64; 20], mut visit: impl FnMut(Touch)) {
    let [.., rip, flags, fs, gs] = *registers;
    let instruction = Decoder::with_ip(64, bytes, rip, DecoderOptions::NONE).decode();
    let value = |register: Register| match register {
        Register::FS => fs,
        Register::GS => gs,
        _ if register.is_gpr() => {
            registers[usize::from(number(register))] & u64::MAX >> (64 - 8 * register.size())
        }
        _ => 0,
    };
    if instruction.mnemonic() == Mnemonic::Clzero {
        let line = value(Register::RAX) & !(LARGEST - 1);
        visit(Touch { range: line..line.saturating_add(LARGEST), reads: false, writes: true });
    }
    for used in InstructionInfoFactory::new().info(&instruction).used_memory() {
        let (reads, writes) = directions(used);
        let mut start =
            used.virtual_address(0, |register, _, _| Some(value(register))).unwrap_or(0);
        let mut size = used.memory_size().size() as u64;
        if used.vsib_size() != 0 {
            (start, size) = (0, if writes { u64::MAX } else { 0 });
        } else if size == 0 && instruction.is_string_instruction() {
            let element = instruction.memory_size().size() as u64;
            size = element.saturating_mul(value(Register::RCX));
            if flags & DIRECTION_FLAG != 0 {
                start = start.saturating_add(element).saturating_sub(size);
            }
        } else if size == 0 {
            size = SAVED_STATE;
        } else if strays(&instruction) {
            let unused = 64 - 8 * size;
            let bit = (value(instruction.op1_register()) << unused).cast_signed() >> unused;
            start = start.wrapping_add((bit >> 3).cast_unsigned() & !(size - 1));
        }
        visit(Touch { range: start..start.saturating_add(size), reads, writes });
    }
}

/// What must come before an instruction.
enum Check {
    Nothing,
    Filter(UsedMemory),
    Stop,
}

/// Emits whatever `probes` ask for before `instruction`.
pub(crate) fn emit(out: &mut Emitter, instruction: &Instruction, probes: &Probes) {
    let rip = instruction.ip();
    match check(instruction, probes) {
        Check::Nothing if probes.traces => trace::emit(out, instruction),
        Check::Nothing if probes.transfers => trace::emit_for_transfer(out, instruction),
        Check::Nothing => {}
        Check::Stop => out.jump(rip, Target::Probe { rcx_spilled: false }),
        Check::Filter(used) => filter(out, rip, &used),
    }
}

fn check(instruction: &Instruction, probes: &Probes) -> Check {
    if probes.instructions.contains(&instruction.ip()) {
        return Check::Stop;
    }
    let mut check = Check::Nothing;
    if probes.traces || !probes.watches() {
        return check;
    } else if instruction.mnemonic() == Mnemonic::Clzero {
        return Check::Stop;
    }
    for used in InstructionInfoFactory::new().info(instruction).used_memory() {
        let (reads, writes) = directions(used);
        if !(writes || reads && !probes.reads.is_empty()) {
            continue;
        }
        let (base, index, segment) = (used.base(), used.index(), used.segment());
        let size = used.memory_size().size() as u64;
        let is_wide = |it: Register| it == Register::None || it.is_gpr64() || it.is_gpr32();
        let is_plain = (1..=LARGEST).contains(&size)
            && is_wide(base)
            && is_wide(index)
            && !strays(instruction)
            && segment != Register::GS
            && (segment != Register::FS
                || index == Register::None && base.full_register() != Register::RCX);
        let is_fixed = base == Register::None && index == Register::None && segment != Register::FS;
        if is_plain && is_fixed && !probes.watches_move {
            let (start, end) = (used.displacement(), used.displacement().saturating_add(size));
            if probes.ranges(writes).any(|range| range.start < end && start < range.end) {
                return Check::Stop;
            }
        } else if is_plain && matches!(check, Check::Nothing) {
            check = Check::Filter(*used);
        } else {
            return Check::Stop;
        }
    }
    check
}

fn filter(out: &mut Emitter, rip: u64, used: &UsedMemory) {
    let look_up = |out: &mut Emitter, table: u32| {
        out.bytes(&[0x0f, 0xb7, 0xc9, 0x0f, 0xb6, 0x89]); // movzx ecx, cx; movzx ecx, byte [rcx + …]
        out.bytes(&table.to_le_bytes());
        out.bytes(&[0xe3, 0]); // jrcxz
        out.block.code.len()
    };
    out.spill(RCX, slots::RCX);
    load_address(out, used);
    out.bytes(&[0x0f, 0xc9]); // bswap ecx
    let coarse = look_up(out, slots::FILTERS);
    if [used.base(), used.index()].iter().any(|it| it.full_register() == Register::RCX) {
        out.unspill(RCX, slots::RCX);
    }
    load_address(out, used);
    let fine = look_up(out, fine_filter(used.memory_size().size() as u64, directions(used).1));
    out.jump(rip, Target::Probe { rcx_spilled: true });
    for after in [coarse, fine] {
        out.block.code[after - 1] = (out.block.code.len() - after).to_le_bytes()[0];
    }
    out.unspill(RCX, slots::RCX);
}

/// Puts the low 32 bits of the address in ecx.
fn load_address(out: &mut Emitter, used: &UsedMemory) {
    let numbered = |register: Register| register.is_gpr().then(|| number(register));
    let mut index = numbered(used.index()).map(|index| (index, used.scale()));
    if used.segment() == Register::FS {
        out.on_slot(&[0x8b], RCX, slots::FS_BASE);
        index = Some((RCX, 1));
    }
    out.load_address(false, RCX, numbered(used.base()), index, used.displacement());
}
