//! The history of a value, as the page asks for it.

use crate::served::{Served, bakery, build, here};
use serde_json::Value;

/// The first rows of the history of `expression` in `scene`, once it is all there.
fn history(served: &Served, scene: &Value, expression: &str) -> (Value, Value) {
    let id = served.ask(&format!("POST history?{}&expression={expression}", here(scene)));
    (served.ask_until(&format!("GET changes?id={id}&first=0&count=99"), "isDone"), id)
}

#[test]
fn a_local_is_that_of_the_thread_that_is_looked_at_though_another_runs() {
    let sandbox = bakery();
    let served = Served::start(&sandbox, &[]);
    let output = served.ask_until("GET output?first=0&count=99", "isDone");
    let is_baked = |it: &&Value| it["text"].as_str().unwrap().starts_with("baked");
    let line = output["rows"].as_array().unwrap().iter().find(is_baked).unwrap();
    let at = line["moment"].as_str().unwrap();
    let baker = served.ask(&format!("POST go?at={at}"));
    let (batches, _) = history(&served, &baker, "batch");
    assert_eq!(batches["rows"].as_array().unwrap().last().unwrap()["value"], "7", "{batches}");

    let first = &served.ask_until("GET summary", "isRead")["lanes"][0]["thread"];
    let main = served.ask(&format!("POST go?at={at}&thread={first}"));
    let (customers, _) = history(&served, &main, "customer");
    assert_eq!(customers["rows"].as_array().unwrap().last().unwrap()["value"], "15", "{customers}");
}

#[test]
fn a_million_changes_are_thinned_and_a_newer_question_takes_their_place() {
    let sandbox = build("view/steps.c", &[]);
    sandbox.record(&["./program"]).expect_status(0);
    let served = Served::start(&sandbox, &[]);
    let scene = served.ask("POST go");
    let (totals, id) = history(&served, &scene, "total");
    assert_eq!(totals["total"], 1 + 500_000 + 999_999 + 2);
    assert!(totals["count"].as_u64() < Some(140_000), "{}", totals["count"]);
    let plot = served.ask(&format!("GET plot?id={id}&columns=1"));
    assert_eq!(plot["columns"][0], Value::from([0.0, 500_000.0 + 999_999e6 + 43.0]));

    let (unknown, _) = history(&served, &scene, "totl");
    assert!(unknown["error"].as_str().unwrap().contains("totl"), "{unknown}");
    assert_eq!(served.try_to_ask(&format!("GET plot?id={id}&columns=1")).0, 409);
}
