//! Checks that a run repeats the start of another, and says why not.

use protocol::explore::{Made, Outcome};
use schedule::{Script, Step, mix};

/// How many calls are named.
const NAMED: usize = 3;

/// What is kept of a run that others are to repeat.
pub struct Precedent {
    pub script: Script,
    steps: Vec<u64>,
    calls: Vec<Made>,
}

fn signature(step: &Step) -> u64 {
    mix(step.thread.into(), step.op.site)
}

pub fn call_name(number: u32) -> &'static str {
    linux::calls::lookup(number.into()).map_or("an unknown system call", |row| row.name)
}

fn name(call: &Made) -> &'static str {
    call_name(call.number)
}

impl Precedent {
    pub fn of(outcome: &Outcome) -> Self {
        let steps = outcome.steps.iter().map(signature).collect();
        Self {
            script: outcome.script.prefix(outcome.steps.len() as u64),
            steps,
            calls: outcome.calls.clone(),
        }
    }

    /// Why `outcome` doesn't begin with the first `length` of these steps, if it doesn't.
    pub fn difference(&self, outcome: &Outcome, length: usize) -> Option<String> {
        let is_repeated =
            |&index: &usize| outcome.steps.get(index).map(signature) == Some(self.steps[index]);
        let step = (0..length.min(self.steps.len())).find(|index| !is_repeated(index))?;
        Some(self.cause(outcome, step as u64))
    }

    /// What was different by the time that `step` steps had begun.
    pub fn cause(&self, outcome: &Outcome, step: u64) -> String {
        let mut names = Vec::new();
        for (old, new) in
            self.calls.iter().zip(&outcome.calls).take_while(|(old, _)| old.step <= step)
        {
            if old.number != new.number && names.is_empty() {
                return format!(
                    "it called {} in place of {}, though every call before gave the same",
                    name(new),
                    name(old)
                );
            } else if old.number != new.number {
                break;
            } else if old.digest != new.digest && !names.contains(&name(old)) {
                names.push(name(old));
            }
        }
        // The nearest are the likeliest causes.
        match &names[names.len().saturating_sub(NAMED)..] {
            [] => {
                "every call gave the same, so it may depend on its threads' ids or on shared memory"
                    .into()
            }
            names => format!("{} gave something else", names.join(" and ")),
        }
    }
}
