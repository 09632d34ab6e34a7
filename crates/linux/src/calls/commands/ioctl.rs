//! The requests of `ioctl`.
//!
//! A request's number has bits for a direction and a size, but old requests lack them, some have
//! them wrong, and they say nothing of pointers inside the structure. So they are believed only in
//! the rows marked `encoded`, and a request without a row is refused.

use linux_raw_sys::errno::ENOTTY;
use linux_raw_sys::general::{_IOC_SIZEMASK, _IOC_SIZESHIFT, termio, termios, winsize};
use linux_raw_sys::ioctl::*;

use crate::calls::Arg::{self, *};
use crate::calls::Commands;
use crate::calls::output::{Room, fixed, out, whole};

/// A row for a request that writes as many bytes as its number says.
macro_rules! encoded {
    ($name:ident = $number:literal) => {
        row!($name = $number, encoded($number))
    };
    ($name:ident) => {
        row!($name, encoded($name))
    };
}

const fn encoded(request: u32) -> Arg {
    fixed(((request >> _IOC_SIZESHIFT) & _IOC_SIZEMASK) as usize)
}

const SHORT: Arg = out::<u16>();
const INT: Arg = out::<i32>();
const LONG: Arg = out::<i64>();
const IFREQ: Arg = fixed(40);
/// The header is stored even when the request fails.
const FIEMAP: Arg = whole(Room::Trailing { header: 32, count: 24, unit: 56 }).always();
const DEDUPE: Arg = whole(Room::Trailing { header: 24, count: 16, unit: 32 });

#[rustfmt::skip]
pub const IOCTL: Commands = Commands::closed(ENOTTY, &[
    // Any descriptor
    row!(FIONREAD, INT),
    row!(FIONBIO, Address),
    row!(FIOASYNC, Address),
    row!(FIOCLEX),
    row!(FIONCLEX),

    // Terminals
    row!(TCGETS, out::<termios>()),
    row!(TCSETS, Address),
    row!(TCSETSW, Address).may_block(),
    row!(TCSETSF, Address).may_block(),
    encoded!(TCGETS2),
    row!(TCSETS2, Address),
    row!(TCSETSW2, Address).may_block(),
    row!(TCSETSF2, Address).may_block(),
    row!(TCGETA, out::<termio>()),
    row!(TCSETA, Address),
    row!(TCSETAW, Address).may_block(),
    row!(TCSETAF, Address).may_block(),
    row!(TIOCGLCKTRMIOS, out::<termios>()),
    row!(TIOCSLCKTRMIOS, Address),
    row!(TIOCGWINSZ, out::<winsize>()),
    row!(TIOCSWINSZ, Address),
    row!(TIOCGPGRP, INT),
    row!(TIOCSPGRP, Address),
    row!(TIOCGSID, INT),
    row!(TIOCSCTTY, Int),
    row!(TIOCNOTTY),
    row!(TIOCOUTQ, INT),
    row!(TCFLSH, Int),
    row!(TCXONC, Int),
    row!(TCSBRK, Int).may_block(),
    row!(TCSBRKP, Int).may_block(),
    row!(TIOCSBRK).may_block(),
    row!(TIOCCBRK),
    row!(TIOCSTI, Address),
    row!(TIOCCONS),
    row!(TIOCVHANGUP),
    row!(TIOCEXCL),
    row!(TIOCNXCL),
    encoded!(TIOCGEXCL),
    encoded!(TIOCGDEV),
    row!(TIOCGETD, INT),
    row!(TIOCSETD, Address).may_block(),
    row!(TIOCGSOFTCAR, INT),
    row!(TIOCSSOFTCAR, Address),

    // Pseudoterminals
    encoded!(TIOCGPTN),
    row!(TIOCGPTPEER, Hex),
    encoded!(TIOCGPTLCK),
    row!(TIOCSPTLCK, Address),
    encoded!(TIOCGPKT),
    row!(TIOCPKT, Address),
    row!(TIOCSIG, Signal),

    // Serial lines and consoles
    row!(TIOCMGET, INT),
    row!(TIOCMSET, Address),
    row!(TIOCMBIS, Address),
    row!(TIOCMBIC, Address),
    row!(TIOCMIWAIT, Hex).waits(),
    row!(TIOCGICOUNT, fixed(80)),
    row!(TIOCGSERIAL, fixed(72)),
    row!(TIOCSSERIAL, Address),
    row!(TIOCSERGETLSR, INT),
    row!(TIOCGRS485, fixed(32)),
    row!(TIOCSRS485, fixed(32)),
    row!(KDGKBTYPE, out::<u8>()),
    row!(KDGKBMODE, INT),
    row!(KDGETMODE, INT),
    row!(VT_GETMODE, fixed(8)),
    row!(VT_GETSTATE, fixed(6)),

    // Files
    row!(FIOQSIZE, LONG),
    row!(FIGETBSZ, INT),
    row!(FIBMAP, INT.always()),
    row!(FS_IOC_FIEMAP, FIEMAP),
    row!(FICLONE, Fd).may_block(),
    row!(FICLONERANGE, Address).may_block(),
    row!(FIDEDUPERANGE, DEDUPE).may_block(),
    row!(FIFREEZE).may_block(),
    row!(FITHAW),
    encoded!(FITRIM).may_block(),
    encoded!(FS_IOC_GETFLAGS),
    row!(FS_IOC_SETFLAGS, Address),
    encoded!(FS_IOC_GETVERSION),
    row!(FS_IOC_SETVERSION, Address),
    encoded!(FS_IOC_FSGETXATTR),
    row!(FS_IOC_FSSETXATTR, Address),
    encoded!(FS_IOC_GETFSLABEL),
    row!(FS_IOC_SETFSLABEL, Address),
    encoded!(FS_IOC_GETFSUUID = 0x8011_1500),
    encoded!(FS_IOC_GET_ENCRYPTION_POLICY),

    // Block devices
    row!(BLKGETSIZE, LONG),
    encoded!(BLKGETSIZE64),
    row!(BLKSSZGET, INT),
    row!(BLKPBSZGET, INT),
    row!(BLKBSZGET, INT),
    row!(BLKBSZSET, Address),
    row!(BLKIOMIN, INT),
    row!(BLKIOOPT, INT),
    row!(BLKALIGNOFF, INT),
    row!(BLKSECTGET, SHORT),
    row!(BLKROTATIONAL, SHORT),
    row!(BLKROGET, INT),
    row!(BLKROSET, Address),
    row!(BLKRAGET, LONG),
    row!(BLKRASET, Long),
    encoded!(BLKGETDISKSEQ),
    encoded!(BLKGETZONESZ),
    encoded!(BLKGETNRZONES),
    row!(BLKDISCARDZEROES, INT),
    row!(BLKDISCARD, Address).may_block(),
    row!(BLKZEROOUT, Address).may_block(),
    row!(BLKFLSBUF).may_block(),
    row!(BLKRRPART).may_block(),
    row!(LOOP_SET_FD = 0x4c00, Fd),
    row!(LOOP_CLR_FD = 0x4c01),
    row!(LOOP_SET_STATUS64 = 0x4c04, Address),
    row!(LOOP_GET_STATUS64 = 0x4c05, fixed(232)),
    row!(LOOP_CONFIGURE = 0x4c0a, Address),
    row!(LOOP_CTL_GET_FREE = 0x4c82),

    // Sockets
    row!(FIOGETOWN, INT),
    row!(FIOSETOWN, Address),
    row!(SIOCGPGRP, INT),
    row!(SIOCSPGRP, Address),
    row!(SIOCATMARK, INT),
    row!(SIOCOUTQNSD = 0x894b, INT),
    row!(SIOCGSKNS = 0x894c),
    row!(SIOCGSTAMP, fixed(16)),
    row!(SIOCGSTAMPNS = 0x8907, fixed(16)),
    encoded!(SIOCGSTAMP_NEW),
    encoded!(SIOCGSTAMPNS_NEW),

    // Network interfaces
    row!(SIOCGIFCONF, Indirect { size: 16, pointer: 8, length: 0 }),
    row!(SIOCGIFNAME, IFREQ),
    row!(SIOCGIFINDEX, IFREQ),
    row!(SIOCGIFFLAGS, IFREQ),
    row!(SIOCGIFADDR, IFREQ),
    row!(SIOCGIFDSTADDR, IFREQ),
    row!(SIOCGIFBRDADDR, IFREQ),
    row!(SIOCGIFNETMASK, IFREQ),
    row!(SIOCGIFMETRIC, IFREQ),
    row!(SIOCGIFMTU, IFREQ),
    row!(SIOCGIFHWADDR, IFREQ),
    row!(SIOCGIFMAP, IFREQ),
    row!(SIOCGIFTXQLEN, IFREQ),
    row!(SIOCSIFNAME, Address),
    row!(SIOCSIFFLAGS, Address),
    row!(SIOCSIFADDR, Address),
    row!(SIOCSIFDSTADDR, Address),
    row!(SIOCSIFBRDADDR, Address),
    row!(SIOCSIFNETMASK, Address),
    row!(SIOCSIFMTU, Address),
    row!(SIOCSIFHWADDR, Address),
    row!(SIOCSIFTXQLEN, Address),
    row!(SIOCDIFADDR, Address),
    row!(SIOCADDMULTI, Address),
    row!(SIOCADDRT, Address),
    row!(SIOCDELMULTI, Address),
    row!(SIOCDELRT, Address),
    row!(SIOCSARP, Address),
    row!(SIOCDARP, Address),
    row!(SIOCGARP, fixed(68)),
    row!(SIOCGIWNAME = 0x8b01, fixed(32)),
    row!(SIOCETHTOOL = 0x8946, Ethtool).emulated("the common queries are recorded, and the other commands fail with `EOPNOTSUPP`"),
    // The numbers of these two claim an `int`.
    row!(TUNSETIFF, IFREQ),
    row!(TUNGETIFF, IFREQ),
    encoded!(TUNGETFEATURES),
    encoded!(TUNGETVNETHDRSZ),
    row!(TUNSETVNETHDRSZ, Address),
    row!(TUNSETOFFLOAD, Hex),
    row!(TUNSETPERSIST, Int),
    row!(TUNSETOWNER, Int),
    row!(TUNSETGROUP, Int),

    // Other kinds of descriptor
    encoded!(RNDGETENTCNT),
    encoded!(RTC_RD_TIME),
    row!(NS_GET_USERNS),
    row!(NS_GET_PARENT),
    row!(NS_GET_NSTYPE),
    row!(NS_GET_OWNER_UID, INT),
    encoded!(PIDFD_GET_INFO = 0xc040_ff0b),
    encoded!(EPIOCGPARAMS = 0x8008_8a02),
    row!(EPIOCSPARAMS = 0x4008_8a01, Address),
    row!(TFD_IOC_SET_TICKS, Address),
    row!(INOTIFY_IOC_SETNEXTWD, Int),
]);
