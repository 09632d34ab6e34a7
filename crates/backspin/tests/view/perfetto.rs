//! The export of the timeline.

use crate::served::bakery;
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs;

fn number(event: &Value, key: &str) -> u64 {
    event[key].as_u64().unwrap_or_else(|| panic!("no {key}: {event}"))
}

#[test]
fn a_trace_has_each_threads_runs_waits_and_marks_and_is_never_overwritten() {
    let sandbox = bakery();
    sandbox.backspin(&["note", "latest", "start", "a \"note\""]).expect_status(0);
    let export = |args: &[&str]| {
        sandbox.backspin(&[&["events", "--perfetto"], args].concat()).expect_status(0);
        let trace: Value =
            fs::read_to_string(sandbox.work().join(args[0])).unwrap().parse().unwrap();
        trace["traceEvents"].as_array().unwrap().clone()
    };
    let events = export(&["all.json"]);
    let named = |name: &'static str| events.iter().filter(move |it| it["name"] == name);
    let thread = |name| &named("thread_name").find(|it| it["args"]["name"] == name).unwrap()["tid"];
    assert_eq!(named("process_name").count(), 3);
    for name in ["SIGUSR1", "checkpoint", "note 1: a \"note\"", "failure: SIGSEGV (address 0x8)"] {
        assert!(named(name).any(|it| it["ph"] == "i"), "{name}");
    }
    assert!(named("execve").any(|it| it["args"]["text"].as_str().unwrap_or("").contains("/sleep")));

    // A baker sleeps for 9 ms seven times. The lone `sleep` logs no entry of its call.
    let slept = |is_whose: &dyn Fn(&Value) -> bool| -> u64 {
        let waits = named("clock_nanosleep").filter(|it| it["ph"] == "X" && is_whose(it));
        waits.map(|it| number(it, "dur")).sum()
    };
    let sleep = named("process_name").find(|it| it["args"]["name"] == "sleep 0.04").unwrap();
    assert!(slept(&|it| it["tid"] == *thread("rye")) > 30_000);
    assert!(slept(&|it| it["pid"] == sleep["pid"]) > 39_000);
    assert!(named("running").any(|it| it["tid"] == *thread("spelt")));

    // Perfetto drops slices that overlap in one thread.
    let mut threads = BTreeMap::<_, Vec<_>>::new();
    for it in events.iter().filter(|it| it["ph"] == "X") {
        let slice = (number(it, "ts"), number(it, "ts") + number(it, "dur"));
        threads.entry((number(it, "pid"), number(it, "tid"))).or_default().push(slice);
    }
    for slices in threads.values_mut() {
        slices.sort_unstable();
        assert!(slices.is_sorted_by(|a, b| a.1 <= b.0), "{slices:?}");
    }

    assert!(export(&["one.json", "-p", "sleep"]).iter().all(|it| it["pid"] == sleep["pid"]));
    let before = fs::read(sandbox.work().join("one.json")).unwrap();
    let again = sandbox.backspin(&["events", "--perfetto", "one.json"]);
    again.expect_status(125).expect_message(&["one.json", "never overwrites"]);
    assert_eq!(fs::read(sandbox.work().join("one.json")).unwrap(), before);
}
