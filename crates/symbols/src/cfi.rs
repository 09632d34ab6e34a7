//! One step from a frame to its caller, by a file's call frame information.

use crate::{FrameRule, Parsed, layout};
use gimli::{
    BaseAddresses, CfaRule, DebugFrame, EhFrame, EhFrameHdr, EndianSlice, EvaluationResult,
    FrameDescriptionEntry, LittleEndian, Operation, ParsedEhFrameHdr, Register, RegisterRule,
    UnwindContext, UnwindExpression, UnwindSection, Value,
};
use object::elf::PT_GNU_EH_FRAME;
use object::read::elf::ProgramHeader;
use object::{Object, ObjectSection};

/// A DWARF expression can loop. Real ones have about ten operations.
const MAX_OPERATIONS: u32 = 1000;

/// The registers whose values are known in a frame, by DWARF number.
pub(crate) type Registers = [Option<u64>; 17];
pub(crate) const RBP: usize = 6;
pub(crate) const RSP: usize = 7;
pub(crate) const RIP: usize = 16;

pub(crate) type Memory<'a> = dyn FnMut(u64) -> Option<u64> + 'a;
type Bytes<'a> = EndianSlice<'a, LittleEndian>;

/// What the call frame information says of a frame.
pub(crate) struct Step {
    /// Nothing if the rules cannot be followed. The outermost frame's caller has no `rip`.
    pub caller: Option<Registers>,
    /// Whether the kernel made this frame, so that the "caller" was interrupted.
    pub is_signal_frame: bool,
}

/// Unwinds the frame that is at the linked `address`, if the file has rules for it.
pub(crate) fn step(
    elf: &Parsed,
    address: u64,
    registers: &Registers,
    read: &mut Memory,
) -> Option<Step> {
    if let Some((section, bases, entry)) = in_eh_frame(elf, address) {
        return Some(Rules { section, bases, entry }.step(address, registers, read));
    }
    let bytes = layout::section(elf, ".debug_frame")?;
    Some(in_debug_frame(&bytes, address)?.step(address, registers, read))
}

/// `.eh_frame_hdr`, found by its segment because a file need not have section headers.
fn index<'a>(elf: &Parsed<'a>) -> Option<(ParsedEhFrameHdr<Bytes<'a>>, BaseAddresses)> {
    let endian = elf.endian();
    let header =
        elf.elf_program_headers().iter().find(|it| it.p_type(endian) == PT_GNU_EH_FRAME)?;
    let bytes = header.data(endian, elf.data()).ok()?;
    let bases = BaseAddresses::default().set_eh_frame_hdr(header.p_vaddr(endian));
    let index = EhFrameHdr::new(bytes, LittleEndian).parse(&bases, 8).ok()?;
    // gimli multiplies by the count of rows without checking it.
    let rows = index.table().map_or(Some(0), |table| table.iter(&bases).size_hint().1)?;
    (rows <= bytes.len()).then_some((index, bases))
}

/// The rule for the frame's address at the linked `address`.
pub(crate) fn frame_rule(elf: &Parsed, address: u64) -> Option<FrameRule> {
    if let Some((section, bases, entry)) = in_eh_frame(elf, address) {
        return Rules { section, bases, entry }.frame_rule(address);
    }
    in_debug_frame(&layout::section(elf, ".debug_frame")?, address)?.frame_rule(address)
}

fn in_debug_frame(bytes: &[u8], address: u64) -> Option<Rules<'_, DebugFrame<Bytes<'_>>>> {
    let (mut section, bases) = (DebugFrame::new(bytes, LittleEndian), BaseAddresses::default());
    section.set_address_size(8);
    let entry = section.fde_for_address(&bases, address, DebugFrame::cie_from_offset).ok()?;
    Some(Rules { section, bases, entry })
}

pub(crate) fn eh_frame<'a>(
    elf: &Parsed<'a>,
) -> Option<(EhFrame<Bytes<'a>>, BaseAddresses, Option<ParsedEhFrameHdr<Bytes<'a>>>)> {
    let (index, bases) = index(elf).unzip();
    let (start, bytes) = match elf.section_by_name(".eh_frame") {
        Some(section) => (section.address(), section.data().ok()?),
        None => {
            let start = index.as_ref()?.eh_frame_ptr().direct().ok()?;
            (start, layout::rest_of_segment(elf, start)?)
        }
    };
    let bases = bases.unwrap_or_default().set_eh_frame(start);
    let mut section = EhFrame::new(bytes, LittleEndian);
    section.set_address_size(8);
    Some((section, bases, index))
}

fn in_eh_frame<'a>(
    elf: &Parsed<'a>,
    address: u64,
) -> Option<(EhFrame<Bytes<'a>>, BaseAddresses, FrameDescriptionEntry<Bytes<'a>>)> {
    let (section, bases, index) = eh_frame(elf)?;
    let entry = match index.as_ref().and_then(ParsedEhFrameHdr::table) {
        Some(table) => table.fde_for_address(&section, &bases, address, EhFrame::cie_from_offset),
        None => section.fde_for_address(&bases, address, EhFrame::cie_from_offset),
    };
    Some((section, bases, entry.ok()?))
}

/// The rules for one function.
struct Rules<'a, S> {
    section: S,
    bases: BaseAddresses,
    entry: FrameDescriptionEntry<Bytes<'a>>,
}

impl<'a, S: UnwindSection<Bytes<'a>>> Rules<'a, S> {
    fn step(&self, address: u64, registers: &Registers, read: &mut Memory) -> Step {
        let caller = self.caller(address, registers, read);
        Step { caller, is_signal_frame: self.entry.is_signal_trampoline() }
    }

    fn frame_rule(&self, address: u64) -> Option<FrameRule> {
        let mut context = UnwindContext::new();
        let row =
            self.entry.unwind_info_for_address(&self.section, &self.bases, &mut context, address);
        let row = row.ok()?;
        let (register, offset, is_stored) = match *row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => (register, offset, false),
            CfaRule::Expression(code) => {
                let mut all = code.get(&self.section).ok()?.operations(self.entry.cie().encoding());
                let [
                    Some(Operation::RegisterOffset { register, offset, .. }),
                    Some(Operation::Deref { .. }),
                    None,
                ] = [all.next().ok()?, all.next().ok()?, all.next().ok()?]
                else {
                    return None;
                };
                (register, offset, true)
            }
        };
        let range = row.start_address()..row.end_address();
        Some(FrameRule { range, register: register.0, offset, is_stored })
    }

    fn caller(&self, address: u64, registers: &Registers, read: &mut Memory) -> Option<Registers> {
        let mut context = UnwindContext::new();
        let row =
            self.entry.unwind_info_for_address(&self.section, &self.bases, &mut context, address);
        let row = row.ok()?;
        let cfa = match *row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => {
                value(registers, register)?.wrapping_add_signed(offset)
            }
            CfaRule::Expression(code) => self.evaluate(code, None, registers, read)?,
        };
        // Compilers give no rule for a register that a function leaves alone, nor for `rsp`.
        let mut caller = *registers;
        (caller[RSP], caller[RIP]) = (Some(cfa), None);
        for (register, rule) in row.registers() {
            let Some(slot) = caller.get_mut(usize::from(register.0)) else { continue };
            *slot = match *rule {
                RegisterRule::Undefined | RegisterRule::Architectural => None,
                RegisterRule::SameValue => value(registers, *register),
                RegisterRule::Register(other) => value(registers, other),
                RegisterRule::Constant(constant) => Some(constant),
                RegisterRule::Offset(offset) => read(cfa.wrapping_add_signed(offset)),
                RegisterRule::ValOffset(offset) => Some(cfa.wrapping_add_signed(offset)),
                RegisterRule::Expression(code) => {
                    self.evaluate(code, Some(cfa), registers, read).and_then(&mut *read)
                }
                RegisterRule::ValExpression(code) => {
                    self.evaluate(code, Some(cfa), registers, read)
                }
            };
        }
        caller[RIP] = value(&caller, self.entry.cie().return_address_register());
        Some(caller)
    }

    fn evaluate(
        &self,
        code: UnwindExpression<usize>,
        cfa: Option<u64>,
        registers: &Registers,
        read: &mut Memory,
    ) -> Option<u64> {
        let mut evaluation = code.get(&self.section).ok()?.evaluation(self.entry.cie().encoding());
        evaluation.set_max_iterations(MAX_OPERATIONS);
        if let Some(cfa) = cfa {
            evaluation.set_initial_value(cfa);
        }
        let mut state = evaluation.evaluate();
        loop {
            state = match state.ok()? {
                EvaluationResult::Complete => return evaluation.value_result()?.to_u64(!0).ok(),
                EvaluationResult::RequiresRegister { register, .. } => {
                    evaluation.resume_with_register(Value::Generic(value(registers, register)?))
                }
                EvaluationResult::RequiresMemory { address, size: size @ 1..=8, .. } => {
                    let word = read(address)? & (u64::MAX >> (64 - 8 * size));
                    evaluation.resume_with_memory(Value::Generic(word))
                }
                _ => return None,
            };
        }
    }
}

fn value(registers: &Registers, register: Register) -> Option<u64> {
    *registers.get(usize::from(register.0))?
}
