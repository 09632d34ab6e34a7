//! Sockets.

use linux_raw_sys::general::*;
use linux_raw_sys::net::MSG_DONTWAIT;

use crate::calls::Arg::{self, *};
use crate::calls::commands::{GETSOCKOPT, SETSOCKOPT, TRACKED};
use crate::calls::output::{Amount, Room, When, bytes, filled, out, whole};
use crate::calls::{Call, names};

const FAMILY: Arg = Named(&names::FAMILY);
const TYPE: Arg = Named(&names::SOCKET);
const FLAGS: Arg = Named(&names::MESSAGE);
const NAME: Arg = whole(Room::SocketAddress);
const DATA: Arg = filled(bytes(2)).amount(Amount::Received { flags: 3 });
/// It is only looked at between messages, so even zero doesn't keep the call from waiting.
const BATCH_TIME: Arg = out::<timespec>().when(When::Above(0));

#[rustfmt::skip]
pub const SOCKETS: &[Call] = &[
    row!(__NR_socket, FAMILY, TYPE, Int),
    // The descriptors are stored before the sockets are made, which can fail.
    row!(__NR_socketpair, FAMILY, TYPE, Int, out::<[i32; 2]>().always()),
    row!(__NR_bind, Fd, Address, Int),
    row!(__NR_listen, Fd, Int),
    row!(__NR_connect, Fd, Address, Int).may_block(),
    row!(__NR_accept, Fd, NAME, Address).may_block(),
    row!(__NR_accept4, Fd, NAME, Address, TYPE).may_block(),
    row!(__NR_shutdown, Fd, Named(&names::SHUTDOWN)),
    row!(__NR_getsockname, Fd, NAME, Address),
    row!(__NR_getpeername, Fd, NAME, Address),
    row!(__NR_getsockopt, Fd, Command(&GETSOCKOPT), Varies, Varies, Varies),
    row!(__NR_setsockopt, Fd, Command(&SETSOCKOPT), Varies, Varies, Varies),
    row!(__NR_sendto, Fd, Sent, Size, FLAGS, Address, Int).may_block().unless(3, MSG_DONTWAIT),
    row!(__NR_sendmsg, Fd, SentMessage, FLAGS).may_block().unless(2, MSG_DONTWAIT),
    row!(__NR_sendmmsg, Fd, SentMessages, Int, FLAGS).may_block().unless(3, MSG_DONTWAIT),
    row!(__NR_recvfrom, Fd, DATA, Size, FLAGS, NAME, Address).may_block().unless(3, MSG_DONTWAIT),
    row!(__NR_recvmsg, Fd, ReceivedMessage, FLAGS).may_block().unless(2, MSG_DONTWAIT).emulated(TRACKED),
    row!(__NR_recvmmsg, Fd, ReceivedMessages, Int, FLAGS, BATCH_TIME).may_block().unless(3, MSG_DONTWAIT).emulated(TRACKED),
];
