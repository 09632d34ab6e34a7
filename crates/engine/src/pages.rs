//! Finds the pages of a mapping that are not as they were mapped, without touching the others.
//!
//! The kernel's `pagemap` tells. Where that can't be opened, as in a `chroot`, after `setuid` or
//! in a confined fork, `mincore` tells which zeros were touched, and all pages of a file are taken
//! to be.

use crate::process;
use alloc::vec;
use alloc::vec::Vec;
use core::ops::Range;
use machine::host::{mapping, memory};
use machine::layout::{PAGE, index};
use rustix::fd::OwnedFd;
use rustix::fs::{Mode, OFlags, PROC_SUPER_MAGIC, fstatfs, open};
use rustix::io::pread;

/// How many pages are asked about at once.
const BATCH: u64 = 1 << 14;
/// The bits of a `pagemap` entry's last byte.
const PRESENT_OR_SWAPPED: u8 = 0xc0;
const OF_A_FILE: u8 = 0x20;

/// Which pages of a mapping.
#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    /// Those that are not zeros, in a mapping of zeros.
    Touched,
    /// Those that are no longer a file's.
    Copied,
    /// Those that are not zeros, in any mapping.
    All,
}

pub struct Pages {
    map: Option<OwnedFd>,
    answers: Vec<u8>,
    page: Vec<u8>,
}

impl Pages {
    pub fn new() -> Self {
        let map = open(c"/proc/self/pagemap", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty()).ok();
        let map = map.filter(|map| fstatfs(map).is_ok_and(|it| it.f_type == PROC_SUPER_MAGIC));
        Self { map, ..Self::without_pagemap() }
    }

    pub fn without_pagemap() -> Self {
        Self { map: None, answers: vec![0; index(8 * BATCH)], page: vec![0; index(PAGE)] }
    }

    /// Shows `visit` the `wanted` pages of `range`, and perhaps others. If its `protection` allows
    /// no access, it may be left readable.
    pub fn visit(
        &mut self,
        range: &Range<u64>,
        protection: u8,
        wanted: Wanted,
        mut visit: impl FnMut(u64, &[u8]),
    ) {
        let mut is_closed = protection == 0;
        for start in range.clone().step_by(index(BATCH * PAGE)) {
            let count = index(BATCH.min((range.end - start) / PAGE));
            self.ask(start, count, wanted);
            for (address, _) in (start..)
                .step_by(index(PAGE))
                .zip(&self.answers[..count])
                .filter(|it| it.1 & 1 != 0)
            {
                if core::mem::take(&mut is_closed) {
                    // The kernel may not have all of it, as with the first stack.
                    let _ = mapping::protect(&(address..range.end), 1);
                }
                // A page past the end of its file can't be read, here or in a replay.
                if memory::read(address, &mut self.page) == self.page.len()
                    && (wanted == Wanted::Copied || !is_zeros(&self.page))
                {
                    visit(address, &self.page);
                }
            }
        }
    }

    /// Sets the lowest bit of the answer for each of `count` pages that has to be read.
    fn ask(&mut self, start: u64, count: usize, wanted: Wanted) {
        let entries = &mut self.answers[..8 * count];
        let is_listed = |map| pread(map, &mut *entries, start / PAGE * 8) == Ok(8 * count);
        if wanted != Wanted::All && self.map.as_ref().is_some_and(is_listed) {
            for page in 0..count {
                let bits = entries[8 * page + 7];
                let is_the_files = wanted == Wanted::Copied && bits & OF_A_FILE != 0;
                entries[page] = (bits & PRESENT_OR_SWAPPED != 0 && !is_the_files).into();
            }
        } else if wanted == Wanted::Touched {
            process::find_resident(start, &mut entries[..count]);
            // A page that is swapped out is not resident.
            let memory = rustix::system::sysinfo();
            if memory.freeswap < memory.totalswap {
                entries[..count].fill(1);
            }
        } else {
            entries[..count].fill(1);
        }
    }
}

fn is_zeros(page: &[u8]) -> bool {
    page.chunks(256).all(|part| part.iter().fold(0, |any, byte| any | byte) == 0)
}
