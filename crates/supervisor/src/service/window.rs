//! Keeps a guarded recording to its window and its room.
//!
//! It is pruned to three quarters of the room. The rest is for the log and the checkpoint that come
//! before the next pruning. Where even that can't be done, recording is *suspended*: entries are
//! thrown away, and each log begins again with a checkpoint.

use crate::link::Health;
use crate::{Rolling, host};
use recording::folder::{Log, Recording, Result, Writer};
use recording::process::{ContentId, LogId};
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// What is left free on the disk for others.
const MARGIN: u64 = 4 << 20;
/// Less room than this, beside the mapped files, is not worth recording in.
const LEAST_ROOM: u64 = 1 << 20;
/// When recording is tried again after the disk failed it, and after the budget did.
const SOON: Duration = Duration::from_millis(500);
const LATER: Duration = Duration::from_secs(60);
/// How long the guard has to copy the window of a crash, which is counted back from the fault.
const AFTERMATH: Duration = Duration::from_secs(10);

pub struct Window {
    length: u64,
    /// Its share of the budget.
    allowed: u64,
    /// What an incident may take, and whether the user has been told that this is too little.
    incident_room: (u64, bool),
    /// Its share, or what the disk has if that is less.
    pub room: u64,
    /// The bytes that it took when it was last pruned, and has been given since.
    pub used: u64,
    /// What a checkpoint that is being stored has added so far.
    pub incoming: Arc<AtomicU64>,
    /// The logs that have just ended in a crash: when the fault was, and when the end.
    pub crashes: HashMap<LogId, (u64, Instant)>,
    /// If set, the window is counted back from this time.
    pub held: Option<u64>,
    /// The bytes that the last checkpoint needed, if it didn't fit.
    pub shortfall: u64,
    /// Why recording is suspended, and until when at least.
    suspension: Option<(String, Instant)>,
    /// Whether the budget has made it shorter than was asked.
    is_cut: bool,
    /// What the user should know.
    pub news: Vec<String>,
}

impl Window {
    pub fn new(rolling: &Rolling) -> Self {
        let length = rolling.window.as_nanos().try_into().unwrap_or(u64::MAX);
        let (used, incoming, crashes, held, shortfall, suspension, is_cut, news) =
            Default::default();
        let room = rolling.room;
        Self {
            length,
            allowed: room,
            incident_room: (rolling.incident_room, false),
            room,
            used,
            incoming,
            crashes,
            held,
            shortfall,
            suspension,
            is_cut,
            news,
        }
    }

    pub fn allow(&mut self, room: u64) {
        if let Some((_, until)) = self.suspension.as_mut().filter(|_| room > self.allowed) {
            *until = Instant::now();
        }
        (self.allowed, self.room) = (room, self.room.min(room));
    }

    pub fn is_suspended(&self) -> bool {
        self.suspension.is_some()
    }

    /// Whether it must be pruned at once.
    pub fn is_full(&self) -> bool {
        self.used + self.incoming.load(Relaxed) > self.room / 8 * 7 && !self.is_suspended()
    }

    /// How much a checkpoint or a file may add.
    pub fn spare(&self) -> u64 {
        (self.room / 8 * 7).saturating_sub(self.used)
    }

    /// Whether a file of `length` bytes will fit once there is room again.
    pub fn could_hold(&self, length: u64) -> bool {
        length <= self.incident_room.0 / 2
    }

    /// Mapped files of so many `bytes` have yet to be stored.
    pub fn await_files(&mut self, bytes: u64) {
        self.shortfall = self.shortfall.max(bytes);
        if self.suspension.as_ref().is_none_or(|(_, until)| *until < Instant::now() + SOON) {
            let reason = self.suspension.as_ref().map(|it| it.0.clone());
            self.suspend(reason.unwrap_or("there is no room for a mapped file".into()), SOON);
        }
    }

    /// Writing has failed.
    pub fn fail(&mut self, error: &dyn std::error::Error) {
        self.suspend(error.to_string(), SOON);
    }

    fn suspend(&mut self, reason: String, pause: Duration) {
        if self.suspension.is_none() {
            self.news.push(format!("recording is suspended, and the program goes on: {reason}"));
        }
        self.suspension = Some((reason, Instant::now() + pause));
    }

    /// Drops what is too old or too much, and suspends or resumes recording. `living` has the time
    /// of each living log's last entry or of a fault that it is handling, and `mapped` the files
    /// that those logs may need.
    pub fn prune(
        &mut self,
        writer: &mut Writer,
        living: &HashMap<LogId, u64>,
        mapped: BTreeSet<ContentId>,
    ) {
        if let Err(error) = self.try_to_prune(writer, living, mapped) {
            self.fail(&error);
        }
    }

    fn try_to_prune(
        &mut self,
        writer: &mut Writer,
        living: &HashMap<LogId, u64>,
        mapped: BTreeSet<ContentId>,
    ) -> Result<()> {
        let recording = writer.recording();
        let on_disk = (recording.select_all().bytes + free_space(recording)).saturating_sub(MARGIN);
        self.room = self.allowed.min(on_disk);
        // A process that has fallen silent keeps the window before that, which shows why it did.
        let now = self.held.unwrap_or_else(host::now);
        self.crashes.retain(|_, (_, ended)| ended.elapsed() < AFTERMATH);
        let end = |log: &Log| {
            let fault = self.crashes.get(&log.begun.log).map(|crash| &crash.0);
            living.get(&log.begun.log).or(fault).map_or(now, |&time| time.min(now))
        };
        let reserved = self.shortfall.max(self.incoming.load(Relaxed));
        let target = (self.room / 4 * 3).saturating_sub(reserved);
        let rooms = [target, target.min(self.room / 2)];
        let mut kept =
            recording.select(|log| end(log).saturating_sub(self.length), mapped.clone(), rooms);
        if kept.bytes > self.incident_room.0 && !self.incident_room.1 {
            let last = recording.select(|_| u64::MAX, mapped.clone(), [u64::MAX, 0]).bytes;
            self.incident_room.1 = last > self.incident_room.0;
            let words = || format!("the budget is too small to store an incident: {}", needs(last));
            self.news.extend(self.incident_room.1.then(words));
        }
        let nothing = recording.select_none(mapped);
        let least = nothing.bytes + self.shortfall.max(LEAST_ROOM);
        if kept.bytes + reserved > self.room / 8 * 7 {
            kept = nothing;
        }
        self.used = kept.bytes;
        writer.retain(&kept, true)?;

        if least > self.room / 4 * 3 {
            self.shortfall = 0;
            if self.room < self.allowed {
                self.suspend("the disk is full".into(), SOON);
            } else if least <= self.incident_room.0 / 2 {
                self.suspend("incidents have taken the budget".into(), SOON);
            } else {
                self.suspend(format!("the budget is too small: {}", needs(least)), LATER);
            }
        } else if self.suspension.as_ref().is_none_or(|(_, until)| Instant::now() >= *until) {
            writer.catch_up()?;
            if self.suspension.take().is_some() {
                self.news.push("recording has resumed".into());
            } else if kept.is_cut && !std::mem::replace(&mut self.is_cut, true) {
                let cause = if self.room < self.allowed { "disk" } else { "budget" };
                self.news
                    .push(format!("the {cause} doesn't hold the whole window, so less is kept"));
            }
        }
        Ok(())
    }

    /// Fills in what it knows.
    pub fn describe(
        &self,
        recording: &Recording,
        living: &HashMap<LogId, u64>,
        health: &mut Health,
    ) {
        // A process that began inside the window doesn't shorten it.
        let stretches = living.keys().filter_map(|&log| recording.stretches(log).pop());
        let starts = stretches.map(|it| (it.segments.start > 0, recording.first_time(&it)));
        let (trimmed, whole): (Vec<_>, Vec<_>) = starts.partition(|start| start.0);
        let start = trimmed.into_iter().max().or(whole.into_iter().min());
        health.since = start.map(|start| start.1).filter(|_| !self.is_suspended());
        health.checkpoints = recording.logs.values().map(|log| log.checkpoints.len() as u64).sum();
        health.is_cut = self.is_cut;
        health.suspended = self.suspension.as_ref().map(|it| it.0.clone());
    }
}

/// What a budget has to be, for a process that takes this many `bytes`.
fn needs(bytes: u64) -> String {
    format!("the program needs {}M", (4 * bytes).div_ceil(1 << 20).next_power_of_two())
}

/// The recording's own folder may not exist yet.
fn free_space(recording: &Recording) -> u64 {
    let disk = recording.folder().ancestors().find_map(|folder| rustix::fs::statvfs(folder).ok());
    disk.filter(|it| it.f_blocks > 0)
        .map_or(u64::MAX / 2, |it| it.f_bavail.saturating_mul(it.f_frsize))
}
