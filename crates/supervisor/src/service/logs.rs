//! Turns what engines report and publish into a recording's files.

use super::Stop;
use super::files::Files;
use crate::host;
use protocol::live::{Beginning, Reply, Report};
use protocol::{channel, ring};
use recording::folder::{Begun, LogWriter, Outcome, Record, Text, Unrecorded, Writer};
use recording::process::LogId;
use std::collections::HashSet;
use std::os::fd::{AsFd, OwnedFd};

/// Bounds on notes. Together they fit the link's buffer, so a stopped front never blocks us.
const MAX_NOTES: usize = 64;
const MAX_NOTE_LENGTH: usize = 1000;

/// One engine, or one that is yet to be forked or executed.
pub struct Peer {
    pub channel: OwnedFd,
    log: Option<OpenLog>,
    /// How its log ends if the channel closes now.
    outcome: Outcome,
    /// Whether it has ever paused.
    pub is_led: bool,
}

struct OpenLog {
    id: LogId,
    pid: u32,
    ring: ring::Reader,
    file: LogWriter,
}

impl Peer {
    pub fn new(channel: OwnedFd) -> Self {
        Self { channel, log: None, outcome: Outcome::Killed, is_led: false }
    }

    /// Its log, and the length of that log's file.
    pub fn progress(&self) -> Option<(LogId, u64)> {
        self.log.as_ref().map(|log| (log.id, log.file.length()))
    }

    pub fn is_ending(&self) -> bool {
        matches!(self.outcome, Outcome::Exit(_))
    }

    pub fn reply(&self, reply: &Reply) {
        // An engine that was killed while it waited is noticed when its channel closes.
        let _ = channel::send(self.channel.as_fd(), reply, &[]);
    }
}

/// What is left to do about a report.
pub enum Then {
    Nothing,
    Watch(OwnedFd),
    Tell(String),
    Hold,
}

pub struct Logs<'w> {
    pub writer: &'w mut Writer,
    pub any_begun: bool,
    files: Files,
    notes: HashSet<String>,
    entries: Vec<u8>,
}

impl<'w> Logs<'w> {
    pub fn new(writer: &'w mut Writer) -> Self {
        let (files, notes, entries) = Default::default();
        Self { writer, any_begun: false, files, notes, entries }
    }

    pub fn handle(
        &mut self,
        peer: &mut Peer,
        report: Report,
        descriptor: Option<OwnedFd>,
    ) -> Result<Then, Stop> {
        let descriptor = descriptor.ok_or("an engine's report came without its descriptor");
        let own_pid = peer.log.as_ref().map(|log| log.pid);
        match report {
            Report::Channel => return Ok(Then::Watch(descriptor?)),
            Report::Begin(beginning) => peer.log = Some(self.begin(beginning, &descriptor?)?),
            Report::Drain => self.drain(peer)?,
            Report::Full => {
                // The engine goes on while what it had written is compressed.
                self.take(peer);
                peer.reply(&Reply::Drained);
                self.write(peer)?;
            }
            Report::Store => {
                peer.reply(&Reply::Stored(self.files.store(&descriptor?.into(), self.writer)?));
            }
            Report::Pause => {
                peer.is_led = true;
                return self.drain(peer).map(|()| Then::Hold);
            }
            Report::Note(note) => return self.note(note),
            Report::Unrecorded { pid, program, reason } => {
                let log = peer.log.as_ref().ok_or("an engine reported before its log began")?.id;
                if own_pid == Some(pid) {
                    peer.outcome = Outcome::Exec;
                }
                let program = Text(program);
                let note = format!("{} is not recorded: {reason}", program.lossy());
                self.writer.record(&Record::Unrecorded(Unrecorded {
                    log,
                    pid,
                    program,
                    reason,
                }))?;
                return self.note(note);
            }
            Report::ExecFailed { pid } => {
                if own_pid == Some(pid) {
                    peer.outcome = Outcome::Killed;
                }
                self.writer.record(&Record::ExecFailed { pid })?;
            }
            // What follows an abandoned log doesn't make it whole.
            Report::Executing(_) | Report::End(_)
                if matches!(peer.outcome, Outcome::Abandoned(_)) => {}
            Report::Executing(true) => peer.outcome = Outcome::Exec,
            Report::Executing(false) => peer.outcome = Outcome::Killed,
            Report::End(exit) => peer.outcome = Outcome::Exit(exit),
            Report::Abandoned(reason) => {
                let process = own_pid.map_or("a process".into(), |pid| format!("process {pid}"));
                let note = format!("{process} is no longer recorded: {reason}");
                peer.outcome = Outcome::Abandoned(reason);
                return self.note(note);
            }
        }
        Ok(Then::Nothing)
    }

    fn begin(&mut self, beginning: Beginning, ring: &OwnedFd) -> Result<OpenLog, Stop> {
        let Beginning { log, origin, pid, parent_pid, program, args, time } = beginning;
        let ring = ring::Reader::open(ring.as_fd())
            .map_err(|error| format!("can't map the log of process {pid}: {error}"))?;
        let (program, args) = (Text(program), args.into_iter().map(Text).collect());
        let begun = Begun { log, origin, pid, parent_pid, program, args, time };
        let file = self.writer.begin_log(begun)?;
        if !self.any_begun {
            self.any_begun = true;
            self.writer.mark_latest();
        }
        Ok(OpenLog { id: log, pid, ring, file })
    }

    fn note(&mut self, mut note: String) -> Result<Then, Stop> {
        note.truncate(note.floor_char_boundary(MAX_NOTE_LENGTH));
        if self.notes.len() > MAX_NOTES || !self.notes.insert(note.clone()) {
            return Ok(Then::Nothing);
        }
        if self.notes.len() > MAX_NOTES {
            note = format!("there are more than {MAX_NOTES} notes; the rest are left out");
        }
        self.writer.record(&Record::Note { text: note.clone() })?;
        Ok(Then::Tell(note))
    }

    /// Writes all that `peer` has published.
    pub fn drain(&mut self, peer: &mut Peer) -> Result<(), Stop> {
        self.take(peer);
        self.write(peer)
    }

    fn take(&mut self, peer: &mut Peer) {
        self.entries.clear();
        if let Some(log) = &mut peer.log {
            log.ring.drain(&mut self.entries);
        }
    }

    fn write(&mut self, peer: &mut Peer) -> Result<(), Stop> {
        let Some(log) = &mut peer.log else { return Ok(()) };
        // Entries after lost ones must never be written, as they would replay as a divergence.
        Ok(self.writer.append(&mut log.file, &self.entries).inspect_err(|_| peer.log = None)?)
    }

    /// Ends the log of `peer`, if it has one, and returns its last [`Peer::progress`].
    pub fn close(&mut self, mut peer: Peer) -> Result<Option<(LogId, u64)>, Stop> {
        self.take(&mut peer);
        if let Some(log) = &peer.log {
            log.ring.take_proposal(&mut self.entries);
        }
        self.write(&mut peer)?;
        let progress = peer.progress();
        let Some(log) = peer.log else { return Ok(None) };
        self.writer.end_log(log.file, peer.outcome, host::now())?;
        Ok(progress)
    }
}
