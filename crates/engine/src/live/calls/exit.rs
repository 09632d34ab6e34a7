//! The end of a thread or of a process.

use super::Call;
use crate::live::host::{kernel, thread};
use crate::live::log::Log;
use crate::live::signals;
use crate::live::space::{self, Turn};
use crate::live::task::{Task, Tenure};
use crate::process;
use linux_raw_sys::general::{
    __NR_futex, __NR_set_robust_list, FUTEX_OWNER_DIED, FUTEX_TID_MASK, FUTEX_WAITERS, FUTEX_WAKE,
    ROBUST_LIST_LIMIT,
};
use machine::host::memory;
use protocol::live::Report;
use recording::event::Effect;
use recording::process::Exit;
use rustix::thread::{Timespec, nanosleep};

pub fn exit_group(call: &mut Call) -> Option<()> {
    signals::hold(call.task.host)?;
    call.enter();
    let status = call.args[0].to_le_bytes()[0];
    leave(call.task, call.turn, Exit::Status(status), || process::exit(status))
}

/// The kernel would clear the thread's id and free its robust mutexes while others run, so that is
/// done here first.
pub fn exit(call: &mut Call) -> Option<()> {
    if call.task.process.borrow().threads.len() == 1 {
        return exit_group(call);
    }
    signals::hold(call.task.host)?;
    call.enter();
    call.task.process.borrow_mut().remove(call.task.host);
    let status = call.args[0];
    retire(call.task, call.turn, || thread::exit(status))
}

/// Ends the process of `task` by calling `end`, which doesn't return.
pub fn leave(task: &mut Task, turn: &mut Turn, exit: Exit, end: impl FnOnce()) -> ! {
    let tenure = task.process.borrow().tenure;
    match tenure {
        Tenure::Owner => {
            wait_for_vforks(task, turn);
            turn.log.report(&Report::End(exit));
            end();
        }
        // Its parent retires it, however it ends.
        Tenure::Vfork => space::away(task, turn, end),
        Tenure::Lodger => retire(task, turn, end),
    }
    unreachable!("the process has ended")
}

/// Gives vfork children a second to leave the address space, before its owner does and takes the
/// baton along. Nobody can tell, since other threads might have run first anyway.
pub fn wait_for_vforks(task: &Task, turn: &mut Turn) {
    for _ in 0..1000 {
        if turn.vforks == 0 {
            break;
        }
        let _ = space::away(task, turn, || nanosleep(&Timespec { tv_sec: 0, tv_nsec: 1_000_000 }));
    }
}

fn retire(task: &mut Task, turn: &mut Turn, end: impl FnOnce()) -> ! {
    release_mutexes(task, &mut turn.log);
    if task.clear_tid != 0 && turn.log.write(task.clear_tid, &[0; 4]) {
        wake(task.clear_tid);
    }
    turn.log.effect(Effect::Retire(task.tid));
    turn.tasks -= 1;
    space::away(task, turn, end);
    unreachable!("the thread has ended")
}

fn wake(address: u64) {
    kernel::call(__NR_futex, &[machine::host::veil::real_address(address), FUTEX_WAKE.into(), 1]);
}

/// Marks each robust mutex that the thread holds as its owner's death does.
fn release_mutexes(task: &Task, log: &mut Log) {
    const HEAD_SIZE: u64 = 24;
    let head = task.thread.robust_list.get();
    if head == 0 {
        return;
    }
    kernel::call(__NR_set_robust_list, &[0, HEAD_SIZE]);
    // The low bit of a link marks a priority-inheritance mutex.
    let link = |address| memory::word(address).map(|link| link & !1);
    let Some((offset, pending)) =
        memory::word(head.wrapping_add(8)).zip(link(head.wrapping_add(16)))
    else {
        return;
    };
    let listed =
        core::iter::successors(link(head), |&entry| link(entry)).take_while(|&entry| entry != head);
    let held = listed.take(ROBUST_LIST_LIMIT as usize).filter(|&entry| entry != pending);
    for entry in held.chain((pending != 0).then_some(pending)) {
        let address = entry.wrapping_add(offset);
        match memory::array(address).map(u32::from_le_bytes) {
            Some(word) if word & FUTEX_TID_MASK == task.tid => {
                log.write(address, &(word & FUTEX_WAITERS | FUTEX_OWNER_DIED).to_le_bytes());
                wake(address);
            }
            // It died between unlocking and waking a waiter.
            Some(0) if entry == pending => wake(address),
            _ => {}
        }
    }
}
