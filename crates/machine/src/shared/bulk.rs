//! `rep movs` and `rep stos`, which are most of `memcpy` and `memset`, are done by the machine.

use super::{Changed, refresh};
use crate::Register::{Flags, Rax, Rcx, Rdi, Rip, Rsi};
use crate::host::detour::Side;
use crate::host::{memory, veil};
use crate::layout::{PAGE, index};
use crate::machine::instruction;
use crate::{Machine, Registers, Stop};
use translate::Bulk;

const BACKWARDS: u64 = 0x400;
/// How many pages are done before the world may deliver a signal or switch threads.
const PAGES_AT_ONCE: usize = 16;

impl Machine {
    /// `None` if the instruction is not one of those, or its next element is not a simple one.
    pub(super) fn access_in_bulk(
        &mut self,
        registers: &mut Registers,
        changed: &mut Changed,
    ) -> Option<Stop> {
        let (bulk, length) = translate::bulk(&instruction(registers))
            .filter(|_| registers[Flags] & BACKWARDS == 0)?;
        // A replay learns of every change here before it copies anything, so none may come between.
        let (before, mut written) = (registers.clone(), None);
        for _ in 0..PAGES_AT_ONCE {
            let source_is_written =
                written.is_some_and(|(start, end)| (start..end).contains(&registers[Rsi]));
            if registers[Rcx] == 0
                || source_is_written
                || self.bulk_piece(bulk, registers, &before, changed).is_none()
            {
                break;
            }
            written = Some((before[Rdi].saturating_sub(PAGE), registers[Rdi]));
        }
        if registers[Rcx] == 0 {
            registers[Rip] += length;
        }
        (*registers != before).then_some(Stop::Stepped)
    }

    /// Does the elements that lie within one page of the source and one of the target.
    fn bulk_piece(
        &mut self,
        bulk: Bulk,
        registers: &mut Registers,
        before: &Registers,
        changed: &mut Changed,
    ) -> Option<()> {
        let (from, to) = (registers[Rsi], registers[Rdi]);
        let (size, room) = match bulk {
            Bulk::Copy(size) => (size, (PAGE - from % PAGE).min(to.abs_diff(from))),
            Bulk::Fill(size) => (size, PAGE),
        };
        let count = Some((room.min(PAGE - to % PAGE) / size).min(registers[Rcx]))
            .filter(|&count| count > 0)?;
        let mut buffer = [0; index(PAGE)];
        let bytes = &mut buffer[..index(count * size)];
        if let Bulk::Copy(_) = bulk {
            if let Some(mirror) = veil::mirror_at(from) {
                self.enter(from);
                (self.allows(from, false)
                    && refresh(mirror, from..from + count * size, before, changed))
                .then_some(())?;
            }
            (memory::read_seen(from, bytes) == bytes.len()).then_some(())?;
        } else {
            let value = registers[Rax].to_le_bytes();
            bytes.iter_mut().enumerate().for_each(|(i, byte)| *byte = value[i & index(size - 1)]);
        }
        match veil::mirror_at(to) {
            Some(mirror) => {
                self.enter(to);
                self.allows(to, true)
                    && mirror.store(Side::Real, to, bytes)
                    && mirror.store(Side::Shadow, to, bytes)
            }
            None => memory::write(to, bytes),
        }
        .then_some(())?;
        if let Bulk::Copy(_) = bulk {
            registers[Rsi] += count * size;
        }
        registers[Rdi] += count * size;
        registers[Rcx] -= count;
        Some(())
    }
}
