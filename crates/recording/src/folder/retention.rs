//! Chooses which segments and checkpoints of a recording to keep.
//!
//! Each log is kept from its last checkpoint before a *horizon*, and a fork also needs its parent's
//! log from the checkpoint before the fork. If that takes too much room, the horizons are moved
//! nearer. If room is left, it goes to a *trail* of older checkpoints, without their logs.

use super::{Checkpoint, Log, Recording, Stretch};
use crate::process::{ContentId, LogId};
use std::collections::{BTreeMap, BTreeSet};

/// Files take whole blocks.
const BLOCK: u64 = 4096;
/// About what the journal takes for a log, and for a chunk each time that it is named.
const LOG_RECORDS: u64 = 1024;
const CHUNK_RECORD: u64 = 128;
/// The room that a segment takes beside its bytes, at most.
pub const LOG_ROOM: u64 = BLOCK + LOG_RECORDS;
/// The longest trail of a log.
const MAX_TRAIL: usize = 8;
/// Plain recordings keep checkpoints at most this part of their age apart.
const DENSITY: u64 = 8;

/// A part of a recording. Segments and checkpoints go by their logs and numbers.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    segments: BTreeSet<(LogId, u32)>,
    checkpoints: BTreeSet<(LogId, u32)>,
    /// The stored files to keep even if nothing else here maps them.
    files: BTreeSet<ContentId>,
    /// The room that it takes.
    pub bytes: u64,
    /// Whether it has less than was asked for, for lack of room.
    pub is_cut: bool,
}

impl Recording {
    /// All of it.
    pub fn select_all(&self) -> Selection {
        let mut all =
            Selection { files: self.files.keys().copied().collect(), ..Default::default() };
        for (&id, log) in &self.logs {
            all.segments.extend(log.segments.keys().map(|&number| (id, number)));
            all.checkpoints.extend(log.checkpoints.keys().map(|&number| (id, number)));
        }
        self.measured(all)
    }

    /// Nothing but `files`.
    pub fn select_none(&self, files: BTreeSet<ContentId>) -> Selection {
        self.measured(Selection { files, is_cut: true, ..Selection::default() })
    }

    /// All but the checkpoints that are close to others for their age, and that no stretch needs.
    pub fn select_thinned(&self) -> Selection {
        let mut all = self.select_all();
        for stretch in self.logs.keys().flat_map(|&log| self.stretches(log)) {
            let inner: Vec<_> = self.checkpoints(&stretch).collect();
            let (mut before, now) =
                (self.first_time(&stretch), inner.last().map_or(0, |it| it.time));
            for pair in inner.windows(2).filter(|pair| pair[0].segment > stretch.segments.start) {
                if pair[1].time.saturating_sub(before) <= now.saturating_sub(pair[1].time) / DENSITY
                {
                    all.checkpoints.remove(&(stretch.log, pair[0].segment));
                } else {
                    before = pair[0].time;
                }
            }
        }
        all
    }

    /// What follows each log's `horizon`, or as much of it as fits in `room`; and a trail, as far
    /// as all stays within `trail_room`. It is larger than `room` if the last checkpoints alone
    /// are.
    pub fn select(
        &self,
        horizon: impl Fn(&Log) -> u64,
        files: BTreeSet<ContentId>,
        [room, trail_room]: [u64; 2],
    ) -> Selection {
        let since = |cutoff: u64| self.select_since(|log| horizon(log).max(cutoff), files.clone());
        let whole = since(0);
        if whole.bytes <= room {
            return self.with_trail(whole, trail_room);
        }
        let times = self.logs.values().flat_map(|log| {
            let ended = log.ended.iter().map(|ended| ended.time.saturating_add(1));
            log.checkpoints.values().map(|checkpoint| checkpoint.time).chain(ended)
        });
        let times = Vec::from_iter(times.collect::<BTreeSet<_>>());
        let cutoff = times.get(times.partition_point(|&time| since(time).bytes > room));
        Selection { is_cut: true, ..since(cutoff.copied().unwrap_or(u64::MAX)) }
    }

    fn select_since(&self, horizon: impl Fn(&Log) -> u64, files: BTreeSet<ContentId>) -> Selection {
        let mut kept = Selection { files, ..Selection::default() };
        let mut orphans = BTreeSet::new();
        for (&id, log) in &self.logs {
            let mut stretches = self.stretches(id);
            if let Some(first) = stretches.first()
                && let Some(parent) = self.forked_from(first)
                && parent.is_none_or(|(it, _)| it.segments.start == 0 && orphans.contains(&it.log))
            {
                orphans.insert(id);
                let start = self.checkpoints(first).next().map(|it| it.segment);
                stretches[0].segments.start = start.unwrap_or(0);
                stretches.drain(..usize::from(start.is_none()));
            }
            let horizon = horizon(log);
            if log.ended.as_ref().is_some_and(|ended| ended.time < horizon) {
                continue;
            }
            // A checkpoint with no log after it is of the trail, unless it is the latest.
            let last = stretches.last().cloned();
            stretches.retain(|it| !it.segments.is_empty() || Some(it) == last.as_ref());
            let first = stretches.iter().rposition(|it| self.first_time(it) <= horizon);
            for stretch in &stretches[first.unwrap_or(0)..] {
                self.keep(self.from_last(stretch, |it| it.time <= horizon), &mut kept);
            }
            // What has no checkpoint yet may be about to get one.
            let open = log.segments.last_key_value().filter(|it| it.1.length.is_none());
            let is_awaited = |number: &u32| {
                log.segments.contains_key(number)
                    && last.as_ref().is_none_or(|it| it.segments.end < *number)
            };
            let awaited = open.into_iter().flat_map(|it| (1..=*it.0).rev().take_while(is_awaited));
            kept.segments.extend(awaited.map(|number| (id, number)));
        }
        self.measured(kept)
    }

    /// Adds a stretch, and what it is forked from.
    fn keep(&self, stretch: Stretch, kept: &mut Selection) {
        let mut next = Some(stretch);
        while let Some(stretch) = next {
            let log = stretch.log;
            let is_known = kept.segments.contains(&(log, 0));
            kept.segments.extend(stretch.segments.clone().map(|number| (log, number)));
            kept.checkpoints.extend(self.checkpoints(&stretch).map(|it| (log, it.segment)));
            next = self.forked_from(&stretch).flatten().filter(|_| !is_known).map(|(mut it, _)| {
                let last = self.logs[&log].begun.parent_segment;
                it.segments.end =
                    last.map_or(it.segments.end, |last| last.max(it.segments.start) + 1);
                it
            });
        }
    }

    fn with_trail(&self, kept: Selection, room: u64) -> Selection {
        let mut trails = BTreeMap::<LogId, Vec<&Checkpoint>>::new();
        for (&id, log) in &self.logs {
            let Some(&(_, last)) = kept.checkpoints.range((id, 0)..=(id, u32::MAX)).next_back()
            else {
                continue;
            };
            let older = log.checkpoints.range(..last).map(|it| it.1);
            let mut trail: Vec<_> =
                older.filter(|it| !kept.checkpoints.contains(&(id, it.segment))).collect();
            // The one to go is that which leaves the smallest gap for its age. The oldest stays.
            let now = log.checkpoints[&last].time;
            let gap = |three: &[&Checkpoint]| {
                let age = |checkpoint: &Checkpoint| now.saturating_sub(checkpoint.time).max(1);
                (u128::from(age(three[0])) << 16) / u128::from(age(three[2]))
            };
            while trail.len() > MAX_TRAIL
                && let Some((_, least)) = trail.windows(3).map(gap).zip(1..).min()
            {
                trail.remove(least);
            }
            trails.insert(id, trail);
        }
        let mut trail: Vec<_> = trails.into_values().flatten().collect();
        trail.sort_by_key(|checkpoint| std::cmp::Reverse(checkpoint.time));
        let with = |count: usize| {
            let mut more = kept.clone();
            more.checkpoints.extend(trail[..count].iter().map(|it| (it.log, it.segment)));
            self.measured(more)
        };
        let counts = Vec::from_iter(1..=trail.len());
        with(counts.partition_point(|&count| with(count).bytes <= room))
    }

    /// The chunks and the stored files that a selection needs.
    fn contents(&self, kept: &Selection) -> [BTreeSet<ContentId>; 2] {
        let (mut chunks, mut files) = (BTreeSet::new(), kept.files.clone());
        for (log, number) in &kept.checkpoints {
            let checkpoint = &self.logs[log].checkpoints[number];
            chunks.extend(&checkpoint.chunks);
            files.extend(&checkpoint.files);
        }
        files.extend(kept.segments.iter().flat_map(|(log, it)| &self.logs[log].segments[it].files));
        [chunks, files]
    }

    fn measured(&self, kept: Selection) -> Selection {
        let [chunks, files] = self.contents(&kept);
        let segments = kept.segments.iter().map(|(log, it)| self.logs[log].segments[it].bytes());
        let lengths = segments
            .chain(chunks.iter().map(|chunk| self.chunks[chunk]))
            .chain(files.iter().filter_map(|file| Some(self.files.get(file)?.0)));
        let named = kept.checkpoints.iter().map(|(log, it)| &self.logs[log].checkpoints[it]);
        let named: usize = named.map(|it| it.chunks.len() + it.files.len()).sum();
        let journal = kept.segments.len() as u64 * LOG_RECORDS + named as u64 * CHUNK_RECORD;
        // The lengths are only the journal's word.
        let rooms = lengths.map(|length| length.div_ceil(BLOCK).saturating_mul(BLOCK));
        Selection { bytes: rooms.fold(journal, u64::saturating_add), ..kept }
    }

    /// Forgets all that is not selected, and the logs that have ended with nothing left. The first
    /// log stays, since it names the command's process.
    pub fn retain(&mut self, kept: &Selection) {
        let [chunks, files] = self.contents(kept);
        self.chunks.retain(|chunk, _| chunks.contains(chunk));
        self.files.retain(|file, _| files.contains(file));
        let first = self.logs.keys().next().copied();
        self.logs.retain(|&id, log| {
            log.segments.retain(|&number, _| kept.segments.contains(&(id, number)));
            log.checkpoints.retain(|&number, _| kept.checkpoints.contains(&(id, number)));
            let is_empty = log.segments.is_empty() && log.checkpoints.is_empty();
            !is_empty || log.ended.is_none() || Some(id) == first
        });
        // A process that lives on may start native programs without end.
        let pids = self.logs.values().map(|log| log.begun.pid).collect::<BTreeSet<_>>();
        let is_trimmed = |log: &Log| !log.segments.contains_key(&0);
        self.unrecorded.retain(|native| {
            self.logs
                .get(&native.log)
                .is_some_and(|log| !is_trimmed(log) || pids.contains(&native.pid))
        });
    }
}
