//! Shows a recording in a browser: a server on loopback, and the page in `page/` that it carries.
//!
//! | Module | Holds | On a thread that |
//! |---|---|---|
//! | `http`, `gate`, `routes` | Who may ask what, and how | Serves one connection |
//! | `chart` | The lanes, and the time of each moment | Reads the logs, with no replay |
//! | `transcript` | The program's output | Replays every process once |
//! | `cursor` | The moment that is looked at | Steers a replayer |
//! | `changes` | The history of one value | Steers another |
//! | `messages` | Who sent what was read before a moment | Serves the connection that asks |
//!
//! No request waits for a thread but the cursor's: it is told what there is so far, and asks again.
//! Nothing is tidied up at the end, since engines die with their owner.

mod changes;
mod chart;
mod cursor;
mod gate;
mod http;
mod messages;
mod routes;
mod sources;
mod summary;
mod transcript;
mod turns;

pub use messages::{End, Exchange, Message, Party};

use gate::Gate;
use inspect::Library;
use recording::folder::{Failure, Process, Recording};
use recording::moment::Moment;
use recording::process::LogId;
use routes::Routes;
use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use timeline::{Launcher, Means};

type Tracer = dyn Fn(&Recording, Moment) -> Result<Exchange, String> + Send + Sync;

/// What is shown.
pub struct Subject {
    /// The recording.
    pub recording: Recording,
    /// Its processes.
    pub processes: Vec<Process>,
    /// The index of the one to begin with.
    pub process: usize,
    /// The failure, which may be another process's.
    pub failure: Option<Failure>,
    /// Folders that have the symbols of stripped files.
    pub symbols: Vec<PathBuf>,
    /// Where sources were, and where they are now.
    pub source_map: Vec<(PathBuf, PathBuf)>,
    /// Whether other servers' recordings are at hand.
    pub has_fleet: bool,
    /// Finds the messages that led to a moment, or says why it can't.
    pub exchange: Box<Tracer>,
    /// What each of two histories may use.
    pub means: Means,
    /// Makes a launcher, or says why it can't. Threads can't share one.
    pub launcher: Box<dyn Fn() -> Result<Launcher, String> + Send + Sync>,
    /// How things are put.
    pub words: Words,
}

/// The command line's words, so that the page has the same.
pub struct Words {
    /// The recorded command.
    pub command: String,
    /// For each process.
    pub processes: Vec<Caption>,
    /// What went wrong, if anything did.
    pub failure: String,
    /// The command that debugs the recording, to which `--at` can be added.
    pub debug: String,
    /// What happened at an event.
    pub event: fn(&Recording, Moment) -> Option<String>,
    /// Why a replay failed.
    pub error: fn(&Recording, timeline::Error) -> String,
}

/// A process, in words.
pub struct Caption {
    /// What it ran.
    pub command: String,
    /// What became of it.
    pub fate: String,
}

impl Subject {
    fn owner(&self, log: LogId) -> Option<usize> {
        self.processes.iter().position(|process| process.logs.contains(&log))
    }

    /// The logs of a process of which the recording has anything. There is at least one.
    fn logs(&self, process: usize) -> Result<Vec<LogId>, String> {
        let process = self.processes.get(process).ok_or("there is no such process")?;
        let mut logs = process.logs.clone();
        logs.retain(|&log| !self.recording.stretches(log).is_empty());
        if logs.is_empty() {
            return Err(format!("the recording has nothing of process {}", process.pid));
        }
        Ok(logs)
    }

    fn library(&self) -> Result<Library, String> {
        let mut library = Library::default();
        for folder in &self.symbols {
            let unread = |error| format!("can't look for symbols in {}: {error}", folder.display());
            library.add_folder(folder).map_err(unread)?;
        }
        Ok(library)
    }

    fn explain(&self, error: timeline::Error) -> String {
        (self.words.error)(&self.recording, error)
    }
}

/// A port of loopback, and the secret that opens it.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    gate: Gate,
}

impl Server {
    /// Listens on `port`, or on a free one if that is 0.
    pub fn bind(port: u16) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        Ok(Self { address: listener.local_addr()?, listener, gate: Gate::new()? })
    }

    /// The page's address, with its secret.
    pub fn url(&self) -> String {
        format!("http://{}/{}/", self.address, self.gate.token())
    }

    /// One that leads there only once, and so may stand in a browser's command line.
    pub fn launch_url(&self) -> String {
        format!("http://{}/{}/", self.address, self.gate.ticket())
    }

    /// Serves `subject` for as long as this process lives.
    pub fn serve(self, subject: Subject) -> io::Result<Infallible> {
        let (gate, routes) = (self.gate, Routes::start(subject));
        http::serve(&self.listener, move |request| {
            gate.admit(request).map_or_else(|refusal| refusal, |path| routes.answer(request, path))
        })
    }
}
