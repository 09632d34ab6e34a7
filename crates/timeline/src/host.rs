//! Asks an engine what it runs on, which under a wrapper is not what we run on.

use crate::group::Group;
use crate::{Error, Launcher};
use protocol::channel;
use protocol::replay::{Host, PROBE};
use std::io;
use std::os::fd::AsFd;

impl Launcher {
    /// What its engines find.
    pub fn host(&self) -> Result<Host, Error> {
        let mut group = Group::new(self).map_err(Error::system("start a watchdog"))?;
        let (channel, theirs) = channel::pair().map_err(Error::system("connect to an engine"))?;
        let mut child = group.start(PROBE, None, theirs)?;
        let received = channel::receive(channel.as_fd());
        let received = received.map_err(Error::system("receive from an engine"))?;
        let status = child.wait().map(|status| format!(" ({status})")).unwrap_or_default();
        let died =
            || Error::system("start the engine")(io::Error::other(format!("it died{status}")));
        received.map(|(host, _)| host).ok_or_else(died)
    }
}
