//! Finds the auxiliary vector that a log's program was started with, by which a debugger finds that
//! program. The stack that held it may have been overwritten since.

use protocol::steer::State;
use recording::event::{Effect, Entry};
use recording::folder::{Recording, Result};
use recording::process::{LogId, Origin};

/// The kernel allows less for a first stack's arrays and strings together.
const MAX_STACK: usize = 8 << 20;

/// With the entry that ends it. It is empty if the recording doesn't have it.
pub fn of(recording: &Recording, mut log: LogId) -> Result<Vec<u8>> {
    while let Some(it) = recording.logs.get(&log) {
        match (it.checkpoints.values().next(), it.begun.origin) {
            (Some(checkpoint), _) => return Ok(recording.image(checkpoint)?.auxv),
            (None, Origin::Fork { parent, .. }) => log = parent,
            (None, _) => return Ok(in_stack(&first_stack(recording, log)?)),
        }
    }
    Ok(Vec::new())
}

/// What the first event of `log` writes from the stack pointer on.
fn first_stack(recording: &Recording, log: LogId) -> Result<Vec<u8>> {
    let (mut rsp, mut stack) = (0, Vec::new());
    first_effects(recording, log, |effect| match effect {
        Effect::Register { index, value } if usize::from(index) == State::RSP => rsp = value,
        _ => {}
    })?;
    first_effects(recording, log, |effect| {
        if let Effect::Write { address, bytes } = effect
            && address.checked_sub(rsp) == Some(stack.len() as u64)
            && stack.len() < MAX_STACK
        {
            stack.extend(bytes);
        }
    })?;
    Ok(stack)
}

fn first_effects(recording: &Recording, log: LogId, mut visit: impl FnMut(Effect)) -> Result<()> {
    let mut events = recording.events(log);
    let mut see = |event, entry: Entry| {
        if let (0, Entry::Effect(effect)) = (event, entry) {
            visit(effect);
        }
        event == 0
    };
    while events.next(&mut see)? == Some(true) {}
    Ok(())
}

/// It follows the count of arguments, and two arrays that each end with a zero.
fn in_stack(stack: &[u8]) -> Vec<u8> {
    let words = stack.as_chunks::<8>().0.get(1..).unwrap_or_default();
    let rest = words.splitn(3, |word| *word == [0; 8]).nth(2).unwrap_or_default();
    let pairs = rest.as_chunks::<2>().0;
    let count = pairs.iter().position(|[key, _]| *key == [0; 8]).map_or(0, |last| last + 1);
    pairs[..count].as_flattened().as_flattened().into()
}
