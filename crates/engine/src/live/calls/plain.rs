//! Calls that go to the kernel, and are logged as their rows say.

use super::output::Output;
use super::{Call, mirrored, redirect};
use crate::live::host::kernel;
use crate::live::leash;
use crate::live::signals::UNBLOCKABLE;
use crate::process::failure;
use linux::calls::{Blocking, Refusal};
use linux_raw_sys::errno::ENOSYS;
use machine::host::memory::{self, Guest};
use machine::host::veil;
use rustix::io::Errno;

const UNKNOWN: Refusal =
    Refusal { errno: ENOSYS, reason: "backspin doesn't know it", quiet: false };

/// Makes and logs the call, and returns its result.
#[inline(never)]
pub fn make(call: &mut Call) -> Option<i64> {
    make_inline(call, None)
}

/// The same, for a call that writes to a recorded stream if `output` is given.
#[inline(never)]
pub fn make_with_output(call: &mut Call, output: Output) -> Option<i64> {
    make_inline(call, Some(output))
}

/// Either of the two, for the commonest path: after a system call, each return is mispredicted.
#[inline(always)]
pub fn make_inline(call: &mut Call, mut output: Option<Output>) -> Option<i64> {
    let plan = &mut call.task.buffers.plan;
    if let Err(refusal) = call.row.map_or(Err(UNKNOWN), |row| plan.prepare(row, &call.args, &Guest))
    {
        call.refuse(refusal);
        return Some(-i64::from(refusal.errno));
    }
    let (mut blocking, mask) = (plan.blocking, plan.signal_mask.map(|mask| mask & !UNBLOCKABLE));
    if !plan.sent.is_empty() {
        call.sequence = Some(call.turn.log.next_sequence());
        output = Output::of(call, call.int(0));
    }
    let (host, number) = (call.task.host, call.number);
    if mask.is_some_and(|mask| host.queued() & !mask != 0) && !host.needs_attention() {
        // The kernel doesn't know of a signal that waits here.
        call.task.call_mask = mask;
        host.set_attention(true);
        call.fail(Errno::INTR);
        return Some(failure(Errno::INTR));
    }

    let mut args = call.args;
    let mut redirected = false;
    let stand_ins = veil::any_mirror().then(|| mirrored::point_at_real(call, &mut args));
    let must_redirect = blocking != Blocking::Never && call.turn.tasks > 1
        || stand_ins.as_ref().is_some_and(|stand_ins| stand_ins.needs_scratch);
    if must_redirect && !call.task.buffers.plan.buffers.is_empty() {
        match redirect::prepare(&mut call.task.buffers, call.turn.machine.regions(), &mut args) {
            redirect::Outcome::Redirected => redirected = true,
            redirect::Outcome::BadPointer => {}
            redirect::Outcome::NoMemory => blocking = Blocking::Never,
        }
    }
    for buffer in call.task.buffers.plan.buffers.iter().filter(|_| !redirected) {
        veil::unguard(buffer.address..buffer.address + buffer.capacity);
    }
    let is_foreseen = output.as_mut().is_some_and(|output| output.foresee(call));
    if call.turn.log.duties.is_guarded && blocking != Blocking::Never && !is_foreseen {
        call.propose_entry();
    }
    let result = call.blocking(
        blocking,
        #[inline(always)]
        || match &mut output {
            None => kernel::interruptible(host, number, &args),
            Some(output) => output.in_order(|| kernel::interruptible(host, number, &args)),
        },
    );
    let Some(result) = result else {
        if let Some(output) = output {
            output.log_unmade(call);
        }
        return None;
    };
    let result = match stand_ins {
        Some(_) if result == failure(Errno::FAULT) => mirrored::retry(call, args).unwrap_or(result),
        _ => result,
    };
    let is_interrupted = result == failure(Errno::INTR);
    // The program is not to notice its debugger. What the call wrote is logged all the same.
    let restarts = is_interrupted && leash::has_interrupted(call.turn, host);
    if restarts {
        call.enter();
    } else {
        if is_interrupted && host.needs_attention() {
            call.task.call_mask = mask;
        }
        call.finish(result);
    }
    let (buffers, log) = (&mut call.task.buffers, &mut call.turn.log);
    if redirected {
        redirect::copy_back(buffers, log, result);
    } else {
        let plan = &buffers.plan;
        let address = |buffer: usize, offset| plan.buffers[buffer].address.wrapping_add(offset);
        let after = |buffer, offset| {
            memory::array(address(buffer, offset as u64)).map_or(0, u32::from_le_bytes)
        };
        plan.written(result, after, |buffer, offset, length| {
            log.memory(address(buffer, offset), length)
        });
    }
    let length = u64::try_from(result).unwrap_or(0);
    let stream = output.as_ref().map(Output::stream);
    if let Some(output) = output {
        output.log(log, length);
    }
    super::output::log_sent(log, &buffers.plan.sent, length, stream.is_some());
    if let Some(stream) = stream.filter(|_| log.duties.echoes) {
        super::output::echo_sent(log, stream, &buffers.plan.sent, length);
    }
    (!restarts).then_some(result)
}
