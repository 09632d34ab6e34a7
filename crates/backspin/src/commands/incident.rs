//! How an incident is shown.

use crate::show;
use recording::folder::{Incident, Input, Stack};
use serde_json::{Value, json};

/// How many frames are printed. JSON has them all.
const MAX_FRAMES: usize = 16;

/// Names and values, for `info`. A crash has one stack that matters, and a hang may have several.
pub fn fields(incident: &Incident) -> Vec<(&'static str, String)> {
    let mut fields = vec![("incident", incident.why.clone()), ("when", show::time(incident.time))];
    fields
        .extend(incident.input.iter().map(|it| ("last input", format!("{it}, at {}", it.moment))));
    for stack in incident.stacks.iter().take(if incident.reason.is_death() { 1 } else { 4 }) {
        fields.extend(stack_fields(stack));
    }
    fields
}

pub fn stack_fields(stack: &Stack) -> impl Iterator<Item = (&'static str, String)> {
    let frames = stack.frames.iter().take(MAX_FRAMES).map(|frame| ("", format!("  {frame}")));
    [("stack", format!("of thread {}", stack.thread))].into_iter().chain(frames)
}

pub fn json(incident: &Incident) -> Value {
    json!({
        "reason": incident.reason,
        "why": incident.why,
        "time": show::exact_time(incident.time),
        "moment": incident.moment,
        "stacks": incident.stacks,
        "input": incident.input.as_ref().map(input_json),
    })
}

pub fn input_json(input: &Input) -> Value {
    json!({ "moment": input.moment, "peer": input.peer, "length": input.length, "text": input.bytes.lossy() })
}
