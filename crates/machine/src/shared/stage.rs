//! Any instruction at all can run on copies of the mirrored pages that it faults on, *staged* at
//! their guest addresses. What it changed there is then copied back.

use super::{Changed, refresh};
use crate::Register::Rcx;
use crate::host::detour::Side;
use crate::host::veil::{self, Mirror};
use crate::host::{mapping, memory};
use crate::layout::{PAGE, index, page_down};
use crate::machine::instruction;
use crate::{Fault, Machine, Registers, Stop};
use alloc::vec::Vec;

type Page = [u8; index(PAGE)];

impl Machine {
    /// `wanted` is an address that the instruction is known to need.
    pub(super) fn access_staged(
        &mut self,
        registers: &mut Registers,
        mut wanted: Option<u64>,
        changed: &mut Changed,
    ) -> Stop {
        let (before, bytes) = (registers.clone(), instruction(registers));
        loop {
            let stop = match wanted {
                Some(address) if !self.stage(address, &before, changed) => {
                    Fault::bus_error(address).into()
                }
                _ => self.step(registers),
            };
            wanted = self.mirrors.wanted.take();
            let has_come_some_way = translate::is_repeated(&bytes) && registers[Rcx] != before[Rcx];
            if matches!(stop, Stop::Shared) && !has_come_some_way {
                continue;
            }
            if self.unstage(translate::is_atomic(&bytes)) {
                return if matches!(stop, Stop::Shared) { Stop::Stepped } else { stop };
            }
            registers.clone_from(&before);
        }
    }

    fn stage(&mut self, address: u64, registers: &Registers, changed: &mut Changed) -> bool {
        let pages = page_down(address)..page_down(address) + PAGE;
        let Some((mirror, (_, region))) = veil::mirror_at(address).zip(self.regions.at(address))
        else {
            return false;
        };
        let mut bytes: Page = [0; _];
        if !refresh(mirror, pages.clone(), registers, changed)
            || mapping::protect(&pages, 3).is_err()
        {
            return false;
        }
        mirror.load(Side::Shadow, pages.start, &mut bytes);
        veil::with_staged(|staged| staged.push(pages.start));
        memory::write(pages.start, &bytes)
            && (region.is_writable() || mapping::protect(&pages, 1).is_ok())
    }

    /// Says whether the instruction stands. An atomic one doesn't if its word has changed
    /// meanwhile.
    fn unstage(&mut self, mut is_atomic: bool) -> bool {
        let (mut old, mut new): (Page, Page) = ([0; _], [0; _]);
        let mut stands = true;
        for page in veil::with_staged(|staged| Vec::clone(staged)) {
            let mirror = veil::mirror_at(page).expect("only mirrored pages are staged");
            mirror.load(Side::Shadow, page, &mut old);
            memory::read(page, &mut new);
            let words = (page..).step_by(8).zip(old.as_chunks().0.iter().zip(new.as_chunks().0));
            for (address, (old, new)) in words.filter(|(_, (old, new))| old != new) {
                if core::mem::take(&mut is_atomic) {
                    stands = mirror.exchange(address, old, new) != Some(false);
                } else if stands {
                    merge(mirror, address, old, new);
                }
                if stands {
                    mirror.store(Side::Shadow, address, new);
                }
            }
            let _ = mapping::map(&(page..page + PAGE), 0, None);
        }
        veil::with_staged(Vec::clear);
        stands
    }
}

/// Stores, all at once, just those bytes of a word that differ.
fn merge(mirror: Mirror, address: u64, old: &[u8; 8], new: &[u8; 8]) {
    let mut real = [0; 8];
    while mirror.load(Side::Real, address, &mut real) {
        let merged: [u8; 8] =
            core::array::from_fn(|i| if old[i] == new[i] { real[i] } else { new[i] });
        if mirror.exchange(address, &real, &merged) != Some(false) {
            break;
        }
    }
}
