//! What a guard has done for its fleet, in a process of its own, so that the store can't hold up
//! the program.
//!
//! Three threads ask, answer and upload. What each has yet to do is on disk or in the store, so the
//! next agent goes on where this one stops.

mod answering;
mod asking;
mod keeping;
mod outbox;
mod presence;
mod uploading;

pub use outbox::Outbox;

use crate::documents::Guard;
use crate::error::{Error, Result};
use crate::store::Store;
use crate::{Id, Location};
use pack::Recipients;
use recording::folder::{Host, Incident};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

/// How many asks may lead to one another.
const MAX_DEPTH: u32 = 3;
/// The most connections in one ask. One with more is neither made nor heard.
const MAX_LINKS: usize = 256;
/// A busy window takes seconds to read, so its last so many nanoseconds are dealt with first.
const RECENT: u64 = 5_000_000_000;
/// An ask lapses after so many seconds, and no older incident is searched for one.
const STALE: u64 = 600;
/// How often the threads look for work that needs no request to find.
const STEP: Duration = Duration::from_millis(100);
/// The longest wait before a store that has failed is tried again.
const MAX_BACKOFF: Duration = Duration::from_secs(8);
/// How long an agent may go on when its guard is done.
const PARTING: Duration = Duration::from_secs(15);
/// A store that fails after so much of that is given up.
const GRACE: Duration = Duration::from_secs(2);

/// A guard, as its agent sees it.
pub trait Post: Sync {
    /// The incidents that it has stored, oldest first, and how often it has had each kind.
    fn ledger(&self) -> (Vec<Filed>, Vec<(String, u64)>);

    /// Whether an incident is on its way to being stored.
    fn is_filing(&self) -> bool;

    /// A copy of its window as it is now, if it has one.
    fn hold(&self) -> Option<Box<dyn Held>>;
}

/// An incident that a guard has stored.
pub struct Filed {
    /// Its folder.
    pub path: PathBuf,
    /// What failures of its kind have in common.
    pub signature: String,
    /// Whether it is only the last window of a program that was stopped.
    pub is_routine: bool,
}

/// A copy of a window, which is deleted when this is dropped.
pub trait Held {
    /// Its folder.
    fn path(&self) -> &Path;

    /// Has it stored as `incident`, and waits until that is done or has failed.
    fn keep(self: Box<Self>, incident: &Incident);
}

/// What an agent is given.
pub struct Setting<'a> {
    /// The store.
    pub location: &'a Location,
    /// The keys that incidents are encrypted to.
    pub recipients: &'a Recipients,
    /// Its own folder, inside its guard's.
    pub outbox: Outbox,
    /// The name of the program.
    pub program: String,
    /// This machine.
    pub host: Host,
    /// Its guard.
    pub post: &'a dyn Post,
    /// Says a line to the user.
    pub say: fn(&str),
}

struct Agent<'a> {
    setting: Setting<'a>,
    guard: Guard,
    store: OnceLock<Store>,
    /// Whether the guard is done.
    is_parting: AtomicBool,
    /// When the store last failed, unless it has worked for a while.
    trouble: Mutex<Option<Instant>>,
}

/// One of the threads' jobs.
trait Duty: Send {
    /// Does what is due, and says whether anything is left.
    fn step(&mut self, agent: &Agent, store: &Store) -> Result<bool>;

    /// How far its thread gives way to the program.
    fn niceness(&self) -> i32 {
        0
    }
}

/// Works until `wait` returns, and then until nothing is left, the store fails or time is up. Then
/// it ends the process. `wait` says whether the program has ended as it should.
pub fn run(setting: Setting, wait: impl FnOnce() -> bool) -> ! {
    let name = format!("{} on {}", setting.program, setting.host.name);
    let guard = Guard { id: setting.outbox.guard_id(), name };
    let (store, is_parting, trouble) = Default::default();
    let agent = &Agent { setting, guard, store, is_parting, trouble };
    let duties: [Box<dyn Duty>; 3] = [
        Box::new(asking::Asking::default()),
        Box::new(answering::Answering::default()),
        Box::new(uploading::Uploading::default()),
    ];
    let done = [(); 3].map(|()| AtomicBool::new(false));
    thread::scope(|scope| {
        for (duty, is_done) in duties.into_iter().zip(&done) {
            scope.spawn(move || agent.perform(duty, is_done));
        }
        let is_clean = wait();
        agent.is_parting.store(true, SeqCst);
        let (began, is_done) = (Instant::now(), || done.iter().all(|it| it.load(SeqCst)));
        while !is_done() && !agent.has_failed_since(began + GRACE) && began.elapsed() < PARTING {
            thread::sleep(STEP / 10);
        }
        if !is_done() && uploading::is_behind(agent) {
            agent.say(
                "not all incidents are uploaded; the next guard of this folder goes on with them",
            );
        } else if let Some(store) = agent.store.get().filter(|_| is_clean && is_done()) {
            let leaving = scope.spawn(|| presence::leave(agent, store));
            while !leaving.is_finished() && began.elapsed() < PARTING {
                thread::sleep(STEP / 100);
            }
        }
        std::process::exit(0)
    })
}

impl Agent<'_> {
    fn say(&self, words: &str) {
        (self.setting.say)(words);
    }

    fn is_parting(&self) -> bool {
        self.is_parting.load(SeqCst)
    }

    fn has_failed_since(&self, time: Instant) -> bool {
        self.trouble.lock().unwrap_or_else(PoisonError::into_inner).is_some_and(|last| last > time)
    }

    /// Says when the store begins to fail, and when it has stopped.
    fn note(&self, failure: Option<&Error>) {
        let mut trouble = self.trouble.lock().unwrap_or_else(PoisonError::into_inner);
        match (failure, *trouble) {
            (Some(error), None) => {
                self.say(&format!("{error}; it is tried again, and nothing waits for it"))
            }
            (None, Some(last)) if last.elapsed() > 2 * MAX_BACKOFF => {
                self.say(&format!("{} works again", self.setting.location));
            }
            (None, _) => return,
            _ => {}
        }
        *trouble = failure.map(|_| Instant::now());
    }

    fn perform(&self, mut duty: Box<dyn Duty>, is_done: &AtomicBool) {
        let mut pause = STEP;
        let _ = rustix::process::nice(duty.niceness());
        loop {
            let was_parting = self.is_parting();
            let stepped = self.open().and_then(|store| duty.step(self, store));
            is_done.store(was_parting && matches!(stepped, Ok(false)), SeqCst);
            self.note(stepped.as_ref().err());
            pause = if stepped.is_ok() { STEP } else { (pause * 4).min(MAX_BACKOFF) };
            let next = Instant::now() + pause;
            thread::sleep(STEP);
            while Instant::now() < next && !self.is_parting() {
                thread::sleep(STEP);
            }
        }
    }

    fn open(&self) -> Result<&Store> {
        if let Some(store) = self.store.get() {
            return Ok(store);
        }
        Store::create(self.setting.location).map(|store| self.store.get_or_init(|| store))
    }
}

/// What a signature is called in the store, where it may not be read.
fn kind(signature: &str) -> Id {
    Id::of_hash(blake3::hash(signature.as_bytes()))
}
