//! Who is let in. Any user of the machine, and any site in the browser, can reach loopback.

use crate::http::{Request, Response, Status};
use rustix::rand::{GetRandomFlags, getrandom};
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use subtle::ConstantTimeEq;

/// A site that points its own name at loopback still sends that name. The port may be a tunnel's.
const HOSTS: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

pub struct Gate {
    token: String,
    /// Is exchanged for the token, once.
    ticket: String,
    is_ticket_used: AtomicBool,
}

fn secret() -> io::Result<String> {
    let mut bytes = [0; 16];
    // So few bytes always come whole.
    getrandom(&mut bytes, GetRandomFlags::empty())?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

impl Gate {
    pub fn new() -> io::Result<Self> {
        Ok(Self { token: secret()?, ticket: secret()?, is_ticket_used: false.into() })
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    pub fn ticket(&self) -> &str {
        &self.ticket
    }

    /// The path that follows the token, or else the answer.
    pub fn admit<'r>(&self, request: &'r Request) -> Result<&'r str, Response> {
        let host = request.host.rsplit_once(':').filter(|it| it.1.parse::<u16>().is_ok());
        if !HOSTS.contains(&host.map_or(&request.host, |it| it.0)) {
            return Err(Response::error(
                Status::Forbidden,
                "the host must be localhost or 127.0.0.1",
            ));
        }
        let mut parts = request.path.splitn(3, '/').skip(1);
        let (given, rest) = (parts.next().unwrap_or_default(), parts.next());
        let is = |secret: &str| bool::from(given.as_bytes().ct_eq(secret.as_bytes()));
        let to_page = || Response::redirect(&format!("/{}/", self.token));
        if is(&self.token) {
            rest.ok_or_else(to_page)
        } else if is(&self.ticket) && !self.is_ticket_used.swap(true, Ordering::Relaxed) {
            Err(to_page())
        } else {
            let words = "the token is wrong; open the address that `backspin view` printed";
            Err(Response::error(Status::Forbidden, words))
        }
    }
}
