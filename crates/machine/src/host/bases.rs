//! The bases of FS and GS, which are the guest's alone: the engine has no thread-local storage.

use super::syscall;
use linux_raw_sys::general::__NR_arch_prctl;

/// The `arch_prctl` requests that set FS and GS.
pub const SET: [u32; 2] = [0x1002, 0x1001];
const GET: [u32; 2] = [0x1003, 0x1004];

/// Changes this host thread's bases from `current` to `wanted`. The process must use no
/// thread-local storage of its own, or a base that it doesn't.
pub fn change(current: [u64; 2], wanted: [u64; 2]) {
    for i in (0..2).filter(|&i| current[i] != wanted[i]) {
        // SAFETY: no code of the engine reads either segment.
        unsafe { syscall(__NR_arch_prctl, [SET[i].into(), wanted[i], 0, 0, 0, 0]) };
    }
}

/// This host thread's bases.
pub fn current() -> [u64; 2] {
    GET.map(|request| {
        let mut base = 0u64;
        // SAFETY: the kernel writes one word, to `base`.
        unsafe { syscall(__NR_arch_prctl, [request.into(), (&raw mut base) as u64, 0, 0, 0, 0]) };
        base
    })
}
