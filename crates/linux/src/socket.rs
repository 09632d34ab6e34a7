//! The addresses of sockets.

use core::net::{IpAddr, SocketAddr};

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
