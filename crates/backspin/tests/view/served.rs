//! A running `view`, and the programs of `tests/inputs` that it shows.

use crate::support::job::{Job, TIME_LIMIT};
use crate::support::sandbox::{BACKSPIN, Sandbox, input};
use serde_json::Value;
use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

/// A sandbox in which `./program` is built from a copy of the C source `name`.
pub fn build(name: &str, flags: &[&str]) -> Sandbox {
    let (sandbox, file) = (Sandbox::new(), name.rsplit('/').next().unwrap());
    fs::copy(input(name), sandbox.work().join(file)).unwrap();
    let gcc = ["gcc", "-g", "-pthread", "-Wall", "-Werror", "-o", "program", file];
    sandbox.run(&[&gcc, flags].concat()).expect_status(0);
    sandbox
}

/// The same for `bakery.c`, which is recorded up to its crash.
pub fn bakery() -> Sandbox {
    let sandbox = build("view/bakery.c", &[]);
    sandbox.record_with_checkpoints("50ms", &["./program"]).expect_status(139);
    sandbox
}

pub struct Served {
    pub job: Job,
    /// As in `127.0.0.1:80`.
    pub host: String,
    pub token: String,
}

/// The host and the first name of the first URL in `text`.
pub fn split_url(text: &str) -> Option<(String, String)> {
    let (host, rest) = text.split_once("http://")?.1.split_once('/')?;
    Some((host.into(), rest.split_once('/')?.0.into()))
}

/// Sends `request` as it is, and returns all of the response.
pub fn exchange(host: &str, request: &str) -> String {
    let (mut stream, mut response) = (TcpStream::connect(host).unwrap(), String::new());
    stream.set_read_timeout(Some(TIME_LIMIT)).unwrap();
    stream.write_all(request.as_bytes()).unwrap();
    stream.read_to_string(&mut response).unwrap();
    response
}

impl Served {
    pub fn start(sandbox: &Sandbox, args: &[&str]) -> Self {
        let job = sandbox.start(&[&[BACKSPIN, "view"], args].concat());
        let said = job.wait_until("its address", || Some(job.err()).filter(|it| it.contains('\n')));
        let (host, token) = split_url(&said).unwrap_or_else(|| panic!("no address: {job}"));
        Self { job, host, token }
    }

    pub fn url(&self) -> String {
        format!("http://{}/{}/", self.host, self.token)
    }

    /// The status and the JSON of the answer to a `request` such as `GET summary`.
    pub fn try_to_ask(&self, request: &str) -> (u16, Value) {
        let (method, path) = request.split_once(' ').unwrap();
        let (Self { host, token, .. }, path) = (self, path.replace('+', "%2B"));
        let response =
            exchange(host, &format!("{method} /{token}/{path} HTTP/1.0\nHost: {host}\n\n"));
        let (head, body) = response.split_once("\r\n\r\n").expect("there is an answer");
        (head[9..12].parse().unwrap(), body.parse().unwrap())
    }

    #[track_caller]
    pub fn ask(&self, request: &str) -> Value {
        let (status, answer) = self.try_to_ask(request);
        assert_eq!(status, 200, "{request}: {answer}");
        answer
    }

    /// Asks until the answer's `key` is true.
    #[track_caller]
    pub fn ask_until(&self, request: &str, key: &str) -> Value {
        self.job.wait_until(key, || Some(self.ask(request)).filter(|it| it[key] == true))
    }

    /// The text of the line that a scene is at, if it has a source.
    pub fn line(&self, scene: &Value) -> Option<String> {
        let frame = scene["frames"].get(usize::try_from(scene["frame"].as_u64()?).ok()?)?;
        let source = self.ask(&format!("GET source?id={}", frame["source"].as_u64()?));
        let index = usize::try_from(frame["line"].as_u64()? - 1).ok()?;
        source["text"].as_str()?.lines().nth(index).map(String::from)
    }

    /// The comment that ends it.
    pub fn mark(&self, scene: &Value) -> Option<String> {
        Some(self.line(scene)?.rsplit_once("// ")?.1.into())
    }
}

/// The query that names where a scene is.
pub fn here(scene: &Value) -> String {
    let moment = scene["moment"].as_str().unwrap();
    format!("at={moment}&thread={}&frame={}", scene["thread"], scene["frame"])
}
