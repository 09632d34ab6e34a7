//! The supervisor process: one loop that waits on every engine's channel and on the front.
//!
//! A ring is drained when its engine asks, when its channel closes, and on a slow timer. Any error
//! ends the process, which closes every channel: the engines then stop logging and run on.

mod files;
mod logs;

use crate::link::{Notice, Request};
use crate::{host, sys};
use logs::{Logs, Peer};
use protocol::channel;
use protocol::live::Reply;
use recording::folder::{Record, Writer};
use rustix::buffer::spare_capacity;
use rustix::event::{Timespec, epoll};
use rustix::io::Errno;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit, setsid};
use std::collections::HashMap;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

/// How long entries may stay in the ring of a quiet process.
const FLUSH: Duration = Duration::from_millis(500);
/// How long the front is kept for processes that outlive the command. Most were killed by it, or
/// are a moment from exiting, and a recording is better handed over finished.
const GRACE: Duration = Duration::from_millis(200);
/// The same for processes that have said that they are ending, and may be dumping core.
const LONG_GRACE: Duration = Duration::from_secs(5);

/// Why recording can't go on.
type Stop = Box<dyn std::error::Error>;

/// Becomes the supervisor. Every signal must be blocked, and stays so.
pub fn run(writer: &mut Writer, link: OwnedFd, first: OwnedFd) {
    let _ = setsid();
    let _ = std::env::set_current_dir("/");
    let _ = rustix::thread::set_name(c"backspin-super");
    sys::keep_only(&[writer.descriptor(), link.as_fd(), first.as_fd()]);
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });

    let mut logs = Logs::new(writer);
    let mut peers = HashMap::new();
    let served = epoll::create(epoll::CreateFlags::CLOEXEC).map_err(Stop::from).and_then(|epoll| {
        let (logs, peers, link, front) = (&mut logs, &mut peers, link.as_fd(), Front::Running);
        Service { logs, peers, epoll, link, front, held: None, is_leading: true }.run(first)
    });
    let last = served.unwrap_or_else(|reason| {
        // One file may have failed where others can still grow.
        for peer in peers.values_mut() {
            let _ = logs.drain(peer);
        }
        let _ = logs.writer.record(&Record::Stopped { reason: reason.to_string() });
        Notice::Stopped(reason.to_string())
    });
    let _ = channel::send(link.as_fd(), &last, &[]);
}

#[derive(Clone, Copy)]
enum Front {
    /// The command's own process lives.
    Running,
    /// It has ended, and the front waits for our last notice.
    Waiting { since: Instant, ends_all: bool },
    /// The front has returned, or was killed.
    Gone,
}

struct Service<'a, 'w> {
    logs: &'a mut Logs<'w>,
    /// By their channels' numbers, which are also their keys in `epoll`.
    peers: &'a mut HashMap<u64, Peer>,
    epoll: OwnedFd,
    link: BorrowedFd<'a>,
    front: Front,
    /// The peer that is in a pause.
    held: Option<u64>,
    /// Whether the front wants pauses, if it has asked for them at all.
    is_leading: bool,
}

fn key(file: BorrowedFd) -> u64 {
    file.as_raw_fd().cast_unsigned().into()
}

impl Service<'_, '_> {
    fn run(mut self, first: OwnedFd) -> Result<Notice, Stop> {
        self.watch(self.link)?;
        self.add(first)?;
        let mut ready = Vec::with_capacity(64);
        let mut next_flush = Instant::now() + FLUSH;
        while !self.peers.is_empty() || matches!(self.front, Front::Running) {
            let now = Instant::now();
            if now >= next_flush {
                self.flush()?;
                next_flush = now + FLUSH;
            }
            let mut wake = next_flush;
            if let Front::Waiting { since, ends_all } = self.front {
                let is_ending = self.peers.values().any(Peer::is_ending);
                let deadline = since + if is_ending { LONG_GRACE } else { GRACE };
                if now < deadline {
                    wake = wake.min(deadline);
                } else if ends_all {
                    break;
                } else {
                    self.flush()?;
                    self.tell(&Notice::Ongoing);
                    self.forget_front()?;
                }
            }
            let timeout = Timespec::try_from(wake - now)?;
            match epoll::wait(&self.epoll, spare_capacity(&mut ready), Some(&timeout)) {
                Ok(_) | Err(Errno::INTR) => {}
                Err(error) => return Err(error.into()),
            }
            for event in ready.drain(..) {
                match event.data.u64() {
                    source if source == key(self.link) => self.hear_front()?,
                    source => self.hear_engine(source)?,
                }
            }
        }
        for (_, peer) in self.peers.drain() {
            self.logs.close(peer)?;
        }
        if !self.logs.any_begun {
            self.logs.writer.discard();
            return Ok(Notice::Discarded);
        }
        self.logs.writer.finish(host::now())?;
        Ok(Notice::Finished)
    }

    fn watch(&self, file: BorrowedFd) -> rustix::io::Result<()> {
        epoll::add(&self.epoll, file, epoll::EventData::new_u64(key(file)), epoll::EventFlags::IN)
    }

    fn add(&mut self, channel: OwnedFd) -> Result<(), Stop> {
        self.watch(channel.as_fd())?;
        self.peers.insert(key(channel.as_fd()), Peer::new(channel));
        Ok(())
    }

    fn flush(&mut self) -> Result<(), Stop> {
        self.peers.values_mut().try_for_each(|peer| self.logs.drain(peer))
    }

    fn tell(&self, notice: &Notice) {
        if !matches!(self.front, Front::Gone) {
            let _ = channel::send(self.link, notice, &[]);
        }
    }

    fn forget_front(&mut self) -> Result<(), Stop> {
        self.front = Front::Gone;
        self.end_pause(false);
        Ok(epoll::delete(&self.epoll, self.link)?)
    }

    fn hear_front(&mut self) -> Result<(), Stop> {
        let Ok(Some((request, _))) = channel::receive(self.link) else {
            return self.forget_front();
        };
        self.end_pause(matches!(request, Request::Go));
        if let Request::RootEnded { exit, ends_all } = request {
            self.front = Front::Waiting { since: Instant::now(), ends_all };
            self.logs.writer.record(&Record::Root { exit })?;
        }
        Ok(())
    }

    fn end_pause(&mut self, wants_more: bool) {
        self.is_leading &= wants_more;
        if let Some(peer) = self.held.take().and_then(|key| self.peers.get(&key)) {
            peer.reply(&Reply::Go(self.is_leading));
        }
    }

    /// Takes one report, so that a busy engine can't starve the others.
    fn hear_engine(&mut self, source: u64) -> Result<(), Stop> {
        let Some(peer) = self.peers.get_mut(&source) else { return Ok(()) };
        let received = channel::receive(peer.channel.as_fd())
            .map_err(|error| format!("can't receive from an engine: {error}"))?;
        let Some((report, descriptors)) = received else {
            // Closing would not be enough while the engine that made the channel holds this end.
            epoll::delete(&self.epoll, &peer.channel)?;
            return self.close(source);
        };
        match self.logs.handle(peer, report, descriptors.into_iter().next())? {
            logs::Then::Nothing => {}
            logs::Then::Watch(channel) => self.add(channel)?,
            logs::Then::Tell(note) => self.tell(&Notice::Note(note)),
            logs::Then::Hold => {
                self.held = Some(source);
                match peer.progress().filter(|_| self.is_leading) {
                    Some((log, length)) => self.tell(&Notice::Paused { log, length }),
                    None => self.end_pause(false),
                }
            }
        }
        Ok(())
    }

    fn close(&mut self, source: u64) -> Result<(), Stop> {
        let Some(peer) = self.peers.remove(&source) else { return Ok(()) };
        self.held.take_if(|held| *held == source);
        let is_led = peer.is_led && self.is_leading;
        if let Some((log, length)) = self.logs.close(peer)?.filter(|_| is_led) {
            self.tell(&Notice::Closed { log, length });
        }
        Ok(())
    }
}
