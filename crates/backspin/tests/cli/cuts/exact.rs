//! Cuts at moments all through a run, each of which must verify and print the rest of the output.

use std::collections::BTreeMap;
use std::fs;

use recording::event::{Effect, Entry, Stream};
use recording::moment::Moment;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{cut, each_entry, open, times};
use crate::support::job::Outcome;
use crate::support::program::Program;
use crate::support::sandbox::{BACKSPIN, Sandbox, input};

/// Cuts `name`, whose replay is `whole`, at `count` seeded moments, one from each equal part of its
/// events. The earliest cut stays as the file `to`, and its replay is returned.
fn cut_all_through(
    sandbox: &Sandbox,
    [name, to]: [&str; 2],
    whole: &Outcome,
    count: usize,
) -> Outcome {
    let recording = open(sandbox, name);
    let (times, mut writes) = (times(&recording), BTreeMap::new());
    each_entry(&recording, |moment, entry| {
        if let Entry::Effect(Effect::Output { stream: Stream::Output, order, length }) = entry {
            writes.insert(order, (moment, usize::try_from(length).unwrap()));
        }
    });
    let mut events = Vec::from_iter(times.iter().map(|(&event, &time)| (time, event)));
    events.sort_unstable();
    let parts = events.chunks(events.len().div_ceil(count)).rev().zip(0..);
    let mut last = None;
    for (part, seed) in parts {
        let pick = xxh3_64_with_seed(to.as_bytes(), seed) % part.len() as u64;
        let (horizon, (log, event)) = part[usize::try_from(pick).unwrap()];
        let from = Moment::at_event(log, event).to_string();
        cut(sandbox, name, to, &["--from", &from]);

        let (mut rest, mut expected) = (&whole.stdout[..], Vec::new());
        for &(moment, length) in writes.values() {
            let bytes = rest.split_off(..length).unwrap();
            let is_late = times[&(moment.log, moment.event)] >= horizon;
            if if moment.log == log { moment.event >= event } else { is_late } {
                expected.extend(bytes);
            }
        }
        let replayed = sandbox.backspin(&["replay", to]).expect_status(whole.status);
        assert_eq!(replayed.out(), String::from_utf8_lossy(&expected), "from {from}");
        let kept = super::times(&open(sandbox, to));
        // A checkpoint takes the place of a fork's first event, which only starts its thread.
        let first = kept.keys().find(|it| it.0 == log).map(|it| it.1);
        assert!(first == Some(event) || (event, first) == (0, Some(1)), "{first:?} from {from}");
        assert!(kept.iter().all(|(event, time)| times.get(event) == Some(time)), "from {from}");
        last = Some(replayed);
    }
    last.unwrap()
}

fn record_and_cut(sandbox: &Sandbox, flags: &[&str], command: &[&str], count: usize) -> Outcome {
    let _ = fs::remove_dir_all(sandbox.work().join("run"));
    let recorded = sandbox.backspin(&[&["record", "-o", "run"], flags, &["--"], command].concat());
    cut_all_through(sandbox, ["run", "cut"], &recorded, count);
    recorded
}

/// Each is cut from a plain recording, and from one with checkpoints, which `verify` compares with
/// a replay from the fresh one.
fn cut_programs(names: &[&str], count: usize) {
    let (sandbox, all) = (Sandbox::new(), Program::all());
    for &name in names {
        let program = all.iter().find(|it| it.name() == name).unwrap();
        sandbox.install(program.build(&program.links[0]), name);
        for flags in [&[][..], &["--checkpoint-every", "2ms"]] {
            record_and_cut(&sandbox, flags, &[&format!("./{name}")], count)
                .expect_status(program.status);
        }
    }
}

#[test]
fn threads_go_on_from_inside_their_calls() {
    cut_programs(&["blocking_calls", "mutex_and_condition", "main_thread_ends_first"], 4);
}

#[test]
fn signals_land_as_before() {
    cut_programs(&["timer_in_a_vector_loop", "signals_among_threads", "in_mid_string_copy"], 4);
}

#[test]
fn forks_vforks_and_execs_go_on() {
    cut_programs(&["pipelines", "vfork_shares_memory", "fork_from_a_thread"], 4);
}

#[test]
fn mappings_keep_their_bytes_and_what_lies_under_them() {
    cut_programs(&["grown_file_mapping", "mappings"], 10);
}

#[test]
fn shared_memory_and_rewritten_code_go_on() {
    cut_programs(&["moved_and_resized", "through_a_second_mapping"], 4);
}

#[test]
fn go_goes_on() {
    cut_programs(&["go_runtime"], 3);
}

#[test]
fn python_goes_on() {
    let script = "
import concurrent.futures, hashlib, subprocess
def digest(n): return hashlib.sha256(repr(list(range(n))).encode()).hexdigest()
for line in concurrent.futures.ThreadPoolExecutor(3).map(digest, range(20000, 20006)): print(line)
print(subprocess.check_output(['echo', 'child']))";
    record_and_cut(&Sandbox::new(), &[], &["python3", "-uc", script], 4).expect_status(0);
}

#[test]
fn java_goes_on() {
    let sandbox = Sandbox::new();
    sandbox.run(&["javac", "-d", ".", &input("Workers.java")]).expect_status(0);
    record_and_cut(&sandbox, &[], &["java", "-Xmx64m", "Workers"], 1).expect_status(0);
}

#[test]
fn every_kind_of_state_survives_a_cut_of_a_cut() {
    let sandbox = Sandbox::new();
    sandbox.install_fixture("awkward_state");
    let job = sandbox.start(&[BACKSPIN, "record", "-o", "run", "--", "./awkward_state"]);
    job.wait_until("it had run for a while", || {
        let recording = recording::folder::Recording::open(&sandbox.work().join("run")).ok()?;
        (times(&recording).len() > 400).then_some(())
    });
    fs::write(sandbox.work().join("enough"), "").unwrap();
    let recorded = job.finish().expect_status(0);
    let once = cut_all_through(&sandbox, ["run", "once"], &recorded, 3);
    let twice = cut_all_through(&sandbox, ["once", "twice"], &once, 3);
    assert!(twice.out().contains(" 0x1.5555555555556p-2\n"), "{twice}");

    // Neither the pages of files that it never changed, nor its gibibytes of addresses, are stored.
    let recording = open(&sandbox, "twice");
    let checkpoints = recording.logs.values().flat_map(|log| log.checkpoints.values());
    let largest = checkpoints.map(|it| recording.image(it).unwrap().bytes()).max().unwrap();
    assert!(largest < 300 << 10, "{largest}");
}
