//! Debian's everyday commands, unmodified.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener, UdpSocket};

use crate::support::job::TIME_LIMIT;
use crate::support::sandbox::Sandbox;

#[test]
fn gzip_compresses() {
    Sandbox::new().expect_as_natively("seq 300000 >input", &["gzip", "-9nc", "input"]);
}

#[test]
fn xz_compresses_on_two_threads() {
    Sandbox::new()
        .expect_as_natively("seq 200000 >input", &["xz", "-1cT2", "--block-size=256K", "input"]);
}

#[test]
fn shell_pipes_common_tools_together() {
    let script = "tar cf - input | gzip | tar xzOf - | grep 7 | sed s/7/x/ | sort | sha256sum
                  for i in 1 2 3; do dd if=input bs=$i count=4 status=none | wc -c; done
                  find . -type f | xargs ls";
    Sandbox::new().expect_as_natively("seq 50000 >input", &["bash", "-c", script]);
}

#[test]
fn standard_input_is_recorded_and_not_read_again() {
    let sandbox = Sandbox::new();
    let mut job = sandbox.start_recording(&["sort"]);
    job.send("b\na\n");
    let recorded = job.finish().expect_status(0);
    assert_eq!(recorded.out(), "a\nb\n");
    let replayed = sandbox.run(&["sh", "-c", "echo unread | { \"$BACKSPIN\" replay; cat; }"]);
    assert_eq!(replayed.out(), "a\nb\nunread\n");
}

#[test]
fn output_to_a_file_is_replayed() {
    let sandbox = Sandbox::new();
    // Between two files, `cat` copies without reading.
    let script = "seq 3 >input; \"$BACKSPIN\" record -- cat input >output; cat output";
    let recorded = sandbox.run(&["sh", "-ec", script]).expect_status(0);
    assert_eq!(recorded.out(), "1\n2\n3\n");
    sandbox.expect_replay(&recorded);
}

#[test]
fn replay_changes_no_file() {
    let sandbox = Sandbox::new();
    let set_up = ["sh", "-ec", "echo old >log; echo old >doomed"];
    sandbox.run(&set_up).expect_status(0);
    let recorded = sandbox.record(&["sh", "-ec", "echo new >>log; rm doomed; cat log"]);
    sandbox.run(&set_up).expect_status(0);
    sandbox.backspin(&["replay"]).expect_status(0).expect_same_as(&recorded);
    assert_eq!(sandbox.run(&["cat", "log", "doomed"]).out(), "old\nold\n");
}

#[test]
fn replay_sends_no_packet() {
    let sandbox = Sandbox::new();
    let tcp = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let udp = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let (tcp_port, udp_port) = (tcp.local_addr().unwrap().port(), udp.local_addr().unwrap().port());
    let script = format!(
        "echo a >/dev/tcp/127.0.0.1/{tcp_port}; echo b >/dev/udp/127.0.0.1/{udp_port}; echo sent"
    );
    let recorded = sandbox.record(&["bash", "-ec", &script]).expect_status(0);
    tcp.accept().unwrap();
    udp.set_read_timeout(Some(TIME_LIMIT)).unwrap();
    udp.recv(&mut [0; 8]).unwrap();

    sandbox.expect_replay(&recorded);
    tcp.set_nonblocking(true).unwrap();
    udp.set_nonblocking(true).unwrap();
    assert_eq!(tcp.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_eq!(udp.recv(&mut [0; 8]).unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn memory_shared_with_a_process_that_is_not_recorded_replays() {
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.work().join("shared"), [0; 8]).unwrap();
    // Each waits for its own turn of the counter, with no system call, and then passes it on.
    let player = |parity: &str| {
        format!(
            "import mmap
memory = mmap.mmap((file := open('shared', 'r+b')).fileno(), 8)
for turn in range({parity}, 40, 2):
    while memory[0] != turn: pass
    print(memory[1])
    memory[1] = (memory[1] * 3 + turn) % 256
    memory[0] = turn + 1"
        )
    };
    let other = sandbox.start(&["python3", "-c", &player("1")]);
    let recorded = sandbox.record(&["python3", "-c", &player("0")]).expect_status(0);
    other.finish().expect_status(0);
    assert!(recorded.out().starts_with("0\n1\n18\n"), "{recorded}");
    sandbox.expect_replay(&recorded);
}
