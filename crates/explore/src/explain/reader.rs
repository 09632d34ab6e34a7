//! Puts what happens in a performance into words, with the names and places that its replay shows.

use super::Standing;
use crate::repeat::call_name;
use inspect::{Library, Stacks};
use protocol::explore::{Awaited, End, Mark, Marked, Mishap, Outcome, Pause};
use protocol::steer::Position;
use recording::folder::{Frame, Recording, Stack};
use recording::process::Exit;
use std::rc::Rc;
use timeline::History;

const MAX_STACKS: usize = 32;

pub fn users_frame(stack: Stack) -> Option<Frame> {
    inspect::own_frame(&stack.frames).cloned()
}

/// Goes through the recording. Where that fails, the notes just lack their places.
pub struct Reader<'a> {
    pub recording: &'a Recording,
    pub performed: &'a Outcome,
    pub history: Option<History<'a>>,
    pub library: Rc<Library>,
}

impl Reader<'_> {
    pub fn go(&mut self, goal: Position) {
        self.history.take_if(|history| {
            history.here().at().position < goal && history.pass_to(goal, &mut ()).is_err()
        });
    }

    /// gdb numbers threads as they first run, which is not always as they were made.
    pub fn number(&self, thread: u32) -> u32 {
        let mut seen = vec![0];
        for other in self.performed.script.0.iter().map(|run| run.thread).chain(0..=thread) {
            if seen.last() != Some(&thread) && !seen.contains(&other) {
                seen.push(other);
            }
        }
        seen.len().try_into().unwrap_or(u32::MAX)
    }

    fn stacks(&self) -> Option<Stacks<'_>> {
        Stacks::new(self.recording, self.history.as_ref()?.here(), Rc::clone(&self.library)).ok()
    }

    pub fn stack(&self, thread: u32) -> Option<Stack> {
        self.stacks()?.of(*self.performed.tids.get(thread as usize)?)
    }

    fn object(&self, address: u64) -> String {
        self.stacks()
            .and_then(|stacks| stacks.variable(address))
            .unwrap_or_else(|| format!("{address:#x}"))
    }

    fn awaited(&self, awaited: Awaited) -> String {
        match awaited {
            Awaited::Lock(address, holder) => format!(
                "waits for lock {}, which thread {} holds",
                self.object(address),
                self.number(holder)
            ),
            Awaited::Word(address) => format!("waits to be woken on {}", self.object(address)),
            Awaited::Thread(thread) => format!("waits for thread {} to end", self.number(thread)),
            Awaited::Descriptor(call) | Awaited::Call(call) => {
                format!("waits in {}", call_name(call))
            }
            Awaited::Sleep => "sleeps".into(),
        }
    }

    pub fn words(&self, mark: &Mark) -> String {
        match (mark.what, &self.performed.end) {
            (Marked::Switch(Pause::Preempted, next), _) => {
                format!("is preempted by thread {}", self.number(next))
            }
            (Marked::Switch(Pause::Yielded, next), _) => {
                format!("yields to thread {}", self.number(next))
            }
            (Marked::Switch(Pause::Waits(awaited), _), _) => self.awaited(awaited),
            (Marked::Switch(Pause::Ended, _), _) => "ends".into(),
            (Marked::Hurried, _) => "times out before the others have gone on".into(),
            (Marked::Mishap(Mishap::Short), _) => "has a short read or write".into(),
            (Marked::Mishap(Mishap::Interrupt), _) => "gets EINTR".into(),
            (Marked::Mishap(Mishap::Spurious), _) => "wakes for no reason".into(),
            (Marked::Freed, _) => "frees the block".into(),
            (Marked::End, End::Ended(Exit::Status(status))) => format!("exits with {status}"),
            (Marked::End, End::Ended(Exit::Signal(signal))) => {
                format!("gets {}", linux::signal::name((*signal).into()))
            }
            (Marked::End, End::Misuse(_, misuse)) if misuse.is_free => {
                "frees the block again".into()
            }
            (Marked::End, End::Misuse(_, misuse)) => {
                format!("uses byte {} of the freed block", misuse.address - misuse.block.start)
            }
            (Marked::End, End::Livelock(_, true)) => {
                "goes round for ever: all of memory is as it was before".into()
            }
            (Marked::End, End::Livelock(_, false)) => {
                "is still yielding, after 100 times the steps of any other run".into()
            }
            (Marked::End, _) => "is the last to wait: no thread can go on".into(),
        }
    }

    /// What the threads of a hang are doing at its end, and the stacks that matter, that of `last`
    /// first.
    pub fn last_threads(&self, last: Option<u32>) -> (Vec<Standing>, Vec<Stack>) {
        let doings: Vec<_> = match &self.performed.end {
            End::Deadlock(waiters) => {
                waiters.iter().map(|it| (it.thread, self.awaited(it.awaits))).collect()
            }
            End::Livelock(threads, _) => {
                threads.iter().map(|&thread| (thread, "spins".into())).collect()
            }
            _ => Vec::new(),
        };
        let others = doings.iter().map(|it| it.0).filter(|&thread| Some(thread) != last);
        let stacks = last
            .into_iter()
            .chain(others)
            .take(MAX_STACKS)
            .filter_map(|thread| self.stack(thread))
            .collect();
        let place = |(index, (thread, doing)): (usize, (u32, String))| {
            let stack = (index < MAX_STACKS).then(|| self.stack(thread)).flatten();
            Standing {
                thread: self.number(thread),
                what: doing,
                place: stack.and_then(users_frame),
            }
        };
        (doings.into_iter().enumerate().map(place).collect(), stacks)
    }
}
