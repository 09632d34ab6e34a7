//! Unmodified Debian programs.

use std::fs;
use std::io::{ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream, UdpSocket};

use rustix::process::{Signal, kill_process};

use crate::support::job::{Outcome, TIME_LIMIT};
use crate::support::sandbox::Sandbox;

/// Runs a command natively, recorded and replayed, in a folder that `set_up` fills, and compares.
fn behaves_as_natively(set_up: &str, command: &[&str]) -> Outcome {
    let sandbox = Sandbox::new();
    sandbox.run(&["sh", "-ec", set_up]).expect_status(0);
    let native = sandbox.run(command).expect_status(0);
    assert!(!native.stdout.is_empty(), "{native}");
    sandbox.clear_work();
    sandbox.run(&["sh", "-ec", set_up]).expect_status(0);
    let recorded = sandbox.record(command).expect_same_as(&native);
    sandbox.expect_replay(&recorded);
    recorded
}

#[test]
fn gzip_compresses() {
    behaves_as_natively("seq 300000 >input", &["gzip", "-9nc", "input"]);
}

#[test]
fn xz_compresses_on_two_threads() {
    behaves_as_natively("seq 200000 >input", &["xz", "-1cT2", "--block-size=256K", "input"]);
}

#[test]
fn sqlite_fills_and_queries_a_database() {
    let sql = "CREATE TABLE t AS SELECT value AS n FROM generate_series(1, 50000);
               CREATE INDEX i ON t(n % 97); SELECT sum(n) FROM t;";
    assert_eq!(behaves_as_natively("", &["sqlite3", "data.db", sql]).out(), "1250025000\n");
}

#[test]
fn python_uses_threads_children_and_extension_modules() {
    let script = "
import concurrent.futures, hashlib, json, subprocess
def digest(n): return hashlib.sha256(json.dumps(list(range(n))).encode()).hexdigest()
print(*concurrent.futures.ThreadPoolExecutor(3).map(digest, range(20000, 20006)))
print(subprocess.check_output(['echo', 'child']))";
    behaves_as_natively("", &["python3", "-c", script]);
}

#[test]
fn lua_runs_coroutines_and_catches_errors() {
    let script = "local next = coroutine.wrap(function()
                      for i = 1, 1e5 do coroutine.yield(tostring(i)) end
                  end)
                  local length = 0
                  for _ = 1, 1e5 do length = length + #next() end
                  print(length, pcall(error, 'caught'))";
    behaves_as_natively("", &["lua5.4", "-e", script]);
}

#[test]
fn gcc_compiles_and_links_a_program_that_then_runs() {
    let set_up = r#"echo 'int puts(const char *); int main(void) { puts("built"); }' >a.c"#;
    let recorded = behaves_as_natively(set_up, &["sh", "-c", "gcc -O2 a.c && ./a.out"]);
    assert_eq!(recorded.out(), "built\n");
}

#[test]
fn make_runs_two_jobs_at_once() {
    // Neither end of the named pipe opens until the other does.
    let set_up = r"mkfifo meeting
                   printf 'all: send receive; @cat received\n' >Makefile
                   printf 'send:; @seq 5 >meeting\n' >>Makefile
                   printf 'receive:; @sort -r meeting >received\n' >>Makefile";
    assert_eq!(behaves_as_natively(set_up, &["make", "-j2"]).out(), "5\n4\n3\n2\n1\n");
}

#[test]
fn shell_pipes_common_tools_together() {
    let script = "tar cf - input | gzip | tar xzOf - | grep 7 | sed s/7/x/ | sort | sha256sum
                  for i in 1 2 3; do dd if=input bs=$i count=4 status=none | wc -c; done
                  find . -type f | xargs ls";
    behaves_as_natively("seq 50000 >input", &["bash", "-c", script]);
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

fn free_port() -> u16 {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap().port()
}

/// Records a server while a client asks it the same thing many times, and stops it with SIGTERM.
fn serve(sandbox: &Sandbox, command: &[&str], port: u16, request: &str) -> (Outcome, String) {
    let job = sandbox.start_recording(command);
    let mut reply = String::new();
    for _ in 0..50 {
        let connect = || TcpStream::connect((Ipv4Addr::LOCALHOST, port)).ok();
        let mut client = job.wait_until("it listened", connect);
        client.set_read_timeout(Some(TIME_LIMIT)).unwrap();
        client.write_all(request.as_bytes()).unwrap();
        reply.clear();
        client.read_to_string(&mut reply).unwrap_or_else(|error| panic!("{error}: {job}"));
    }
    kill_process(job.pid(), Signal::TERM).unwrap();
    (job.finish().expect_status(0), reply)
}

#[test]
fn redis_serves_and_saves_on_sigterm() {
    let (sandbox, port) = (Sandbox::new(), free_port());
    let command = ["redis-server", "--bind", "127.0.0.1", "--port", &port.to_string()];
    let (recorded, reply) = serve(&sandbox, &command, port, "INCR visits\r\nQUIT\r\n");
    assert_eq!(reply, ":50\r\n+OK\r\n");
    assert!(sandbox.work().join("dump.rdb").exists(), "{recorded}");
    sandbox.expect_replay(&recorded);
}

#[test]
fn nginx_serves_from_two_workers() {
    let (sandbox, port) = (Sandbox::new(), free_port());
    let configuration = format!(
        "daemon off; worker_processes 2; pid nginx.pid; error_log stderr; events {{}}
         http {{
             client_body_temp_path spool; proxy_temp_path spool; fastcgi_temp_path spool;
             uwsgi_temp_path spool; scgi_temp_path spool; access_log access.log; sendfile on;
             server {{ listen 127.0.0.1:{port}; root .; }}
         }}"
    );
    fs::write(sandbox.work().join("nginx.conf"), configuration).unwrap();
    fs::write(sandbox.work().join("index.html"), "the page").unwrap();
    // The workers of a server that root starts are another user.
    sandbox.run(&["chmod", "-R", "a+rX", "."]).expect_status(0);
    let command = ["nginx", "-p", &sandbox.path("work"), "-c", "nginx.conf", "-e", "stderr"];
    let (recorded, reply) = serve(&sandbox, &command, port, "GET / HTTP/1.0\r\n\r\n");
    assert!(reply.starts_with("HTTP/1.1 200") && reply.ends_with("the page"), "{reply}");
    sandbox.expect_replay(&recorded);
}
