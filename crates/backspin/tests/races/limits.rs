//! What a search can't know or can't hold.

use crate::subject::Subject;
use inspect::races::{Limit, Search};
use recording::folder::Recording;
use recording::process::LogId;
use std::fs::File;
use std::num::NonZero;
use timeline::{Launcher, Means};

#[test]
fn a_recording_that_begins_at_a_checkpoint_is_searched_from_there() {
    let subject = Subject::build("racy.c", &["-O2"]);
    let record = ["record", "--from", "worker", "--", "./program", "late"];
    subject.sandbox.backspin(&record).expect_status(0);
    subject.race("late");
    subject.run(&[]).expect_message(&["begins at a checkpoint"]);
}

#[test]
fn a_static_program_is_searched_with_a_warning() {
    let subject = Subject::build("racy.c", &["-O2", "-static"]);
    assert_eq!(subject.record(&["global"]).race("global")["variable"], "stats.shards[2].misses");
    subject.run(&[]).expect_message(&["no shared glibc"]);
}

#[test]
fn a_search_stops_when_it_outgrows_its_memory() {
    let subject = Subject::build("racy.c", &["-O2"]);
    subject.sandbox.backspin(&["record", "-o", "it", "--", "./program", "large"]).expect_status(0);
    let recording = Recording::open(&subject.sandbox.work().join("it")).unwrap();
    let engine = File::open(env!("BACKSPIN_ENGINE")).unwrap();
    let launcher = Launcher::new(engine.into(), "".as_ref()).unwrap();
    let limit = |memory| {
        let means = (&launcher, Means { memory, slots: NonZero::<usize>::MIN });
        let mut search = Search::new(&recording, means, Default::default(), Default::default());
        search.in_stretch(&recording.stretches(LogId(1))[0]).unwrap().1
    };
    assert!(matches!(limit(16 << 20), Some(Limit::Memory(_))));
    assert_eq!(limit(128 << 20), None);
}
