//! Gives the kernel the real mappings in place of mirrored guest addresses, where it would fault.

use super::Call;
use crate::live::host::kernel;
use alloc::vec;
use alloc::vec::Vec;
use linux::calls::{Arg, Buffer, Pointer};
use linux_raw_sys::general::{
    __NR_futex, __NR_move_pages, __NR_process_vm_readv, __NR_sendmmsg, __NR_setsockopt, UIO_MAXIOV,
};
use machine::host::{memory, veil};
use machine::layout::index;

/// What the arguments now point to, which must outlive the call.
#[derive(Default)]
pub struct StandIns {
    /// Whether the kernel may write to mirrored memory that no argument can lead it to.
    pub needs_scratch: bool,
    data: Vec<u8>,
    vector: Vec<[u64; 2]>,
    message: Vec<u64>,
}

fn is_mirrored(address: u64, length: u64) -> bool {
    veil::mirrored(address..address.saturating_add(length)).next().is_some()
}

fn straddles(address: u64, length: u64) -> bool {
    veil::pieces(address..address.saturating_add(length)).nth(1).is_some()
}

/// Changes `args`, for a call that has been planned.
pub fn point_at_real(call: &mut Call, args: &mut [u64; 6]) -> StandIns {
    let plan = &mut call.task.buffers.plan;
    if call.number == __NR_futex {
        // The kernel must change the very word, which needs no logging.
        plan.buffers.retain(|buffer| !is_mirrored(buffer.address, buffer.capacity));
    }
    let is_awkward = |buffer: &Buffer| {
        let is_inside = matches!(buffer.pointer, Pointer::Inside { .. });
        is_inside && is_mirrored(buffer.address, buffer.capacity)
            || straddles(buffer.address, buffer.capacity)
    };
    let needs_scratch = plan.buffers.iter().any(is_awkward);
    let mut stand_ins = StandIns { needs_scratch, ..StandIns::default() };
    let sends_mirrored = plan.sent.iter().any(|&(address, length)| is_mirrored(address, length));
    let Some(row) = call.row else { return stand_ins };
    row.walk(&call.args, |at, arg| match arg {
        Arg::Sent if sends_mirrored => [args[at], args[at + 1]] = stand_ins.data(plan.sent[0]),
        Arg::SentVector if sends_mirrored => {
            [args[at], args[at + 1]] = stand_ins.vector(&plan.sent)
        }
        Arg::SentMessage => {
            args[at] = stand_ins.message(args[at], sends_mirrored.then_some(&plan.sent))
        }
        Arg::Address
        | Arg::Text
        | Arg::Out(_)
        | Arg::SentVector
        | Arg::SentMessages
        | Arg::ReceivedVector
        | Arg::ReceivedMessage
        | Arg::ReceivedMessages
        | Arg::Indirect { .. }
        | Arg::Ethtool
        | Arg::Countdown
        | Arg::Timeout
        | Arg::Mask
        | Arg::MaskAndSize => {
            args[at] = veil::real_address(args[at]);
        }
        _ => {}
    });
    stand_ins
}

/// Makes again a call that failed with EFAULT, if it has pointers inside its arguments that may
/// lead to mirrored memory, and loses nothing by failing.
#[cold]
pub fn retry(call: &Call, mut args: [u64; 6]) -> Option<i64> {
    let has_pointers = matches!(
        call.number,
        __NR_sendmmsg | __NR_process_vm_readv | __NR_setsockopt | __NR_move_pages
    );
    for (arg, &given) in args.iter_mut().zip(&call.args) {
        if *arg == veil::real_address(given) {
            *arg = given;
        }
    }
    has_pointers.then(|| veil::lifted(|| kernel::call(call.number, &args)))
}

impl StandIns {
    /// Data that runs from one mapping into the next, as in a ring that is mapped twice, is copied.
    fn data(&mut self, (address, length): (u64, u64)) -> [u64; 2] {
        if straddles(address, length) {
            self.data = vec![0; index(length)];
            if let readable @ 1.. = memory::read(address, &mut self.data) {
                return [self.data.as_ptr() as u64, readable as u64];
            }
        }
        [veil::real_address(address), length]
    }

    /// The address and the length of an `iovec` array for `parts`.
    fn vector(&mut self, parts: &[(u64, u64)]) -> [u64; 2] {
        let pieces = parts
            .iter()
            .flat_map(|&(address, length)| veil::pieces(address..address.saturating_add(length)));
        let elements =
            pieces.map(|(piece, _)| [veil::real_address(piece.start), piece.end - piece.start]);
        self.vector = elements.take(UIO_MAXIOV as usize).collect();
        [self.vector.as_ptr() as u64, self.vector.len() as u64]
    }

    /// A copy of the `msghdr` at `address`, that sends `parts` if they are given.
    fn message(&mut self, address: u64, parts: Option<&Vec<(u64, u64)>>) -> u64 {
        const POINTERS: [usize; 3] = [0, 2, 4];
        let Some(header) = memory::array::<56>(address) else { return address };
        self.message = header.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect();
        POINTERS.into_iter().for_each(|at| self.message[at] = veil::real_address(self.message[at]));
        if let Some(parts) = parts {
            [self.message[2], self.message[3]] = self.vector(parts);
        }
        self.message.as_ptr() as u64
    }
}
