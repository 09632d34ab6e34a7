//! The addresses of sockets.

use alloc::format;
use alloc::string::String;
use core::net::{IpAddr, SocketAddr};

const AF_UNIX: u8 = 1;
const AF_INET: u8 = 2;
const AF_INET6: u8 = 10;

/// What a `sockaddr` says, if it is of IPv4 or IPv6.
pub fn address(bytes: &[u8]) -> Option<SocketAddr> {
    let (&[family, 0, high, low], rest) = bytes.split_first_chunk()? else { return None };
    let host = match family {
        AF_INET => IpAddr::from(*rest.first_chunk::<4>()?),
        AF_INET6 => IpAddr::from(*rest.get(4..)?.first_chunk::<16>()?).to_canonical(),
        _ => return None,
    };
    Some(SocketAddr::new(host, u16::from_be_bytes([high, low])))
}

/// What it says if it is of a Unix socket that has a name. An abstract one begins with `@`.
pub fn path(bytes: &[u8]) -> Option<String> {
    match bytes.strip_prefix(&[AF_UNIX, 0])? {
        [] => None,
        [0, name @ ..] => {
            Some(format!("@{}", String::from_utf8_lossy(name).trim_end_matches('\0')))
        }
        path => Some(String::from_utf8_lossy(path.split(|&it| it == 0).next()?).into()),
    }
}
