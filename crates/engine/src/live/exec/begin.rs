//! Sets up a new engine for the program that it was handed.

use super::load;
use crate::Startup;
use crate::live::calls::Confinement;
use crate::live::conduct::Conductor;
use crate::live::descriptors::{Hidden, PROGRAM_SLOT};
use crate::live::host::thread::Slots;
use crate::live::log::{Identity, Log};
use crate::live::signals;
use crate::live::space::{BATON, Layout, Space, Turn};
use crate::live::streams::Streams;
use crate::live::task::{self, Process, Task, Tenure};
use crate::live::watched::Watched;
use alloc::ffi::CString;
use alloc::format;
use alloc::rc::Rc;
use alloc::vec::Vec;
use core::cell::RefCell;
use machine::Register::Rsp;
use machine::host::signals::{FAULTS, set_mask};
use machine::{Limits, Machine};
use protocol::live::Inheritance;
use rustix::fd::{AsFd, AsRawFd, OwnedFd};
use rustix::io::{Errno, Result};

/// How many bytes of a program's arguments are kept to be shown.
const SHOWN_ARGS: usize = 16 << 10;

/// Loads the program in `files`, and returns its thread, ready to run.
pub fn begin(
    startup: &Startup,
    hidden: Hidden,
    mut log: Log,
    inheritance: Inheritance,
    files: Vec<OwnedFd>,
) -> Result<(&'static mut Task, Turn)> {
    let Inheritance {
        origin,
        path,
        blocked,
        ignored,
        streams,
        stream_files,
        filters,
        filters_in_kernel,
        is_led,
        is_unshared,
        duties,
    } = inheritance;
    let program = files.first().ok_or(Errno::NOEXEC)?;
    hidden.put(PROGRAM_SLOT, program.as_fd())?;
    let identity = identify(startup, program, &path);
    log.duties = duties;
    log.begin(log.tree.next_log(), origin, &identity);
    let conductor = Conductor::ask(&mut log);
    if let Some(name) =
        path.rsplit(|&byte| byte == b'/').next().and_then(|name| CString::new(name).ok())
    {
        rustix::thread::set_name(&name)?;
    }

    let streams = Streams { descriptors: streams, files: stream_files };
    let mut watched = Watched::default();
    watched.check_direct(0);
    let is_init = task::pid() == 1;
    let process = Process {
        tenure: Tenure::Owner,
        is_apart: false,
        is_init,
        threads: Vec::new(),
        waiters: Vec::new(),
        actions: signals::inherit(ignored, is_init),
        unsettled: 0,
        hidden,
        streams,
        watched,
        connections: Default::default(),
        first_stack_pointer: 0,
    };
    let mut slots = Slots::new();
    let task =
        slots.occupy(|host| Task::new(host, Rc::new(RefCell::new(process)), blocked))?.adopt();
    task.identify();
    task.chaos = duties.is_chaotic.then(crate::live::chaos::Chaos::new);
    task.thread.confine(Confinement::inherit(&filters, filters_in_kernel)?);
    set_mask(!FAULTS);

    let space = Space {
        machine: Machine::new(Limits::default())?,
        log,
        identity,
        slots,
        tasks: 1,
        vforks: 0,
        overtaken: None,
        turns: 0,
        preempted: 0,
        layout: Layout::default(),
        last_mapped: None,
        cpuid: Default::default(),
        tracees: Vec::new(),
        last_handover: 0,
        home: Default::default(),
        leash: is_led.then(Default::default),
        robust: Default::default(),
        checkpoints: Default::default(),
        bounds: Default::default(),
        quarantine: Default::default(),
        vigil: Default::default(),
        conductor,
    };
    let mut turn = BATON.start(space, &task.host.seat);
    turn.checkpoints.is_unshared = is_unshared;
    load::load(startup, task, &mut turn, &files, &path)?;
    task.process.borrow_mut().first_stack_pointer = task.registers[Rsp];
    Ok((task, turn))
}

fn identify(startup: &Startup, program: &OwnedFd, path: &[u8]) -> Identity {
    let link =
        rustix::fs::readlink(format!("/proc/thread-self/fd/{}", program.as_raw_fd()), Vec::new());
    let mut room = SHOWN_ARGS;
    let args = startup.arguments().map_while(|arg| {
        let shown = &arg[..arg.len().min(room.checked_sub(1)?)];
        room -= shown.len() + 1;
        Some(shown.into())
    });
    Identity {
        program: link.map_or_else(|_| path.into(), CString::into_bytes),
        args: args.collect(),
    }
}
