//! Our end of one replaying engine: its channel, and the pipe that carries its log.

use crate::Error;
use crate::plan::Extent;
use protocol::channel;
use protocol::replay::Reply;
use recording::folder::{self, LogReader, Recording, State, Stretch};
use recording::process::{ContentId, LogId};
use rustix::io::Errno;
use rustix::pipe::{self, PipeFlags};
use serde::Serialize;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::process::Child;

/// A pipe's size as it is made, and what it is grown to for a log that doesn't fit that.
const SMALL_PIPE: usize = 64 << 10;
const LARGE_PIPE: usize = 1 << 20;

pub struct Engine {
    pub extent: Extent,
    /// The event of the checkpoint that it is built from, if it is.
    pub built_at: Option<u64>,
    pub channel: OwnedFd,
    /// The log that it waits to be allowed to fork.
    pub forking: Option<LogId>,
    /// Its process, unless that is a fork of another engine.
    pub child: Option<Child>,
    /// `None` once all of its log is in the pipe.
    feed: Option<Feed>,
}

struct Feed {
    pipe: OwnedFd,
    grown: bool,
    reader: LogReader,
    bytes: Vec<u8>,
    /// How many of `bytes` are in the pipe.
    sent: usize,
    /// How many more bytes of the log the engine is to have.
    left: u64,
}

impl Engine {
    /// Returns it with the standard input and the channel that its process is to have.
    pub fn new(
        recording: &Recording,
        stretch: &Stretch,
        extent: Extent,
    ) -> Result<(Self, [OwnedFd; 2]), Error> {
        let reader = recording.read(stretch)?;
        let left = match extent {
            Extent::Whole => u64::MAX,
            Extent::Through(event) => length_through(recording, stretch, event)?,
        };
        let connect = || {
            let (input, pipe) = pipe::pipe_with(PipeFlags::CLOEXEC)?;
            rustix::io::ioctl_fionbio(&pipe, true)?;
            Ok::<_, Errno>((input, pipe, channel::pair()?))
        };
        let (input, pipe, (channel, theirs)) =
            connect().map_err(Error::system("connect to an engine"))?;
        let feed = Some(Feed { pipe, grown: false, reader, bytes: Vec::new(), sent: 0, left });
        let built_at = recording.checkpoint(stretch).map(|checkpoint| checkpoint.event);
        let mut engine = Self { extent, built_at, channel, forking: None, child: None, feed };
        engine.feed()?;
        Ok((engine, [input, theirs]))
    }

    /// The pipe, while there is more to put in it.
    pub fn input(&self) -> Option<BorrowedFd<'_>> {
        self.feed.as_ref().map(|feed| feed.pipe.as_fd())
    }

    /// Fills the pipe, and closes it at the end of the log.
    pub fn feed(&mut self) -> Result<(), Error> {
        while let Some(feed) = &mut self.feed {
            if feed.sent == feed.bytes.len() && !feed.refill()? {
                self.feed = None;
                break;
            }
            match rustix::io::write(&feed.pipe, &feed.bytes[feed.sent..]) {
                Ok(length) => feed.sent += length,
                Err(Errno::AGAIN | Errno::INTR) => break,
                // The engine has left, and its channel tells why.
                Err(Errno::PIPE) => self.feed = None,
                Err(error) => return Err(Error::system("feed an engine")(error)),
            }
        }
        Ok(())
    }

    pub fn reply(&self, reply: &Reply, descriptors: &[BorrowedFd]) -> Result<(), Error> {
        send(self.channel.as_fd(), reply, descriptors)
    }
}

/// An engine that has left is no error here: what it sent last tells why.
pub fn send(to: BorrowedFd, message: &impl Serialize, files: &[BorrowedFd]) -> Result<(), Error> {
    match channel::send(to, message, files) {
        Ok(()) | Err(Errno::PIPE | Errno::CONNRESET) => Ok(()),
        Err(error) => Err(Error::system("answer an engine")(error)),
    }
}

/// Fails unless `content`, which the engine of `log` asks for, is one of the files that the program
/// mapped. A recording in progress has more of those than it had when it was opened.
pub fn require_listed(recording: &Recording, log: LogId, content: ContentId) -> Result<(), Error> {
    if recording.state == State::InProgress || recording.files.contains_key(&content) {
        return Ok(());
    }
    Err(Error::Engine(log, "it maps a file that the recording doesn't list".into()))
}

impl Feed {
    fn refill(&mut self) -> folder::Result<bool> {
        self.bytes.clear();
        self.sent = 0;
        let is_image = self.reader.is_in_image();
        if self.left == 0 || !self.reader.read(&mut self.bytes)? {
            return Ok(false);
        }
        if !is_image {
            self.bytes.truncate(self.left.try_into().unwrap_or(usize::MAX));
            self.left -= self.bytes.len() as u64;
        }
        if !self.grown && self.bytes.len() > SMALL_PIPE {
            // A user's pipes share a quota; a small one is only slower.
            let _ = pipe::fcntl_setpipe_size(&self.pipe, LARGE_PIPE);
            self.grown = true;
        }
        Ok(true)
    }
}

/// The length of a stretch's own entries up to the last effect of `event`.
fn length_through(recording: &Recording, stretch: &Stretch, event: u64) -> folder::Result<u64> {
    let mut events = recording.events_in(std::slice::from_ref(stretch));
    loop {
        let length = events.offset();
        if events.next(|number, _| number <= event)? != Some(true) {
            return Ok(length);
        }
    }
}
