//! `--port`, spoken to with no debugger.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use crate::session::overrun;
use crate::support::job::{Job, TIME_LIMIT};
use crate::support::sandbox::{BACKSPIN, Sandbox};

/// Starts a server on a free port, and returns it with its address.
pub fn serve(sandbox: &Sandbox) -> (Job, String) {
    let job = sandbox.start(&["sh", "-c", "exec \"$0\" debug --port 0 2>&1", BACKSPIN]);
    let said = job.wait_for("backspin.py\n");
    let address = said.split("serving on ").nth(1).and_then(|rest| rest.split(';').next()).unwrap();
    (job, address.into())
}

struct Client(BufReader<TcpStream>);

impl Client {
    fn connect(address: &str) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(TIME_LIMIT)).unwrap();
        Self(BufReader::new(stream))
    }

    fn send_raw(&mut self, bytes: &[u8]) {
        self.0.get_mut().write_all(bytes).unwrap();
    }

    fn reply(&mut self) -> String {
        let mut bytes = Vec::new();
        self.0.skip_until(b'$').unwrap();
        self.0.read_until(b'#', &mut bytes).unwrap();
        self.0.read_exact(&mut [0; 2]).unwrap();
        String::from_utf8_lossy(&bytes[..bytes.len() - 1]).into()
    }

    fn ask(&mut self, packet: impl AsRef<[u8]>) -> String {
        let sum = packet.as_ref().iter().fold(0u8, |sum, &byte| sum.wrapping_add(byte));
        self.send_raw(&[b"$", packet.as_ref(), format!("#{sum:02x}").as_bytes()].concat());
        self.reply()
    }
}

#[test]
fn a_malformed_packet_gets_an_error_and_the_server_goes_on() {
    let sandbox = overrun();
    let (server, address) = serve(&sandbox);
    assert!(address.starts_with("127.0.0.1:"), "{address}");
    let mut client = Client::connect(&address);

    client.send_raw(b"$?#00");
    let mut answer = [0];
    client.0.read_exact(&mut answer).unwrap();
    assert_eq!(&answer, b"-");
    assert_eq!(client.ask("QStartNoAckMode"), "OK");
    client.send_raw(b"$?#00");
    assert_eq!(client.reply(), "E01");

    let overlong = format!("m{}", "0".repeat(1 << 20));
    let malformed = [
        "m",
        "mzz,1",
        "m1,",
        "m0,8",
        "mffffffffffffffff,ffffffffffffffff",
        "m10000000000000000,1",
        "M0,2:00",
        "M0,1:0g",
        "M0,1:00",
        "X0",
        "X0,5:ab",
        "p",
        "pffff",
        "P0=00",
        "Pffff=00",
        "G00",
        "Hg",
        "Hx1",
        "Hgp1.fffffffff",
        "T",
        "T1",
        "Z0",
        "Z0,1",
        "Z0,1,1;X5,00",
        "Z0,1,1;?",
        "Z2,ffffffffffffffff,9",
        "bx",
        "c123",
        "Cxx",
        "vCont;",
        "vCont;q",
        "vCont;s:1",
        "vCont;r1",
        "qXfer:auxv",
        "qXfer:auxv:read::ffff,1",
        "qRcmd,z",
        "qGetTLSAddr:1",
        "qSymbol",
        "QPassSignals:x",
        "QCatchSyscalls:2",
        "vFile:open:zz",
        "vFile:pread:1",
        "qBackspin:ff",
        "m\u{e9}",
        &overlong,
    ];
    for packet in malformed {
        let reply = client.ask(packet);
        assert!(reply.starts_with('E'), "{:.40} gave {reply:.40}", packet);
    }
    assert_eq!(client.ask("qNoSuchThing"), "");
    assert!(client.ask("?").starts_with("T0b"));
    drop(client);
    server.finish().expect_status(0);
}

#[test]
fn only_recorded_files_can_be_read() {
    let sandbox = overrun();
    let (server, address) = serve(&sandbox);
    let mut client = Client::connect(&address);
    let mut open = |path: &str, flags: u8| {
        let digits: String = path.bytes().map(|byte| format!("{byte:02x}")).collect();
        client.ask(format!("vFile:open:{digits},{flags},0"))
    };
    let program = sandbox.work().canonicalize().unwrap().join("overrun").display().to_string();
    assert_eq!(open(&program, 0), "F3");
    assert!(open(&program, 1).starts_with("F-1"));
    assert!(open(&sandbox.path("job-0.pid"), 0).starts_with("F-1"));
    assert!(open(&format!("{program}/../../job-0.pid"), 0).starts_with("F-1"));
    drop(client);
    server.finish().expect_status(0);
}

#[test]
fn a_port_that_is_taken_is_named() {
    let sandbox = overrun();
    let (_server, address) = serve(&sandbox);
    let port = address.rsplit(':').next().unwrap();
    sandbox
        .backspin(&["debug", "--port", port])
        .expect_status(125)
        .expect_message(&[port, "in use"]);
}
