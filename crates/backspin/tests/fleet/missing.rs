//! Peers whose pasts can't be had are named, and the failure's own recording is whole.

use std::fs;
use std::path::Path;

use rustix::process::{Signal, kill_process};

use crate::network::Machine;
use crate::site::{Site, stop, text, uploaded, wait_for_words};
use crate::support::job::{Job, process_field};
use crate::support::program::files_under;
use crate::support::sandbox::Sandbox;

/// A crashes on what `b` answers. `meanwhile` has been done by the time that its guard is done.
fn expect_fate(
    site: &Site,
    b: &Machine,
    [fate, words]: [&str; 2],
    meanwhile: impl FnOnce(),
) -> String {
    let a = site.network.add("a");
    let first = site.node(&a, &[], &[&a.at("tcp"), &b.at("tcp")]);
    site.ask(&a, "1 poison");
    let crash = uploaded(&first, 1);
    first.finish().expect_status(134).expect_message(&[&b.address]);
    meanwhile();
    let origin = site.origin(&crash);
    assert!(origin["recording"].is_null() && origin["fate"] == fate, "{origin:#}");
    for args in [&["origin", &crash][..], &["incidents", "--fleet", &site.url]] {
        let said = site.backspin(args).expect_status(0).out();
        assert!(said.lines().any(|it| it.contains(&b.address) && it.contains(words)), "{said}");
    }
    site.backspin(&["verify", &crash]).expect_status(0);
    crash
}

fn signal_agent(guard: &Job, signal: Signal) {
    let is_agent =
        |pid: &_| process_field(*pid, "status", "Name").is_some_and(|it| it == "backspin-agent");
    kill_process(guard.processes().into_iter().find(is_agent).unwrap(), signal).unwrap();
}

#[test]
fn an_unrecorded_peer() {
    let sandbox = Sandbox::new();
    let site = Site::new(&sandbox);
    let b = site.network.add("b");
    let _second = site.plain_node(&b, &["serve", &b.at("tcp")]);
    expect_fate(&site, &b, ["unrecorded", "is unrecorded"], || {});
}

#[test]
fn an_unreachable_peer_is_heard_once_its_agent_is_back() {
    let sandbox = Sandbox::new();
    let site = Site::new(&sandbox);
    let b = site.network.add("b");
    let second = site.node(&b, &[], &[&b.at("tcp")]);
    signal_agent(&second, Signal::STOP);
    let crash = expect_fate(&site, &b, ["unreachable", "is unreachable"], || {});
    assert!(site.ask(&b, "0 hello").contains("answers hello"));
    signal_agent(&second, Signal::KILL);
    wait_for_words(&second, "the fleet's agent exited with 137");
    let kept = uploaded(&second, 1);
    assert_eq!(text(&site.origin(&crash)["recording"]), kept);
}

#[test]
fn a_peer_that_is_asked_too_late() {
    let sandbox = Sandbox::new();
    let site = Site::new(&sandbox);
    let b = site.network.add("b");
    let second =
        site.node(&b, &["--window", "100ms", "--checkpoint-every", "100ms"], &[&b.at("tcp")]);
    signal_agent(&second, Signal::STOP);
    expect_fate(&site, &b, ["too_late", "too late"], || {
        let pauses = || sandbox.json(&["status", "--dir", "b"])["pauses"].as_u64().unwrap();
        let before = pauses();
        second.wait_until("its window moved", || {
            site.ask(&b, "0 hello").get(..1).filter(|_| pauses() > before + 8).map(drop)
        });
        signal_agent(&second, Signal::CONT);
        second.wait_until("it answered", || {
            site.ask(&b, "0 hello");
            (site.groups()[0]["incidents"][0]["missing"][0]["fate"] != "unreachable").then_some(())
        });
    });
    assert!(site.kept(&b).is_empty());
}

#[test]
fn an_agent_that_is_started_again_leaves_its_answers_as_they_are() {
    let sandbox = Sandbox::new();
    let site = Site::new(&sandbox);
    let [a, b] = ["a", "b"].map(|name| site.network.add(name));
    let second = site.node(&b, &[], &[&b.at("tcp")]);
    let first = site.node(&a, &[], &[&a.at("tcp"), &b.at("tcp")]);
    site.ask(&a, "1 poison");
    let (crash, kept) = (uploaded(&first, 1), uploaded(&second, 1));
    first.finish().expect_status(134);
    let answers = || {
        let paths = files_under(Path::new(&format!("{}/answers", site.url)));
        Vec::from_iter(paths.iter().map(|it| fs::read(it).unwrap()))
    };
    let before = answers();
    stop(second);
    fs::remove_dir_all(sandbox.work().join("b/incidents")).unwrap();
    stop(site.node(&b, &[], &[&b.at("tcp")]));
    assert!(answers() == before);
    assert_eq!(text(&site.origin(&crash)["recording"]), kept);
}
