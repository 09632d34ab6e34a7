//! As much of HTTP/1.1 as the page needs: requests with no body, on a thread for each connection.

use serde_json::{Value, json};
use std::borrow::Cow;
use std::convert::Infallible;
use std::fmt::Display;
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::str::FromStr;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

/// Browsers send all the cookies of other servers on loopback too.
const MAX_HEAD: usize = 64 << 10;
const MAX_HEADERS: usize = 64;
const MAX_CONNECTIONS: usize = 128;
/// How long a connection may be silent, or not read.
const PATIENCE: Duration = Duration::from_secs(30);

/// Recorded text can't become script or markup, and nothing reaches or is shown to another origin.
const POLICY: &str = "Content-Security-Policy: default-src 'none'; script-src 'self'; \
    style-src 'self'; connect-src 'self'; img-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'\r\n\
    Cross-Origin-Opener-Policy: same-origin\r\n\
    Cross-Origin-Resource-Policy: same-origin\r\n\
    Referrer-Policy: no-referrer\r\n\
    X-Content-Type-Options: nosniff\r\n\
    Cache-Control: no-store\r\n";

pub struct Request {
    pub method: String,
    pub path: String,
    pub host: String,
    query: Vec<(String, String)>,
    is_last: bool,
}

impl Request {
    pub fn optional<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>, Response> {
        let found = self.query.iter().find(|it| it.0 == name).map(|it| it.1.parse());
        found.transpose().map_err(|error| Response::error(Status::Bad, format!("{name}: {error}")))
    }

    pub fn required<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T, Response> {
        self.optional(name)?
            .ok_or_else(|| Response::error(Status::Bad, format!("{name} is missing")))
    }
}

#[derive(Clone, Copy)]
pub enum Status {
    Ok,
    Elsewhere,
    Bad,
    Forbidden,
    NotFound,
    /// A newer request has taken its place.
    Superseded,
    /// It makes sense, but can't be done.
    Refused,
}

impl Status {
    fn line(self) -> &'static str {
        match self {
            Self::Ok => "200 OK",
            Self::Elsewhere => "303 See Other",
            Self::Bad => "400 Bad Request",
            Self::Forbidden => "403 Forbidden",
            Self::NotFound => "404 Not Found",
            Self::Superseded => "409 Conflict",
            Self::Refused => "422 Unprocessable Content",
        }
    }
}

pub struct Response {
    status: Status,
    /// The one that is its own.
    header: String,
    body: Cow<'static, [u8]>,
}

impl Response {
    pub fn file(kind: &str, body: impl Into<Cow<'static, [u8]>>) -> Self {
        let header = format!("Content-Type: {kind}; charset=utf-8");
        Self { status: Status::Ok, header, body: body.into() }
    }

    pub fn json(value: &Value) -> Self {
        Self::file("application/json", value.to_string().into_bytes())
    }

    pub fn error(status: Status, words: impl Display) -> Self {
        Self { status, ..Self::json(&json!({ "error": words.to_string() })) }
    }

    pub fn redirect(path: &str) -> Self {
        Self { status: Status::Elsewhere, header: format!("Location: {path}"), body: [][..].into() }
    }

    fn send(&self, stream: &mut TcpStream) -> io::Result<()> {
        let (status, header, length) = (self.status.line(), &self.header, self.body.len());
        let head =
            format!("HTTP/1.1 {status}\r\n{header}\r\nContent-Length: {length}\r\n{POLICY}\r\n");
        stream.write_all(&[head.as_bytes(), &self.body].concat())
    }
}

pub fn serve(
    listener: &TcpListener,
    answer: impl Fn(&Request) -> Response + Send + Sync + 'static,
) -> io::Result<Infallible> {
    let answer = Arc::new(answer);
    loop {
        let stream = match listener.accept() {
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => continue,
            accepted => accepted?.0,
        };
        if Arc::strong_count(&answer) <= MAX_CONNECTIONS {
            let answer = Arc::clone(&answer);
            thread::Builder::new().spawn(move || converse(stream, &*answer))?;
        }
    }
}

fn converse(mut stream: TcpStream, answer: &impl Fn(&Request) -> Response) -> io::Result<()> {
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_write_timeout(Some(PATIENCE))?;
    let (mut received, mut more) = (Vec::new(), [0; 4096]);
    loop {
        match parse(&received) {
            Ok(Some((request, length))) => {
                received.drain(..length);
                answer(&request).send(&mut stream)?;
                if request.is_last {
                    return Ok(());
                }
            }
            Ok(None) => match stream.read(&mut more)? {
                0 => return Ok(()),
                length => received.extend(&more[..length]),
            },
            Err(words) => return Response::error(Status::Bad, words).send(&mut stream),
        }
    }
}

/// The first request in `bytes` and its length, if it is all there.
fn parse(bytes: &[u8]) -> Result<Option<(Request, usize)>, String> {
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut head = httparse::Request::new(&mut headers);
    let length = match head.parse(bytes).map_err(|error| format!("that is not HTTP: {error}"))? {
        httparse::Status::Complete(length) => length,
        httparse::Status::Partial if bytes.len() < MAX_HEAD => return Ok(None),
        httparse::Status::Partial => return Err(format!("a request is over {MAX_HEAD} bytes")),
    };
    let header = |name: &str| {
        let found = head.headers.iter().find(|it| it.name.eq_ignore_ascii_case(name));
        found.map(|it| String::from_utf8_lossy(it.value).to_ascii_lowercase())
    };
    if header("transfer-encoding").is_some() || header("content-length").is_some_and(|it| it != "0")
    {
        return Err("a request has no body here".into());
    }
    let target = head.path.unwrap_or_default();
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let request = Request {
        method: head.method.unwrap_or_default().into(),
        path: path.into(),
        host: header("host").unwrap_or_default(),
        query: form_urlencoded::parse(query.as_bytes()).into_owned().collect(),
        is_last: head.version == Some(0) || header("connection").is_some_and(|it| it == "close"),
    };
    Ok(Some((request, length)))
}
