//! Reads one stretch, and notes what its system calls did.

use super::descriptors::Descriptors;
use super::{Inventory, Part, Peer, Thing, Unread, Use, Way, addresses};
use linux_raw_sys::errno::EINPROGRESS;
use linux_raw_sys::general::{self as nr, AT_FDCWD, F_DUPFD, F_DUPFD_CLOEXEC, MAP_ANONYMOUS};
use recording::event::{Effect, Entry, Event, Kind, Medium, Span, Syscall};
use recording::folder::{Recording, Result, Stretch};
use recording::process::{ContentId, LogId};
use std::collections::HashMap;
use traffic::Ends;

/// With this, `close_range` closes nothing yet.
const CLOSE_RANGE_CLOEXEC: u64 = 4;

/// A call that has returned, and what its effects add.
struct Call {
    number: u32,
    args: [u64; 6],
    result: i64,
    text: Vec<u8>,
    /// What it stored at [`Self::answer_address`].
    answer: Vec<u8>,
    /// The bytes that entered memory or were relayed, and those that left it.
    taken: u64,
    sent: u64,
    peer: Option<(Way, Peer)>,
    mapped: Option<ContentId>,
}

/// What the kernel sees of an `int`.
fn int(register: u64) -> u32 {
    (register & 0xffff_ffff) as u32
}

impl Call {
    fn new(Syscall { number, args, .. }: Syscall, result: i64) -> Self {
        let (text, answer, taken, sent, peer, mapped) = Default::default();
        Self { number: int(number), args, result, text, answer, taken, sent, peer, mapped }
    }

    /// Where it stores new descriptors, or a peer's address.
    fn answer_address(&self) -> Option<u64> {
        match self.number {
            nr::__NR_pipe | nr::__NR_pipe2 => Some(self.args[0]),
            nr::__NR_accept | nr::__NR_accept4 => Some(self.args[1]),
            nr::__NR_socketpair => Some(self.args[3]),
            nr::__NR_recvfrom => Some(self.args[4]),
            _ => None,
        }
    }

    fn see(&mut self, effect: Effect) {
        match effect {
            Effect::Text { bytes, .. } if self.text.is_empty() => self.text = bytes.into(),
            Effect::Write { address, bytes } if Some(address) == self.answer_address() => {
                self.answer = bytes.into();
            }
            Effect::Write { bytes, .. } if self.number == nr::__NR_recvmmsg => {
                self.taken += bytes.len() as u64;
            }
            Effect::Relayed(bytes) => self.taken += bytes.len() as u64,
            Effect::Sent { span, .. } => self.sent = self.sent.saturating_add(span.length),
            Effect::Conduit(conduit) if conduit.medium == Medium::Stream => {
                let ends = Ends::of(&conduit);
                let way = if ends.is_served { Way::Incoming } else { Way::Outgoing };
                self.peer = (!ends.is_paired()).then(|| (way, Peer::Named(ends.party())));
            }
            Effect::Map { content: Some((content, _)), .. } => self.mapped = Some(content),
            _ => {}
        }
    }
}

pub struct Reader<'a> {
    recording: &'a Recording,
    log: LogId,
    part: &'a Part,
    /// The first event that is kept, if any is.
    cut: Option<u64>,
    inventory: &'a mut Inventory,
    shared: Descriptors,
    /// Those of vfork children, by thread.
    own: HashMap<u32, Descriptors>,
    /// The current event, its thread, and whether it entered a call that may start a vfork child.
    event: u64,
    thread: u32,
    is_spawning: bool,
    call: Option<Call>,
    bequests: Vec<(LogId, Descriptors)>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(
        recording: &'a Recording,
        log: LogId,
        part: &'a Part,
        cut: Option<u64>,
        shared: Descriptors,
        inventory: &'a mut Inventory,
    ) -> Self {
        let (own, event, thread, is_spawning, call, bequests) = Default::default();
        Self {
            recording,
            log,
            part,
            cut,
            inventory,
            shared,
            own,
            event,
            thread,
            is_spawning,
            call,
            bequests,
        }
    }

    /// Returns the descriptors that each child begins with.
    pub fn read(mut self, stretch: &Stretch) -> Result<Vec<(LogId, Descriptors)>> {
        let last = self.part.held_until.max(self.part.children.keys().last().copied());
        let mut events = self.recording.events_in(std::slice::from_ref(stretch));
        while Some(self.event) <= last && events.next(|at, entry| self.see(at, entry))?.is_some() {}
        self.end_event();
        Ok(self.bequests)
    }

    fn see(&mut self, number: u64, entry: Entry) {
        match (entry, &mut self.call) {
            (Entry::Event(event), _) => {
                self.end_event();
                self.begin_event(number, event);
            }
            (Entry::Effect(Effect::Retire(thread)), _) => drop(self.own.remove(&thread)),
            (Entry::Effect(effect), Some(call)) => call.see(effect),
            (Entry::Effect(Effect::Map { content: Some((content, _)), .. }), None) => {
                self.stored(content, None);
            }
            (Entry::Effect(_), None) => {}
        }
    }

    fn begin_event(&mut self, number: u64, Event { thread, kind, .. }: Event) {
        // A thread starts after its call has returned, and a vfork child while that waits.
        if kind == Kind::Start && self.is_spawning {
            let copy = self.descriptors().clone();
            self.own.insert(thread, copy);
        }
        (self.event, self.thread) = (number, thread);
        self.is_spawning = matches!(kind, Kind::Enter(call)
            if matches!(int(call.number), nr::__NR_vfork | nr::__NR_clone | nr::__NR_clone3));
        for &child in self.part.children.get(&number).into_iter().flatten() {
            let copy = self.descriptors().clone();
            self.bequests.push((child, copy));
        }
        if let Kind::Call(call, result) | Kind::Return(call, result) = kind {
            self.call = Some(Call::new(call, result));
        }
    }

    fn end_event(&mut self) {
        let Some(call) = self.call.take() else { return };
        let is_connecting =
            (call.number, call.result) == (nr::__NR_connect, -i64::from(EINPROGRESS));
        if call.result >= 0 || is_connecting {
            self.follow_descriptors(&call);
            self.follow_sockets(&call);
            self.follow_data(&call);
        }
    }

    fn descriptors(&mut self) -> &mut Descriptors {
        self.own.get_mut(&self.thread).unwrap_or(&mut self.shared)
    }

    fn follow_descriptors(&mut self, call: &Call) {
        let (table, cwd) = (self.descriptors(), AT_FDCWD.cast_unsigned());
        let ([first, second, ..], new) = (call.args.map(int), int(call.result.cast_unsigned()));
        match call.number {
            nr::__NR_open | nr::__NR_creat => {
                table.open(new, Some(Thing::File(table.resolve(cwd, &call.text))));
            }
            nr::__NR_openat | nr::__NR_openat2 => {
                table.open(new, Some(Thing::File(table.resolve(first, &call.text))));
            }
            nr::__NR_chdir => table.cwd = Some(table.resolve(cwd, &call.text)),
            nr::__NR_fchdir => table.cwd = table.path(first),
            nr::__NR_dup | nr::__NR_dup2 | nr::__NR_dup3 => table.duplicate(first, new),
            nr::__NR_fcntl if matches!(second, F_DUPFD | F_DUPFD_CLOEXEC) => {
                table.duplicate(first, new);
            }
            nr::__NR_close => table.close(first..=first),
            nr::__NR_close_range if call.args[2] & CLOSE_RANGE_CLOEXEC == 0 => {
                table.close(first..=second);
            }
            nr::__NR_pipe | nr::__NR_pipe2 | nr::__NR_socketpair => {
                for fd in call.answer.as_chunks().0.iter().take(2) {
                    table.open(u32::from_le_bytes(*fd), Some(Thing::Pipes));
                }
            }
            nr::__NR_socket => {
                table.open(new, Some(Thing::Connection(Way::Datagrams, Peer::Unknown)));
            }
            nr::__NR_eventfd
            | nr::__NR_eventfd2
            | nr::__NR_timerfd_create
            | nr::__NR_signalfd
            | nr::__NR_signalfd4
            | nr::__NR_inotify_init
            | nr::__NR_inotify_init1
            | nr::__NR_memfd_create => table.open(new, None),
            _ => {}
        }
    }

    /// Learns who is at the other end of a socket.
    fn follow_sockets(&mut self, call: &Call) {
        let (log, event, args) = (self.log, self.event, call.args);
        let unread = |index: usize| {
            let span = Span { start: args[index], length: int(args[index + 1]).into() };
            Peer::Unread(Unread::new(log, event, span))
        };
        let client = || addresses::host(&call.answer).map_or(Peer::Unknown, Peer::Named);
        let (mut fd, mut is_new) = (int(args[0]), true);
        let (way, peer) = match call.number {
            nr::__NR_connect => (Way::Outgoing, unread(1)),
            nr::__NR_accept | nr::__NR_accept4 => {
                fd = int(call.result.cast_unsigned());
                self.descriptors().open(fd, None);
                (Way::Incoming, client())
            }
            _ => {
                is_new = false;
                match (call.number, &call.peer) {
                    (_, Some(told)) => told.clone(),
                    (nr::__NR_sendto, _) if args[4] != 0 => (Way::Datagrams, unread(4)),
                    (nr::__NR_recvfrom, _) if client() != Peer::Unknown => {
                        (Way::Datagrams, client())
                    }
                    _ => return,
                }
            }
        };
        let (shared, is_known) = (self.descriptors().get(fd), peer != Peer::Unknown);
        let mut opened = shared.borrow_mut();
        let is_better = match &opened.thing {
            Some(Thing::Connection(_, Peer::Unknown) | Thing::Descriptor(_)) => true,
            // Each datagram may be another's.
            Some(Thing::Connection(Way::Datagrams, _)) => matches!(peer, Peer::Named(_)),
            _ => false,
        };
        if is_new || is_better {
            opened.thing = Some(Thing::Connection(way, peer));
            opened.is_counted &= !is_new;
        }
        drop(opened);
        if is_new && is_known {
            self.used(fd, Use::default());
        }
    }

    fn follow_data(&mut self, call: &Call) {
        let (fds, count) = (call.args.map(int), call.result.cast_unsigned());
        let read = |read| Use { read, ..Use::default() };
        let written = |written| Use { written, ..Use::default() };
        match call.number {
            nr::__NR_mmap => {
                let fd = (fds[3] & MAP_ANONYMOUS == 0).then_some(fds[4]);
                match (call.mapped, fd) {
                    (Some(content), _) => self.stored(content, fd),
                    (None, Some(fd)) => self.used(fd, Use { is_mapped: true, ..Use::default() }),
                    (None, None) => {}
                }
            }
            _ if count == 0 => {}
            nr::__NR_read
            | nr::__NR_readv
            | nr::__NR_pread64
            | nr::__NR_preadv
            | nr::__NR_preadv2
            | nr::__NR_recvfrom
            | nr::__NR_recvmsg => self.used(fds[0], read(count)),
            nr::__NR_write
            | nr::__NR_writev
            | nr::__NR_pwrite64
            | nr::__NR_pwritev
            | nr::__NR_pwritev2
            | nr::__NR_sendto
            | nr::__NR_sendmsg => self.used(fds[0], written(count)),
            // These return a count of messages.
            nr::__NR_recvmmsg => self.used(fds[0], read(call.taken)),
            nr::__NR_sendmmsg => self.used(fds[0], written(call.sent)),
            nr::__NR_getdents | nr::__NR_getdents64 => {
                self.used(fds[0], Use { is_listed: true, ..Use::default() });
            }
            // What these move is in the log only if it went to a standard stream.
            nr::__NR_sendfile | nr::__NR_splice | nr::__NR_copy_file_range | nr::__NR_tee => {
                let [from, to] = match call.number {
                    nr::__NR_sendfile => [fds[1], fds[0]],
                    nr::__NR_tee => [fds[0], fds[1]],
                    _ => [fds[0], fds[2]],
                };
                if call.taken > 0 {
                    self.used(from, read(call.taken));
                }
                self.used(to, written(count));
            }
            _ => {}
        }
    }

    fn is_held(&self) -> bool {
        Some(self.event) <= self.part.held_until
    }

    fn used(&mut self, fd: u32, mut what: Use) {
        if !self.is_held() {
            return;
        }
        let shared = self.descriptors().get(fd);
        let opened = &mut *shared.borrow_mut();
        let Some(thing) = &opened.thing else { return };
        if matches!(thing, Thing::Connection(..)) && !opened.is_counted {
            (what.connections, opened.is_counted) = (1, true);
        }
        what.is_after_cut = self.cut.is_some_and(|cut| self.event >= cut);
        self.inventory.note(thing, what);
    }

    /// A stored file is mapped, from `fd` if that is known. It may stay so, and then no cut leaves
    /// it out.
    pub fn stored(&mut self, content: ContentId, fd: Option<u32>) {
        let Some((length, path)) = self.recording.files.get(&content) else { return };
        if self.is_held() {
            let path = fd.and_then(|fd| self.descriptors().path(fd)).unwrap_or(path.0.clone());
            let what = Use {
                stored: Some(*length),
                is_mapped: true,
                is_after_cut: true,
                ..Use::default()
            };
            self.inventory.note(&Thing::File(path), what);
        }
    }
}
