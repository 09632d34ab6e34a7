//! Gets from a replayer what a checkpoint needs beside its threads and mappings.

use super::Replayer;
use crate::Error;
use protocol::replay::Report;
use protocol::steer::{Answer, Command, Mapping, State};
use recording::event::MAX_PAYLOAD;
use recording::folder::PAGE;

impl Replayer {
    /// The registers of `thread`, which must exist, with all of its vector state.
    pub fn all_registers(&self, thread: u32) -> Result<State, Error> {
        match self.ask(&Command::AllRegisters(thread), &[])? {
            Answer::Registers(Some(state)) if state.vectors.len() <= MAX_PAYLOAD => Ok(state),
            _ => Err(self.confusion()),
        }
    }

    /// Shows `visit`, in order, each page that may not be as it was mapped, with its address and
    /// the one of its `mappings` that holds it. After an error the replayer is of no more use.
    pub fn pages<E: From<Error>>(
        &self,
        mut mappings: &[Mapping],
        mut visit: impl FnMut(&Mapping, u64, &[u8; PAGE]) -> Result<(), E>,
    ) -> Result<(), E> {
        self.send(&Command::Pages, &[])?;
        let mut last = None;
        loop {
            let (addresses, bytes) = match self.receive()? {
                Report::Answer(Answer::Done(true)) => return Ok(()),
                Report::Answer(Answer::Pages(addresses, bytes))
                    if !bytes.is_empty() && bytes.len() == addresses.len() * PAGE =>
                {
                    (addresses, bytes)
                }
                _ => return Err(self.confusion().into()),
            };
            for (address, page) in addresses.into_iter().zip(bytes.as_chunks().0) {
                let passed = mappings.iter().take_while(|it| it.range.end <= address).count();
                mappings = &mappings[passed..];
                let is_next =
                    last.replace(address) < Some(address) && address.is_multiple_of(PAGE as u64);
                let mapping = mappings.first().filter(|it| is_next && it.range.start <= address);
                visit(mapping.ok_or_else(|| self.confusion())?, address, page)?;
            }
        }
    }
}
