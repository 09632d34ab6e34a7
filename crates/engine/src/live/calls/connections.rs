//! Logs who a guarded process reads from. A recording may begin at any checkpoint, so each connection
//! is introduced at its first read after one.

use super::Call;
use super::quarantine::Peeked;
use crate::live::host::kernel;
use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::ops::RangeInclusive;
use linux_raw_sys::general::{__NR_getsockopt, __NR_read, __NR_readv, __NR_recvfrom, __NR_recvmsg};
use linux_raw_sys::net::{SO_PEERCRED, SO_PEERNAME, SOL_SOCKET};
use machine::Register::Rax;
use recording::event::Effect;

/// The sizes of the addresses of IPv4 and IPv6. The kernel refuses to fill more than it has.
const ADDRESS_SIZES: [u32; 2] = [28, 16];

#[derive(Default)]
pub struct Connections {
    /// By descriptor, whether it has been introduced.
    is_known: Vec<bool>,
    /// For those that have sent the start of a request in quarantine, which and how much.
    pub(super) suspects: BTreeMap<u32, Vec<(usize, usize)>>,
}

impl Connections {
    pub fn forget_peers(&mut self) {
        self.is_known.clear();
    }

    pub fn closed(&mut self, fds: RangeInclusive<u32>) {
        let known =
            self.is_known.iter_mut().take(*fds.end() as usize + 1).skip(*fds.start() as usize);
        known.for_each(|is_known| *is_known = false);
        self.suspects.retain(|fd, _| !fds.contains(fd));
    }
}

#[inline]
pub fn is_input(number: u32) -> bool {
    matches!(number, __NR_read | __NR_readv | __NR_recvfrom | __NR_recvmsg)
}

/// A call for which [`is_input`] holds has been made and logged.
#[inline]
pub fn received(call: &mut Call, peeked: Option<Peeked>) {
    let Ok(count @ 1..) = usize::try_from(call.task.registers[Rax].cast_signed()) else { return };
    if let Some(peeked) = peeked {
        peeked.consumed(call, count);
    }
    let fd = call.int(0).cast_unsigned() as usize;
    let known = &mut call.task.process.borrow_mut().connections.is_known;
    known.resize(known.len().max(fd + 1), false);
    if !core::mem::replace(&mut known[fd], true)
        && let Some(peer) = peer(call.args[0])
    {
        call.turn.log.effect(Effect::Peer(peer.as_bytes()));
    }
}

/// Unlike `getpeername`, these options answer even for a connection that has been reset.
#[cold]
fn peer(fd: u64) -> Option<String> {
    let mut value = [0; 28];
    let mut get = |option: u32, mut length: u32| {
        let [value, length] = [value.as_mut_ptr() as u64, (&raw mut length) as u64];
        kernel::call(__NR_getsockopt, &[fd, SOL_SOCKET.into(), option.into(), value, length])
    };
    let mut results = ADDRESS_SIZES.into_iter().map(|size| get(SO_PEERNAME, size));
    match results.find(|&result| result != crate::process::failure(rustix::io::Errno::INVAL)) {
        Some(0) if let Some(address) = linux::socket::address(&value) => Some(address.to_string()),
        Some(..0) => None,
        _ => {
            let (mut credentials, mut length) = ([0u32; 3], 12u32);
            let [value, length] = [credentials.as_mut_ptr() as u64, (&raw mut length) as u64];
            kernel::call(
                __NR_getsockopt,
                &[fd, SOL_SOCKET.into(), SO_PEERCRED.into(), value, length],
            );
            Some(format!("process {} of user {}", credentials[0], credentials[1]))
        }
    }
}
