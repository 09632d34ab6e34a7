//! Which of a performance's marks are worth a note.

use protocol::explore::{End, Mark, Marked, Outcome, Pause};

/// The most switches that get notes. Preemptions and the last ones are kept.
const MAX_NOTES: usize = 200;
/// How many of a livelock's last switches are.
const CIRCLING: usize = 6;

/// The marks that get notes, and how many don't.
pub fn select(performed: &Outcome) -> (Vec<Mark>, usize) {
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
    // A thread that times out early is marked where it began to wait, and a replay only goes
    // forwards.
    (0..marks.len())
        .skip(1)
        .for_each(|index| marks[index].event = marks[index].event.max(marks[index - 1].event));
    let left_out = all - marks.len();
    (marks, left_out)
}

pub fn is_key(mark: &Mark) -> bool {
    !matches!(mark.what, Marked::Switch(Pause::Waits(_) | Pause::Ended | Pause::Yielded, _))
}

fn freer(performed: &Outcome) -> Option<u32> {
    if let End::Misuse(_, misuse) = &performed.end { Some(misuse.freed.thread) } else { None }
}
