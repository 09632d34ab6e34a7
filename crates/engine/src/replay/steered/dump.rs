//! Sends the timeline the pages that a checkpoint of this place needs.

use super::Steered;
use crate::pages::{Pages, Wanted};
use crate::replay::{memory, timeline};
use alloc::vec::Vec;
use core::mem::take;
use machine::host::mapping;
use protocol::replay::Report;
use protocol::steer::{Answer, MAX_BYTES};

impl Steered<'_> {
    pub(super) fn send_pages(&self) -> Answer {
        // A replayer can open nothing, and may be a fork of the one that could.
        let (mut pages, mut addresses, mut bytes) =
            (Pages::without_pagemap(), Vec::new(), Vec::new());
        let send =
            |addresses, bytes| timeline::send(&Report::Answer(Answer::Pages(addresses, bytes)));
        for (range, region, content) in self.contents.mappings(self.replay.machine.regions(), 0) {
            let wanted = if content.is_some() { Wanted::Copied } else { Wanted::Touched };
            pages.visit(&range, region.protection, wanted, |address, page| {
                addresses.push(address);
                bytes.extend(page);
                if bytes.len() == MAX_BYTES {
                    send(take(&mut addresses), take(&mut bytes));
                }
            });
            if region.protection == 0 {
                let _ = mapping::protect(&range, memory::host(0));
            }
        }
        if !addresses.is_empty() {
            send(addresses, bytes);
        }
        Answer::Done(true)
    }
}
