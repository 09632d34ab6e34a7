//! What call frame information tells of functions, with or without symbols.

use crate::{Elf, cfi};
use gimli::{CfaRule, CieOrFde, EhFrame, UnwindContext, UnwindSection, X86_64};
use object::{Object, ObjectSection};
use std::ops::Range;

/// A run of code that has rules of its own for unwinding.
#[derive(Clone, Debug)]
pub struct Routine {
    /// The addresses that it is linked for.
    pub range: Range<u64>,
    /// Whether it begins as a function does, with its return address on top of the stack.
    pub is_entry: bool,
}

/// How the canonical frame address, which is rsp before the call, is found in some instructions.
#[derive(Clone, Debug)]
pub struct FrameRule {
    /// Those instructions.
    pub range: Range<u64>,
    /// The DWARF number of a register.
    pub register: u16,
    /// What is added to that.
    pub offset: i64,
    /// Whether the sum is only where the address is stored, as on a realigned stack.
    pub is_stored: bool,
}

impl Elf {
    /// Those of `.eh_frame`, but for the linker's stubs and the trampolines of signals.
    pub fn routines(&self) -> Vec<Routine> {
        let Some(elf) = self.parse() else { return Vec::new() };
        let Some((section, bases, _)) = cfi::eh_frame(&elf) else { return Vec::new() };
        let stubs = elf.sections().filter(|it| it.name().is_ok_and(|it| it.starts_with(".plt")));
        let stubs: Vec<_> =
            stubs.map(|it| it.address()..it.address().saturating_add(it.size())).collect();
        let (mut entries, mut context) = (section.entries(&bases), UnwindContext::new());
        let mut routines = Vec::new();
        while let Ok(Some(entry)) = entries.next() {
            let CieOrFde::Fde(partial) = entry else { continue };
            let Ok(entry) = partial.parse(EhFrame::cie_from_offset) else { continue };
            let range = entry.initial_address()..entry.end_address();
            if !entry.is_signal_trampoline() && !stubs.iter().any(|it| it.contains(&range.start)) {
                let first =
                    entry.unwind_info_for_address(&section, &bases, &mut context, range.start);
                let usual = CfaRule::RegisterAndOffset { register: X86_64::RSP, offset: 8 };
                routines
                    .push(Routine { is_entry: first.is_ok_and(|it| *it.cfa() == usual), range });
            }
        }
        routines
    }

    /// The rule at the linked `address`, if it is of a usual form.
    pub fn frame_rule(&self, address: u64) -> Option<FrameRule> {
        cfi::frame_rule(&self.parse()?, address)
    }
}
