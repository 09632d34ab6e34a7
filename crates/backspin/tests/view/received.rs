//! Packs, cuts and windows, and which sources they may show.

use crate::served::{Served, bakery, build};
use crate::support::sandbox::BACKSPIN;
use std::fs;

#[test]
fn a_pack_shows_only_the_sources_that_it_holds_or_that_are_mapped() {
    let sandbox = bakery();
    sandbox.backspin(&["pack", "-o", "bare.pack"]).expect_status(0);
    sandbox.backspin(&["pack", "--sources", "-o", "full.pack"]).expect_status(0);
    let mark = |args: &[&str]| {
        let served = Served::start(&sandbox, args);
        let scene = served.ask("POST go");
        assert_eq!(scene["frames"][0]["function"], "sell");
        served.mark(&scene)
    };
    // The file is where the pack says that it was.
    assert_eq!(mark(&["bare.pack"]), None);
    fs::create_dir(sandbox.work().join("moved")).unwrap();
    sandbox.run(&["mv", "bakery.c", "moved"]).expect_status(0);
    let map = format!("{}=moved", sandbox.work().display());
    assert_eq!(mark(&["bare.pack", "--source-map", &map]).unwrap(), "crashes");
    assert_eq!(mark(&["full.pack"]).unwrap(), "crashes");
}

#[test]
fn a_cut_begins_where_it_was_made() {
    let sandbox = bakery();
    let marked = sandbox.backspin(&["replay", "--mark"]).out();
    let line = marked.lines().find(|it| it.contains("customer 9 ")).unwrap();
    let from = line.split(' ').next().unwrap();
    sandbox.backspin(&["pack", "--from", from, "--sources", "-o", "cut.pack"]).expect_status(0);
    let served = Served::start(&sandbox, &["cut.pack"]);
    let output = served.ask_until("GET output?first=0&count=99", "isDone").to_string();
    assert!(output.contains("customer 14 ") && !output.contains("customer 2 "), "{output}");
    let summary = served.ask_until("GET summary", "isRead");
    assert!(summary["failure"]["time"].as_u64() > Some(0), "{summary}");
    assert_eq!(served.mark(&served.ask("POST go")).unwrap(), "crashes");
    assert_eq!(served.ask("POST go?time=0")["moment"], served.ask("POST go?at=start")["moment"]);
    assert_eq!(served.try_to_ask("POST go?at=1:3").0, 422);
}

#[test]
fn a_guards_incident_opens_at_its_crash() {
    let sandbox = build("view/bakery.c", &[]);
    sandbox.run(&[BACKSPIN, "guard", "--dir", "g", "--", "./program"]).expect_status(139);
    let incident = fs::read_dir(sandbox.work().join("g/incidents")).unwrap().next().unwrap();
    let served = Served::start(&sandbox, &[incident.unwrap().path().to_str().unwrap()]);
    assert_eq!(served.mark(&served.ask("POST go")).unwrap(), "crashes");
    let summary = served.ask_until("GET summary", "isRead");
    assert!(summary["failure"]["text"].as_str().unwrap().contains("SIGSEGV"), "{summary}");
}
