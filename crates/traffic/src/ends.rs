//! The two ends of a pipe or a socket, and whether two recordings speak of the same one.

use recording::event::{Conduit, Medium};
use recording::folder::Host;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::net::SocketAddr;

/// A socket's address.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Address {
    /// It has none, or that is not known.
    None,
    /// Of IPv4 or IPv6.
    Ip(SocketAddr),
    /// Of a Unix socket.
    Path(String),
}

/// A pipe or a socket, as the recording at one end saw it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ends {
    /// What tells it from all others on its machine.
    pub id: u64,
    /// What it is.
    pub medium: Medium,
    /// Whether the other end came as a client.
    pub is_served: bool,
    /// For a Unix socket, the process that made the other end, and otherwise 0.
    pub process: u32,
    /// That process's user.
    pub user: u32,
    /// This end.
    pub local: Address,
    /// The other.
    pub peer: Address,
}

/// How much two recordings have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Nearness {
    /// Nothing.
    Apart,
    /// A kernel, and so pipes and Unix sockets.
    Machine,
    /// Loopback addresses too.
    Network,
    /// They are one, and so its events have one order.
    Recording,
}

/// How likely two [`Ends`] are to be those of one connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Relation {
    /// A proxy may lie between them.
    Possible,
    /// They agree on the client's address, so the server's may have been translated.
    Half,
    /// They are Unix sockets whose names agree, as those of other connections may.
    Alike,
    /// They agree in all.
    Same,
}

impl Nearness {
    /// That of two recordings that are not one.
    pub fn of(one: &Host, other: &Host) -> Self {
        match (!one.boot.is_empty() && one.boot == other.boot, one.network == other.network) {
            (false, _) => Self::Apart,
            (true, false) => Self::Machine,
            (true, true) => Self::Network,
        }
    }
}

impl Address {
    fn of(name: &[u8]) -> Self {
        let ip = linux::socket::address(name).map(Self::Ip);
        ip.or_else(|| linux::socket::path(name).map(Self::Path)).unwrap_or(Self::None)
    }

    /// Its address, if it is of IP.
    pub fn ip(&self) -> Option<SocketAddr> {
        if let Self::Ip(address) = self { Some(*address) } else { None }
    }

    /// Whether what was sent to or came from this may have been at the socket bound to `local`.
    fn reaches(&self, local: &Self) -> bool {
        match (self, local) {
            (Self::Ip(peer), Self::Ip(local)) if local.ip().is_unspecified() => {
                peer.port() == local.port()
            }
            _ => self == local,
        }
    }
}

impl Ends {
    /// Those of a conduit in a log.
    pub fn of(conduit: &Conduit) -> Self {
        let &Conduit { id, medium, is_served, process, user, local, peer } = conduit;
        let (local, peer) = (Address::of(local), Address::of(peer));
        Self { id, medium, is_served, process, user, local, peer }
    }

    /// Whether its other end can only be on the same machine.
    pub fn is_local(&self) -> bool {
        self.local.ip().is_none() || self.peer.ip().is_some_and(|it| it.ip().is_loopback())
    }

    /// Whether a proxy could lie between it and its real peer.
    pub fn is_relayable(&self) -> bool {
        self.medium != Medium::Pipe && !self.is_paired()
    }

    /// Whether it is one of a pair of Unix sockets, which have no names.
    pub fn is_paired(&self) -> bool {
        self.medium != Medium::Pipe && self.local == Address::None && self.peer == Address::None
    }

    /// Who is at the other end of a socket, if that is known.
    pub fn peer_name(&self) -> Option<String> {
        match &self.peer {
            Address::Ip(address) => Some(address.to_string()),
            _ if self.process != 0 => {
                Some(format!("process {} of user {}", self.process, self.user))
            }
            Address::Path(path) => Some(path.clone()),
            Address::None => None,
        }
    }

    /// What all connections with one peer have in common. A client's port differs each time.
    pub fn party(&self) -> String {
        match &self.peer {
            Address::Ip(address) if self.is_served => address.ip().to_string(),
            _ if self.medium == Medium::Pipe => format!("pipe {}", self.id & 0xffff_ffff),
            _ => self.to_string(),
        }
    }

    /// `None` if they can't be the two ends of anything.
    pub(crate) fn relation(&self, other: &Self, nearness: Nearness) -> Option<Relation> {
        let is_one = self.id == other.id && nearness >= Nearness::Machine;
        if self.medium != other.medium || self.medium == Medium::Pipe || is_one {
            return (is_one && self.medium == Medium::Pipe).then_some(Relation::Same);
        }
        let is_datagram = self.medium == Medium::Datagrams;
        let reaches = |from: &Self, to: &Self| {
            from.peer.reaches(&to.local) || is_datagram && from.peer == Address::None
        };
        let (out, back) = (reaches(self, other), reaches(other, self));
        let is_unix = self.local.ip().is_none();
        let needed = match (is_unix, self.is_local()) {
            (true, _) => Nearness::Machine,
            (false, true) => Nearness::Network,
            (false, false) => Nearness::Apart,
        };
        let is_near = nearness >= needed && is_unix == other.local.ip().is_none();
        let are_two_pairs = self.is_paired() && other.is_paired() && self.process != other.process;
        let knows_client = if self.is_served { out } else { back };
        match (is_near && !are_two_pairs, is_unix) {
            (true, true) if out && back => Some(Relation::Alike),
            (true, false) if out && back => Some(Relation::Same),
            (true, false) if knows_client && !is_datagram => Some(Relation::Half),
            _ => (is_datagram || self.is_served != other.is_served).then_some(Relation::Possible),
        }
    }
}

/// The other end, in words.
impl fmt::Display for Ends {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (&self.peer, self.peer_name()) {
            _ if self.medium == Medium::Pipe => f.write_str("a pipe"),
            _ if self.is_paired() => f.write_str("a pair of sockets"),
            (Address::Path(path), _) => f.write_str(path),
            (_, name) => f.write_str(name.as_deref().unwrap_or("an unnamed socket")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tcp(id: u64, is_served: bool, local: &str, peer: &str) -> Ends {
        let [local, peer] = [local, peer].map(|it| Address::Ip(it.parse().unwrap()));
        Ends { id, medium: Medium::Stream, is_served, process: 0, user: 0, local, peer }
    }

    #[test]
    fn loopback_addresses_mean_nothing_in_another_network() {
        let client = tcp(1, false, "127.0.0.1:40000", "127.0.0.1:80");
        let server = tcp(2, true, "127.0.0.1:80", "127.0.0.1:40000");
        assert_eq!(client.relation(&server, Nearness::Network), Some(Relation::Same));
        assert_eq!(client.relation(&server, Nearness::Machine), Some(Relation::Possible));
    }

    #[test]
    fn a_service_address_leaves_the_clients_to_go_by() {
        let client = tcp(1, false, "10.0.0.1:40000", "10.96.0.1:80");
        let server = tcp(1, true, "10.0.0.2:8080", "10.0.0.1:40000");
        assert_eq!(client.relation(&server, Nearness::Apart), Some(Relation::Half));
        assert_eq!(server.relation(&client, Nearness::Apart), Some(Relation::Half));
        assert_eq!(client.relation(&client, Nearness::Apart), None);
    }
}
