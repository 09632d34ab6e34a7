//! The lists of mappings. The kernel knows their files and their use, and the machine knows which
//! are the guest's and how the guest has protected them.

use crate::live::space::Space;
use alloc::vec::Vec;
use core::ops::Range;
use linux::proc::Mapping;
use linux_raw_sys::auxvec::AT_SYSINFO_EHDR;
use machine::host::veil;
use machine::layout::{PAGE, USER_END};
use machine::{Backing, Region};

/// `maps` or `smaps`.
pub fn rewrite(text: &[u8], space: &Space) -> Vec<u8> {
    let hosts = Mapping::parse_all(text);
    let vdso = linux::exec::auxiliary(&space.layout.auxv, AT_SYSINFO_EHDR).unwrap_or(0);
    let (mut shown, mut previous) = (Vec::<Mapping>::new(), None::<&Mapping>);
    let sides = [0..vdso, vdso..vdso + PAGE, vdso + PAGE..USER_END];
    for (range, region) in sides.into_iter().flat_map(|side| space.machine.regions().within(side)) {
        for (host, mut mapping) in describe(&hosts, range, region) {
            if mapping.name.is_empty() && mapping.range == (vdso..vdso + PAGE) {
                mapping.name = b"[vdso]".into();
            }
            // What the kernel has as one, or apart only by a guard, is one to the guest.
            let was_split = previous.replace(host).is_some_and(|previous| {
                previous.range == host.range || previous.protection != host.protection
            });
            if !(was_split && shown.last_mut().is_some_and(|last| last.join(&mapping))) {
                shown.push(mapping);
            }
        }
    }
    // The vsyscall page is no region.
    let above = hosts.iter().filter(|host| host.range.start >= USER_END);
    let mut text = Vec::new();
    shown.iter().chain(above).for_each(|mapping| mapping.write(&mut text));
    text
}

/// What the guest would see of the `region` at `range`, each part with the kernel's mapping that
/// holds it. For mirrored memory that is the real one.
fn describe(hosts: &[Mapping], range: Range<u64>, region: Region) -> Vec<(&Mapping, Mapping)> {
    let mut parts = Vec::new();
    for (piece, _) in veil::pieces(range) {
        let start = veil::real_address(piece.start);
        let end = start + (piece.end - piece.start);
        let first = hosts.partition_point(|host| host.range.end <= start);
        for host in hosts[first..].iter().take_while(|host| host.range.start < end) {
            let mut part = host.part(host.range.start.max(start)..host.range.end.min(end));
            part.range =
                part.range.start - start + piece.start..part.range.end - start + piece.start;
            part.protection = region.protection;
            part.is_shared = region.backing == Backing::Shared;
            parts.push((host, part));
        }
    }
    parts
}

/// `numa_maps`, whose lines begin with a mapping's address.
pub fn rewrite_numa(text: &[u8], space: &Space) -> Vec<u8> {
    let region = |line: &[u8]| {
        let address = str::from_utf8(line.split(|&byte| byte == b' ').next()?).ok()?;
        space.machine.regions().at(u64::from_str_radix(address, 16).ok()?)
    };
    let lines = text.split_inclusive(|&byte| byte == b'\n');
    lines.filter(|line| region(line).is_some()).flatten().copied().collect()
}
