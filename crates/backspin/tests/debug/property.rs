//! Random moves in both directions, each of which must end where a plain run says, with its
//! registers and memory. The plain run goes one instruction at a time, with no hook, and the moves
//! restore checkpoints too.

use std::ffi::OsStr;
use std::fs::File;
use std::num::NonZero;
use std::ops::Range;
use std::rc::Rc;

use protocol::program::{Binary, Operation, Program};
use protocol::steer::{Access, Breakpoint, Hooks, Position, Seen, State, Watch};
use recording::folder::Recording;
use recording::process::LogId;
use timeline::{History, Launcher, Means, Outcome, Replayer};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::session::compile;
use crate::support::sandbox::Sandbox;

/// The page that `mixed.c` writes to, and the parts of it that are busy: data, and a stack.
const PAGE: u64 = 0x1000_0000;
const BUSY: [Range<u64>; 2] = [0..520, 3800..4096];
const MOVES: usize = 400;

/// What a replayer shows.
#[derive(Clone, Debug, PartialEq)]
struct Sight {
    position: Position,
    thread: u32,
    values: [u64; 20],
    /// Of the vector registers and the page.
    hash: u64,
}

/// What happens between one sight and the next.
struct Transition {
    /// Whether the thread made a step, and whether that was a plain instruction.
    is_step: bool,
    is_instruction: bool,
    changed: Vec<u16>,
}

fn look(replayer: &Replayer) -> (Sight, Vec<u8>) {
    let (position, thread) = (replayer.at().position, replayer.thread());
    let (values, vectors) = replayer
        .registers(thread)
        .unwrap()
        .map_or_else(Default::default, |it| (it.values, it.vectors));
    let mut page = replayer.read(PAGE, 4096).unwrap();
    page.resize(4096, 0);
    (Sight { position, thread, values, hash: xxh3_64_with_seed(&page, xxh3_64(&vectors)) }, page)
}

fn run_plainly(history: &mut History) -> (Vec<Sight>, Vec<Transition>) {
    let (mut sight, mut page) = look(history.here());
    let (mut sights, mut transitions) = (Vec::new(), Vec::new());
    loop {
        let from = sight.position;
        history
            .seek(Position { rip: sight.values[State::RIP] + 1, repeats: None, ..from }, &mut ())
            .unwrap();
        let is_instruction = history.here().at().position != from;
        if !is_instruction
            && history.seek(Position::after(from.event + 1), &mut ()).unwrap() == Outcome::End
        {
            sights.push(sight);
            return (sights, transitions);
        }
        let has_moved = || {
            let now = history.here().registers(sight.thread).unwrap();
            now.is_some_and(|now| now.values[State::RIP] != sight.values[State::RIP])
        };
        let is_step = is_instruction || has_moved();
        let (next, next_page) = look(history.here());
        let differs = |&at: &u16| page[usize::from(at)] != next_page[usize::from(at)];
        let changed =
            if page == next_page { Vec::new() } else { (0..4096).filter(differs).collect() };
        transitions.push(Transition { is_step, is_instruction, changed });
        sights.push(std::mem::replace(&mut sight, next));
        page = next_page;
    }
}

struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = xxh3_64(&self.0.to_le_bytes());
        usize::try_from(self.0).unwrap() % limit
    }
}

fn random_hooks(
    random: &mut Random,
    sights: &[Sight],
    transitions: &[Transition],
    thread: u32,
) -> Hooks {
    let mut hooks = Hooks { steps: (random.below(3) == 0).then_some(thread), ..Hooks::default() };
    for _ in 0..random.below(3) {
        let index = random.below(transitions.len());
        // It holds for one value of rax in four.
        let low_bits =
            [Operation::Register(0), Operation::Constant(3), Operation::Binary(Binary::And)];
        let condition =
            (random.below(2) == 0).then(|| Program([&low_bits[..], &[Operation::IsZero]].concat()));
        let address = sights[index].values[State::RIP];
        hooks.breakpoints.extend(transitions[index].is_instruction.then_some(Breakpoint {
            address,
            thread: None,
            condition,
        }));
    }
    hooks.breakpoints.sort_by_key(|breakpoint| breakpoint.address);
    for _ in 0..random.below(3) {
        let part = &BUSY[random.below(2)];
        let start = PAGE + part.start + random.below(part.clone().count()) as u64;
        let length = [1, 2, 8, 40][random.below(4)];
        hooks.watches.push(Watch {
            range: start..(start + length).min(PAGE + 4096),
            access: Access::Change,
        });
    }
    hooks
}

fn wander(
    history: &mut History,
    sights: &[Sight],
    transitions: &[Transition],
    seed: u64,
    budget: u64,
) {
    let (mut random, mut here, last) = (Random(seed), transitions.len(), transitions.len());
    for number in 0..MOVES {
        let hooks = Rc::new(random_hooks(&mut random, sights, transitions, sights[here].thread));
        let breaks = |at: usize| {
            let values = &sights[at].values;
            let holds = |it: &Breakpoint| {
                it.address == values[State::RIP] && (it.condition.is_none() || values[0] & 3 == 0)
            };
            transitions[at].is_instruction && hooks.breakpoints.iter().any(holds)
        };
        let acts = |at: usize| {
            let is_watched = |&offset: &u16| {
                hooks.watches.iter().any(|it| it.range.contains(&(PAGE + u64::from(offset))))
            };
            transitions[at].changed.iter().any(is_watched)
                || transitions[at].is_step && hooks.steps == Some(sights[at].thread)
        };
        let (from, kind) = (here, random.below(5));
        let outcome = match kind {
            0 => {
                here = random.below(last + 1);
                history.seek(sights[here].position, &mut ())
            }
            1 | 2 => {
                let stop = |at| {
                    if at > from && breaks(at) { Some(at) } else { acts(at).then_some(at + 1) }
                };
                here = (from..last).find_map(stop).unwrap_or(last);
                history.forward(&hooks, Seen::Breakpoint, Position::END, &mut ())
            }
            _ => {
                here = (0..from).rfind(|&at| breaks(at) || acts(at)).unwrap_or(0);
                history.backward(&hooks, Position::after(0), &mut ())
            }
        };
        let story =
            format!("seed {seed}, move {number} of kind {kind} from {:x?}", sights[from].position);
        assert_eq!(
            look(history.here()).0,
            sights[here],
            "{story} gave {outcome:x?} with {hooks:x?}"
        );
        let (count, bytes) = history.snapshots();
        assert!(count == 1 || bytes <= budget, "{story}: {count} snapshots take {bytes} bytes");
    }
}

#[test]
fn random_moves_find_what_a_plain_run_has_there() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "mixed.c", "mixed", &["-O1", "-static"]);
    sandbox.record_with_checkpoints("1ms", &["./mixed"]).expect_status(0);
    let launcher =
        Launcher::new(File::open(env!("BACKSPIN_ENGINE")).unwrap().into(), OsStr::new("")).unwrap();
    let open = |memory, event| {
        let recording = Recording::open(&sandbox.work().join("run")).unwrap();
        let (place, slots) =
            ((recording.stretches(LogId(1)).remove(0), event), NonZero::new(2).unwrap());
        History::open(recording, place, None, &launcher, Means { memory, slots }).unwrap()
    };
    let (sights, transitions) = run_plainly(&mut open(0, 0));
    let threads: std::collections::BTreeSet<_> = sights.iter().map(|sight| sight.thread).collect();
    assert!(sights.len() > 100_000 && threads.len() == 3, "{} steps of {threads:?}", sights.len());

    let first = std::env::var("BACKSPIN_TEST_SEED").map_or(0, |seed| seed.parse().unwrap());
    for (seed, budget) in (first..).zip([1 << 30, 1 << 30, 6 << 20]) {
        // It has the start only once it goes there.
        let mut history = open(budget, u64::MAX);
        history.seek(Position::END, &mut ()).unwrap();
        wander(&mut history, &sights, &transitions, seed, budget);
    }
}
