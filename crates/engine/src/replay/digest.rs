//! Hashes the state of a replay, so that one built from a checkpoint can be compared with one that
//! ran up to it. The hashes don't depend on how the memory came to be as it is.

use super::memory;
use super::threads::Threads;
use crate::pages::{Pages, Wanted};
use alloc::vec::Vec;
use machine::host::mapping;
use machine::{Backing, Machine};
use protocol::replay::{Digest, MAX_DIGESTS};
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub fn take(machine: &Machine, threads: &Threads, pages: &mut Pages) -> Digest {
    let (mut runs, mut last) = (Vec::<(u64, u64)>::new(), None);
    for (part, region) in machine.regions().within(0..u64::MAX) {
        let goes_on =
            last.replace((part.end, region.protection)) == Some((part.start, region.protection));
        // The sizes add up, however the run is cut.
        let mut sum = (part.end - part.start).wrapping_mul(u64::from(region.protection) << 32 | 1);
        let wanted = if region.backing == Backing::Zeros { Wanted::Touched } else { Wanted::All };
        pages.visit(&part, region.protection, wanted, |address, page| {
            sum = sum.wrapping_add(xxh3_64_with_seed(page, address));
        });
        if region.protection == 0 {
            let _ = mapping::protect(&part, memory::host(0));
        }
        let is_full = runs.len() == MAX_DIGESTS;
        match runs.last_mut().filter(|_| goes_on || is_full) {
            Some((_, hash)) => *hash = hash.wrapping_add(sum),
            None => runs.push((part.start, sum)),
        }
    }
    let mut threads: Vec<_> =
        threads.all().map(|(id, registers)| (id, registers.check())).collect();
    threads.sort_unstable();
    threads.truncate(MAX_DIGESTS);
    Digest { threads, memory: runs }
}
