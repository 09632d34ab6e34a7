//! Chooses among what a journal says about the logs. Whatever is about a part that is cut away may
//! quote that part, and so goes with it.

use crate::Wish;
use crate::plan::{Portion, Portions};
use crate::times::event_of;
use recording::event::Kind;
use recording::folder::{Cause, Failure, Input, Record, Recording, Result, Unrecorded};
use recording::moment::Moment;
use std::collections::HashMap;

/// What a cut leaves out that the user may have counted on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Losses {
    /// So many notes.
    pub notes: usize,
    /// The failure, or the incident.
    pub failure: bool,
    /// The input that the incident quotes.
    pub input: bool,
}

pub struct Remarks {
    pub records: Vec<Record>,
    pub losses: Losses,
}

impl Remarks {
    pub fn choose(
        recording: &Recording,
        portions: &Portions,
        wish: &Wish,
        failure: Option<Failure>,
    ) -> Result<Self> {
        let has =
            |moment: Moment| portions.get(&moment.log).is_some_and(|it| it.has_moment(moment));
        let notes = recording.annotations.iter().filter(|note| has(note.moment));
        let mut records: Vec<_> = notes.cloned().map(Record::Annotation).collect();
        // A fault is found by its event, and any other failure by the state after that.
        let is_lost = |Failure { moment, cause, .. }| match cause {
            Cause::Fault(_) => {
                portions.get(&moment.log).is_none_or(|it| !it.has_event(moment.event))
            }
            _ => !has(moment),
        };
        let mut losses = Losses {
            notes: recording.annotations.len() - records.len(),
            failure: failure.is_some_and(is_lost),
            input: false,
        };
        match recording.incident.clone() {
            Some(incident) if incident.moment.is_some_and(|it| !has(it)) => losses.failure = true,
            Some(mut incident) => {
                if let Some(input) = &incident.input
                    && !has_input(recording, portions.get(&input.moment.log), input)?
                {
                    (incident.input, losses.input) = (None, true);
                }
                records.push(Record::Incident(incident.into()));
            }
            None => {}
        }
        let has_native = |native: &&Unrecorded| {
            portions.get(&native.log).is_some_and(|portion| {
                let is_own = recording.logs[&native.log].begun.pid == native.pid;
                portion.last.is_none() && (is_own || portion.first == 0 && wish.process.is_none())
            })
        };
        let natives = recording.unrecorded.iter().filter(has_native);
        records.extend(natives.cloned().map(Record::Unrecorded));
        records.extend(recording.notes.iter().cloned().map(|text| Record::Note { text }));
        records.extend(recording.root.map(|exit| Record::Root { exit }));
        Ok(Self { records, losses })
    }
}

/// Whether all of `input` is read in `portion`. Its moment is that of its last read, so it is if
/// the like calls on that descriptor have read as much by then.
fn has_input(recording: &Recording, portion: Option<&Portion>, input: &Input) -> Result<bool> {
    let Some(portion) = portion.filter(|it| it.has_event(input.moment.event)) else {
        return Ok(false);
    };
    let (mut events, mut lengths) = (recording.events_in(&portion.stretches), HashMap::new());
    while let Some(entry) = events.next(event_of)? {
        if let Some((number, event)) = entry.filter(|it| it.0 >= portion.first)
            && let Kind::Call(call, result) | Kind::Return(call, result) = event.kind
        {
            // The first argument of other calls is mostly an address, of which there are too many.
            let descriptor = call.args[0].min(MAX_DESCRIPTOR);
            let length: &mut u64 = lengths.entry((call.number, descriptor)).or_default();
            *length = length.saturating_add(result.try_into().unwrap_or(0));
            if number >= input.moment.event {
                return Ok(descriptor < MAX_DESCRIPTOR && *length >= input.length);
            }
        }
    }
    Ok(false)
}

/// Linux gives none this high, unless it is told to.
const MAX_DESCRIPTOR: u64 = 1 << 20;
