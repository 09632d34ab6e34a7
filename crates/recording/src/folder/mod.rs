//! A recording on disk: a folder with a journal, a file for each log, and the mapped files.
//!
//! [`Writer`] makes one and [`Recording`] reads one. Reading never writes, and trusts no byte
//! before its checksum has been checked.

mod content;
mod error;
mod failure;
mod frame;
mod home;
mod journal;
mod log;
mod reader;
mod record;
mod text;
mod tree;
mod writer;

pub use error::{Error, Problem, Result};
pub use failure::{Cause, Failure};
pub use home::{Home, list, remove};
pub use journal::VERSION;
pub use log::{Events, LogReader, LogWriter};
pub use reader::{Log, Recording, State};
pub use record::{Begun, Cpu, Ended, Header, Outcome, Record, Unrecorded};
pub use text::Text;
pub use tree::{Fate, Process};
pub use writer::Writer;

use crate::process::{ContentId, LogId};
use std::path::{Path, PathBuf};

const JOURNAL: &str = "journal";
const LOGS: &str = "logs";
const FILES: &str = "files";

fn log_path(folder: &Path, log: LogId) -> PathBuf {
    folder.join(format!("{LOGS}/{}", log.0))
}

fn content_path(folder: &Path, content: ContentId) -> PathBuf {
    folder.join(FILES).join(content_name(content))
}

fn content_name(content: ContentId) -> String {
    blake3::Hash::from_bytes(content.0).to_string()
}
