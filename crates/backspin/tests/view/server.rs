//! Who is answered, how it starts and ends, and what it says to a bad request.

use crate::served::{Served, bakery, exchange, split_url};
use crate::support::sandbox::{BACKSPIN, Sandbox};
use crate::support::terminal;
use rustix::process::{Signal, kill_process};
use std::fs;

fn echo() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.record(&["echo", "hello"]).expect_status(0);
    sandbox
}

fn get(address: &str, path: &str, host: &str) -> String {
    exchange(address, &format!("GET {path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n"))
}

#[test]
fn only_the_token_on_a_name_of_loopback_is_answered() {
    let sandbox = echo();
    let [Served { host, token, job: _job }, other] = [(); 2].map(|()| Served::start(&sandbox, &[]));
    assert!(host.starts_with("127.0.0.1:") && token.len() == 32 && token != other.token);
    let page = get(&host, &format!("/{token}/"), &host);
    assert!(page.starts_with("HTTP/1.1 200") && page.contains("<title>backspin"), "{page}");
    assert!(page.contains("Content-Security-Policy: default-src 'none'; script-src 'self';"));
    assert!(!page.to_lowercase().contains("access-control-"));
    assert!(get(&host, &format!("/{token}/"), "localhost:8080").starts_with("HTTP/1.1 200"));
    for (path, name) in [
        ("/", host.as_str()),
        ("/summary", &host),
        (&format!("/{}/summary", other.token), &host),
        (&format!("/{}/summary", &token[1..]), &host),
        (&format!("/{token}/summary"), "example.test"),
        (&format!("/{token}/summary"), "localhost.example.test:80"),
        (&format!("/{token}/summary"), ""),
    ] {
        let refusal = get(&host, path, name);
        assert!(refusal.starts_with("HTTP/1.1 403") && !refusal.contains(&token), "{refusal}");
    }
}

#[test]
fn a_bad_request_is_told_why() {
    let sandbox = echo();
    let served = Served::start(&sandbox, &[]);
    for (request, status, words) in [
        ("GET ../../etc/passwd", 404, "there is no"),
        ("GET source?id=/etc/passwd", 400, "id: invalid digit"),
        ("GET source?id=0", 422, "no frame has named"),
        ("GET lanes?from=5&to=5&ids=0&columns=9", 400, "after from"),
        ("GET output?first=0", 400, "count is missing"),
        ("POST go?at=soon", 400, "a moment looks like"),
        ("POST go?at=9:1", 422, "no such log"),
        ("POST go?at=3", 422, "no note 3"),
        ("POST go?at=failure", 422, "nothing failed"),
        ("POST go?at=end&process=7", 422, "no such process"),
        ("POST step?at=1:0&stride=far&back=true", 400, "stride"),
    ] {
        let answer = served.try_to_ask(request);
        assert!(
            answer.0 == status && answer.1.to_string().contains(words),
            "{request}: {answer:?}"
        );
    }
    let nearest = served.ask("POST go?at=1:99999999");
    assert!(nearest["notice"].as_str().unwrap().contains("no moment 1:99999999"), "{nearest}");
    assert_ne!(nearest["frames"][0], serde_json::Value::Null);
    assert!(exchange(&served.host, "\u{1}\r\n\r\n").contains("not HTTP"));

    let port = served.host.rsplit(':').next().unwrap();
    sandbox
        .backspin(&["view", "--port", port])
        .expect_status(125)
        .expect_message(&[port, "in use"]);
    let mapped = sandbox.backspin(&["view", "--source-map", "/a=nowhere"]);
    mapped.expect_status(125).expect_message(&["nowhere"]);
}

#[test]
fn a_signal_ends_it_with_all_its_engines() {
    let sandbox = echo();
    for (signal, status) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let served = Served::start(&sandbox, &[]);
        served.ask("POST go?at=end");
        assert!(served.job.processes().len() > 2);
        kill_process(served.job.pid(), signal).unwrap();
        assert!(served.job.finish().expect_status(status).stdout.is_empty());
    }
}

#[test]
fn a_browser_is_opened_only_from_a_terminal_with_a_display_and_by_a_ticket() {
    let sandbox = echo();
    fs::write(sandbox.work().join("script"), "#!/bin/sh\necho \"$1\" >>opened\n").unwrap();
    sandbox.install("script", "xdg-open");
    let path = format!("PATH={}", sandbox.work().display());
    let command = |display| ["env", &path, display, BACKSPIN, "view"];
    let piped = sandbox.start(&command("DISPLAY=:9"));
    let blind = terminal::start(&sandbox, &command("DISPLAY="));
    piped.wait_until("its address", || split_url(&piped.err()));
    blind.wait_for("Ctrl-C");

    let seeing = terminal::start(&sandbox, &command("DISPLAY=:9"));
    let (host, token) = split_url(&seeing.wait_for("Ctrl-C")).unwrap();
    let opened = seeing.wait_until("a browser", || {
        fs::read_to_string(sandbox.work().join("opened")).ok().filter(|it| it.contains(&host))
    });
    assert!(opened.lines().count() == 1 && !opened.contains(&token), "{opened}");
    let ticket = format!("/{}/", split_url(&opened).unwrap().1);
    assert!(get(&host, &ticket, &host).contains(&format!("Location: /{token}/")));
    assert!(get(&host, &ticket, &host).starts_with("HTTP/1.1 403"));
}

#[test]
fn a_newer_request_cancels_a_long_move() {
    let sandbox = Sandbox::new();
    sandbox.record(&["awk", "BEGIN { for (i = 0; i < 5e6; i++) sum += i }"]).expect_status(0);
    let served = Served::start(&sandbox, &[]);
    std::thread::scope(|scope| {
        let long = scope.spawn(|| served.try_to_ask("POST go?at=end").0);
        let newer = || served.try_to_ask("POST stop").0 == 200 && long.is_finished();
        served.job.wait_until("it was cancelled", || newer().then_some(()));
        assert_eq!(long.join().unwrap(), 409);
    });
    assert_eq!(served.ask("POST go?at=start")["moment"], "1:0");
}

#[test]
fn another_process_can_be_chosen_and_the_failure_is_still_marked() {
    let sandbox = bakery();
    let served = Served::start(&sandbox, &["-p", "sleep"]);
    let summary = served.ask_until("GET summary", "isRead");
    let process = usize::try_from(served.ask("POST go")["process"].as_u64().unwrap()).unwrap();
    assert_eq!(summary["processes"][process]["name"], "sleep");
    assert_eq!(summary["failure"]["text"], "SIGSEGV (address 0x8)");
    assert_eq!(served.mark(&served.ask("POST go?at=failure")).unwrap(), "crashes");
}
