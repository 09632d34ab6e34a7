//! `incidents`.

use crate::site::{Site, cast, text, uploaded, wait_for_words};
use crate::support::sandbox::Sandbox;

#[test]
fn a_crash_that_takes_two_servers_down_is_one_group_and_its_request_is_named() {
    let sandbox = Sandbox::new();
    let site = Site::new(&sandbox);
    let [a1, a2, b, other] = ["a1", "a2", "b", "other"].map(|name| site.network.add(name));
    let [cause, stranger] = [&b, &other].map(|it| site.node(it, &[], &[&it.at("tcp")]));
    let victims = [&a1, &a2].map(|it| site.node(it, &[], &[&it.at("tcp"), &b.at("tcp")]));
    assert!([&a1, &a2].iter().all(|it| site.ask(it, "1 hello").contains("b answers hello")));
    site.ask(&a1, "1 die");
    site.ask(&a2, "1 hello");
    for guard in victims.into_iter().chain([cause]) {
        guard.finish().expect_status(134);
    }
    let groups = site.groups();
    let mut cast = cast(&groups[0]);
    cast[1..].sort();
    assert_eq!(cast, ["cause python3 on b", "victim python3 on a1", "victim python3 on a2"]);
    let input = &groups[0]["incidents"][0]["input"];
    assert_eq!((groups.len(), text(&input["text"])), (1, "0 die passed\n"));
    assert!(text(&input["peer"]).starts_with(&a1.address));
    let said = site.backspin(&["incidents", "--fleet", &site.url]).expect_status(0).out();
    let lines: Vec<_> = said.lines().map(str::trim).collect();
    assert!(
        lines[1].starts_with("first    python3 on b: ") && lines[2].starts_with(r#"after "0 die"#),
        "{said}"
    );
    assert!(site.kept(&other).is_empty(), "{stranger}");
}

#[test]
fn repeats_are_counted_across_the_fleet_and_only_the_first_has_peers_keep() {
    let sandbox = Sandbox::new();
    let site = Site::new(&sandbox);
    let [a1, a2, b] = ["a1", "a2", "b"].map(|name| site.network.add(name));
    let keeper = site.node(&b, &[], &[&b.at("tcp")]);
    for (machine, times) in [(&a1, 3), (&a2, 1)] {
        let guard = site.node(machine, &["--restart"], &[&machine.at("tcp"), &b.at("tcp")]);
        for time in 1..=times {
            guard.wait_until("the restart", || (guard.out().lines().count() == time).then_some(()));
            site.ask(machine, "1 poison");
            wait_for_words(
                &guard,
                &if time == 1 { "kept its past".into() } else { format!("{time} times") },
            );
        }
        crate::site::stop(guard);
    }
    uploaded(&keeper, 2);
    let groups = site.groups();
    assert_eq!((groups.len(), &groups[0]["count"]), (1, &4.into()), "{groups:#?}");
    assert_eq!(cast(&groups[0]), ["cause python3 on a2", "peer python3 on b"]);
    assert_eq!((groups[0]["earlier"].as_array().unwrap().len(), site.kept(&b).len()), (2, 2));
}
