//! After a call: the bytes that it moved through descriptors, and where they lie in memory.

use linux_raw_sys::errno::{ECONNREFUSED, ECONNRESET, EPIPE};
use linux_raw_sys::general::{self as nr, UIO_MAXIOV};
use linux_raw_sys::net::{MSG_ERRQUEUE, MSG_OOB, MSG_PEEK, SO_ERROR, SOL_SOCKET};

use super::int;
use super::plan::{peek_int, peek_words};
use super::vectors::MMSGHDR_SIZE;
use crate::Peek;

/// What one call, or one element of a batch, moved through one descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Message {
    /// The descriptor.
    pub fd: u32,
    /// Whether the bytes left the program.
    pub is_sent: bool,
    /// How many there were. 0 means that the other end is gone, or never was there.
    pub length: u64,
    /// The address and length of the `sockaddr` that it went to or came from, if the call has one.
    pub name: Option<(u64, u32)>,
    data: Data,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Data {
    Buffer(u64),
    /// An `iovec` array, and its count.
    Vector(u64, u64),
    /// It went from one descriptor to another.
    Elsewhere,
}

impl Message {
    /// Fills `into`, which is no longer than the message, with its last bytes. Returns false if
    /// memory doesn't hold them.
    #[inline]
    pub fn tail(&self, memory: &impl Peek, mut into: &mut [u8]) -> bool {
        let mut skipped = self.length - into.len() as u64;
        let (array, count) = match self.data {
            Data::Buffer(address) => return memory.peek(address.wrapping_add(skipped), into),
            Data::Vector(array, count) => (array, count.min(UIO_MAXIOV.into())),
            Data::Elsewhere => return false,
        };
        for index in 0..count {
            let Some([base, length]) = peek_words(memory, array.wrapping_add(16 * index)) else {
                return false;
            };
            let held = usize::try_from(length.saturating_sub(skipped)).unwrap_or(usize::MAX);
            let (part, rest) = into.split_at_mut(held.min(into.len()));
            if !part.is_empty() && !memory.peek(base.wrapping_add(skipped), part) {
                return false;
            } else if rest.is_empty() {
                return true;
            }
            (into, skipped) = (rest, skipped.saturating_sub(length));
        }
        false
    }
}

/// Whether a call of this number can have [`messages`].
#[inline]
pub const fn has_messages(number: u32) -> bool {
    matches!(
        number,
        nr::__NR_read
            | nr::__NR_write
            | nr::__NR_readv
            | nr::__NR_writev
            | nr::__NR_preadv2
            | nr::__NR_pwritev2
            | nr::__NR_recvfrom
            | nr::__NR_sendto
            | nr::__NR_recvmsg
            | nr::__NR_sendmsg
            | nr::__NR_recvmmsg
            | nr::__NR_sendmmsg
            | nr::__NR_sendfile
            | nr::__NR_splice
            | nr::__NR_tee
            | nr::__NR_vmsplice
            | nr::__NR_connect
            | nr::__NR_getsockopt
    )
}

/// Visits the messages of a call that has returned `result`. A `vmsplice` is taken to send.
pub fn messages(
    number: u32,
    args: &[u64; 6],
    result: i64,
    memory: &impl Peek,
    mut visit: impl FnMut(Message),
) {
    let is_end = |errno: u64| [ECONNRESET, EPIPE, ECONNREFUSED].map(u64::from).contains(&errno);
    let length = u64::try_from(result).unwrap_or(0);
    if result < 0 && !is_end(result.unsigned_abs()) {
        return;
    }
    let message =
        |fd: usize, is_sent, data| Message { fd: int(args[fd]), is_sent, length, name: None, data };
    let named = |address: u64, length: u32| (address != 0).then_some((address, length));
    let with_header = |address: u64, is_sent| {
        let [name, name_length, array, count] = peek_words(memory, address)?;
        let name = named(name, int(name_length));
        Some(Message { name, ..message(0, is_sent, Data::Vector(array, count)) })
    };
    let only_looks = |flags: usize| int(args[flags]) & (MSG_PEEK | MSG_OOB | MSG_ERRQUEUE) != 0;
    let (buffer, vector) = (Data::Buffer(args[1]), Data::Vector(args[1], args[2]));
    let found = match number {
        nr::__NR_read | nr::__NR_readv | nr::__NR_recvfrom if args[2] == 0 => None,
        nr::__NR_recvfrom | nr::__NR_recvmmsg if only_looks(3) => None,
        nr::__NR_recvmsg if only_looks(2) => None,
        nr::__NR_read => Some(message(0, false, buffer)),
        nr::__NR_readv | nr::__NR_preadv2 => Some(message(0, false, vector)),
        nr::__NR_recvfrom => {
            let name = (args[4] != 0).then(|| named(args[4], peek_int(memory, args[5])?));
            Some(Message { name: name.flatten(), ..message(0, false, buffer) })
        }
        nr::__NR_recvmsg => with_header(args[1], false),
        nr::__NR_getsockopt => {
            let is_asked = (int(args[1]), int(args[2]), result) == (SOL_SOCKET, SO_ERROR, 0);
            let error = is_asked.then(|| peek_int(memory, args[3])).flatten();
            error.filter(|&it| is_end(it.into())).map(|_| message(0, true, Data::Elsewhere))
        }
        // The rest have moved nothing, and met no end.
        _ if result == 0 => None,
        nr::__NR_write => Some(message(0, true, buffer)),
        nr::__NR_writev | nr::__NR_pwritev2 | nr::__NR_vmsplice => Some(message(0, true, vector)),
        nr::__NR_sendto => {
            Some(Message { name: named(args[4], int(args[5])), ..message(0, true, buffer) })
        }
        nr::__NR_connect => {
            Some(Message { name: named(args[1], int(args[2])), ..message(0, true, buffer) })
        }
        nr::__NR_sendmsg => with_header(args[1], true),
        nr::__NR_sendmmsg | nr::__NR_recvmmsg => {
            for header in (0..length).map(|index| args[1].wrapping_add(index * MMSGHDR_SIZE)) {
                let length = peek_int(memory, header.wrapping_add(MMSGHDR_SIZE - 8));
                let one = with_header(header, number == nr::__NR_sendmmsg).zip(length);
                let one = one.map(|(one, length)| Message { length: length.into(), ..one });
                one.filter(|one| one.length > 0).into_iter().for_each(&mut visit);
            }
            None
        }
        nr::__NR_sendfile | nr::__NR_splice | nr::__NR_tee => {
            let (from, to) = match number {
                nr::__NR_sendfile => (Some(1), 0),
                nr::__NR_splice => (Some(0), 2),
                _ => (None, 1),
            };
            from.filter(|_| length > 0).inspect(|&fd| visit(message(fd, false, Data::Elsewhere)));
            Some(message(to, true, Data::Elsewhere))
        }
        _ => None,
    };
    found.into_iter().for_each(visit);
}
