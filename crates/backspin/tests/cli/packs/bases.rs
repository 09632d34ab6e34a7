//! What a pack leaves out, and how that is found again.

use super::{pack, record, shell};
use crate::support::job::Outcome;
use crate::support::sandbox::Sandbox;

const PYTHON: &[&str] =
    &["python3", "-c", "import json, random; print(json.dumps(random.random()))"];

#[test]
fn python_packs_fifty_times_smaller_against_a_recording_or_pack_of_itself() {
    let sandbox = Sandbox::new();
    record(&sandbox, "nightly", PYTHON).expect_status(0);
    let recorded = record(&sandbox, "run", PYTHON).expect_status(0);
    let whole = pack(&sandbox, "run", "whole", &[]);
    pack(&sandbox, "nightly", "nightly.pack", &[]);
    for (base, name) in [("nightly", "one"), ("nightly.pack", "two")] {
        let small = pack(&sandbox, "run", name, &["--base", base]);
        assert!(small * 50 < whole, "{small} against {whole}");
        for given in [base, "nightly.pack"] {
            sandbox.backspin(&["replay", name, "--base", given]).expect_same_as(&recorded);
        }
    }
}

#[test]
fn a_missing_base_is_named_and_one_in_the_home_is_found() {
    let sandbox = Sandbox::new();
    record(&sandbox, "nightly-12", &["date"]).expect_status(0);
    record(&sandbox, "other", &["true"]).expect_status(0);
    let recorded = record(&sandbox, "run", &["date", "+%N"]).expect_status(0);
    pack(&sandbox, "run", "sent", &["--base", "nightly-12"]);
    let id = sandbox.json(&["info", "nightly-12"])["id"].as_str().unwrap().to_owned();
    for wrong in [&[][..], &["--base", "other"]] {
        let refused = sandbox.backspin(&[&["replay", "sent"], wrong].concat()).expect_status(125);
        assert!(refused.expect_message(&["nightly-12", &id[..4], "--base"]).stdout.is_empty());
    }
    pack(&sandbox, "nightly-12", "renamed", &[]);
    shell(&sandbox, "mkdir -p $BACKSPIN_HOME; mv renamed $BACKSPIN_HOME; rm -r nightly-12 run");
    sandbox.backspin(&["replay", "sent"]).expect_same_as(&recorded);
}

#[test]
fn a_plain_folder_is_a_base_under_any_names_but_not_once_it_is_rebuilt() {
    let sandbox = Sandbox::new();
    shell(&sandbox, "mkdir release; cp /bin/date $(ldd /bin/date | grep -o '/[^ ]*') release");
    let recorded = record(&sandbox, "run", &["date", "+%N"]).expect_status(0);
    let whole = pack(&sandbox, "run", "whole", &[]);
    let small = pack(&sandbox, "run", "sent", &["--base", "release"]);
    assert!(small * 20 < whole, "{small} against {whole}");
    shell(
        &sandbox,
        "mkdir -p theirs/deep; mv release theirs/deep; mv theirs/deep/release/date theirs/tool",
    );
    let replay = || sandbox.backspin(&["replay", "sent", "--base", "theirs"]);
    replay().expect_same_as(&recorded);
    shell(&sandbox, "printf '????' | dd of=theirs/tool bs=1 seek=9000 conv=notrunc");
    replay().expect_status(125).expect_message(&["needs a base", "release"]);
}

/// Packs `platform`, `developer` against that, and `report` against both.
fn chain(sandbox: &Sandbox) -> Outcome {
    record(sandbox, "a", &["sh", "-c", "exit"]).expect_status(0);
    record(sandbox, "b", &["sh", "-c", "sort </dev/null"]).expect_status(0);
    let recorded = record(sandbox, "c", &["sh", "-c", "date +%N | sort"]).expect_status(0);
    pack(sandbox, "a", "platform", &[]);
    pack(sandbox, "b", "developer", &["--base", "platform"]);
    pack(sandbox, "c", "report", &["--base", "developer", "--base", "platform"]);
    shell(sandbox, "rm -r a b c");
    recorded
}

#[test]
fn bases_chain_in_any_order_and_the_lowest_that_is_missing_is_named() {
    let sandbox = Sandbox::new();
    let recorded = chain(&sandbox);
    for [one, other] in [["platform", "developer"], ["developer", "platform"]] {
        let given = ["replay", "report", "--base", one];
        sandbox.backspin(&[&given[..], &["--base", other]].concat()).expect_same_as(&recorded);
        sandbox.backspin(&given).expect_status(125).expect_message(&["needs a base", other]);
    }
}

#[test]
fn packing_a_chain_again_collapses_it_onto_a_base_or_into_one_file() {
    let sandbox = Sandbox::new();
    let recorded = chain(&sandbox);
    let both = ["--base", "platform", "--base", "developer"];
    let onto = pack(&sandbox, "report", "onto", &[&both[..], &["--onto", "platform"]].concat());
    let alone = pack(&sandbox, "report", "alone", &[&both[..], &["--standalone"]].concat());
    assert!(onto * 2 < alone, "{onto} against {alone}");
    shell(&sandbox, "rm -f developer report");
    sandbox.backspin(&["replay", "onto", "--base", "platform"]).expect_same_as(&recorded);
    let bases = sandbox.json(&["info", "onto", "--base", "platform"])["bases"].take();
    assert!(bases[0]["name"] == "platform" && bases[1].is_null(), "{bases}");
    shell(&sandbox, "rm -f platform");
    sandbox.backspin(&["replay", "alone"]).expect_same_as(&recorded);
    sandbox.backspin(&["verify", "alone"]).expect_status(0);
}
