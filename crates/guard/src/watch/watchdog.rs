//! Stands between the program and systemd: hears `sd_notify`, passes it on, and misses its pings.

use rustix::net::sockopt::set_socket_passcred;
use rustix::net::{self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SocketAddrUnix};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use rustix::process::{getpid, getuid};
use std::env;
use std::ffi::CString;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::time::{Duration, Instant};
use supervisor::family;

/// The most that systemd takes in one message.
const MAX_MESSAGE: usize = 4096;
const MAX_DESCRIPTORS: usize = 253;

pub struct Watchdog {
    socket: UnixDatagram,
    name: String,
    /// systemd's own socket, and how often that wants a ping.
    outer: Option<(SocketAddrUnix, Option<Duration>)>,
    /// When it is next pinged on the program's behalf, if it is.
    next_ping: Option<Instant>,
    /// How often a new run of the program must ping, and this one.
    first_period: Option<Duration>,
    period: Option<Duration>,
    /// When the next ping is overdue. It is set once the program has pinged, or is ready.
    deadline: Option<Instant>,
    /// When it last did.
    pub pinged: u64,
}

impl Watchdog {
    /// There is none unless the user or systemd asks for it. A guard that `restarts` the program
    /// pings systemd itself, which would otherwise kill both.
    pub fn new(period: Option<Duration>, restarts: bool) -> io::Result<Option<Self>> {
        let is_ours = env::var("WATCHDOG_PID").ok().is_none_or(|pid| pid == getpid().to_string());
        let outer_period =
            env::var("WATCHDOG_USEC").ok().filter(|_| is_ours).and_then(|it| microseconds(&it));
        let outer = env::var_os("NOTIFY_SOCKET").and_then(|name| match name.as_bytes() {
            [b'@', name @ ..] => SocketAddrUnix::new_abstract_name(name).ok(),
            path => SocketAddrUnix::new(path).ok(),
        });
        let period = period.or(outer_period);
        if period.is_none() && outer.is_none() {
            return Ok(None);
        }
        // The program may drop the right to enter the guard's folder.
        let mut random = [0; 8];
        rustix::rand::getrandom(&mut random, rustix::rand::GetRandomFlags::INSECURE)?;
        let name = format!("backspin-{:016x}", u64::from_le_bytes(random));
        let socket = UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
        set_socket_passcred(&socket, true)?;
        let next_ping = outer_period.filter(|_| restarts).map(|_| Instant::now());
        let outer = outer.map(|address| (address, outer_period));
        Ok(Some(Self {
            socket,
            name,
            outer,
            next_ping,
            first_period: period,
            period,
            deadline: None,
            pinged: 0,
        }))
    }

    /// The changes to the program's environment.
    pub fn variables(&self) -> Vec<(CString, Option<CString>)> {
        let period = self.first_period.and_then(|it| CString::new(it.as_micros().to_string()).ok());
        let socket = CString::new(format!("@{}", self.name)).ok();
        vec![
            (c"NOTIFY_SOCKET".into(), socket),
            (c"WATCHDOG_USEC".into(), period),
            (c"WATCHDOG_PID".into(), None),
        ]
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }

    /// The program has started or ended.
    pub fn reset(&mut self) {
        (self.period, self.deadline) = (self.first_period, None);
    }

    pub fn is_armed(&self) -> bool {
        self.deadline.is_some()
    }

    pub fn due(&self, is_checked: bool) -> Option<Instant> {
        self.deadline.filter(|_| is_checked).into_iter().chain(self.next_ping).min()
    }

    /// Says why, if the program has missed its deadline. That waits while it is not `is_checked`.
    pub fn step(&mut self, is_checked: bool) -> Option<String> {
        let now = Instant::now();
        if let (Some(next), Some((_, Some(period)))) = (&mut self.next_ping, &self.outer)
            && now >= *next
        {
            *next = now + *period / 3;
            self.pass_on(b"WATCHDOG=1", &[]);
        }
        self.deadline.take_if(|deadline| is_checked && now >= *deadline)?;
        Some(match self.period {
            Some(period) => format!(
                "the program did not ping its watchdog for {}",
                humantime::format_duration(period)
            ),
            None => "the program triggered its watchdog".into(),
        })
    }

    /// Takes one message, and says whether it showed the program to be well.
    pub fn hear(&mut self) -> bool {
        let Some((text, descriptors)) = self.receive() else { return false };
        let (mut passed_on, mut is_well) = (Vec::new(), false);
        for line in text.lines() {
            match line.split_once('=').unwrap_or_default() {
                ("WATCHDOG" | "READY", "1") => is_well = true,
                ("WATCHDOG_USEC", period) => (self.period, is_well) = (microseconds(period), true),
                ("WATCHDOG", "trigger") => {
                    (self.period, self.deadline) = (None, Some(Instant::now()))
                }
                ("STOPPING", "1") => self.deadline = None,
                _ => {}
            }
            // systemd is to go on watching the guard.
            let is_ours = line.starts_with("MAINPID")
                || self.next_ping.is_some() && line.starts_with("WATCHDOG");
            passed_on.extend((!is_ours).then_some(line));
        }
        if is_well {
            self.deadline = self.period.and_then(|period| Instant::now().checked_add(period));
            self.pinged = supervisor::host::now();
        }
        if !passed_on.is_empty() {
            self.pass_on(
                passed_on.join("\n").as_bytes(),
                &Vec::from_iter(descriptors.iter().map(AsFd::as_fd)),
            );
        }
        is_well
    }

    /// Anyone can send to the socket, so only the program and our own user are heard.
    fn receive(&self) -> Option<(String, Vec<OwnedFd>)> {
        let mut bytes = [0; MAX_MESSAGE];
        let mut space = [MaybeUninit::uninit();
            rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS), ScmCredentials(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let flags = RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC;
        let length =
            net::recvmsg(&self.socket, &mut [IoSliceMut::new(&mut bytes)], &mut control, flags)
                .ok()?
                .bytes;
        let (mut descriptors, mut is_trusted) = (Vec::new(), false);
        for message in control.drain() {
            match message {
                RecvAncillaryMessage::ScmRights(received) => descriptors.extend(received),
                RecvAncillaryMessage::ScmCredentials(sender) => {
                    is_trusted = sender.uid == getuid() || family::is_descendant(sender.pid)
                }
                _ => {}
            }
        }
        is_trusted.then(|| (String::from_utf8_lossy(&bytes[..length]).into(), descriptors))
    }

    fn pass_on(&self, message: &[u8], descriptors: &[BorrowedFd]) {
        let Some((address, _)) = &self.outer else { return };
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if descriptors.is_empty() || control.push(SendAncillaryMessage::ScmRights(descriptors)) {
            let _ = net::sendmsg_addr(
                &self.socket,
                address,
                &[IoSlice::new(message)],
                &mut control,
                SendFlags::DONTWAIT,
            );
        }
    }
}

fn microseconds(text: &str) -> Option<Duration> {
    text.parse().ok().filter(|&count| count > 0).map(Duration::from_micros)
}
