//! A client that keeps sending a fatal request.

use std::io::{ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpListener};

use rustix::process::{Signal, kill_process};

use crate::guarded::{Guarded, functions, incidents};
use crate::support::sandbox::{Sandbox, input};

#[test]
fn the_same_failure_is_counted_and_another_is_stored() {
    let sandbox = Sandbox::new();
    let guarded = Guarded::fragile(&sandbox, &["--restart"]);
    // What is left of a run must not outlive it.
    guarded.ask("idler");
    (0..4).for_each(|_| guarded.crash("crash"));
    let status =
        guarded.wait_for_status("all were counted", |status| status["incidents"][0]["count"] == 4);
    assert_eq!(status["restarts"], 4);
    assert_eq!(status["incidents"][0]["input"]["text"], "crash\n");
    assert_eq!(guarded.named("fragile").len(), 1);
    guarded.incident(1);
    guarded.crash("crash elsewhere");
    assert_eq!(functions(&guarded.incident(2), 0)[0], "write_elsewhere");
    guarded
        .stop()
        .expect_status(143)
        .expect_message(&[r#"after "crash\n" from 127.0.0.1:"#, "4 times so far"]);

    // The count outlives the guard.
    let guarded = Guarded::fragile(&sandbox, &["--restart"]);
    guarded.crash("crash");
    guarded.wait_for_words("5 times so far");
    assert_eq!(incidents(&sandbox).len(), 3);
}

#[test]
fn the_server_is_back_while_its_incident_is_still_being_dealt_with() {
    let sandbox = Sandbox::new();
    let guarded = Guarded::fragile(
        &sandbox,
        &["--restart", "--on-incident", "until test -e done; do sleep 0.05; done; :"],
    );
    guarded.crash("crash");
    guarded.incident(1);
    guarded.crash("abort");
    guarded.incident(2);
    std::fs::write(sandbox.work().join("done"), "").unwrap();
    guarded.stop().expect_status(143);
}

#[test]
fn a_request_in_quarantine_is_reset_whole_or_in_pieces_and_others_are_served() {
    let sandbox = Sandbox::new();
    let guarded = Guarded::fragile(&sandbox, &["--restart", "--quarantine"]);
    guarded.crash("crash");
    guarded.wait_for_status("the quarantine", |status| status["quarantined"] == 1);
    let served = guarded.ask("say no crash");
    assert_eq!(guarded.try_to_ask("crash").unwrap_err().kind(), ErrorKind::ConnectionReset);

    let mut client = guarded.connect();
    client.set_nodelay(true).unwrap();
    for piece in ["cr", "as", "h\n"] {
        client.write_all(piece.as_bytes()).unwrap();
        std::thread::sleep(std::time::Duration::from_millis(30));
    }
    assert_eq!(client.read(&mut [0]).unwrap_err().kind(), ErrorKind::ConnectionReset);
    assert_eq!(
        guarded.ask("ping").trim().parse::<u32>().unwrap(),
        served.trim().parse::<u32>().unwrap() + 1
    );
    sandbox.backspin(&["save", "--dir", "g", "-o", "now"]).expect_status(0);
    sandbox.backspin(&["verify", "now"]).expect_status(0);

    // It holds for later runs too.
    guarded.crash("abort");
    assert_eq!(guarded.try_to_ask("crash").unwrap_err().kind(), ErrorKind::ConnectionReset);
    assert_eq!(guarded.status()["restarts"], 2);
}

#[test]
fn what_a_backend_or_the_server_itself_sent_is_not_put_in_quarantine() {
    let sandbox = Sandbox::new();
    let guarded = Guarded::fragile(&sandbox, &["--restart", "--quarantine"]);
    let backend = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let address = backend.local_addr().unwrap();
    let _client = guarded.tell(&format!("consult {}", address.port()));
    backend.set_nonblocking(true).unwrap();
    guarded
        .job
        .wait_until("it connected", || backend.accept().ok())
        .0
        .write_all(b"ping\n")
        .unwrap();
    let input = &guarded.incident(1)["incident"]["input"];
    assert_eq!([&input["text"], &input["peer"]], ["ping\n", &address.to_string()]);
    assert_eq!(guarded.ask("ping"), "1\n");
    guarded.wait_for_words(&format!(r#""consult {}\n" is now in quarantine"#, address.port()));
    assert_eq!(guarded.status()["quarantined"], 1);
}

#[test]
fn a_restart_spares_the_old_supervisor_and_what_the_guard_inherited() {
    let sandbox = Sandbox::new();
    let guarded = Guarded::inside(
        &sandbox,
        &["sh", "-c", "sleep 1000 & exec \"$@\"", "sh"],
        &["--restart"],
        &["./fragile", "PORT"],
    );
    guarded.ask("idler");
    let [supervisor] = guarded.named("backspin-super")[..] else { panic!("{}", guarded.job) };
    kill_process(supervisor, Signal::STOP).unwrap();
    guarded.crash("crash");
    kill_process(supervisor, Signal::CONT).unwrap();
    assert_eq!(functions(&guarded.incident(1), 0)[0], "write_to_nowhere");
    assert_eq!(guarded.named("sleep").len(), 1);
}

fn careless<'s>(sandbox: &'s Sandbox, flags: &[&str]) -> Guarded<'s> {
    Guarded::inside(sandbox, &[], flags, &["python3", &input("careless.py"), "PORT"])
}

#[test]
fn exceptions_are_told_apart_by_where_they_were_raised() {
    let sandbox = Sandbox::new();
    let guarded = careless(&sandbox, &["--restart"]);
    ["key one", "zero", "key two"].into_iter().for_each(|line| guarded.crash(line));
    guarded.wait_for_words("2 times so far");
    assert_eq!(guarded.incident(2)["incident"]["input"]["text"], "zero\n");
    assert_eq!(sandbox.backspin(&["ls", "--dir", "g"]).out().lines().count(), 3);
}

#[test]
fn a_bystander_is_not_put_in_quarantine_and_a_dump_does_not_end_restarts() {
    let sandbox = Sandbox::new();
    let guarded = careless(&sandbox, &["--restart", "--quarantine"]);
    kill_process(guarded.job.pid(), Signal::QUIT).unwrap();
    guarded.job.wait_for("dumped");
    for (count, bystander) in [(1, "first bystander"), (2, "second bystander")] {
        guarded.ask("ping");
        let _clients = ["crash now", bystander].map(|line| guarded.tell(line));
        guarded.wait_for_status("it was counted", |it| it["incidents"][0]["count"] == count);
    }
    guarded.wait_for_words(r#""crash now\n" is now in quarantine"#);
    assert_eq!(guarded.ask("second bystander"), "done\n");
    assert_eq!(guarded.status()["quarantined"], 1);
}

#[test]
fn a_command_that_cannot_run_is_not_restarted() {
    let sandbox = Sandbox::new();
    let guard = |command| sandbox.backspin(&["guard", "--dir", "g", "--restart", "--", command]);
    guard("no-such-program").expect_status(127);
    sandbox.run(&["sh", "-c", "echo '#!/missing' >script; chmod +x script"]).expect_status(0);
    guard("./script").expect_status(127).expect_message(&["interpreter"]);
    assert_eq!(incidents(&sandbox), [""; 0]);
}
