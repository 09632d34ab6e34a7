//! An instruction with one plain operand in a mirror runs on the shadow.
//!
//! If it is atomic, its result replaces the value that it read by compare-and-exchange. Should
//! another process have got there first, it is undone and runs again.

use super::{Changed, adopt, neighbourhood, refresh};
use crate::Register::Rip;
use crate::host::detour::Side;
use crate::host::veil;
use crate::layout::page_down;
use crate::{Fault, Machine, Registers, Stop};
use translate::{Access, slots};

impl Machine {
    /// `None` if the instruction is not of that kind, or must fault in some other way.
    pub(super) fn access_operand(
        &mut self,
        registers: &mut Registers,
        changed: &mut Changed,
    ) -> Option<Stop> {
        let (host, operand) = self.cache.diverted(&self.regions, registers[Rip])?;
        let (address, size) = (operand.address(registers.general()), usize::from(operand.size));
        let last = address.checked_add(size as u64 - 1)?;
        let mirror = veil::mirror_at(address).filter(|mirror| last < mirror.end)?;
        let writes = operand.access != Access::Load;
        if !self.allows(address, writes) || page_down(last) > address && !self.allows(last, writes)
        {
            return None;
        }
        let mut buffers = [[0; 32]; 2];
        let [old, new] = buffers.each_mut().map(|buffer| &mut buffer[..size]);
        loop {
            mirror.load(Side::Real, address, old).then_some(())?;
            mirror.load(Side::Shadow, address, new);
            if operand.access != Access::Store && old != new {
                refresh(mirror, neighbourhood(mirror, address), registers, changed);
                // That may have seen a later value, or parts of two.
                adopt(mirror, address, old, registers, changed);
            }
            let before = writes.then(|| registers.clone());
            mirror.load(Side::Shadow, address, old);
            *self.cache.arena.slot(slots::ADDRESS) = mirror.shadow(address);
            let stop = self.run_block(registers, host)?;
            let (Some(before), Stop::Stepped) = (before, &stop) else { return Some(stop) };
            mirror.load(Side::Shadow, address, new);
            let published = match operand.access {
                Access::Atomic => mirror.exchange(address, old, new),
                _ => mirror.store(Side::Real, address, new).then_some(true),
            };
            if published == Some(true) {
                return Some(stop);
            }
            *registers = before;
            mirror.store(Side::Shadow, address, old);
            if published.is_none() {
                return Some(Fault::bus_error(address).into());
            }
        }
    }
}
