//! The calls that copy from one descriptor to another, or lend memory to a pipe.
//!
//! What they copy to a recorded stream is never in the guest's memory, so replay can't recompute
//! it. It is read a second time, and logged.

use super::output::{Output, echo};
use super::{Call, plain};
use crate::live::descriptors::with_room;
use crate::live::host::kernel;
use crate::process::{checked, descriptor};
use alloc::vec;
use linux::calls::{Blocking, VMSPLICE_FROM_PIPE};
use linux_raw_sys::general::{__NR_sendfile, __NR_splice, __NR_tee};
use machine::host::memory;
use machine::layout::index;
use recording::event::{Effect, MAX_PAYLOAD};
use rustix::fd::AsRawFd;
use rustix::fs::{OFlags, fcntl_getfl, tell};
use rustix::io::{self, Errno};
use rustix::pipe::{PipeFlags, pipe_with};

pub fn relay(call: &mut Call) -> Option<()> {
    let (to, from, offset, length) = match call.number {
        __NR_sendfile => (0, 1, call.args[2], 3),
        __NR_tee => (1, 0, 0, 2),
        _ => (2, 0, call.args[1], 4),
    };
    let Some(output) = Output::of(call, call.int(to)) else { return plain::make(call).map(drop) };
    let source = call.int(from);
    match tell(descriptor(source)) {
        Err(Errno::SPIPE) if matches!(call.number, __NR_splice | __NR_tee) => {
            from_pipe(call, output, length)
        }
        Err(Errno::SPIPE) => call.fail(Errno::INVAL),
        position if offset == 0 => from_file(call, output, source, position.unwrap_or(0)),
        _ => from_file(call, output, source, memory::word(offset).unwrap_or(0)),
    }
}

fn from_file(call: &mut Call, output: Output, source: i32, start: u64) -> Option<()> {
    let stream = output.stream();
    let length = u64::try_from(plain::make_with_output(call, output)?).unwrap_or(0);
    let (mut buffer, mut done) = (vec![0; index(length).min(MAX_PAYLOAD)], 0);
    while done < length {
        let wanted = buffer.len().min(index(length - done));
        let Ok(got @ 1..) = io::pread(descriptor(source), &mut buffer[..wanted], start + done)
        else {
            call.turn.log.note(
                "a file shrank while it was copied to the output, so replay prints less".into(),
            );
            break;
        };
        call.turn.log.effect(Effect::Relayed(&buffer[..got]));
        echo(&mut call.turn.log, stream, &buffer[..got]);
        done += got as u64;
    }
    Some(())
}

/// Looks at what the pipe holds, and lets the call move no more than that. Argument `length` is
/// the count, and the flags follow it.
fn from_pipe(call: &mut Call, output: Output, length: usize) -> Option<()> {
    let (reader, writer) = match with_room(|| pipe_with(PipeFlags::CLOEXEC)) {
        Ok(ends) => ends,
        Err(error) => return call.fail(error),
    };
    let (host, most) = (call.task.host, call.args[length].min(MAX_PAYLOAD as u64));
    let args = [
        call.args[0],
        writer.as_raw_fd().cast_unsigned().into(),
        most,
        call.args[length + 1],
        0,
        0,
    ];
    let result = call.blocking(Blocking::Maybe, || kernel::interruptible(host, __NR_tee, &args))?;
    let Ok(count @ 1..) = checked(result) else { return call.finish(result) };
    let mut bytes = vec![0; index(count)];
    call.args[length] = io::read(reader, &mut bytes).unwrap_or(0) as u64;
    drop(writer);
    let stream = output.stream();
    let moved = usize::try_from(plain::make_with_output(call, output)?).unwrap_or(0);
    call.turn.log.effect(Effect::Relayed(&bytes[..moved]));
    echo(&mut call.turn.log, stream, &bytes[..moved]);
    Some(())
}

/// The pipe borrows the guest's pages, so replay prints what they held at the time of the call.
pub fn vmsplice(call: &mut Call) -> Option<()> {
    if fcntl_getfl(descriptor(call.int(0)))
        .is_ok_and(|flags| flags & OFlags::ACCMODE == OFlags::RDONLY)
    {
        call.row = Some(&VMSPLICE_FROM_PIPE);
    }
    plain::make(call).map(drop)
}
