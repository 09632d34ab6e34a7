//! What is searched, and in which order.

use crate::subject::Subject;
use crate::support::sandbox::BACKSPIN;
use serde_json::Value;
use std::collections::BTreeSet;

/// By brute force, the orders of the tickets that are `left` to each thread, with up to `bound`
/// switches away from a thread that has some left.
fn orders(left: &[u32], before: &str, bound: u32) -> BTreeSet<String> {
    let name = |thread: usize| ["a", "b", "c"][thread];
    let running =
        (0..left.len()).find(|&thread| before.ends_with(name(thread)) && left[thread] > 0);
    let mut found = BTreeSet::from_iter(left.iter().all(|&it| it == 0).then(|| before.to_owned()));
    for thread in (0..left.len()).filter(|&thread| left[thread] > 0) {
        if let Some(bound) = bound.checked_sub(running.is_some_and(|it| it != thread).into()) {
            let mut left = left.to_vec();
            left[thread] -= 1;
            found.extend(orders(&left, &format!("{before}{}", name(thread)), bound));
        }
    }
    found
}

/// The orders that a search sees, and its report.
fn seen(subject: &Subject, flags: &str, size: &str) -> (BTreeSet<String>, Value) {
    subject.write("seen", "");
    let report = subject.json(&format!("{flags} --time 100s ./test log seen {size}"));
    (subject.read("seen").lines().map(String::from).collect(), report)
}

#[test]
fn chess_sees_just_the_orders_that_brute_force_gives_for_each_bound() {
    let subject = Subject::new("explore/orders.c");
    for (threads, each, bound, count) in [(2, 3, 0, 2), (2, 3, 1, 6), (2, 3, 2, 14), (3, 2, 1, 24)]
    {
        let (found, report) = seen(
            &subject,
            &format!("--strategy chess --preemptions {bound}"),
            &format!("{threads} {each}"),
        );
        assert_eq!(found, orders(&vec![each; threads], "", bound));
        assert_eq!((found.len(), &report["exhausted"]), (count, &true.into()));
        assert_eq!(report["tests"][0]["covered_preemptions"], bound);
    }
    assert_eq!(seen(&subject, "", "2 2").0, orders(&[2, 2], "", 9));
}

#[test]
fn the_statement_says_what_was_covered_and_what_was_assumed() {
    let subject = Subject::new("explore/orders.c");
    let says = |flags: &str, words: &[&str]| {
        subject.explore(&format!("{flags} ./test quiet 2 3")).expect_status(0).expect_message(words)
    };
    says(
        "--strategy chess",
        &[
            "no failure",
            "every fair schedule (",
            "pruned as equivalent",
            "sequential consistency",
            "between processes",
        ],
    );
    says("--preemptions 1", &["every fair schedule with up to 1 preemption"]);
    says("--strategy pct --schedules 20", &["no failure in 20 schedules", "a sample"]);
    assert_eq!(subject.json("--schedules 5 ./test quiet 2 3")["exhausted"], false);
    assert_eq!(subject.recordings(), [""; 0]);
}

#[test]
fn shards_share_a_search_out() {
    let subject = Subject::new("explore/orders.c");
    let search = |shard: &str| {
        seen(&subject, &format!("--strategy chess --preemptions 1 --shard {shard}"), "3 2")
    };
    let (whole, parts) = (search("1/1"), ["1/3", "2/3", "3/3"].map(search));
    assert_eq!(BTreeSet::from_iter(parts.iter().flat_map(|it| it.0.clone())), whole.0);
    assert!(parts.iter().all(|it| it.1["schedules"].as_u64() < whole.1["schedules"].as_u64()));
    let sample = |shard: &str| {
        seen(&subject, &format!("--strategy random --schedules 9 --shard {shard}"), "3 4").0
    };
    assert_eq!(Vec::from_iter(sample("1/2").intersection(&sample("2/2"))), ["aaaabbbbcccc"]);
}

#[test]
fn each_strategy_finds_a_race_that_only_plain_accesses_have() {
    let subject = Subject::new("bugs/lost_update.c");
    for strategy in ["chess", "random", "pct", "pos", "surw", "reverse"] {
        let report = subject.json(&format!("--strategy {strategy} --schedules 2000 ./test"));
        assert_eq!([&report["strategy"], &report["kind"]], [strategy, "crash"]);
        assert_eq!((&report["preemptions"], &report["fewest"]), (&1.into(), &true.into()));
    }
}

#[test]
fn a_seed_gives_one_search_on_any_number_of_cores() {
    let subject = Subject::new("bugs/aba_stack.c");
    let schedules = |prefix: &[&str], seed| {
        let outcome = subject
            .sandbox
            .run(&[prefix, &[BACKSPIN, "explore", "--json", "--seed", seed, "./test"]].concat());
        serde_json::from_slice::<Value>(&outcome.expect_status(1).stdout).unwrap()["schedules"]
            .as_u64()
            .unwrap()
    };
    let cpu = rustix::thread::sched_getcpu().to_string();
    let counts =
        ["1", "2"].map(|seed| [schedules(&[], seed), schedules(&["taskset", "-c", &cpu], seed)]);
    assert!(counts.iter().all(|it| it[0] == it[1]) && counts[0] != counts[1], "{counts:?}");
}

#[test]
fn preemptions_can_be_kept_to_or_from_functions_and_libraries() {
    let subject = Subject::new("explore/scoped.c");
    let finds = |flags: &str| subject.json(&format!("{flags} ./test"))["found"] == true;
    assert!(
        finds("--preempt-in add") && finds("--no-preempt-in visit") && finds("--preempt-in test")
    );
    assert!(
        !finds("--preempt-in visit")
            && !finds("--no-preempt-in add")
            && !finds("--no-preempt-in test")
    );
    assert!(!finds("--preempt-in libc --schedules 300") && !finds("--preemptions 0"));
    subject
        .explore("--preempt-in nothing ./test")
        .expect_status(2)
        .expect_message(&["no library or function nothing"]);
}

#[test]
fn timeouts_come_early_only_within_their_limit() {
    let subject = Subject::new("bugs/sleep_for_order.c");
    assert_eq!(subject.json("./test")["found"], true);
    assert_eq!(subject.json("--early-timeouts 0 ./test")["exhausted"], true);
}

#[test]
fn mishaps_happen_only_on_request() {
    let subject = Subject::new("explore/careless.c");
    for (mishap, note) in
        [("short", "short read"), ("eintr", "gets EINTR"), ("spurious", "wakes for no reason")]
    {
        assert_eq!(subject.json(&format!("./test {mishap}"))["exhausted"], true);
        subject
            .explore(&format!("--inject {mishap} ./test {mishap}"))
            .expect_status(1)
            .expect_message(&[note]);
        subject.sandbox.backspin(&["replay"]).expect_status(99);
    }
    subject.explore("--inject short --strategy chess ./test").expect_status(2);
}
