//! Who is kept and found, whatever lies between two servers.

use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::network::Machine;
use crate::site::{Site, cast, text, uploaded};
use crate::support::job::Job;
use crate::support::sandbox::Sandbox;
use serde_json::Value;

/// Has `first` crash on an answer, and returns what `origin` says of that, and the incident that
/// `keeper` has kept.
fn poison(site: &Site, (machine, first): (&Machine, Job), keeper: &Job) -> (Value, String) {
    assert!(site.ask(machine, "1 hello").contains("answers hello"));
    assert_eq!(site.ask(machine, "1 poison"), "");
    let (crash, kept) = (uploaded(&first, 1), uploaded(keeper, 1));
    first.finish().expect_status(134);
    (site.origin(&crash), kept)
}

/// B listens at the address that `address` makes for it.
fn expect_exact_match(address: fn(&Machine) -> String) -> String {
    let sandbox = Sandbox::new();
    let (site, certificate) =
        (Site::new(&sandbox), "openssl req -x509 -newkey ed25519 -nodes -subj /CN=node");
    site.network.hub.shell(&format!("{certificate} -keyout key.pem -out cert.pem"));
    let [a, b] = ["a", "b"].map(|name| site.network.add(name));
    let second = site.node(&b, &[], &[&address(&b)]);
    let first = site.node(&a, &[], &[&a.at("tcp"), &address(&b)]);
    let (origin, kept) = poison(&site, (&a, first), &second);
    assert_eq!((text(&origin["recording"]), &origin["inferred"]), (&*kept, &false.into()));
    site.write_of(&origin)
}

#[test]
fn over_ipv6() {
    assert!(
        expect_exact_match(|b| format!("tcp:{}:7000", b.address6)).contains("b answers poison")
    );
}

#[test]
fn over_udp() {
    assert!(expect_exact_match(|b| b.at("udp")).contains("b answers poison"));
}

#[test]
fn over_a_unix_socket() {
    assert!(expect_exact_match(|_| "unix:b.sock".into()).contains("b answers poison"));
}

#[test]
fn under_tls() {
    let write = expect_exact_match(|b| b.at("tls"));
    assert!(write.contains(r#"= "\027\003\003"#) && !write.contains("poison"), "{write}");
}

#[test]
fn a_connection_that_is_older_than_both_windows() {
    let sandbox = Sandbox::new();
    let site = Site::new(&sandbox);
    let [a, b] = ["a", "b"].map(|name| site.network.add(name));
    let flags = ["--window", "5s", "--checkpoint-every", "300ms"];
    let second = site.node(&b, &flags, &[&b.at("tcp")]);
    let first = site.node(&a, &flags, &[&a.at("tcp"), &b.at("tcp")]);
    first.wait_until("the windows moved", || {
        site.ask(&a, "1 hello");
        let has_moved = |dir| sandbox.json(&["status", "--dir", dir])["pauses"].as_u64() > Some(24);
        (has_moved("a") && has_moved("b")).then_some(())
    });
    let (origin, kept) = poison(&site, (&a, first), &second);
    assert_eq!((text(&origin["recording"]), &origin["inferred"]), (&*kept, &false.into()));
    assert!(site.write_of(&origin).contains("b answers poison"));
    assert!(!site.backspin(&["events", &kept]).out().contains("bind("));
}

#[test]
fn behind_a_proxy_the_peer_is_inferred_and_its_twin_keeps_nothing() {
    let sandbox = Sandbox::new();
    let site = Site::new(&sandbox);
    let [a, proxy, b, twin] = ["a", "proxy", "b", "twin"].map(|name| site.network.add(name));
    let [second, idle] = [&b, &twin].map(|it| site.node(it, &[], &[&it.at("tcp")]));
    let _proxy = site.plain_node(&proxy, &["proxy", &proxy.at("tcp"), &b.at("tcp")]);
    let first = site.node(&a, &[], &[&a.at("tcp"), &proxy.at("tcp")]);
    assert!(site.ask(&twin, "0 poison").contains("twin answers poison"));
    let (origin, kept) = poison(&site, (&a, first), &second);
    assert_eq!((text(&origin["recording"]), &origin["inferred"]), (&*kept, &true.into()));
    assert!(site.write_of(&origin).contains("b answers poison"));
    let said =
        site.backspin(&["origin", text(&origin["read"]["recording"])]).expect_status(0).out();
    assert!(said.contains("this match is inferred"), "{said}");
    assert_eq!(site.groups()[0]["incidents"][1]["inferred"], true);
    assert!(site.kept(&twin).is_empty(), "{idle}");
}

#[test]
fn a_ring_of_servers_keeps_one_window_each() {
    let sandbox = Sandbox::new();
    let site = Site::new(&sandbox);
    let (ring, guards) = ring(&site, ["a", "b", "c", "d"]);
    site.ask(&ring[0], "5 poison");
    let names = guards.each_ref().map(|guard| uploaded(guard, 1));
    let is_asking = |it: &Machine| {
        let asks = fs::read_dir(sandbox.work().join(it.name).join("fleet/asks"));
        asks.is_ok_and(|mut asks| asks.next().is_some())
    };
    guards[0].wait_until("the asking ended", || (!ring.iter().any(is_asking)).then_some(()));
    let hops = site.json(&["origin", &names[0], "--follow"]);
    let writers: Vec<_> = hops.iter().take(5).map(|it| text(&it["recording"])).collect();
    assert_eq!(writers, [1, 2, 3, 0, 1].map(|it| &names[it]));
    assert_eq!(cast(&site.groups()[0]).len(), 4);
    assert_eq!(ring.each_ref().map(|it| site.kept(it).len()), [1; 4]);
}

/// Each passes lines on to the next, and the last to the first.
fn ring<'s, const N: usize>(
    site: &Site<'s>,
    names: [&'static str; N],
) -> ([Machine<'s>; N], [Job; N]) {
    let ring = names.map(|name| site.network.add(name));
    let node = |it: usize| {
        site.node(&ring[it], &["--restart"], &[&ring[it].at("tcp"), &ring[(it + 1) % N].at("tcp")])
    };
    let guards = std::array::from_fn(node);
    (ring, guards)
}

#[test]
fn asking_stops_three_servers_from_the_failure() {
    let sandbox = Sandbox::new();
    let site = Site::new(&sandbox);
    let (chain, guards) = ring(&site, ["a", "b", "c", "d", "e"]);
    site.ask(&chain[0], "4 poison");
    let names = [0, 1, 2, 3].map(|it| uploaded(&guards[it], 1));
    let hops = site.json(&["origin", &names[0], "--follow"]);
    assert_eq!(
        Vec::from_iter(hops.iter().map(|it| text(&it["fate"]))),
        ["found", "found", "found", "not_asked"]
    );
    assert!(site.kept(&chain[4]).is_empty());
}

#[test]
fn a_peer_that_was_last_heard_from_early_in_the_window_is_asked_too() {
    let sandbox = Sandbox::new();
    let site = Site::new(&sandbox);
    let [a, b] = ["a", "b"].map(|name| site.network.add(name));
    let flags = ["--checkpoint-every", "500ms"];
    let second = site.node(&b, &flags, &[&b.at("tcp")]);
    let first = site.node(&a, &flags, &[&a.at("tcp"), &b.at("tcp")]);
    assert!(site.ask(&a, "1 hello").contains("b answers hello"));
    // Both go on for longer than what is searched first.
    let heard = Instant::now();
    while heard.elapsed() < Duration::from_secs(7) {
        assert!([&a, &b].iter().all(|it| site.ask(it, "0 hello").contains("answers hello")));
        thread::sleep(Duration::from_millis(200));
    }
    site.ask(&a, "0 die");
    uploaded(&first, 1);
    uploaded(&second, 1);
    first.finish().expect_status(134);
    assert_eq!(cast(&site.groups()[0]), ["cause python3 on a", "peer python3 on b"]);
}

#[test]
fn behind_the_address_of_a_service_the_peer_is_inferred() {
    let sandbox = Sandbox::new();
    let site = Site::new(&sandbox);
    let [a, b] = ["a", "b"].map(|name| site.network.add(name));
    a.shell(&format!(
        "ip route add default dev eth0; nft add table ip nat
        nft add chain ip nat out '{{ type nat hook output priority -100; }}'
        nft add rule ip nat out ip daddr 10.96.0.1 tcp dport 80 dnat to {}:7000",
        b.address
    ));
    let second = site.node(&b, &[], &[&b.at("tcp")]);
    let first = site.node(&a, &[], &[&a.at("tcp"), "tcp:10.96.0.1:80"]);
    let (origin, kept) = poison(&site, (&a, first), &second);
    assert_eq!((text(&origin["recording"]), &origin["inferred"]), (&*kept, &true.into()));
    assert!(site.write_of(&origin).contains("b answers poison"));
}

#[test]
fn of_two_clients_that_sent_the_same_to_a_unix_socket_the_right_one_is_found() {
    let sandbox = Sandbox::new();
    let site = Site::new(&sandbox);
    let [one, other, server] = ["one", "other", "server"].map(|name| site.network.add(name));
    let guard = site.node(&server, &[], &["unix:server.sock"]);
    let clients = [&one, &other].map(|it| site.node(it, &[], &[&it.at("tcp"), "unix:server.sock"]));
    assert!([&one, &other].iter().all(|it| site.ask(it, "1 hello").contains("answers hello")));
    let pid = sandbox.json(&["status", "--dir", "server"])["pid"].to_string();
    sandbox.run(&["sh", "-c", &format!("kill -SEGV {pid}")]).expect_status(0);
    let (crash, kept) = (uploaded(&guard, 1), clients.each_ref().map(|it| uploaded(it, 1)));
    guard.finish().expect_status(139);
    let events = site.json(&["events", &crash]);
    let reads = events.iter().filter(|it| it["name"] == "recvfrom" && it["result"] == 15);
    let origins = reads.map(|it| site.json(&["origin", &crash, text(&it["moment"])]).remove(0));
    let senders: Vec<_> =
        origins.map(|it| (text(&it["recording"]).to_owned(), it["inferred"] == true)).collect();
    assert_eq!(senders, kept.map(|it| (it, false)));
}
