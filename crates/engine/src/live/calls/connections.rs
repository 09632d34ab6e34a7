//! Logs who a guarded process reads from. A recording may begin at any checkpoint, so each
//! connection is introduced at its first read after one.

use super::quarantine::Peeked;
use super::{Call, plain};
use crate::live::host::kernel;
use crate::live::task;
use crate::process::checked;
use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::ops::RangeInclusive;
use linux_raw_sys::general::{
    __NR_getsockname, __NR_getsockopt, __NR_read, __NR_readv, __NR_recvfrom, __NR_recvmsg,
};
use linux_raw_sys::net::{AF_INET, AF_INET6, AF_UNIX, SO_PEERCRED, SO_PEERNAME, SOL_SOCKET};
use machine::Register::Rax;
use recording::event::Effect;

/// Descriptors from this one on are taken for no sockets.
const MAX_DESCRIPTORS: u32 = 1 << 24;

#[derive(Default)]
pub struct Connections {
    by_descriptor: Vec<Connection>,
    /// For those that have sent the start of a request in quarantine, which and how much.
    pub(super) suspects: BTreeMap<u32, Vec<(usize, usize)>>,
}

#[derive(Clone, Copy, Default)]
struct Connection {
    /// Once it has been asked: the length of its own address, and the family of that if it is a
    /// socket.
    name: Option<(u32, Option<u32>)>,
    /// Whether the program has connected it.
    is_outgoing: bool,
    is_introduced: bool,
}

impl Connection {
    /// Whether its other end came to the program. A Unix socket has a name only if it did.
    fn is_client(self) -> bool {
        !self.is_outgoing
            && matches!(self.name, Some((_, Some(AF_INET | AF_INET6)) | (3.., Some(AF_UNIX))))
    }
}

impl Connections {
    pub fn forget_peers(&mut self) {
        self.by_descriptor.iter_mut().for_each(|it| it.is_introduced = false);
    }

    pub fn for_child(&self) -> Self {
        let mut child = Self { by_descriptor: self.by_descriptor.clone(), ..Self::default() };
        child.forget_peers();
        child
    }

    pub fn closed(&mut self, fds: RangeInclusive<u32>) {
        let open = self.by_descriptor.iter_mut().take(*fds.end() as usize + 1);
        open.skip(*fds.start() as usize).for_each(|it| *it = Connection::default());
        self.suspects.retain(|fd, _| !fds.contains(fd));
    }

    pub fn duplicated(&mut self, old: i32, new: i32) {
        let [old, new] = [old, new].map(i32::cast_unsigned);
        let is_outgoing = self.by_descriptor.get(old as usize).is_some_and(|it| it.is_outgoing);
        self.closed(new..=new);
        if let Some(connection) = is_outgoing.then(|| self.of(new)).flatten() {
            connection.is_outgoing = true;
        }
    }

    /// Whether `fd` is a socket on which the program serves.
    pub(super) fn is_client(&mut self, fd: u32) -> bool {
        self.named(fd).is_some_and(|it| it.is_client())
    }

    #[inline]
    fn of(&mut self, fd: u32) -> Option<&mut Connection> {
        if fd < MAX_DESCRIPTORS && self.by_descriptor.len() <= fd as usize {
            self.by_descriptor.resize(fd as usize + 1, Connection::default());
        }
        self.by_descriptor.get_mut(fd as usize)
    }

    /// Nothing is remembered of a descriptor that isn't open.
    #[inline]
    fn named(&mut self, fd: u32) -> Option<&mut Connection> {
        let known = self.by_descriptor.get(fd as usize).and_then(|it| it.name);
        let name = known.or_else(|| name(fd))?;
        let connection = self.of(fd)?;
        connection.name = Some(name);
        Some(connection)
    }
}

#[inline]
pub fn is_input(number: u32) -> bool {
    matches!(number, __NR_read | __NR_readv | __NR_recvfrom | __NR_recvmsg)
}

pub fn connect(call: &mut Call) -> Option<()> {
    let is_open = plain::make(call)? != crate::process::failure(rustix::io::Errno::BADF);
    let connections = &mut call.task.process.borrow_mut().connections;
    if let Some(connection) = is_open.then(|| connections.of(call.int(0).cast_unsigned())).flatten()
    {
        *connection = Connection { is_outgoing: true, ..Connection::default() };
    }
    Some(())
}

/// A call for which [`is_input`] holds has been made and logged.
#[inline]
pub fn received(call: &mut Call, peeked: Option<Peeked>) {
    let Ok(count @ 1..) = usize::try_from(call.task.registers[Rax].cast_signed()) else { return };
    if let Some(peeked) = peeked {
        peeked.consumed(call, count);
    }
    let (fd, mut process) = (call.int(0).cast_unsigned(), call.task.process.borrow_mut());
    if let Some(connection) = process.connections.named(fd)
        && !core::mem::replace(&mut connection.is_introduced, true)
        && let Some(name) = connection.name.and_then(|(length, family)| peer(fd, family?, length))
    {
        let (name, is_client) = (name.as_bytes(), connection.is_client());
        call.turn.log.effect(Effect::Peer { name, is_client });
    }
}

#[cold]
fn name(fd: u32) -> Option<(u32, Option<u32>)> {
    let (mut family, mut length) = (0u16, 2u32);
    let args = [fd.into(), (&raw mut family) as u64, (&raw mut length) as u64];
    match checked(kernel::call(__NR_getsockname, &args)) {
        Ok(_) => Some((length, Some(family.into()))),
        Err(rustix::io::Errno::BADF) => None,
        Err(_) => Some((0, None)),
    }
}

/// Unlike `getpeername`, these options answer even for a connection that has been reset. A process
/// that only wakes itself has no peer.
#[cold]
fn peer(fd: u32, family: u32, length: u32) -> Option<String> {
    let mut value = [0; 28];
    let (option, mut length) = match family {
        AF_INET | AF_INET6 => (SO_PEERNAME, length.min(28)),
        AF_UNIX => (SO_PEERCRED, 12),
        _ => return None,
    };
    let pointers = [value.as_mut_ptr() as u64, (&raw mut length) as u64];
    let args = [fd.into(), SOL_SOCKET.into(), option.into(), pointers[0], pointers[1]];
    checked(kernel::call(__NR_getsockopt, &args)).ok()?;
    if family != AF_UNIX {
        return linux::socket::address(&value).map(|address| address.to_string());
    }
    let [pid, user] = [0, 1].map(|index| u32::from_le_bytes(value.as_chunks().0[index]));
    (pid != task::pid()).then(|| format!("process {pid} of user {user}"))
}
