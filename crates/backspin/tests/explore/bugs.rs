//! Every program of `tests/inputs/bugs` is found out, and its twin is not.

use crate::subject::Subject;
use crate::support::program::files_under;
use crate::support::sandbox::{BACKSPIN, input};
use std::path::Path;

fn expect_bugs(extension: &str, fixed: &[&str], least: usize) {
    let mut sources = files_under(Path::new(&input("bugs")));
    sources.retain(|source| source.extension().unwrap() == extension);
    assert!(sources.len() >= least);
    for source in sources {
        let name = source.file_name().unwrap().display();
        let subject = Subject::new(&format!("bugs/{name}"));
        let text = subject.text();
        let kind = text.lines().find_map(|line| line.strip_prefix("// finds: ")).unwrap();
        let report = subject.json("--schedules 10000 --time 100s ./test");
        assert_eq!(report["kind"], kind, "{name}: {report:#}");
        subject.sandbox.backspin(&["verify"]).expect_status(0);
        subject.build("twin", fixed);
        let report = subject.json("--schedules 200 --time 100s ./twin");
        assert_eq!(report["found"], false, "{name}: {report:#}");
        assert_eq!(report["tests"][0]["not_repeated"], 0, "{name}: {report:#}");
    }
}

#[test]
fn in_c() {
    expect_bugs("c", &["-DFIXED"], 19);
}

#[test]
fn in_cpp() {
    expect_bugs("cc", &["-DFIXED"], 5);
}

#[test]
fn in_rust() {
    expect_bugs("rs", &["--cfg", "fixed"], 4);
}

#[test]
fn in_go() {
    expect_bugs("go", &["-ldflags", "-X main.fixed=yes"], 2);
}

#[test]
fn unoptimised_and_static_with_no_symbols() {
    for flags in [&["-O0"][..], &["-static", "-s"]] {
        let subject = Subject::with("bugs/lost_update.c", flags);
        assert_eq!(subject.json("./test")["kind"], "crash", "{flags:?}");
        subject.build("twin", &[flags, &["-DFIXED"]].concat());
        assert_eq!(subject.json("--schedules 300 ./twin")["found"], false, "{flags:?}");
    }
}

#[test]
fn on_tokio_and_parking_lot() {
    let example = Path::new(BACKSPIN).with_file_name("examples/explore_tasks");
    assert!(example.exists(), "run `cargo build --examples` first, or `cargo test` with no target");
    let subject = Subject::new("explore/scoped.c");
    subject.sandbox.install(example, "tasks");
    let report = subject.json("--time 100s ./tasks careless");
    assert!(report["output"].as_str().unwrap().contains("left: -40"), "{report:#}");
    assert_eq!(subject.json("--schedules 200 --time 100s ./tasks")["found"], false);
}

#[test]
fn a_spin_that_counts_its_tries_is_a_livelock_too() {
    assert_eq!(Subject::new("explore/counting_spin.c").json("./test")["kind"], "livelock");
}

#[test]
fn memcpy_from_a_freed_block_is_a_use_after_free() {
    assert_eq!(Subject::new("explore/late_copy.c").json("./test")["kind"], "use-after-free");
}

#[test]
fn races_through_glibc_s_functions_for_text_are_found() {
    let subject = Subject::new("explore/texts.c");
    assert_eq!(subject.json("./test update")["found"], true);
    assert_eq!(subject.json("./test free")["kind"], "use-after-free");
}
