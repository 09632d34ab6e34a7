//! What each strategy promises, on threads that only write to one object.

use backspin_schedule::{Action, Candidate, Chooser, Op, Plan, Recipe, Run, Script};
use std::collections::BTreeMap;

const SITE: u64 = 7;
const RUNS: u64 = 6000;

/// The order of the steps, where each thread has as many as `lengths` says.
fn run(plan: Plan, lengths: &[u64]) -> Vec<u32> {
    let (mut chooser, mut left, mut order) = (Chooser::new(plan), lengths.to_vec(), Vec::new());
    loop {
        let candidate = |thread| Candidate {
            thread,
            op: Op::on(Action::Write, SITE, 0),
            ..Candidate::default()
        };
        let mut all: Vec<_> =
            (0..).zip(&left).filter(|it| *it.1 > 0).map(|it| candidate(it.0)).collect();
        if all.is_empty() {
            return order;
        } else if let Some(running) = all.iter().position(|it| Some(&it.thread) == order.last()) {
            all.rotate_left(running);
            all[1..].iter_mut().for_each(|it| it.preempts = true);
        }
        let thread = chooser.choose(&all, false).thread;
        left[thread as usize] -= 1;
        order.push(thread);
    }
}

/// How often each order comes up.
fn tally(plan: &Plan, lengths: &[u64]) -> BTreeMap<Vec<u32>, u64> {
    let mut counts = BTreeMap::new();
    (0..RUNS).for_each(|seed| {
        *counts.entry(run(Plan { seed, ..plan.clone() }, lengths)).or_default() += 1
    });
    counts
}

fn plan(recipe: Recipe) -> Plan {
    Plan { recipe, ..Plan::default() }
}

#[test]
fn surw_makes_every_order_equally_likely_where_a_random_walk_does_not() {
    let counts =
        tally(&plan(Recipe::Surw { sites: vec![SITE], threads: vec![(1, 0), (9, 0)] }), &[1, 9]);
    assert_eq!(counts.len(), 10);
    assert!(counts.values().all(|count| (500..700).contains(count)), "{counts:?}");
    assert!(tally(&plan(Recipe::Random), &[1, 9]).values().any(|&count| count > RUNS * 2 / 5));
}

#[test]
fn pct_meets_each_order_of_depth_two_as_often_as_it_guarantees() {
    let counts = tally(&plan(Recipe::Pct { changes: 1, steps: 10 }), &[9, 1]);
    assert_eq!(counts.len(), 10);
    assert!(counts.values().all(|&count| count * 10 > RUNS / (2 * 10) * 8), "{counts:?}");
}

#[test]
fn pos_and_a_random_walk_reach_every_order() {
    for recipe in [Recipe::Pos, Recipe::Random] {
        assert_eq!(tally(&plan(recipe), &[3, 3]).len(), 20);
    }
}

#[test]
fn a_reversal_lets_the_passer_go_first() {
    let script = Script(vec![Run { thread: 0, steps: 1, preempts: false }]);
    let counts =
        tally(&Plan { script, ..plan(Recipe::Reverse { held: 0, passer: 1, steps: 2 }) }, &[2, 3]);
    assert_eq!(Vec::from_iter(counts.into_keys()), [[0, 1, 1, 0, 1], [0, 1, 1, 1, 0]]);
}

#[test]
fn a_hold_preempts_once_at_its_site() {
    assert_eq!(
        run(plan(Recipe::Hold { site: SITE, passes: 2, hurries: 0, heir: None }), &[4, 2]),
        [0, 0, 1, 1, 0, 0]
    );
}

#[test]
fn a_bound_on_preemptions_holds_for_random_strategies_too() {
    assert_eq!(tally(&Plan { preemptions: Some(1), ..plan(Recipe::Random) }, &[3, 3]).len(), 6);
}
