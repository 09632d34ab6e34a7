//! Packets on a socket: `$DATA#CHECKSUM`, acknowledgements, and the byte that interrupts.

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{RecvFlags, SendFlags, recv, send};
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The longest packet. A longer one is malformed.
pub const MAX_PACKET: usize = 128 << 10;
const INTERRUPT: u8 = 3;
const ESCAPE: u8 = b'}';
/// How often a waiting server looks whether it is to end.
const VIGIL: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };

/// A connected stream socket.
pub type Socket = OwnedFd;

pub struct Wire {
    socket: Socket,
    /// What has come, and is not yet dealt with.
    input: Vec<u8>,
    /// Whether packets are acknowledged: now, and after the next that we send.
    acknowledges: [bool; 2],
    /// The last packet, in case it is asked for again.
    sent: Vec<u8>,
    /// Whether the debugger asked to stop just as the program had, and so may resume that.
    is_interrupt_pending: bool,
    is_closed: bool,
}

fn checksum(data: &[u8]) -> String {
    hex::encode([data.iter().fold(0u8, |sum, &byte| sum.wrapping_add(byte))])
}

/// Binary data as it goes into a packet.
pub fn escape(bytes: &[u8]) -> Vec<u8> {
    let mut escaped = Vec::with_capacity(bytes.len());
    for &byte in bytes {
        match byte {
            b'$' | b'#' | b'*' | ESCAPE => escaped.extend([ESCAPE, byte ^ 0x20]),
            _ => escaped.push(byte),
        }
    }
    escaped
}

pub fn unescape(escaped: &[u8]) -> Vec<u8> {
    let mut bytes = escaped.iter().copied();
    let next = || {
        bytes
            .next()
            .and_then(|byte| if byte == ESCAPE { Some(bytes.next()? ^ 0x20) } else { Some(byte) })
    };
    std::iter::from_fn(next).collect()
}

impl Wire {
    pub fn new(socket: Socket) -> Self {
        Self {
            socket,
            input: Vec::new(),
            acknowledges: [true; 2],
            sent: Vec::new(),
            is_interrupt_pending: false,
            is_closed: false,
        }
    }

    pub fn stop_acknowledging(&mut self) {
        self.acknowledges[1] = false;
    }

    /// Waits for a packet, which is `None` if it is malformed; or for the end of the connection.
    pub fn receive(&mut self, ending: &AtomicBool) -> Option<Option<Vec<u8>>> {
        let mut is_overlong = false;
        loop {
            if !is_overlong {
                let start =
                    self.input.iter().position(|&byte| byte == b'$').unwrap_or(self.input.len());
                self.is_interrupt_pending |= self.input[..start].contains(&INTERRUPT);
                if self.input.drain(..start).any(|byte| byte == b'-') && self.acknowledges[0] {
                    self.write(&self.sent.clone());
                }
            }
            match self.input.iter().position(|&byte| byte == b'#') {
                Some(end) if end + 3 <= self.input.len() => {
                    let packet: Vec<_> = self.input.drain(..end + 3).collect();
                    let data = &packet[end.min(1)..end];
                    let is_whole =
                        packet[end + 1..].eq_ignore_ascii_case(checksum(data).as_bytes());
                    if self.acknowledges[0] {
                        self.write(if is_whole || is_overlong { b"+" } else { b"-" });
                    }
                    if is_whole || is_overlong || !self.acknowledges[0] {
                        return Some((is_whole && !is_overlong).then(|| data.into()));
                    }
                    continue;
                }
                None if self.input.len() > 2 * MAX_PACKET => {
                    self.input.clear();
                    is_overlong = true;
                }
                _ => {}
            }
            if self.is_closed || ending.load(Relaxed) {
                return None;
            }
            if poll(&mut [PollFd::new(&self.socket, PollFlags::IN)], Some(&VIGIL)) == Ok(1) {
                self.read();
            }
        }
    }

    pub fn send(&mut self, data: &[u8]) {
        let packet = [b"$", data, b"#", checksum(data).as_bytes()].concat();
        self.write(&packet);
        (self.sent, self.acknowledges[0]) = (packet, self.acknowledges[1]);
    }

    /// Shows `text` on the debugger's console, while it waits for a reply.
    pub fn print(&mut self, text: &str) {
        for part in text.as_bytes().chunks(4096) {
            self.send(format!("O{}", hex::encode(part)).as_bytes());
        }
    }

    /// Whether nothing comes within `patience`.
    pub fn is_quiet(&self, patience: &Timespec) -> bool {
        let mut sources = [PollFd::new(&self.socket, PollFlags::IN)];
        self.input.is_empty() && poll(&mut sources, Some(patience)) == Ok(0)
    }

    /// Whether the debugger has asked to stop, or has gone.
    pub fn is_interrupted(&mut self) -> bool {
        if self.input.len() < MAX_PACKET {
            self.read();
        }
        let before = self.input.len();
        self.input.retain(|&byte| byte != INTERRUPT);
        std::mem::take(&mut self.is_interrupt_pending)
            | self.is_closed
            | (self.input.len() < before)
    }

    /// The debugger has stopped for its user.
    pub fn forget_interrupt(&mut self) {
        self.is_interrupt_pending = false;
    }

    fn read(&mut self) {
        let mut buffer = [0; 16 << 10];
        match recv(&self.socket, &mut buffer, RecvFlags::DONTWAIT) {
            Ok((length @ 1.., _)) => self.input.extend(&buffer[..length]),
            Err(Errno::AGAIN | Errno::INTR) => {}
            Ok(_) | Err(_) => self.is_closed = true,
        }
    }

    fn write(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() && !self.is_closed {
            match retry_on_intr(|| send(&self.socket, bytes, SendFlags::NOSIGNAL)) {
                Ok(length) => bytes = &bytes[length..],
                Err(_) => self.is_closed = true,
            }
        }
    }
}
