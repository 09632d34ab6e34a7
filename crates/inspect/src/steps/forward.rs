//! Runs a thread out of a scope.

use super::Direction::Forward;
use super::code::is_call;
use super::scope::Scope;
use super::walker::{Lap, Moved, Walker};
use iced_x86::{FlowControl, Mnemonic};

/// The most instructions between a call and its function, in a linker's stubs.
const MAX_STUB: usize = 6;
/// The most instructions of a prologue.
const MAX_PROLOGUE: usize = 64;

impl Walker<'_, '_> {
    /// Returns whether that has led to another frame.
    pub fn leave(&mut self, scope: &Scope) -> Moved<bool> {
        let mut lap = Lap::default();
        while self.is_in(scope)? {
            if lap.repeats(self.at()?) && self.leave_loop(scope, &lap)? {
                lap = Lap::default();
            } else if self.advance(scope.enters)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns false if it can't be done from here.
    fn leave_loop(&mut self, scope: &Scope, lap: &Lap) -> Moved<bool> {
        let Some(edges) = self.edges(scope)? else { return Ok(false) };
        let calls = lap.untried(&edges).filter(|_| scope.enters).map(|call| call.ip());
        let marks: Vec<_> = edges.exits.iter().copied().chain(calls).collect();
        if marks.contains(&self.at()?.0) {
            return Ok(false);
        }
        self.run(Forward, &marks, lap.depth()).map(|()| true)
    }

    /// Goes one instruction, or one whole call unless it `enters` that and finds source. Returns
    /// whether it is then in another frame.
    pub fn advance(&mut self, enters: bool) -> Moved<bool> {
        let (rip, rsp) = self.at()?;
        let instruction = self.instruction(rip)?;
        if !is_call(&instruction) {
            self.step(Forward)?;
            return Ok(instruction.flow_control() == FlowControl::Return);
        } else if enters && self.enter()? {
            return Ok(true);
        }
        self.run(Forward, &[instruction.next_ip()], rsp).map(|()| false)
    }

    /// Makes a call, and says whether its function has source.
    fn enter(&mut self) -> Moved<bool> {
        for _ in 0..MAX_STUB {
            self.step(Forward)?;
            if self.has_source()? {
                return self.pass_prologue().map(|()| true);
            }
            let mnemonic = self.instruction(self.at()?.0)?.mnemonic();
            if !matches!(mnemonic, Mnemonic::Jmp | Mnemonic::Endbr64) {
                break;
            }
        }
        Ok(false)
    }

    /// Until the straight start of a function's first line has run, its arguments are not where
    /// DWARF says.
    pub fn pass_prologue(&mut self) -> Moved<()> {
        let first = self.levels()?;
        for _ in 0..MAX_PROLOGUE {
            let flow = self.instruction(self.at()?.0)?.flow_control();
            if flow != FlowControl::Next || self.levels()? != first {
                break;
            }
            self.step(Forward)?;
        }
        Ok(())
    }
}
