//! What `explore --json` prints.

use explore::{Coverage, Explored, Row, Standing, Strategy};
use recording::folder::Text;
use serde_json::{Value, json};

pub fn report(explored: &Explored, output: String) -> Value {
    let coverages = || explored.tests.iter().map(|test| &test.1);
    let is_exhausted = |it: &Coverage| it.is_exhausted && it.is_all_watched;
    let test = |(program, it): &(Text, Coverage)| {
        json!({
            "program": program.lossy(),
            "schedules": it.schedules,
            "seconds": it.elapsed.as_secs_f64(),
            "threads": it.threads,
            "exhausted": is_exhausted(it),
            "covered_preemptions": it.bound,
            "enumerated": it.enumerated,
            "pruned": it.pruned,
            "all_watched": it.is_all_watched,
            "serial": it.effect.is_some(),
            "given_up": it.cut,
            "not_repeated": it.strays + it.unconfirmed,
            "difference": it.difference,
        })
    };
    let row = |row: &Row| {
        json!({
            "note": row.note,
            "moment": row.moment,
            "thread": row.thread,
            "frame": row.place,
            "what": row.what,
        })
    };
    let standing =
        |it: &Standing| json!({ "thread": it.thread, "what": it.what, "frame": it.place });
    let is_cut_short = explored.find.is_some() || explored.interruption.is_some();
    let (find, explanation) =
        (explored.find.as_ref().map(|it| &it.0), explored.find.as_ref().map(|it| &it.2));
    let threads = explanation.iter().flat_map(|it| &it.threads);
    json!({
        "found": find.is_some(),
        "kind": find.map(|find| find.failure.kind()),
        "schedules": coverages().map(|it| it.schedules).sum::<u64>(),
        "exhausted": !is_cut_short && coverages().all(is_exhausted),
        "preemptions": find.map(|find| find.preemptions),
        "fewest": find.map(|find| find.is_fewest),
        "strategy": find.and_then(|find| find.strategy).map(Strategy::name),
        "program": find.map(|find| find.program.lossy()),
        "recording": explored.find.as_ref().map(|it| it.1.to_string_lossy()),
        "seconds": coverages().map(|it| it.elapsed.as_secs_f64()).sum::<f64>(),
        "notes": explanation.iter().flat_map(|it| &it.rows).map(row).collect::<Value>(),
        "threads": threads.map(standing).collect::<Value>(),
        "tests": explored.tests.iter().map(test).collect::<Value>(),
        "output": output,
    })
}
