//! Where a debugger connects. Whoever does can read all that was recorded, and run code as the
//! user. So a port is on loopback, and other users are turned away from it.

use crate::Error;
use crate::remote::Socket;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use std::fs;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::fd::AsFd;
use std::os::unix::net::UnixListener;
use std::path::Path;

const PATIENCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

pub enum Listener {
    Local(UnixListener),
    Port(TcpListener),
}

impl Listener {
    /// A socket in a folder that is the user's alone; or any port, if that path is too long.
    pub fn private(path: &Path) -> Result<Self, Error> {
        UnixListener::bind(path).map(Self::Local).or_else(|_| Self::on_port(0))
    }

    pub fn on_port(port: u16) -> Result<Self, Error> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        listener.map(Self::Port).map_err(Error::system(&format!("listen on port {port}")))
    }

    /// What a debugger is told to connect to.
    pub fn address(&self) -> String {
        let address = match self {
            Self::Local(it) => {
                it.local_addr().ok().and_then(|it| Some(it.as_pathname()?.display().to_string()))
            }
            Self::Port(it) => it.local_addr().ok().map(|address| address.to_string()),
        };
        address.unwrap_or_default()
    }

    /// Waits a little for a connection. `turned_away` hears of one from another user.
    pub fn accept(&self, turned_away: impl FnOnce()) -> Option<Socket> {
        let source = match self {
            Self::Local(listener) => listener.as_fd(),
            Self::Port(listener) => listener.as_fd(),
        };
        poll(&mut [PollFd::new(&source, PollFlags::IN)], Some(&PATIENCE))
            .ok()
            .filter(|&it| it > 0)?;
        match self {
            Self::Local(listener) => Some(listener.accept().ok()?.0.into()),
            Self::Port(listener) => {
                let (stream, peer) = listener.accept().ok()?;
                if owner(peer, stream.local_addr().ok()?)
                    != Some(rustix::process::geteuid().as_raw())
                {
                    turned_away();
                    return None;
                }
                stream.set_nodelay(true).ok().map(|()| stream.into())
            }
        }
    }
}

/// The user whose socket is connected `from` one address on loopback `to` another.
fn owner(from: SocketAddr, to: SocketAddr) -> Option<u32> {
    let tables = ["tcp", "tcp6"]
        .map(|name| fs::read_to_string(format!("/proc/net/{name}")).unwrap_or_default());
    let [from, to] = [from, to].map(|address| match address {
        SocketAddr::V4(it) => format!("{:08X}:{:04X}", it.ip().to_bits().swap_bytes(), it.port()),
        SocketAddr::V6(_) => "?".into(),
    });
    tables.iter().flat_map(|table| table.lines()).find_map(|line| {
        const ESTABLISHED: &str = "01";
        let fields: Vec<_> = line.split_whitespace().collect();
        let [_, local, remote, ESTABLISHED, _, _, _, user, ..] = fields[..] else { return None };
        (local.ends_with(&from) && remote.ends_with(&to)).then(|| user.parse().ok())?
    })
}
