//! `replay` and `verify`.

use crate::args::{Format, Selection, Source};
use crate::error::{Error, Kind, Status};
use crate::launch::{cores, explain, launcher_for, owner};
use crate::sieve::{Allowed, Sieve};
use crate::streams::{self, Raw, Report};
use crate::{select, show};
use recording::event::Stream;
use recording::folder::{Fate, Process, Recording, State};
use recording::moment::Moment;
use rustix::termios::isatty;
use serde_json::json;
use std::io::{self, BufWriter, Write};
use std::os::fd::BorrowedFd;
use std::slice;
use timeline::{Options, Scope, Sink, Summary};

pub fn replay(source: &Source, selection: &Selection, mark: bool) -> Status {
    let recording = select::open(source)?;
    let processes = recording.processes();
    let only = match &selection.process {
        Some(name) => Some(select::process(&recording, &processes, name)?),
        None => None,
    };
    let process = only.map(|index| &processes[index]);
    let logs = process.map(|process| select::logs(&recording, process)).transpose()?;
    let summary = run(
        &recording,
        source,
        logs.as_deref().map_or(Scope::All, Scope::Process),
        Some(&mut Printer::new(mark, recording.is_received && !source.trust)),
    )?;

    // A process that ended was replayed whole, whatever became of the others.
    if process.is_none_or(|process| process.fate == Fate::Unknown) || !summary.unreached.is_empty()
    {
        require_finished(&recording)?;
    }
    require_whole(&recording, process.map_or(&processes[..], slice::from_ref), &summary)?;
    let exit = match process.filter(|_| only != Some(0)) {
        None => show::root_exit(&recording, &processes),
        Some(Process { fate: Fate::Ended(exit), .. }) => Some(*exit),
        Some(_) => None,
    };
    let last = process.or(processes.first());
    if let Some(process @ Process { fate: fate @ Fate::Unrecorded(_), .. }) = last {
        streams::say(&format!("{} was {}", show::process(process), show::fate(fate)));
    }
    // A window is whole without an end.
    let goes_on =
        last.is_some_and(|it| it.fate == Fate::Unknown) && recording.state == State::Finished;
    exit.map(|exit| exit.shell_status()).or(goes_on.then_some(0)).ok_or_else(|| {
        Error::new(Kind::Failed, "the recording doesn't say how the process ended")
            .hint("`backspin info` shows what is known")
    })
}

pub fn verify(source: &Source, format: Format) -> Status {
    let recording = select::open(source)?;
    let processes = recording.processes();
    let summary = run(&recording, source, Scope::Checkpoints, None)?;
    require_finished(&recording)?;
    require_whole(&recording, &processes, &summary)?;
    recording.attachments.iter().try_for_each(|it| recording.check_file(it.content))?;

    let recorded =
        processes.iter().filter(|it| it.logs.iter().any(|log| summary.logs.contains(log))).count()
            as u64;
    let checkpoints = recording.logs.values().map(|log| log.checkpoints.len() as u64).sum();
    let (path, files) = (recording.folder().to_string_lossy(), recording.files.len() as u64);
    let mut report = Report::new();
    if format.json {
        report.json(&json!({
            "recording": path,
            "ok": true,
            "processes": recorded,
            "logs": summary.logs.len(),
            "checkpoints": checkpoints,
            "compared": summary.compared,
            "events": summary.events,
            "files": files,
        }))?;
    } else {
        report.line(&format!(
            "{path} is whole and replays: {}, {}, {}, {}",
            show::count(recorded, "process", "processes"),
            show::count(summary.events, "event", "events"),
            show::count(checkpoints, "checkpoint", "checkpoints"),
            show::count(files, "stored file", "stored files"),
        ))?;
    }
    report.finish().map(|()| 0)
}

fn run(
    recording: &Recording,
    source: &Source,
    scope: Scope,
    sink: Option<&mut dyn Sink>,
) -> Result<Summary, Error> {
    let launcher = &launcher_for(recording, source)?;
    timeline::replay(recording, &Options { launcher, scope, slots: cores() }, sink)
        .map_err(|error| explain(recording, error))
}

pub fn require_finished(recording: &Recording) -> Result<(), Error> {
    let path = recording.folder().display();
    match recording.state {
        State::Finished => Ok(()),
        State::InProgress => Err(Error::new(
            Kind::Failed,
            format!("{path} is unfinished: it is still being recorded"),
        )
        .hint("`backspin info` shows which of its processes are still running")),
        State::Unfinished => {
            let reason = recording.stopped.as_deref();
            let reason = reason.unwrap_or("its supervisor was killed, or the disk was full");
            Err(Error::new(Kind::Failed, format!("{path} is unfinished: {reason}"))
                .hint("what it holds is exact as far as it goes; for the rest, record again"))
        }
    }
}

/// Fails if any of `processes` was replayed only in part.
fn require_whole(
    recording: &Recording,
    processes: &[Process],
    summary: &Summary,
) -> Result<(), Error> {
    let abandoned = processes.iter().find(|process| matches!(process.fate, Fate::Abandoned(_)));
    let cause = if let Some(process) = abandoned {
        let (path, fate) = (recording.folder().display(), show::fate(&process.fate));
        format!("{path} is unfinished: process {} was {fate}", process.pid)
    } else if let Some(&log) = summary.unreached.first() {
        format!("can't replay {}: its parent's log ends before the fork", owner(recording, log))
    } else {
        return Ok(());
    };
    Err(Error::new(Kind::Failed, cause).hint("`backspin info` shows what became of each process"))
}

/// Prints the program's output. One buffer serves both streams, which keeps their order.
struct Printer {
    out: BufWriter<Raw>,
    stream: Stream,
    /// With `--mark`, whether standard output and standard error are at the start of a line.
    at_line_start: Option<[bool; 2]>,
    /// For each of the two that is a terminal which the output must not drive.
    sieves: [Option<Sieve>; 2],
}

const STREAMS: [Stream; 2] = [Stream::Output, Stream::Error];

fn descriptor(stream: Stream) -> BorrowedFd<'static> {
    match stream {
        Stream::Output => rustix::stdio::stdout(),
        Stream::Error => rustix::stdio::stderr(),
    }
}

impl Printer {
    fn new(mark: bool, is_distrusted: bool) -> Self {
        let out = BufWriter::with_capacity(32 << 10, Raw(rustix::stdio::stdout()));
        let sieves = STREAMS.map(|it| {
            (is_distrusted && isatty(descriptor(it))).then(|| Sieve::new(Allowed::Nothing))
        });
        Self { out, stream: Stream::Output, at_line_start: mark.then_some([true; 2]), sieves }
    }

    fn select(&mut self, stream: Stream) -> io::Result<()> {
        if stream != self.stream {
            self.out.flush()?;
            (self.stream, self.out.get_mut().0) = (stream, descriptor(stream));
        }
        Ok(())
    }
}

impl Drop for Printer {
    /// The output may end inside a character.
    fn drop(&mut self) {
        for (stream, sieve) in STREAMS.into_iter().zip(std::mem::take(&mut self.sieves)) {
            if let Some(mut sieve) = sieve {
                let _ = self.select(stream).and_then(|()| self.out.write_all(&sieve.finish()));
            }
        }
    }
}

impl Sink for Printer {
    fn write(&mut self, moment: Moment, stream: Stream, bytes: &[u8]) -> io::Result<()> {
        self.select(stream)?;
        let index = usize::from(stream == Stream::Error);
        let sifted = self.sieves[index].as_mut().map(|sieve| sieve.pass(bytes));
        let bytes = sifted.as_deref().unwrap_or(bytes);
        let Some(starts) = &mut self.at_line_start else { return self.out.write_all(bytes) };
        let at_start = &mut starts[index];
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            if *at_start {
                write!(self.out, "{moment} ")?;
            }
            self.out.write_all(line)?;
            *at_start = line.ends_with(b"\n");
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
