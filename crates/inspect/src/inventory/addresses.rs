//! The addresses of peers. One that the program gave to the kernel is in no log, so it takes a
//! replay to read it.

use super::{Inventory, Peer, Thing, Unread};
use protocol::steer::Position;
use recording::folder::Recording;
use std::collections::BTreeMap;
use timeline::{Error, History, Launcher, Means};

const AF_NETLINK: u16 = 16;

/// A `sockaddr` in words.
fn name(address: &[u8]) -> Option<String> {
    if u16::from_le_bytes(*address.first_chunk()?) == AF_NETLINK {
        return Some("the kernel".into());
    }
    linux::socket::path(address).or_else(|| Some(linux::socket::address(address)?.to_string()))
}

/// The same with no port, which differs for each of a client's connections.
pub fn host(address: &[u8]) -> Option<String> {
    linux::socket::address(address).map(|it| it.ip().to_string()).or_else(|| name(address))
}

impl Inventory {
    /// Whether [`Self::name_peers`] has anything to do.
    pub fn has_unread_peers(&self) -> bool {
        self.things.keys().any(|thing| matches!(thing, Thing::Connection(_, Peer::Unread(_))))
    }

    /// Replays `recording` as far as it takes to name each [`Peer::Unread`]. If that fails, the
    /// rest are left as they were.
    pub fn name_peers(
        &mut self,
        recording: &Recording,
        launcher: &Launcher,
        means: Means,
    ) -> Result<(), Error> {
        let unread = self.things.keys().filter_map(|thing| match thing {
            Thing::Connection(way, Peer::Unread(place)) => Some((*place, *way)),
            _ => None,
        });
        let mut history = None::<History>;
        for (place, way) in unread.collect::<BTreeMap<_, _>>() {
            let Unread { log, event, address, length } = place;
            let Some(stretch) = recording.stretch_with(log, event) else { continue };
            let history = match &mut history {
                Some(history) if *history.stretch() == stretch => history,
                Some(history) => history.enter((stretch, event)).map(|()| history)?,
                none => {
                    let start = (stretch, event);
                    none.insert(History::open(recording.clone(), start, None, launcher, means)?)
                }
            };
            history.pass_to(Position::after(event), &mut ())?;
            let peer = name(&history.here().read(address, length)?);
            let named = Thing::Connection(way, peer.map_or(Peer::Unknown, Peer::Named));
            let what = self.things.remove(&Thing::Connection(way, Peer::Unread(place)));
            self.note(&named, what.unwrap_or_default());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_of_each_family_are_put_in_words() {
        assert_eq!(name(b"\x01\0/run/x\0junk").unwrap(), "/run/x");
        assert_eq!(name(b"\x01\0\0bus").unwrap(), "@bus");
        assert_eq!(name(b"\x02\0\0\x50\x7f\0\0\x01").unwrap(), "127.0.0.1:80");
        assert_eq!(host(b"\x02\0\0\x50\x7f\0\0\x01").unwrap(), "127.0.0.1");
        assert_eq!([name(b"\x01\0"), name(b"\x02\0\0"), name(b"")], [None, None, None]);
    }
}
