//! Real servers under a guard.

use std::fs;

use rustix::process::{Signal, kill_process};

use crate::guarded::{Guarded, functions, gdb};
use crate::support::sandbox::{Sandbox, free_port, input};

#[test]
fn redis_crashes_in_its_handler_and_the_incident_is_the_fault() {
    let sandbox = Sandbox::new();
    let redis = [
        "redis-server",
        "--bind",
        "127.0.0.1",
        "--port",
        "PORT",
        "--save",
        "",
        "--enable-debug-command",
        "yes",
    ];
    let flags = ["--restart", "--quarantine", "--window", "100ms", "--checkpoint-every", "100ms"];
    let guarded = Guarded::inside(&sandbox, &[], &flags, &redis);
    guarded.wait_for_status("the window moved", |status| {
        guarded.ask("INCR visits\r\nQUIT\r");
        status["pauses"].as_u64() > Some(8)
    });
    guarded.ask("BGSAVE\r\nQUIT\r");
    let _client = guarded.tell("DEBUG SEGFAULT\r");
    let info = guarded.incident(1);
    assert_eq!(info["incident"]["input"]["text"], "DEBUG SEGFAULT\r\n");
    assert_eq!(functions(&info, 0)[0], "debugCommand");
    let seen = gdb(&sandbox, &info, "bt 1\ninfo threads\nbreak processCommand\nreverse-continue\n");
    assert!(
        seen.contains("in debugCommand")
            && seen.contains("bio_aof")
            && seen.contains("Breakpoint 1, "),
        "{seen}"
    );
    guarded.wait_for_status("the quarantine", |status| status["quarantined"] == 1);
    assert_eq!(guarded.ask("PING\r\nQUIT\r"), "+PONG\r\n+OK\r\n");
    guarded.try_to_ask("DEBUG SEGFAULT\r").unwrap_err();
    assert_eq!(guarded.status()["restarts"], 1);
    guarded.stop().expect_status(0);
}

#[test]
fn a_worker_of_nginx_is_killed_and_the_others_serve() {
    let (sandbox, port) = (Sandbox::new(), free_port());
    let template = fs::read_to_string(input("nginx.conf")).unwrap();
    fs::write(sandbox.work().join("nginx.conf"), template.replace("PORT", &port.to_string()))
        .unwrap();
    fs::write(sandbox.work().join("PAGE"), "hello").unwrap();
    sandbox.run(&["chmod", "-R", "a+rX", "."]).expect_status(0);
    let nginx = ["nginx", "-p", &sandbox.path("work"), "-c", "nginx.conf", "-e", "stderr"];
    let guarded = Guarded::on(
        port,
        &sandbox,
        &[],
        &["--window", "100ms", "--checkpoint-every", "50ms"],
        &nginx,
    );
    let get = || assert!(guarded.ask("GET / HTTP/1.0\r\n\r").ends_with("hello"));
    guarded.wait_for_status("the window moved", |status| {
        get();
        status["pauses"].as_u64() > Some(20)
    });
    let workers = guarded.named("nginx").split_off(1);
    kill_process(workers[0], Signal::SEGV).unwrap();
    let info = guarded.incident(1);
    assert_eq!(info["failure"]["pid"], workers[0].as_raw_pid());
    assert!(info["processes"].as_array().unwrap().len() >= 5, "{info:#}");
    get();
    kill_process(workers[3], Signal::KILL).unwrap();
    assert_eq!(guarded.incident(2)["incident"]["reason"], "killed");
    get();
    guarded.stop().expect_status(0);
}
