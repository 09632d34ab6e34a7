//! The vectors that a program finds at its first `rsp`.

use alloc::vec::Vec;

use linux_raw_sys::auxvec::{AT_EXECFN, AT_NULL};

/// Builds the lower part of a first stack, to end just below `top`: `argc`, `argv`, `envp` and the
/// auxiliary vector. `args` and `environment` are the addresses of strings that lie elsewhere.
///
/// `AT_EXECFN` and `AT_NULL` are added to `auxv`, and `exec_name` is placed last, with a NUL.
/// Returns the 16-aligned `rsp`, and the bytes from there to `top`.
pub fn first_stack(
    top: u64,
    args: &[u64],
    environment: &[u64],
    auxv: &[(u64, u64)],
    exec_name: &[u8],
) -> (u64, Vec<u8>) {
    let name_size = exec_name.len() + 1;
    let name_address = top.wrapping_sub(name_size as u64);
    let last = [(AT_EXECFN.into(), name_address), (AT_NULL.into(), 0)];

    let mut words = Vec::from([args.len() as u64]);
    for list in [args, environment] {
        words.extend(list);
        words.push(0);
    }
    words.extend(auxv.iter().chain(&last).flat_map(|&(key, value)| [key, value]));

    let mut bytes: Vec<u8> = words.into_iter().flat_map(u64::to_le_bytes).collect();
    let unaligned = name_address.wrapping_sub(bytes.len() as u64);
    bytes.resize(bytes.len() + (unaligned % 16) as usize, 0);
    bytes.extend_from_slice(exec_name);
    bytes.push(0);
    (unaligned & !15, bytes)
}

/// The value for `key` in an auxiliary vector.
pub fn auxiliary(auxv: &[u8], key: u32) -> Option<u64> {
    let entries: &[[[u8; 8]; 2]] = auxv.as_chunks().0.as_chunks().0;
    let entry = entries.iter().find(|entry| u64::from_le_bytes(entry[0]) == u64::from(key))?;
    Some(u64::from_le_bytes(entry[1]))
}
