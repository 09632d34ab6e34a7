//! Calls about the calling thread itself.

use super::{Call, plain};
use crate::live::space;
use machine::Register::{FsBase, GsBase};
use machine::host::bases;
use recording::event::Effect;

pub fn arch_prctl(call: &mut Call) -> Option<()> {
    let result = plain::make(call)?;
    for (request, register) in bases::SET.into_iter().zip([FsBase, GsBase]) {
        if result == 0 && call.int(0).cast_unsigned() == request {
            call.task.registers[register] = call.args[1];
            call.turn.log.effect(Effect::Register { index: register as u8, value: call.args[1] });
        }
    }
    Some(())
}

pub fn set_tid_address(call: &mut Call) -> Option<()> {
    call.task.clear_tid = call.args[0];
    call.finish(call.task.tid.into())
}

/// The kernel gets the list too, for when the whole process dies.
pub fn set_robust_list(call: &mut Call) -> Option<()> {
    if plain::make(call)? == 0 {
        call.task.robust_list = call.args[0];
    }
    Some(())
}

pub fn sched_yield(call: &mut Call) -> Option<()> {
    if !call.turn.is_wanted() {
        return plain::make(call).map(drop);
    }
    call.finish(0);
    space::away(call.task, call.turn, || ());
    Some(())
}
