//! Leads from the runtime's start and exit, which have no source, to the program's `main`.

use super::Direction::{Backward, Forward};
use super::code::is_call;
use super::walker::{Moved, Walker};
use super::{Halt, Landing};
use iced_x86::FlowControl;
use protocol::steer::Position;
use recording::process::Origin;

impl Walker<'_, '_> {
    /// Returns false, and stays, unless the program is yet to run its first instruction.
    pub fn run_to_main(&mut self) -> Moved<bool> {
        let log = self.history.recording().logs.get(&self.history.here().log());
        let is_fork = log.is_some_and(|it| matches!(it.begun.origin, Origin::Fork { .. }));
        if is_fork || self.position() != Position::after(0) {
            return Ok(false);
        }
        let entries = self.code.mains();
        if entries.is_empty() {
            return Ok(false);
        }
        self.run(Forward, &entries, 0)?;
        self.pass_prologue().map(|()| true)
    }

    /// Returns false, and stays, unless the thread has left `main`. A call may have unwound it.
    pub fn back_to_main(&mut self) -> Moved<bool> {
        let (origin, mut exits) = (self.position(), Vec::new());
        for entry in self.code.mains() {
            let function = self.code.function(entry, self.history.here())?.into_iter();
            let found =
                function.filter(|it| it.flow_control() == FlowControl::Return || is_call(it));
            exits.extend(found.map(|it| it.ip()));
        }
        if exits.is_empty() {
            return Ok(false);
        }
        match self.run(Backward, &exits, 0) {
            Err(Halt::Landed(Landing::Edge)) => self.seek(origin).map(|()| false),
            ran => ran.map(|()| true),
        }
    }
}
