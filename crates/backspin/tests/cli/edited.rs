//! Makes recordings that no recorder would.

use recording::codec::Encoder;
use recording::event::Entry;
use recording::folder::{Record, Recording, Writer};

use crate::support::sandbox::Sandbox;

/// Copies the latest recording, which has no checkpoint, to `name` in the working folder.
pub fn copy_edited(sandbox: &Sandbox, name: &str, mut edit: impl FnMut(Entry) -> Entry) {
    let original = Recording::open(sandbox.path("recordings/.latest").as_ref()).unwrap();
    let mut copy = Writer::create(&sandbox.work().join(name), &original.header, None).unwrap();
    for (&content, (_, path)) in &original.files {
        copy.store(&original.open_file(content).unwrap(), path.clone()).unwrap();
    }
    for (&id, log) in &original.logs {
        let (mut events, mut encoder, mut bytes) =
            (original.events(id), Encoder::default(), Vec::new());
        let mut encode = |_, entry: Entry| match edit(entry) {
            Entry::Event(event) => encoder.event(&event, &mut bytes),
            Entry::Effect(effect) => encoder.effect(&effect, &mut bytes),
        };
        while events.next(&mut encode).unwrap().is_some() {}
        let mut writer = copy.begin_log(log.begun.clone()).unwrap();
        copy.append(&mut writer, &bytes).unwrap();
        let ended = log.ended.clone().unwrap();
        copy.end_log(writer, ended.outcome, ended.time).unwrap();
    }
    copy.record(&Record::Root { exit: original.root.unwrap() }).unwrap();
    copy.finish(original.finished.unwrap()).unwrap();
}
