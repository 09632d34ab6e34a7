//! What the kernel would keep for a thread and for a process, and the engine keeps instead.

use super::calls::{Confinement, Waiter};
use super::descriptors::Hidden;
use super::host::scratch::Scratch;
use super::host::thread::HostThread;
use super::streams::Streams;
use super::watched::Watched;
use alloc::rc::Rc;
use alloc::vec::Vec;
use core::cell::{Cell, RefCell};
use core::ops::RangeInclusive;
use core::sync::atomic::AtomicU32;
use linux::calls::Plan;
use linux::signal::{Action, AltStack};
use machine::Registers;

/// A guest thread. Only its own host thread uses it, and only with the baton.
pub struct Task {
    pub registers: Registers,
    pub tid: u32,
    pub host: &'static HostThread,
    pub thread: Rc<Thread>,
    pub process: Rc<RefCell<Process>>,
    /// The mask of a call such as `ppoll` that a signal has just interrupted.
    pub call_mask: Option<u64>,
    pub alt_stack: AltStack,
    /// Where its id is to be written before it first runs, or 0.
    pub set_tid: u64,
    /// The word to clear when it ends, or 0.
    pub clear_tid: u64,
    pub buffers: Buffers,
}

/// The part of a task that the others of its process can see and change.
pub struct Thread {
    pub tid: Cell<u32>,
    pub host: &'static HostThread,
    /// Its blocked signals.
    pub mask: Cell<u64>,
    /// Its list of robust mutexes, or 0.
    pub robust_list: Cell<u64>,
    /// It sleeps on this until it is handed a priority-inheritance lock.
    pub granted: AtomicU32,
    pub confinement: RefCell<Confinement>,
    is_confined: Cell<bool>,
}

impl Thread {
    #[inline]
    pub fn is_confined(&self) -> bool {
        self.is_confined.get()
    }

    pub fn confine(&self, confinement: Confinement) {
        self.is_confined.set(confinement.mode().is_some());
        self.confinement.replace(confinement);
    }
}

/// What a thread's system calls use while they last, kept so that none need allocate.
pub struct Buffers {
    pub plan: Plan,
    pub scratch: Scratch,
    /// Where in the scratch memory each buffer of the plan is.
    pub places: Vec<usize>,
    /// The call's string arguments, as index and bytes.
    pub texts: [(u8, Vec<u8>); 3],
    /// What the kernel gets in place of a path that would lead to the engine.
    pub path: Vec<u8>,
    /// The strings and the arguments of an `exec`, which has no chance to free them.
    pub exec: (Vec<Vec<u8>>, Vec<u64>),
}

impl Task {
    /// Adds a thread to `process`.
    pub fn new(host: &'static HostThread, process: Rc<RefCell<Process>>, mask: u64) -> Self {
        let thread = Rc::new(Thread {
            tid: Cell::new(0),
            host,
            mask: Cell::new(mask),
            robust_list: Cell::new(0),
            granted: AtomicU32::new(0),
            confinement: RefCell::default(),
            is_confined: Cell::new(false),
        });
        process.borrow_mut().threads.push(Rc::clone(&thread));
        Self {
            registers: Registers::default(),
            tid: 0,
            host,
            thread,
            process,
            call_mask: None,
            alt_stack: AltStack::default(),
            set_tid: 0,
            clear_tid: 0,
            buffers: Buffers {
                plan: Plan::default(),
                scratch: Scratch::new(host.scratch_home()),
                places: Vec::new(),
                texts: Default::default(),
                path: Vec::new(),
                exec: Default::default(),
            },
        }
    }

    /// Its blocked signals.
    pub fn mask(&self) -> u64 {
        self.thread.mask.get()
    }
}

/// How a process comes to be in this address space.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tenure {
    /// The address space and its log are its own.
    Owner,
    /// It borrows them until it executes a program or ends, while its parent waits.
    Vfork,
    /// It shares them, by `CLONE_VM` alone.
    Lodger,
}

/// A guest process.
pub struct Process {
    pub tenure: Tenure,
    pub threads: Vec<Rc<Thread>>,
    /// Those that wait for priority-inheritance locks, in the order in which they are served.
    pub waiters: Vec<Waiter>,
    /// What it does with each signal, from signal 1.
    pub actions: [Action; 64],
    pub hidden: Hidden,
    pub streams: Streams,
    pub watched: Watched,
    /// Where its program found the count of its arguments.
    pub first_stack_pointer: u64,
}

impl Process {
    /// A copy with no threads yet.
    pub fn child(&self, tenure: Tenure) -> Self {
        Self {
            tenure,
            threads: Vec::new(),
            waiters: Vec::new(),
            actions: self.actions,
            hidden: self.hidden,
            streams: self.streams.clone(),
            watched: self.watched.for_child(),
            first_stack_pointer: self.first_stack_pointer,
        }
    }

    pub fn closed(&mut self, fds: RangeInclusive<u32>) {
        self.streams.closed(fds.clone());
        self.watched.closed(fds);
    }

    pub fn duplicated(&mut self, old: i32, new: i32) {
        self.streams.duplicated(old, new);
        self.watched.set(new, self.watched.of(old));
    }

    pub fn thread(&self, tid: u32) -> Option<&Thread> {
        self.threads.iter().map(Rc::as_ref).find(|thread| thread.tid.get() == tid)
    }

    /// Forgets the thread that runs on `host`.
    pub fn remove(&mut self, host: &HostThread) {
        self.threads.retain(|thread| !core::ptr::eq(thread.host, host));
    }

    pub fn action(&mut self, signal: u32) -> &mut Action {
        &mut self.actions[signal as usize - 1]
    }
}

/// The calling process's id.
pub fn pid() -> u32 {
    rustix::process::getpid().as_raw_pid().cast_unsigned()
}

/// The calling thread's id.
pub fn tid() -> u32 {
    rustix::thread::gettid().as_raw_pid().cast_unsigned()
}
