//! Socket options, by level and then by name.
//!
//! Nearly all keep to the buffer that they are given, so only the exceptions need a row. The other
//! rows are there to be printed by name.

use linux_raw_sys::errno::ENOPROTOOPT;
use linux_raw_sys::net::*;

use crate::calls::Arg::{self, *};
use crate::calls::Commands;
use crate::calls::output::{Room, out, whole};

const VALUE: Arg = whole(Room::Negotiated { unit: 1 }).always();
const GET: &[Arg] = &[VALUE, Address];
const SET: &[Arg] = &[Address, Int];
const LENGTH: Arg = out::<u32>();
/// These hold their own count of sources, which the kernel goes by.
const IP_FILTER: Arg = whole(Room::Trailing { header: 16, count: 12, unit: 4 });
const GROUP_FILTER: Arg = whole(Room::Trailing { header: 144, count: 140, unit: 128 });

const POINTERS: &str = "the kernel would write through pointers inside the value";
const REGISTERS: &str = "the kernel would keep writing the memory that is registered";

#[rustfmt::skip]
pub const GETSOCKOPT: Commands = Commands::open(&[Int, VALUE, Address], &[
    row!(SOL_SOCKET, Command(&GET_SOCKET), Varies, Varies),
    row!(SOL_IP, Command(&GET_IP), Varies, Varies),
    row!(SOL_IPV6, Command(&GET_IPV6), Varies, Varies),
    row!(SOL_TCP, Command(&GET_TCP), Varies, Varies),
    row!(SOL_MPTCP, Command(&GET_MPTCP), Varies, Varies),
]);

#[rustfmt::skip]
const GET_SOCKET: Commands = Commands::open(GET, &[
    row!(SO_ERROR, VALUE, Address),
    row!(SO_TYPE, VALUE, Address),
    row!(SO_SNDBUF, VALUE, Address),
    row!(SO_RCVBUF, VALUE, Address),
    row!(SO_PEERCRED, VALUE, Address),
    // Its length counts instructions.
    row!(SO_GET_FILTER, whole(Room::Negotiated { unit: 8 }), Address),
]);

#[rustfmt::skip]
const GET_IP: Commands = Commands::open(GET, &[
    row!(IP_MSFILTER, IP_FILTER, LENGTH),
    row!(MCAST_MSFILTER, GROUP_FILTER, LENGTH),
    row!(EBT_SO_GET_ENTRIES = 129, Address, Address).refused(ENOPROTOOPT, POINTERS),
    row!(EBT_SO_GET_INIT_ENTRIES = 131, Address, Address).refused(ENOPROTOOPT, POINTERS),
]);

#[rustfmt::skip]
const GET_IPV6: Commands = Commands::open(GET, &[
    row!(MCAST_MSFILTER, GROUP_FILTER, LENGTH),
]);

#[rustfmt::skip]
const GET_TCP: Commands = Commands::open(GET, &[
    row!(TCP_NODELAY, VALUE, Address),
    row!(TCP_INFO, VALUE, Address),
    row!(TCP_ZEROCOPY_RECEIVE, Address, Address).refused(ENOPROTOOPT, "it maps packets into memory behind our back"),
]);

#[rustfmt::skip]
const GET_MPTCP: Commands = Commands::open(GET, &[
    row!(MPTCP_FULL_INFO = 4, Address, Address).refused(ENOPROTOOPT, POINTERS),
]);

#[rustfmt::skip]
pub const SETSOCKOPT: Commands = Commands::open(&[Int, Address, Int], &[
    row!(SOL_SOCKET, Command(&SET_SOCKET), Varies, Varies),
    row!(SOL_IP, Command(&SET_IP), Varies, Varies),
    row!(SOL_IPV6, Command(&SET_IPV6), Varies, Varies),
    row!(SOL_TCP, Command(&SET_TCP), Varies, Varies),
    row!(SOL_RDS, Int, Address, Int).refused(ENOPROTOOPT, REGISTERS),
    row!(SOL_XDP, Int, Address, Int).refused(ENOPROTOOPT, REGISTERS),
]);

#[rustfmt::skip]
const SET_SOCKET: Commands = Commands::open(SET, &[
    row!(SO_REUSEADDR, Address, Int),
    row!(SO_REUSEPORT, Address, Int),
    row!(SO_KEEPALIVE, Address, Int),
    row!(SO_BROADCAST, Address, Int),
    row!(SO_LINGER, Address, Int),
    row!(SO_SNDBUF, Address, Int),
    row!(SO_RCVBUF, Address, Int),
    row!(SO_SNDTIMEO, Address, Int),
    row!(SO_RCVTIMEO, Address, Int),
    row!(SO_PASSCRED, Address, Int),
]);

#[rustfmt::skip]
const SET_IP: Commands = Commands::open(SET, &[
    row!(IPT_SO_SET_REPLACE = 64, Address, Int).refused(ENOPROTOOPT, POINTERS),
    row!(ARPT_SO_SET_REPLACE = 96, Address, Int).refused(ENOPROTOOPT, POINTERS),
    row!(EBT_SO_SET_ENTRIES = 128, Address, Int).refused(ENOPROTOOPT, POINTERS),
]);

#[rustfmt::skip]
const SET_IPV6: Commands = Commands::open(SET, &[
    row!(IPV6_V6ONLY, Address, Int),
    // A label that the kernel chooses is stored in the request.
    row!(IPV6_FLOWLABEL_MGR, out::<[u8; 32]>(), Int),
    row!(IP6T_SO_SET_REPLACE = 64, Address, Int).refused(ENOPROTOOPT, POINTERS),
]);

#[rustfmt::skip]
const SET_TCP: Commands = Commands::open(SET, &[
    row!(TCP_NODELAY, Address, Int),
    row!(TCP_CORK, Address, Int),
    row!(TCP_KEEPIDLE, Address, Int),
    row!(TCP_KEEPINTVL, Address, Int),
    row!(TCP_KEEPCNT, Address, Int),
]);
