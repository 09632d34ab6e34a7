//! The driver, on made-up recordings of shapes that real programs give only by chance.
//!
//! This executable is its own engine: one that runs nothing, and reports what its log spells out.

use backspin_timeline::{Error, Launcher, Options, Scope, Sink, Summary, replay};
use libtest_mimic::{Arguments, Trial};
use protocol::channel;
use protocol::replay::{ARGUMENT, Piece, Reply, Report};
use recording::codec::{Decoder, Encoder};
use recording::event::{Effect, Entry, Event, Kind, MAX_PAYLOAD, Stream};
use recording::folder::{Begun, Header, Outcome, Recording, Text, Writer};
use recording::moment::Moment;
use recording::process::{LogId, Origin};
use std::fs::File;
use std::io::{self, Read};
use std::num::NonZero;
use std::os::fd::AsFd;
use std::process::Command;
use std::{env, thread};

/// One event of a made-up log.
#[derive(Clone, Copy)]
enum Step {
    /// Writes this many bytes, as the write with this number.
    Print(u64, usize),
    Fork(u32),
    Diverge,
    Die,
    Hang,
}

fn engine() {
    let stdout = io::stdout();
    let send = |report: Report| channel::send(stdout.as_fd(), &report, &[]).unwrap();
    let mut log = Vec::new();
    io::stdin().read_to_end(&mut log).unwrap();
    let (mut decoder, mut rest, mut events, mut order) = (Decoder::default(), &log[..], 0, 0);
    while let Some((entry, length)) = decoder.next(rest).unwrap() {
        rest = &rest[length..];
        let Entry::Effect(effect) = entry else {
            events += 1;
            continue;
        };
        let event = events - 1;
        match effect {
            Effect::Output { order: number, .. } => order = number,
            Effect::Relayed(bytes) => {
                let (stream, bytes) = (Stream::Output, bytes.to_vec());
                send(Report::Output(vec![Piece { event, order, stream, last: true, bytes }]));
            }
            Effect::Fork(log) => {
                send(Report::Fork(log));
                if let Some((Reply::Fork, ends)) = channel::receive(stdout.as_fd()).unwrap() {
                    let [input, channel] = ends.try_into().unwrap();
                    let mut child = Command::new("/proc/self/exe");
                    drop(child.arg(ARGUMENT).stdin(input).stdout(channel).spawn());
                }
            }
            Effect::Text { bytes: b"diverge", .. } => {
                return send(Report::Diverged { event, difference: "as told".into() });
            }
            Effect::Text { bytes: b"die", .. } => std::process::exit(7),
            _ => loop {
                thread::park();
            },
        }
    }
    send(Report::Finished { events });
}

/// The numbers of the writes, as they came out.
#[derive(Default)]
struct Printed(Vec<u64>);

impl Sink for Printed {
    fn write(&mut self, _: Moment, _: Stream, bytes: &[u8]) -> io::Result<()> {
        self.0.push(u64::from_le_bytes(*bytes.first_chunk().unwrap()));
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn encode(steps: &[Step]) -> Vec<u8> {
    let (mut encoder, mut out) = (Encoder::default(), Vec::new());
    for &step in steps {
        let event =
            Event { thread: 1, ticks: 0, sequence: 0, time: 0, check: 0, kind: Kind::Start };
        encoder.event(&event, &mut out);
        let mut effect = |effect: Effect| encoder.effect(&effect, &mut out);
        match step {
            Step::Print(order, length) => {
                effect(Effect::Output { stream: Stream::Output, order, length: length as u64 });
                effect(Effect::Relayed(&order.to_le_bytes().repeat(length / 8)));
            }
            Step::Fork(log) => effect(Effect::Fork(LogId(log))),
            Step::Diverge => effect(Effect::Text { argument: 0, bytes: b"diverge" }),
            Step::Die => effect(Effect::Text { argument: 0, bytes: b"die" }),
            Step::Hang => effect(Effect::Text { argument: 0, bytes: b"hang" }),
        }
    }
    out
}

/// Replays `logs`, which are numbered from 1, on two slots.
fn play(
    logs: &[(Origin, Vec<Step>)],
    only: Option<&[LogId]>,
) -> (Result<Summary, Error>, Vec<u64>) {
    let scratch = tempfile::tempdir().unwrap();
    let mut writer = Writer::create(&scratch.path().join("rec"), &Header::default(), None).unwrap();
    for (pid, &(origin, ref steps)) in (1..).zip(logs) {
        let (program, args) = (Text::default(), Vec::new());
        let begun = Begun {
            log: LogId(pid),
            origin,
            pid,
            parent_pid: 0,
            program,
            args,
            time: 0,
            parent_segment: None,
        };
        let mut log = writer.begin_log(begun).unwrap();
        writer.append(&mut log, &encode(steps)).unwrap();
        writer.end_log(log, Outcome::Killed, 0).unwrap();
    }
    writer.finish(0).unwrap();
    let recording = Recording::open(writer.folder()).unwrap();
    let launcher =
        Launcher::new(File::open("/proc/self/exe").unwrap().into(), "".as_ref()).unwrap();
    let options = Options {
        launcher: &launcher,
        scope: only.map_or(Scope::All, Scope::Process),
        slots: NonZero::new(2).unwrap(),
    };
    let mut printed = Printed::default();
    (replay(&recording, &options, Some(&mut printed)), printed.0)
}

fn fork(parent: u32, event: u64) -> Origin {
    Origin::Fork { parent: LogId(parent), event }
}

const EXEC: Origin = Origin::Exec { parent: LogId(1), event: 0 };

fn more_output_than_is_held_comes_in_order_across_gaps() {
    // Five processes take turns, more than there are slots, and every seventh write is lost.
    let orders = || (0..1500).filter(|order| order % 7 != 0);
    let turns =
        |turn| orders().filter(move |it| it % 5 == turn).map(|it| Step::Print(it, MAX_PAYLOAD));
    let root = [Step::Fork(2), Step::Fork(3)].into_iter().chain(turns(4));
    let mut logs = vec![(Origin::Command, root.collect())];
    let origins = [fork(1, 0), fork(1, 1), EXEC, EXEC];
    logs.extend(origins.into_iter().zip((0..4).rev().map(|turn| turns(turn).collect())));
    let (summary, printed) = play(&logs, None);
    assert_eq!(summary.unwrap().logs.len(), 5);
    assert!(printed.into_iter().eq(orders()));
}

fn a_parent_of_many_children_replays_them_all() {
    let mut logs = vec![(Origin::Command, (2..302).map(Step::Fork).collect())];
    logs.extend((0..300).map(|child| (fork(1, child), vec![Step::Print(299 - child, 8)])));
    let (summary, printed) = play(&logs, None);
    assert_eq!(summary.unwrap().events, 600);
    assert!(printed.into_iter().eq(0..300));
}

fn one_process_needs_its_ancestors_only_up_to_its_fork() {
    let logs = [
        (Origin::Command, vec![Step::Print(0, 8), Step::Fork(2), Step::Fork(3), Step::Diverge]),
        (fork(1, 1), vec![Step::Diverge]),
        (fork(1, 2), vec![Step::Fork(4), Step::Diverge]),
        (fork(3, 0), vec![Step::Print(3, 8)]),
        (Origin::Exec { parent: LogId(4), event: 0 }, vec![Step::Print(9, 8)]),
    ];
    let (summary, printed) = play(&logs, Some(&[LogId(4), LogId(5)]));
    assert_eq!((summary.unwrap().logs.len(), printed), (2, vec![3, 9]));
}

fn a_fork_that_its_parent_never_logged_is_reported() {
    let logs = [(Origin::Command, vec![Step::Print(1, 8)]), (fork(1, 5), vec![Step::Print(0, 8)])];
    let (summary, printed) = play(&logs, None);
    assert_eq!((summary.unwrap().unreached, printed), (vec![LogId(2)], vec![1]));
}

fn a_divergence_stops_the_other_engines() {
    let logs =
        [(Origin::Command, vec![Step::Hang]), (EXEC, vec![Step::Print(0, 8), Step::Diverge])];
    let (summary, printed) = play(&logs, None);
    assert_eq!(summary.unwrap_err().to_string(), "replay diverged at 2:1: as told");
    assert_eq!(printed, [0]);
}

fn an_engine_that_dies_is_an_error() {
    let (summary, _) = play(&[(Origin::Command, vec![Step::Die])], None);
    assert_eq!(
        summary.unwrap_err().to_string(),
        "can't replay log 1: its engine died (exit status: 7)"
    );
}

fn main() {
    if env::args().any(|arg| arg == ARGUMENT) {
        return engine();
    }
    macro_rules! trials {
        ($($test:ident,)*) => {
            vec![$(Trial::test(stringify!($test), || {
                $test();
                Ok(())
            })),*]
        };
    }
    let trials = trials![
        more_output_than_is_held_comes_in_order_across_gaps,
        a_parent_of_many_children_replays_them_all,
        one_process_needs_its_ancestors_only_up_to_its_fork,
        a_fork_that_its_parent_never_logged_is_reported,
        a_divergence_stops_the_other_engines,
        an_engine_that_dies_is_an_error,
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
