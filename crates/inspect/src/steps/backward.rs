//! Takes a thread back to where it came into a scope.

use super::Direction::Backward;
use super::code::is_call;
use super::scope::Scope;
use super::walker::{Lap, MAX_INSTRUCTION, Moved, Walker};
use iced_x86::FlowControl;

/// What a thread has gone back across.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Crossed {
    /// An instruction, or a whole call.
    Code,
    /// The entry of its function, to the caller.
    Entry,
    /// A return, into the function that made it.
    Return,
}

impl Walker<'_, '_> {
    /// Goes to the start of this line, or from there to that of the one before. Returns how deep
    /// that may be inlined.
    pub fn previous_line(&mut self, depth: usize, enters: bool) -> Moved<usize> {
        let function = self.levels()?[0].function.clone();
        let (levels, crossed) = loop {
            let (crossed, levels) = (self.retreat(enters)?, self.levels()?);
            if crossed != Crossed::Code
                || levels[0].line.is_some()
                || levels[0].function != function
            {
                break (levels, crossed);
            }
        };
        let deepest = if enters || crossed != Crossed::Code { usize::MAX } else { depth };
        let shown =
            levels.iter().take(deepest.saturating_add(1)).rposition(|it| self.code.shows(it));
        let Some(depth) = shown.filter(|_| crossed != Crossed::Entry) else { return Ok(deepest) };
        self.rewind(&Scope::line(&levels[..=depth], enters)).map(|()| depth)
    }

    /// Goes to the first instruction that has a line, in the scope's latest visit.
    pub fn rewind(&mut self, scope: &Scope) -> Moved<()> {
        let origin = self.position();
        self.back_to_entry(scope)?;
        while self.position() < origin && scope.is_lineless(&self.levels()?) {
            self.advance(false)?;
        }
        Ok(())
    }

    fn back_to_entry(&mut self, scope: &Scope) -> Moved<()> {
        let mut lap = Lap::default();
        loop {
            if lap.repeats(self.at()?)
                && let Some(edges) = self.edges(scope)?
            {
                let returns = lap.untried(&edges).filter(|_| scope.enters).map(|it| it.next_ip());
                let marks: Vec<_> = edges.entries.iter().copied().chain(returns).collect();
                self.run(Backward, &marks, std::mem::take(&mut lap).depth())?;
                if !self.is_in(scope)? {
                    return self.advance(false).map(drop);
                }
            }
            let position = self.position();
            if self.retreat(scope.enters)? != Crossed::Code || !self.is_in(scope)? {
                return self.seek(position);
            }
        }
    }

    /// Goes back one instruction, or one whole call unless it `enters` that and finds source.
    pub fn retreat(&mut self, enters: bool) -> Moved<Crossed> {
        let (from, _) = self.at()?;
        self.step(Backward)?;
        let (rip, rsp) = self.at()?;
        let instruction = self.instruction(rip)?;
        if is_call(&instruction) {
            Ok(Crossed::Entry)
        } else if instruction.flow_control() != FlowControl::Return {
            Ok(Crossed::Code)
        } else if enters && self.has_source()? || !self.back_to_call(from, rsp.saturating_add(8))? {
            Ok(Crossed::Return)
        } else {
            Ok(Crossed::Code)
        }
    }

    /// Goes to the call that returns to `address` with `rsp`. Returns false if there can be none.
    pub fn back_to_call(&mut self, address: u64, rsp: u64) -> Moved<bool> {
        // Instructions can't be decoded backwards, but a breakpoint inside one is never hit.
        let mut calls = Vec::new();
        for start in address.saturating_sub(MAX_INSTRUCTION)..address {
            let instruction = self.instruction(start)?;
            if is_call(&instruction) && instruction.next_ip() == address {
                calls.push(start);
            }
        }
        if calls.is_empty() {
            return Ok(false);
        }
        self.run(Backward, &calls, rsp).map(|()| true)
    }
}
