//! An instruction that expressions are compiled for.

use crate::Module;
use crate::code::Code;
use crate::dwarf::location::register_number;
use gimli::Register;
use protocol::program::{Binary, Operation, Program};
use std::cell::Cell;
use std::ops::Range;

/// An instruction, and what compiling for it has depended on.
pub struct Site {
    pub(crate) address: u64,
    /// Which of the statements that begin there is next.
    view: u64,
    /// What rsp was before the call, and the thread's pointer, if only one call is meant.
    pub(crate) cfa: Option<u64>,
    pub(crate) thread_pointer: Option<u64>,
    end: Cell<u64>,
    has_met_list: Cell<bool>,
}

impl Site {
    /// In any call, of any thread.
    pub fn new(address: u64) -> Self {
        Self {
            address,
            view: u64::MAX,
            cfa: None,
            thread_pointer: None,
            end: u64::MAX.into(),
            has_met_list: false.into(),
        }
    }

    /// Before the statement that has this number among those that begin at `address`.
    pub fn at_view(address: u64, view: u64) -> Self {
        Self { view, ..Self::new(address) }
    }

    /// In the call before which rsp was `cfa`, of the thread that has this pointer.
    pub fn in_call(address: u64, cfa: Option<u64>, thread_pointer: u64) -> Self {
        Self { cfa, thread_pointer: Some(thread_pointer), ..Self::new(address) }
    }

    /// Up to where all that has been compiled for it would be the same.
    pub fn end(&self) -> u64 {
        self.end.get()
    }

    /// Whether any variable that has been compiled for it moves about.
    pub fn has_met_list(&self) -> bool {
        self.has_met_list.get()
    }

    /// The condition that a thread is in the call before which rsp was `cfa`.
    pub fn is_in_call(&self, module: &Module, cfa: u64) -> Option<Program> {
        Some(self.computed_cfa(module)?.by(Binary::Equal, cfa).program())
    }

    pub(crate) fn note_list(&self) {
        self.has_met_list.set(true);
    }

    pub(crate) fn is_in(&self, range: &Range<u64>) -> bool {
        let next = [range.start, range.end].into_iter().find(|&it| it > self.address);
        self.end.set(self.end.get().min(next.unwrap_or(u64::MAX)));
        range.contains(&self.address)
    }

    /// Whether it is between two addresses, each with a view.
    pub(crate) fn is_between(&self, start: (u64, u64), end: (u64, u64)) -> bool {
        self.is_in(&(start.0..end.0));
        (start..end).contains(&(self.address, self.view))
    }

    fn rule(&self, module: &Module) -> Option<symbols::FrameRule> {
        let rule = module.binary.elf.frame_rule(module.linked(self.address))?;
        self.is_in(&(module.loaded(rule.range.start)..module.loaded(rule.range.end)))
            .then_some(rule)
    }

    fn computed_cfa(&self, module: &Module) -> Option<Code> {
        let rule = self.rule(module)?;
        let sum = Code::register(register_number(Register(rule.register))?)
            .plus(rule.offset.cast_unsigned());
        Some(sum.then(rule.is_stored.then_some(Operation::Load(8))))
    }

    pub(crate) fn cfa(&self, module: &Module) -> Option<Code> {
        self.cfa.map(Code::constant).or_else(|| self.computed_cfa(module))
    }

    /// In one call, the register that its frame is found by is a constant.
    pub(crate) fn register(&self, module: &Module, register: Register) -> Option<Code> {
        let rule = self
            .cfa
            .and_then(|_| self.rule(module))
            .filter(|it| it.register == register.0 && !it.is_stored);
        let known = self
            .cfa
            .zip(rule)
            .map(|(cfa, rule)| Code::constant(cfa.wrapping_sub(rule.offset.cast_unsigned())));
        known.or_else(|| register_number(register).map(Code::register))
    }
}
