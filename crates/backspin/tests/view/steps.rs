//! Steps by lines, in both directions.

use crate::served::{Served, bakery, build, here};
use crate::support::sandbox::{Sandbox, input};
use serde_json::Value;
use std::env;

struct Walk {
    served: Served,
    scene: Value,
    _sandbox: Sandbox,
}

impl Walk {
    /// Stands at the first line of `main`.
    fn begin(flags: &[&str]) -> Self {
        let sandbox = build("view/steps.c", flags);
        sandbox.record(&["./program"]).expect_status(0);
        let served = Served::start(&sandbox, &[]);
        Self { scene: served.ask("POST go"), served, _sandbox: sandbox }
    }

    /// `how` is a stride, with a minus before it for going back. Returns the moment.
    fn step(&mut self, how: &str) -> Value {
        let (stride, back) = how.strip_prefix('-').map_or((how, false), |stride| (stride, true));
        let from = here(&self.scene);
        self.scene = self.served.ask(&format!("POST step?{from}&stride={stride}&back={back}"));
        self.scene["moment"].clone()
    }

    /// Takes a step to each of the lines that end in these comments, and returns their moments.
    #[track_caller]
    fn expect(&mut self, how: &str, marks: &[&str]) -> Vec<Value> {
        let mut moments = Vec::new();
        for &mark in marks {
            moments.push(self.step(how));
            assert_eq!(self.served.mark(&self.scene).as_deref(), Some(mark), "{}", self.scene);
        }
        moments
    }

    fn depth(&self) -> usize {
        self.scene["frames"].as_array().unwrap().len()
    }
}

const MAIN: [&str; 8] =
    ["first", "prints", "flushes", "spins", "spins with calls", "counts", "descends", "last"];

/// One instruction at a time, the two loops would take far more than the time limit.
#[test]
fn stepping_back_over_lines_that_loop_retraces_the_steps_forwards() {
    let mut walk = Walk::begin(&[]);
    let mut forwards = vec![walk.scene["moment"].clone()];
    forwards.extend(walk.expect("over", &MAIN[1..]));
    let marks: Vec<_> = MAIN.into_iter().rev().skip(1).collect();
    let backwards = walk.expect("-over", &marks);
    assert_eq!(backwards, forwards.into_iter().rev().skip(1).collect::<Vec<_>>());
}

#[test]
fn a_step_enters_only_what_has_source_and_comes_out_either_way() {
    let mut walk = Walk::begin(&[]);
    walk.expect("into", &["twice", "twice returns", "twice ends", "first", "prints", "flushes"]);
    walk.expect("-into", &["prints", "first", "twice ends", "twice returns"]);
    walk.expect("-out", &["first"]);
    walk.expect("into", &["twice"]);
    walk.expect("out", &["first"]);
    walk.expect("into", &["prints", "flushes", "spins", "spins with calls", "twice"]);
    walk.expect("out", &["spins with calls"]);
    walk.expect("over", &["counts"]);
    walk.expect("into", &["inlined", "inlined again"]);
    walk.expect("-out", &["counts"]);
    walk.expect("into", &["inlined"]);
    walk.expect("out", &["descends"]);
    let before = walk.scene["moment"].clone();
    assert_ne!(walk.step("instruction"), before);
    assert_eq!(walk.step("-instruction"), before);
}

#[test]
fn a_step_over_a_recursive_line_stays_in_its_call() {
    let mut walk = Walk::begin(&[]);
    walk.expect("over", &MAIN[1..7]);
    walk.expect("into", &["tests"]);
    let depth = walk.depth();
    let forwards = walk.expect("over", &["prepares", "recurses", "unwinds"]);
    assert_eq!(walk.depth(), depth);
    assert_eq!(walk.expect("-over", &["recurses"]), forwards[1..2]);
    assert_eq!(walk.depth(), depth);
}

#[test]
fn steps_lead_from_the_runtime_to_main_and_stop_at_the_end() {
    let mut walk = Walk::begin(&[]);
    walk.scene = walk.served.ask("POST go?at=start");
    walk.expect("over", &["first"]);
    walk.scene = walk.served.ask("POST go?at=end");
    walk.step("instruction");
    assert_eq!(walk.scene["notice"], "this thread's history ends here");
    walk.step("-over");
    walk.step("-over");
    walk.expect("-over", &["last"]);
}

#[test]
fn optimised_code_is_stepped_through_to_its_end_and_back() {
    let mut walk = Walk::begin(&["-O2", "-fno-inline"]);
    walk.expect("over", &["prints"]);
    for (how, goal) in [("over", "descends"), ("-over", "prints")] {
        let is_there = |_| {
            walk.step(how);
            walk.served.mark(&walk.scene).as_deref() == Some(goal)
        };
        assert!((0..20).any(is_there), "{how}: {}", walk.scene);
    }
}

#[test]
fn a_step_from_a_write_is_one_of_the_frame_that_is_shown_and_of_its_thread() {
    let sandbox = bakery();
    let served = Served::start(&sandbox, &[]);
    let output = served.ask_until("GET output?first=0&count=99", "isDone");
    let is_baked = |it: &&Value| it["text"].as_str().unwrap().starts_with("baked spelt");
    let line = output["rows"].as_array().unwrap().iter().find(is_baked).unwrap();
    let scene = served.ask(&format!("POST go?at={}", line["moment"].as_str().unwrap()));
    assert!(served.mark(&scene).unwrap() == "bakes" && scene["frame"] != 0, "{scene}");
    let mut walk = Walk { served, scene: scene.clone(), _sandbox: sandbox };
    let start = walk.expect("-over", &["bakes"]);
    // The others run while it sleeps.
    let onwards = [walk.step("over"), walk.step("over")];
    assert_eq!((&walk.scene["thread"], &walk.scene["frame"]), (&scene["thread"], &0.into()));
    assert_eq!([walk.step("-over"), walk.step("-over")], [onwards[0].clone(), start[0].clone()]);
}

#[test]
fn a_rust_program_opens_at_its_panic_and_steps_back_from_there() {
    let sandbox = Sandbox::new();
    let rustc = ["rustc", "--edition=2024", "-g", "-o", "program", &input("view/panics.rs")];
    // The sandbox's own environment has no rustc.
    sandbox.start_with(&rustc, |keeper| _ = keeper.envs(env::vars_os())).finish().expect_status(0);
    sandbox.record(&["./program"]).expect_status(101);
    let served = Served::start(&sandbox, &[]);
    let mut walk = Walk { scene: served.ask("POST go"), served, _sandbox: sandbox };
    assert_eq!(walk.served.mark(&walk.scene).unwrap(), "panics");
    walk.expect("-out", &["last"]);
    let backwards = walk.expect("-over", &["last", "sums"]);
    walk.step("-over");
    walk.expect("-over", &["adds"]);
    walk.step("over");
    assert_eq!(
        walk.expect("over", &["sums", "last"]),
        [backwards[1].clone(), backwards[0].clone()]
    );
}
