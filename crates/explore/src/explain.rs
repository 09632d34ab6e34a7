//! Turns the marks of a performance into notes in its recording, and into a table.

use crate::repeat::call_name;
use crate::{Error, Failure, Find};
use inspect::{Library, Stacks};
use protocol::explore::{Awaited, End, Mark, Marked, Mishap, Outcome, Pause};
use protocol::steer::Position;
use recording::folder::{
    Annotation, Cause, Frame, Incident, Reason, Record, Recording, Stack, Writer,
};
use recording::moment::Moment;
use recording::process::Exit;
use std::num::NonZero;
use std::path::Path;
use std::rc::Rc;
use timeline::{History, Launcher, Means};

/// The most switches that get notes. Preemptions and the last ones are kept.
const MAX_NOTES: usize = 200;
/// How many of a livelock's last switches are.
const CIRCLING: usize = 6;
const MAX_STACKS: usize = 32;

/// One thing that happened, and where.
pub struct Row {
    /// The number of its note in the recording, from 1.
    pub note: usize,
    /// When.
    pub moment: Moment,
    /// To which thread, as gdb numbers them.
    pub thread: u32,
    /// Where that was in the user's code.
    pub place: Option<Frame>,
    /// What happened, in words.
    pub what: String,
    /// Whether it is more than a thread's waiting or ending.
    pub is_key: bool,
}

/// What happens in a find.
pub struct Explanation {
    /// In order, the failure last.
    pub rows: Vec<Row>,
    /// How many switches have no row.
    pub left_out: usize,
    /// For a hang, what each thread is doing at the end, and where.
    pub threads: Vec<(u32, String, Option<Frame>)>,
}

/// Replays the performance, and writes what it finds into the recording in `folder`.
pub fn annotate(
    folder: &Path,
    find: &Find,
    performed: Option<Outcome>,
    launcher: Option<&Launcher>,
) -> Result<Explanation, Error> {
    let mut writer = Writer::reopen(folder)?;
    let recording = writer.recording().clone();
    let processes = recording.processes();
    let process = processes.iter().position(|it| it.logs.contains(&find.log)).ok_or(Error::Lost)?;
    let mut performed = performed.unwrap_or_default();
    if let (End::Exec, recording::folder::Fate::Ended(exit)) =
        (&performed.end, &processes[process].fate)
    {
        performed.end = End::Ended(*exit);
    }
    if Failure::of(&performed.end) != Some(find.failure) {
        return Err(Error::Unrepeated(find.program.clone(), find.failure));
    }
    let (mut marks, left_out) = select(&performed);
    let mut moment = marks.last().map(|mark| Moment::at_event(find.log, mark.event));
    let mut fault = None;
    if let (End::Ended(exit), Some(&log)) = (&performed.end, processes[process].logs.last()) {
        let (_, failure) = recording.examine(process, log, *exit)?;
        fault = matches!(failure.cause, Cause::Fault(_))
            .then_some(failure.moment.event)
            .filter(|_| log == find.log);
        moment = Some(failure.moment);
        marks.retain(|mark| {
            fault.is_none_or(|fault| mark.event < fault || mark.what == Marked::End)
        });
    }
    let means = Means { memory: 0, slots: NonZero::<usize>::MIN };
    let start = recording.stretch_with(find.log, 0).map(|stretch| (stretch, 0));
    let history = start.zip(launcher).and_then(|(start, launcher)| {
        History::open(recording.clone(), start, None, launcher, means).ok()
    });
    let mut reader =
        Reader { recording: &recording, performed: &performed, history, library: Rc::default() };
    let (mut rows, last) = (Vec::new(), marks.last().map(|mark| mark.thread));
    for mark in marks {
        let fault = fault.filter(|_| mark.what == Marked::End);
        let has_ended = matches!(mark.what, Marked::Switch(Pause::Ended, _));
        reader.go(fault.map_or(Position::after(mark.event), Position::before));
        let place = reader.stack(mark.thread).filter(|_| !has_ended).and_then(users_frame);
        let is_key = is_key(&mark);
        let moment = Moment::at_event(find.log, fault.unwrap_or(mark.event));
        rows.push(Row {
            note: rows.len() + 1,
            moment,
            thread: reader.number(mark.thread),
            place,
            what: reader.words(&mark),
            is_key,
        });
    }
    let (threads, stacks) = reader.last_threads(last);
    for Row { moment, thread, place, what, .. } in &rows {
        let place = place.as_ref().map(|place| format!(", in {place}")).unwrap_or_default();
        writer.record(&Record::Annotation(Annotation {
            moment: *moment,
            text: format!("thread {thread} {what}{place}"),
        }))?;
    }
    let reason = match find.failure {
        Failure::Crash(_) | Failure::Exit(_) => Reason::Crash,
        Failure::Deadlock => Reason::Deadlock,
        Failure::Livelock => Reason::Livelock,
        Failure::UseAfterFree | Failure::DoubleFree => Reason::Heap,
    };
    let (why, time) =
        (format!("exploring found {}", find.failure), recording.finished.unwrap_or(0));
    writer.record(&Record::Incident(
        Incident { reason, why, time, moment, stacks, input: None }.into(),
    ))?;
    writer.conclude(time)?;
    Ok(Explanation { rows, left_out, threads })
}

/// The marks that get notes, and how many don't.
fn select(performed: &Outcome) -> (Vec<Mark>, usize) {
    let mut marks = performed.marks.clone();
    let freed = marks.iter().rposition(|mark| {
        mark.what == Marked::Freed && mark.thread == freer(performed).unwrap_or(mark.thread)
    });
    let mut index = 0..;
    marks.retain(|mark| index.next() == freed || mark.what != Marked::Freed);
    let all = marks.len();
    // Of yield after yield, the first and the last say it all.
    let is_yield = |mark: &Mark| matches!(mark.what, Marked::Switch(Pause::Yielded, _));
    let rounds = marks.chunk_by(|first, second| is_yield(first) && is_yield(second));
    let ends = rounds.flat_map(|round| round.iter().take(2).chain(round.iter().skip(2).last()));
    let mut marks: Vec<_> = ends.copied().collect();
    let count = marks.len();
    let (first, last) = if matches!(performed.end, End::Livelock(..)) {
        (2 * CIRCLING, CIRCLING)
    } else {
        (0, MAX_NOTES)
    };
    let (mut index, mut keys) = (0..count, 0);
    marks.retain(|mark| {
        keys += usize::from(is_key(mark));
        index.next().is_some_and(|index| index < first || index + last >= count)
            || is_key(mark) && keys <= MAX_NOTES
    });
    // A thread that times out early is marked where it began to wait, and a replay only goes forwards.
    (0..marks.len())
        .skip(1)
        .for_each(|index| marks[index].event = marks[index].event.max(marks[index - 1].event));
    let left_out = all - marks.len();
    (marks, left_out)
}

fn is_key(mark: &Mark) -> bool {
    !matches!(mark.what, Marked::Switch(Pause::Waits(_) | Pause::Ended | Pause::Yielded, _))
}

fn freer(performed: &Outcome) -> Option<u32> {
    if let End::Misuse(_, misuse) = &performed.end { Some(misuse.freed.thread) } else { None }
}

fn users_frame(stack: Stack) -> Option<Frame> {
    inspect::own_frame(&stack.frames).cloned()
}

/// Goes through the recording. Where that fails, the notes just lack their places.
struct Reader<'a> {
    recording: &'a Recording,
    performed: &'a Outcome,
    history: Option<History<'a>>,
    library: Rc<Library>,
}

impl Reader<'_> {
    fn go(&mut self, goal: Position) {
        self.history.take_if(|history| {
            history.here().at().position < goal && history.pass_to(goal, &mut ()).is_err()
        });
    }

    /// gdb numbers threads as they first run, which is not always as they were made.
    fn number(&self, thread: u32) -> u32 {
        let mut seen = vec![0];
        for other in self.performed.script.0.iter().map(|run| run.thread).chain(0..=thread) {
            if seen.last() != Some(&thread) && !seen.contains(&other) {
                seen.push(other);
            }
        }
        seen.len().try_into().unwrap_or(u32::MAX)
    }

    fn stacks(&self) -> Option<Stacks<'_>> {
        Stacks::with_library(
            self.recording,
            self.history.as_ref()?.here(),
            Rc::clone(&self.library),
        )
        .ok()
    }

    fn stack(&self, thread: u32) -> Option<Stack> {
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

    fn words(&self, mark: &Mark) -> String {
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

    /// What the threads of a hang are doing at its end, and the stacks that matter, that of `last` first.
    fn last_threads(&self, last: Option<u32>) -> (Vec<(u32, String, Option<Frame>)>, Vec<Stack>) {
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
            (
                self.number(thread),
                doing,
                (index < MAX_STACKS).then(|| self.stack(thread)).flatten().and_then(users_frame),
            )
        };
        (doings.into_iter().enumerate().map(place).collect(), stacks)
    }
}
