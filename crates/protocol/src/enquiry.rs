//! Questions that a replayer answers as it runs, with a stream of *samples*.

use crate::program::Program;
use crate::steer::Position;
use crate::take::Take;
use alloc::vec::Vec;
use core::ops::Range;
use serde::{Deserialize, Serialize};

/// Frames that lie further apart than this are on different stacks.
const STACK: u64 = 16 << 20;

/// What is asked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Enquiry {
    /// A [`What::Tap`] at each of these.
    Taps(Vec<Tap>),
    /// A [`What::Value`] at first and at each change.
    Value(Tracking),
    /// The calls of some functions.
    Calls(Tracing),
}

/// Instructions before which something is taken down. Lists of them are ordered, and don't overlap.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tap {
    /// What its samples name it by.
    pub id: u32,
    /// Where they begin.
    pub range: Range<u64>,
    /// It counts only if this holds.
    pub condition: Option<Program>,
    /// What is taken.
    pub takes: Vec<Take>,
}

/// A value that is followed. All memory that it is worked out from is watched.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tracking {
    /// Each holds from when `thread` passes its tap. One that has no instructions holds at first.
    pub views: Vec<View>,
    /// The thread whose call the value belongs to.
    pub thread: u32,
    /// It ends, with a [`What::Tap`], when the thread passes this.
    pub exit: Option<Tap>,
    /// The same, when the word at this address is no longer this.
    pub anchor: Option<[u64; 2]>,
    /// The user's code, in order.
    pub own: Vec<Range<u64>>,
    /// What is taken too, of the thread that has made a change in any other code.
    pub stack: Vec<Take>,
}

/// One way in which a followed value is found.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct View {
    /// Its takes keep the registers with which the thread passed.
    pub tap: Tap,
    /// How many of the first takes are the value, whose changes count.
    pub watched: usize,
    /// If there is one, this is watched instead, and nothing is sent unless it holds.
    pub until: Option<Program>,
}

/// Calls that are traced.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tracing {
    /// Ordered by their addresses.
    pub functions: Vec<Function>,
    /// The system calls that give a [`What::System`]. Their takes have the arguments as registers 0
    /// to 5, and the result as 6.
    pub system_calls: Vec<(u64, Vec<Take>)>,
    /// What is looked at outside the calls that it knows.
    pub reach: Reach,
    /// Unless it is 0, a call is told of only if it and those inside it are so many.
    pub least: u64,
}

/// What is looked at while a thread is in no call that is traced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reach {
    /// Only the entries of [`Role::Own`] functions.
    #[default]
    Calls,
    /// Those of all functions, and system calls.
    Effects,
    /// Those, and the ends of calls that began before the enquiry did.
    Tree,
}

/// A function that is traced.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Function {
    /// What its samples name it by.
    pub id: u32,
    /// Its code, from its entry on.
    pub range: Range<u64>,
    /// Which of its calls count.
    pub role: Role,
    /// Where `arguments` are taken: at the entry, or past the prologue. It is 0 if this is only a
    /// part of a function, which no call enters.
    pub body: u64,
    /// What is taken then.
    pub arguments: Vec<Take>,
    /// What is taken as it returns. These have the first two words of `arguments` as
    /// [`crate::program::KEPT`].
    pub results: Vec<Take>,
}

/// Which calls of a function count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// All.
    #[default]
    Own,
    /// Those that an own function makes.
    Library,
    /// All but those inside another of this role. Each is *busy* for as long as it lasts.
    Stream,
}

/// One thing that a replayer has seen.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sample<'a> {
    /// When.
    pub at: Position,
    /// In which thread.
    pub thread: u32,
    /// What.
    pub what: What,
    /// What was taken, for [`crate::take::Taken::next`].
    #[serde(with = "serde_bytes")]
    pub taken: &'a [u8],
}

/// What a [`Sample`] is of.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[expect(missing_docs, reason = "each variant's text covers its fields")]
pub enum What {
    /// The tap with this id.
    Tap(u32),
    /// The value, by this view, just after the instruction at `rip` or its event changed it.
    Value { view: u32, rip: u64, writer: Writer },
    /// A function is entered, with its return address at `rsp`. That leads to `caller`, and
    /// `is_direct` if an own function made the call.
    Enter { function: u32, rsp: u64, caller: u64, is_direct: bool },
    /// The latest call has come to its body, which is not at its entry.
    Body,
    /// The calls that [`survivors`] leaves out for `line` have ended. If a `ret` ends them, these
    /// are rax, rdx, xmm0 and xmm1.
    Leave { line: u64, results: Option<[u64; 4]> },
    /// So many calls were too small to be told of.
    Omitted(u64),
    /// A system call has returned.
    System { number: u64, args: [u64; 6], result: i64 },
}

/// What changed a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Writer {
    /// Nothing: this is what it was at first.
    None,
    /// The program.
    Instruction,
    /// This system call.
    System(u64),
    /// The delivery of a signal.
    Signal,
    /// Another process, in shared memory.
    Other,
}

impl<'a> Sample<'a> {
    /// Appends it to `batch`.
    #[inline]
    pub fn encode(&self, batch: &mut Vec<u8>) {
        *batch = postcard::to_extend(self, core::mem::take(batch)).expect("it is plain data");
    }

    /// Splits the first off `batch`, if that is well-formed.
    #[inline]
    pub fn decode(batch: &mut &'a [u8]) -> Option<Self> {
        let sample;
        (sample, *batch) = postcard::take_from_bytes(batch).ok()?;
        Some(sample)
    }
}

/// How many of a thread's calls, outermost first, go on once it has given up its stack below
/// `line`. `rsp` tells where a call's return address is. Calls on another stack go on if they are
/// outside one on this stack that does, or if none is on this one.
#[inline]
pub fn survivors<T>(calls: &[T], line: u64, rsp: impl Fn(&T) -> u64) -> usize {
    let mut count = calls.len();
    for (index, rsp) in calls.iter().map(rsp).enumerate().rev() {
        match (line == u64::MAX || rsp.abs_diff(line) < STACK, rsp < line) {
            (true, false) => return index + 1,
            (true, true) => count = index,
            (false, _) => {}
        }
    }
    count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_handler_on_another_stack_ends_no_call_and_a_jump_back_ends_its_own() {
        let (main, high) = (1 << 32, 1 << 40);
        let count = |calls: &[u64], line| survivors(calls, line, |&rsp| rsp);
        assert_eq!(count(&[main, main - 64, main - 128], main - 63), 1);
        assert_eq!(count(&[main, main - 64], high), 2);
        assert_eq!(count(&[main, main - 64, high, high - 64], high + 1), 2);
        assert_eq!(count(&[main, main - 64, high], main - 100), 2);
        assert_eq!(count(&[main, main - 64, high], main - 8), 1);
        assert_eq!(count(&[main, high], u64::MAX), 0);
    }
}
