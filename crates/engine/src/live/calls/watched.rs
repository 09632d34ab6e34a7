//! Reading, writing and seeking in a process that has watched descriptors.

use super::{Call, plain};
use crate::live::watched::{View, Watch};
use crate::process::descriptor;
use alloc::vec;
use alloc::vec::Vec;
use core::ops::Range;
use linux::calls::Refusal;
use linux_raw_sys::errno::EIO;
use linux_raw_sys::general::{
    __NR_lseek, __NR_pread64, __NR_preadv, __NR_preadv2, __NR_pwrite64, __NR_pwritev,
    __NR_pwritev2, __NR_read, __NR_readv, __NR_write, __NR_writev, SEEK_CUR, SEEK_SET, UIO_MAXIOV,
};
use machine::host::{memory, veil};
use machine::layout::index;
use rustix::fd::BorrowedFd;
use rustix::fs::{SeekFrom, seek, tell};
use rustix::io::{Errno, Result, pread, pwrite};

const FOREIGN_MEMORY: Refusal =
    Refusal { errno: EIO, reason: "the other process's log would miss the write", quiet: false };
/// A longer transfer to or from memory is cut short.
const LONGEST: u64 = 64 << 20;

/// The arguments of any of the calls that read or write.
struct Transfer {
    /// The address and length of each buffer.
    pieces: Vec<(u64, u64)>,
    /// `None` stands for the descriptor's own.
    offset: Option<u64>,
}

impl Transfer {
    fn of(call: &Call) -> Result<Self> {
        let [_, address, count, offset, ..] = call.args;
        let offset = match call.number {
            __NR_read | __NR_readv | __NR_write | __NR_writev => None,
            __NR_preadv2 | __NR_pwritev2 if offset == u64::MAX => None,
            _ if offset.cast_signed() < 0 => return Err(Errno::INVAL),
            _ => Some(offset),
        };
        let piece = |i: u64| {
            let at = address.wrapping_add(16 * i);
            memory::word(at).zip(memory::word(at.wrapping_add(8))).ok_or(Errno::FAULT)
        };
        let pieces = match (call.number, call.int(2).cast_unsigned()) {
            (__NR_read | __NR_pread64 | __NR_write | __NR_pwrite64, _) => vec![(address, count)],
            (_, count @ ..=UIO_MAXIOV) => (0..count.into()).map(piece).collect::<Result<_>>()?,
            _ => return Err(Errno::INVAL),
        };
        Ok(Self { pieces, offset })
    }

    fn length(&self) -> usize {
        index(self.pieces.iter().map(|piece| piece.1.min(LONGEST)).sum::<u64>().min(LONGEST))
    }

    /// Finishes a read with as much of `bytes` as there is room for, and returns how much that is.
    fn deliver(&self, call: &mut Call, mut bytes: &[u8]) -> Result<u64> {
        let (mut outputs, mut length) = (Vec::new(), 0);
        for &(address, room) in &self.pieces {
            let (part, rest) = bytes.split_at(bytes.len().min(index(room)));
            if address == 0 && !part.is_empty() {
                return Err(Errno::FAULT);
            }
            outputs.push((address, part));
            (bytes, length) = (rest, length + part.len() as u64);
        }
        call.answer(length.cast_signed(), &outputs);
        Ok(length)
    }
}

#[cold]
pub fn make(call: &mut Call) -> Option<()> {
    let reads =
        matches!(call.number, __NR_read | __NR_pread64 | __NR_readv | __NR_preadv | __NR_preadv2);
    let writes = matches!(
        call.number,
        __NR_write | __NR_pwrite64 | __NR_writev | __NR_pwritev | __NR_pwritev2
    );
    let watch = call.task.process.borrow().watched.of(call.int(0));
    let made = match watch {
        Some(Watch::Text(view)) if reads => read_text(call, &mut view.borrow_mut()),
        Some(Watch::Text(view)) if call.number == __NR_lseek => {
            seek_text(call, &mut view.borrow_mut())
        }
        Some(Watch::OwnMemory) if reads => read_memory(call),
        Some(Watch::OwnMemory) if writes => write_memory(call),
        Some(Watch::ForeignMemory) if writes => Ok(call.refuse(FOREIGN_MEMORY)),
        Some(Watch::Direct) if reads => Ok(read_directly(call)),
        _ => Ok(plain::make(call).map(drop)),
    };
    made.unwrap_or_else(|error| call.fail(error))
}

fn read_text(call: &mut Call, view: &mut View) -> Result<Option<()>> {
    let transfer = Transfer::of(call)?;
    let start = transfer.offset.unwrap_or(view.position);
    let text = match view.text.take().filter(|_| start != 0) {
        Some(text) => text,
        None => view.file.text(
            descriptor(call.int(0)),
            call.turn,
            &call.task.process.borrow(),
            view.tid,
        )?,
    };
    let length =
        transfer.deliver(call, view.text.insert(text).get(index(start)..).unwrap_or_default())?;
    if transfer.offset.is_none() {
        view.position += length;
    }
    Ok(Some(()))
}

fn seek_text(call: &mut Call, view: &mut View) -> Result<Option<()>> {
    let base = match call.int(2).cast_unsigned() {
        SEEK_SET => 0,
        SEEK_CUR => view.position.cast_signed(),
        _ => return Ok(plain::make(call).map(drop)),
    };
    let position = base.checked_add(call.args[1].cast_signed()).ok_or(Errno::INVAL)?;
    view.position = position.try_into().map_err(|_| Errno::INVAL)?;
    Ok(call.finish(position))
}

fn read_memory(call: &mut Call) -> Result<Option<()>> {
    let transfer = Transfer::of(call)?;
    let mut bytes = vec![0; transfer.length()];
    let (_, length) =
        access_memory(call, &transfer, |file, part, real| pread(file, &mut bytes[part], real))?;
    transfer.deliver(call, &bytes[..length]).map(|_| Some(()))
}

fn write_memory(call: &mut Call) -> Result<Option<()>> {
    let transfer = Transfer::of(call)?;
    let mut bytes = vec![0; transfer.length()];
    let mut rest = &mut bytes[..];
    for &(address, length) in &transfer.pieces {
        let (part, later) = rest.split_at_mut(rest.len().min(index(length)));
        if memory::read(address, part) < part.len() {
            return Err(Errno::FAULT);
        }
        rest = later;
    }
    let (start, length) = access_memory(call, &transfer, |file, part, real| {
        veil::unguard(real..real + part.len() as u64);
        pwrite(file, &bytes[part], real)
    })?;
    call.finish((length as u64).cast_signed());
    call.turn.machine.contents_changed(&(start..start + length as u64));
    call.turn.log.bytes(start, &bytes[..length]);
    Ok(Some(()))
}

/// Has the kernel `copy` each part of a transfer at its real address, as far as the memory is the
/// guest's. Returns the guest address at which that began, and how much was copied.
fn access_memory(
    call: &Call,
    transfer: &Transfer,
    mut copy: impl FnMut(BorrowedFd, Range<usize>, u64) -> Result<usize>,
) -> Result<(u64, usize)> {
    let file = descriptor(call.int(0));
    let start = transfer.offset.map_or_else(|| tell(file), Ok)?;
    let regions =
        call.turn.machine.regions().within(start..start.saturating_add(transfer.length() as u64));
    let mut end = start;
    for (piece, _) in regions.flat_map(|(range, _)| veil::pieces(range)) {
        if piece.start != end {
            break;
        }
        match copy(file, index(end - start)..index(piece.end - start), veil::real_address(end)) {
            Ok(length) => end += length as u64,
            Err(error) if end == start => return Err(error),
            Err(_) => break,
        }
    }
    if end == start && transfer.length() != 0 {
        return Err(Errno::IO);
    }
    if transfer.offset.is_none() {
        let _ = seek(file, SeekFrom::Start(end));
    }
    Ok((start, index(end - start)))
}

/// At the end of a file the kernel reads whole blocks, or zeros whole extents, and counts less.
fn read_directly(call: &mut Call) -> Option<()> {
    let pieces = Transfer::of(call).map_or_else(|_| Vec::new(), |transfer| transfer.pieces);
    if let Ok(mut counted @ 1..) = u64::try_from(plain::make(call)?) {
        for (address, length) in pieces {
            let skipped = counted.min(length);
            call.turn.log.memory(address.wrapping_add(skipped), length - skipped);
            counted -= skipped;
        }
    }
    Some(())
}
