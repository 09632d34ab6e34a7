//! The search against brute force, on programs that are only lists of steps.

use super::*;
use schedule::{Action, Candidate, Chooser, Plan, Rng};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, PartialEq, Debug)]
enum Do {
    Read(u64),
    Write(u64),
    Lock(u64),
    Unlock(u64),
}

type Program = Vec<Vec<Do>>;
/// The threads that took the steps.
type Schedule = Vec<u32>;
const WHOLE: (u64, NonZero<u64>) = (0, NonZero::<u64>::MIN);

fn random_program(random: &mut Rng) -> Program {
    let threads = random.usize(2..=3);
    let mut thread = |_| {
        let mut steps: Vec<_> =
            (0..random.usize(1..=5 - threads))
                .map(|_| {
                    if random.bool() {
                        Do::Read(random.u64(..2))
                    } else {
                        Do::Write(random.u64(..2))
                    }
                })
                .collect();
        if random.u8(..3) == 0 {
            steps.insert(random.usize(..steps.len()), Do::Lock(9));
            steps.push(Do::Unlock(9));
        }
        steps
    };
    (0..threads).map(&mut thread).collect()
}

/// Each step of `schedule`, with its place in its thread.
fn taken(program: &Program, schedule: &[u32]) -> Vec<(u32, usize, Do)> {
    let step = |(index, &thread): (usize, &u32)| {
        let place = schedule[..index].iter().filter(|&&it| it == thread).count();
        (thread, place, program[thread as usize][place])
    };
    schedule.iter().enumerate().map(step).collect()
}

fn candidates(program: &Program, schedule: &[u32]) -> Vec<Candidate> {
    let count = |wanted| taken(program, schedule).iter().filter(|it| it.2 == wanted).count();
    let candidate = |(thread, steps): (u32, &Vec<Do>)| {
        let place = schedule.iter().filter(|&&it| it == thread).count();
        let (action, object) = match *steps.get(place)? {
            Do::Lock(lock) if count(Do::Lock(lock)) > count(Do::Unlock(lock)) => return None,
            Do::Read(object) => (Action::Read, object),
            Do::Write(object) | Do::Lock(object) | Do::Unlock(object) => (Action::Write, object),
        };
        Some(Candidate { thread, op: Op::on(action, place as u64, object), ..Candidate::default() })
    };
    let mut all: Vec<_> = (0..).zip(program).filter_map(candidate).collect();
    if let Some(running) = all.iter().position(|it| Some(&it.thread) == schedule.last()) {
        all.rotate_left(running);
        all[1..].iter_mut().for_each(|it| it.preempts = true);
    }
    all
}

fn brute_force(program: &Program, schedule: &mut Schedule, bound: u32, found: &mut Vec<Schedule>) {
    let all = candidates(program, schedule);
    found.extend(all.is_empty().then(|| schedule.clone()));
    for candidate in all.into_iter().filter(|it| bound > 0 || !it.preempts) {
        schedule.push(candidate.thread);
        brute_force(program, schedule, bound - u32::from(candidate.preempts), found);
        schedule.pop();
    }
}

fn all_schedules(program: &Program, bound: u32) -> Vec<Schedule> {
    let mut found = Vec::new();
    brute_force(program, &mut Vec::new(), bound, &mut found);
    found.sort();
    found
}

/// The schedules that `chess` runs, with up to `width` under way at once.
fn search(program: &Program, mut chess: Chess, width: usize) -> Vec<Schedule> {
    let (mut found, mut running) = (Vec::new(), VecDeque::new());
    loop {
        running.extend(std::iter::from_fn(|| chess.next()).take(width - running.len()));
        let Some(branch) = running.pop_front() else { break };
        let mut chooser = Chooser::new(Plan { script: branch.script(), ..Plan::default() });
        let (mut schedule, mut outcome) = (Vec::new(), Outcome::default());
        while let all @ [_, ..] = &candidates(program, &schedule)[..] {
            let chosen = chooser.choose(all, false);
            outcome.steps.push(Step::new(&chosen, all));
            outcome.script.push(chosen.thread, chosen.preempts);
            schedule.push(chosen.thread);
        }
        assert_eq!(outcome.script.preemptions(), branch.preemptions);
        chess.absorb(&branch, &outcome, |_| false);
        found.push(schedule);
    }
    assert_eq!(chess.frontier(), None);
    found.sort();
    found
}

/// For each step, how many writes of its object came before it, which settles all that it can see.
fn behaviours(
    program: &Program,
    schedules: &[Schedule],
) -> BTreeSet<BTreeMap<(u32, usize), usize>> {
    let behaviour = |schedule: &Schedule| {
        let mut writes = BTreeMap::<u64, usize>::new();
        let seen = |(thread, place, step)| {
            let (Do::Read(object) | Do::Write(object) | Do::Lock(object) | Do::Unlock(object)) =
                step;
            let count = writes.entry(object).or_default();
            *count += usize::from(!matches!(step, Do::Read(_)));
            ((thread, place), *count)
        };
        taken(program, schedule).into_iter().map(seen).collect()
    };
    schedules.iter().map(behaviour).collect()
}

fn programs() -> impl Iterator<Item = (Program, u32)> {
    (0..150).flat_map(|seed| {
        [0, 1, 2, 99].map(|bound| (random_program(&mut Rng::with_seed(seed)), bound))
    })
}

#[test]
fn two_threads_of_three_steps_have_the_schedules_that_can_be_counted_by_hand() {
    let program = vec![vec![Do::Write(0); 3]; 2];
    let count = |bound| search(&program, Chess::new(Some(bound), WHOLE), 1).len();
    assert_eq!([0, 1, 2, 3, 4].map(count), [2, 6, 14, 18, 20]);
}

#[test]
fn without_pruning_it_runs_each_schedule_within_the_bound_once() {
    for (program, bound) in programs() {
        let chess = Chess { prunes: false, ..Chess::new(Some(bound), WHOLE) };
        assert_eq!(
            search(&program, chess, 3),
            all_schedules(&program, bound),
            "{program:?}, {bound}"
        );
    }
}

#[test]
fn pruning_loses_no_behaviour_and_saves_most_schedules() {
    let (mut all, mut run) = (0, 0);
    for (program, bound) in programs() {
        let expected = all_schedules(&program, bound);
        for width in [1, 7] {
            let found = search(&program, Chess::new(Some(bound), WHOLE), width);
            assert_eq!(
                behaviours(&program, &found),
                behaviours(&program, &expected),
                "{program:?}, {bound}"
            );
            (all, run) = (all + expected.len(), run + found.len());
        }
    }
    assert!(run * 2 < all, "it ran {run} of {all}");
}

#[test]
fn shards_have_only_the_first_schedule_in_common_and_together_have_all() {
    let count = NonZero::new(3).unwrap();
    for (program, bound) in programs() {
        let shard = |prunes, part| {
            search(&program, Chess { prunes, ..Chess::new(Some(bound), (part, count)) }, 2)
        };
        let mut together: Vec<_> = (0..3).flat_map(|part| shard(false, part)).collect();
        let expected = all_schedules(&program, bound);
        assert_eq!(together.len(), expected.len() + 2);
        together.sort();
        together.dedup();
        assert_eq!(together, expected);
        let pruned: Vec<_> = (0..3).flat_map(|part| shard(true, part)).collect();
        assert_eq!(
            behaviours(&program, &pruned),
            behaviours(&program, &expected),
            "{program:?}, {bound}"
        );
    }
}
