//! Writing to standard output and error, whatever they are.

use crate::error::Error;
use crate::show;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use std::io::{self, BufWriter, Write};
use std::os::fd::BorrowedFd;

/// A standard stream with no buffer, which waits even if another process made it non-blocking.
pub struct Raw(pub BorrowedFd<'static>);

impl Write for Raw {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            match rustix::io::write(self.0, bytes) {
                Err(Errno::AGAIN) => poll(&mut [PollFd::new(&self.0, PollFlags::OUT)], None)?,
                written => return Ok(written?),
            };
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Writes to standard error. If that fails there is nobody left to tell.
pub fn to_error(text: &str) {
    let _ = Raw(rustix::stdio::stderr()).write_all(text.as_bytes());
}

/// Says one line of our own.
pub fn say(words: &str) {
    to_error(&format!("backspin: {}\n", show::inert(words)));
}

/// What a reporting command prints. No line of it can drive a terminal.
pub struct Report(BufWriter<Raw>);

impl Report {
    pub fn new() -> Self {
        Self(BufWriter::with_capacity(64 << 10, Raw(rustix::stdio::stdout())))
    }

    pub fn line(&mut self, line: &str) -> Result<(), Error> {
        writeln!(self.0, "{}", show::inert(line)).map_err(Error::output)
    }

    /// The escapes of [`show::inert`] are JSON's too, so the value is unchanged.
    pub fn json(&mut self, value: &serde_json::Value) -> Result<(), Error> {
        self.line(&value.to_string())
    }

    pub fn flush(&mut self) -> Result<(), Error> {
        self.0.flush().map_err(Error::output)
    }

    pub fn finish(mut self) -> Result<(), Error> {
        self.flush()
    }
}
