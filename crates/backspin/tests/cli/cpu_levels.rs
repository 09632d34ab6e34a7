//! `record --cpu`: what a program is shown, and where it can then be replayed.

use recording::folder::{Header, Recording};

use crate::portability::on_cpu;
use crate::support::sandbox::Sandbox;

const V2: &str = "sse4.2 popcnt";
const V3: &str = "sse4.2 popcnt xsave avx avx2 bmi2 fma movbe";

/// Records `cpu_features` as `run`, and returns the line that each of its three parts prints.
fn record(sandbox: &Sandbox, flags: &[&str]) -> (String, Header) {
    sandbox.install_fixture("cpu_features");
    let args = [&["record", "-o", "run"], flags, &["--", "./cpu_features"]].concat();
    let recorded = sandbox.backspin(&args).expect_status(0);
    sandbox.backspin(&["replay", "run"]).expect_same_as(&recorded);
    let line = recorded.out().lines().next().unwrap().to_owned();
    assert_eq!(recorded.out(), format!("{line}\n").repeat(3));
    (line, Recording::open(&sandbox.work().join("run")).unwrap().header)
}

fn features(line: &str) -> &str {
    line.rsplit_once(' ').unwrap().0
}

#[test]
fn a_level_holds_across_fork_and_exec_and_is_stored() {
    for (flags, level, expected) in [
        (&["--cpu", "v2"][..], "x86-64-v2", V2),
        (&["--cpu", "x86-64-v2"], "x86-64-v2", V2),
        (&["--cpu", "x86-64-v3"], "x86-64-v3", V3),
        (&[], "x86-64-v3+aes", &format!("{V3} aes pclmul")),
    ] {
        let (line, header) = record(&Sandbox::new(), flags);
        assert_eq!((features(&line), header.cpu_level.as_str()), (expected, level));
        for feature in ["popcnt", "avx2", "aes", "sha"] {
            let is_stored = header.cpu_features.iter().any(|it| it == feature);
            assert_eq!(is_stored, expected.contains(feature), "{feature} in {header:?}");
        }
    }
}

#[test]
fn native_shows_and_runs_all_but_avx_512() {
    let sandbox = Sandbox::new();
    let (line, header) = record(&sandbox, &["--cpu", "native"]);
    let native = sandbox.run(&["./cpu_features", "once"]).expect_status(0).out();
    assert_eq!(line, native.trim_end().replace("avx512f ", ""));
    assert!(features(&line).split(' ').all(|it| header.cpu_features.contains(&it.into())));
}

#[test]
fn a_guard_takes_a_level_too() {
    let sandbox = Sandbox::new();
    sandbox.install_fixture("cpu_features");
    let args = ["guard", "--dir", "guard", "--cpu", "v2", "--", "./cpu_features", "once"];
    assert_eq!(features(&sandbox.backspin(&args).expect_status(0).out()), V2);
}

#[test]
fn an_unknown_level_is_wrong_usage() {
    let refused = Sandbox::new().backspin(&["record", "--cpu", "v4", "--", "true"]);
    refused.expect_status(2).expect_message(&["x86-64-v2", "native"]);
}

#[test]
fn a_host_is_told_which_features_it_lacks_before_anything_runs() {
    let sandbox = Sandbox::new();
    record(&sandbox, &[]);
    for command in ["replay", "verify", "debug", "races"] {
        let refused = on_cpu(&sandbox, "Nehalem", &[command, "run", "--trust"]).expect_status(125);
        let refused = refused.expect_message(&["lacks", "avx2", "bmi2", "--cpu"]);
        assert!(refused.stdout.is_empty() && !refused.err().contains("popcnt"), "{refused}");
    }
    let refused = on_cpu(&sandbox, "Haswell,-aes", &["replay", "run", "--trust"]);
    refused.expect_status(125).expect_message(&["lacks: aes\n"]);
}

#[test]
fn x86_64_v3_needs_nothing_beyond_it() {
    let sandbox = Sandbox::new();
    let (line, _) = record(&sandbox, &["--cpu", "v3"]);
    let cpu = "Haswell,-aes,-pclmulqdq,-rdrand,-rdtscp,-erms";
    let replayed = on_cpu(&sandbox, cpu, &["replay", "run", "--trust"]).expect_status(0);
    assert_eq!(replayed.out(), format!("{line}\n").repeat(3));
}

#[test]
fn an_instruction_above_the_level_diverges_where_the_cpu_lacks_it() {
    let sandbox = Sandbox::new();
    sandbox.install_fixture("assumes_avx2");
    let args = ["record", "-o", "run", "--cpu", "v2", "--", "./assumes_avx2"];
    let recorded = sandbox.backspin(&args).expect_status(0);
    sandbox.backspin(&["replay", "run"]).expect_same_as(&recorded);
    let replayed = on_cpu(&sandbox, "Nehalem", &["replay", "run", "--trust"]).expect_status(125);
    assert_eq!(replayed.expect_message(&["diverged"]).out(), "before\n");
}
