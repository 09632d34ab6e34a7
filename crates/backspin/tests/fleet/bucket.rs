//! nginx, in front of a small service, in front of redis, with a bucket as their store.

use std::{env, fs};

use crate::seaweed;
use crate::site::{Site, cast, stop, text, uploaded, wait_for_words};
use crate::support::job::Job;
use crate::support::sandbox::{Sandbox, input};

fn redis(address: &str) -> [&str; 9] {
    [
        "redis-server",
        "--bind",
        address,
        "--save",
        "",
        "--protected-mode",
        "no",
        "--enable-debug-command",
        "yes",
    ]
}

fn set(site: &Site, server: &Job, address: &str, pairs: &str) {
    server.wait_for("Ready to accept");
    site.network.hub.shell(&format!("redis-cli -h {address} mset {pairs}"));
}

#[test]
fn a_wrong_answer_is_followed_to_the_server_that_gave_it() {
    let sandbox = Sandbox::new();
    let site = seaweed::site(&sandbox);
    let _store = seaweed::start(&site);
    let [front, middle, back, aside] =
        ["front", "middle", "back", "aside"].map(|it| site.network.add(it));
    sandbox
        .run(&["gcc", "-g", "-Wall", "-Werror", "-o", "shop", &input("fleet/shop.c")])
        .expect_status(0);
    let conf = fs::read_to_string(input("fleet/nginx.conf")).unwrap();
    let conf =
        conf.replace("FRONT", &front.address).replace("SHOP", &format!("{}:8080", middle.address));
    fs::write(sandbox.work().join("nginx.conf"), conf).unwrap();

    let [database, bystander] = [&back, &aside].map(|it| site.guard(it, &[], &redis(&it.address)));
    set(&site, &database, &back.address, "few 4 none 0 broken ': no name'");
    set(&site, &bystander, &aside.address, "none 0");
    let shop = site.guard(&middle, &["--restart"], &["./shop", "8080", &back.address, "6379"]);
    let command = ["nginx", "-p", &sandbox.path("work"), "-c", "nginx.conf", "-e", "stderr"];
    let nginx = site.guard(&front, &["--on-output", "sent invalid header"], &command);
    let get = |path: &str| {
        site.network
            .hub
            .start(&["curl", "-s", &format!("http://{}{path}", front.address)])
            .finish()
            .out()
    };
    let serves = || nginx.wait_until("it served", || (get("/share/few") == "25\n").then_some(()));
    serves();
    // Each has two addresses, and the machine.
    shop.wait_until("all joined", || (seaweed::count(&site, "guards") == 12).then_some(()));
    site.network.hub.shell(&format!("redis-cli -h {} get none", aside.address));

    // The service divides by what redis says.
    assert!(get("/share/none").contains("502 Bad Gateway"));
    let (crash, kept) = (uploaded(&shop, 1), uploaded(&database, 1));
    uploaded(&nginx, 1);
    for recording in [&crash, &site.kept(&middle)[0]] {
        let origin = site.origin(recording);
        assert_eq!((text(&origin["recording"]), &origin["inferred"]), (&*kept, &false.into()));
        assert!(
            site.write_of(&origin).contains(r#""$1\r\n0\r\n""#) && origin["function"].is_string(),
            "{origin:#}"
        );
    }
    let mut cast = cast(&site.groups()[0]);
    cast.sort();
    assert_eq!(cast, ["cause shop on middle", "peer nginx on front", "peer redis-server on back"]);
    expect_gdb_and_view(&site, &crash, &kept);

    // nginx complains of what the service has passed on from redis.
    serves();
    get("/label/broken");
    let [complaint, passed, source] = [&nginx, &shop, &database].map(|guard| uploaded(guard, 2));
    let hops = site.json(&["origin", &complaint, "--follow"]);
    assert_eq!(
        [&hops[0]["recording"], &hops[0]["function"], &hops[1]["recording"]].map(text),
        [&passed, "reply", &source]
    );
    assert!(site.write_of(&hops[1]).contains(": no name"));

    serves();
    assert!(site.kept(&aside).is_empty(), "{bystander}");
    let sent = site.backspin(&["pack", &kept, "--list"]).expect_status(0).out();
    assert!(sent.contains("BACKSPIN_HOME") && !sent.contains("AWS"), "{sent}");
    stop(database).expect_status(0);
}

fn expect_gdb_and_view(site: &Site, crash: &str, kept: &str) {
    fs::write(site.sandbox.work().join("script"), "bt 1\norigin\n").unwrap();
    let gdb = site.backspin(&["debug", crash, "--batch", "-x", "script"]).expect_status(0).out();
    let origin = site.origin(crash);
    assert!(
        gdb.contains("in share")
            && gdb.contains(&format!("debug {kept} --at {}", text(&origin["moment"]))),
        "{gdb}"
    );
    let gdb = site.gdb_at(&origin, "origin\n");
    assert!(gdb.contains(r#"read "GET none\r\n""#) && gdb.contains("in ask_redis at"), "{gdb}");

    let view = site.start(&site.network.hub, &["view", crash]);
    let url = view.wait_until("its address", || {
        Some(view.err().split_once("serving ")?.1.split_once(',')?.0.to_owned())
    });
    let test = concat!(env!("CARGO_MANIFEST_DIR"), "/../view/page/tests/messages.js");
    let path = format!("PATH={}", env::var("PATH").unwrap());
    site.network.hub.start(&["env", &path, "node", test, &url]).finish().expect_status(0);
}

#[test]
fn an_upload_outlasts_a_cut_network_and_a_restart_of_the_store() {
    let sandbox = Sandbox::new();
    let mut site = seaweed::site(&sandbox);
    site.variables.push("BACKSPIN_AWS_TIMEOUT=10s".into());
    let (store, machine) = (seaweed::start(&site), site.network.add("back"));
    let (hub, address) = (&site.network.hub, &machine.address);
    // An upload of what can't be compressed takes a while on this link.
    machine.shell("tc qdisc add dev eth0 root tbf rate 40mbit burst 64k latency 200ms");
    let guard = site.guard(&machine, &["--restart"], &redis(address));
    set(&site, &guard, address, "key value");
    machine.shell(&format!("head -c 60M /dev/urandom | redis-cli -h {address} -x set noise"));
    machine.shell(&format!("redis-cli -h {address} debug segfault || true"));
    let serves = || {
        guard.wait_until("it served", || {
            (machine.start(&["redis-cli", "-h", address, "ping"]).finish().out() == "PONG\n")
                .then_some(())
        })
    };
    let progress = |since| {
        guard.wait_until("a chunk", || {
            Some(seaweed::count(&site, "chunks")).filter(|&it| it > since)
        })
    };

    let sent = progress(0);
    hub.shell("ip link set dev back down");
    assert_eq!(seaweed::count(&site, "incidents"), 0);
    wait_for_words(&guard, "it is tried again");
    serves();
    let sent = sent.max(seaweed::count(&site, "chunks"));
    hub.shell("ip link set dev back up");

    progress(sent);
    assert_eq!(seaweed::count(&site, "incidents"), 0);
    stop(store);
    serves();
    let _store = seaweed::start(&site);
    machine.shell("tc qdisc del dev eth0 root");
    let name = uploaded(&guard, 1);
    site.backspin(&["verify", &name]).expect_status(0);
    assert_eq!(site.groups()[0]["incidents"][0]["function"], "debugCommand");
}
