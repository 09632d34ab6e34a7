//! What a journal says. Times are nanoseconds since 1970.
//!
//! These types are the stored JSON. Readers skip fields and records that they don't know, so both
//! may be added; renaming or removing one takes a new version of the format.

use super::Text;
use crate::process::{ContentId, Exit, LogId, Origin};
use serde::{Deserialize, Serialize};

/// One entry of the journal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "record", rename_all = "snake_case")]
pub enum Record {
    /// Comes first.
    Header(Header),
    /// A log began.
    Begun(Begun),
    /// A log ended, and its file is complete.
    Ended(Ended),
    /// A mapped file was stored.
    File {
        /// Its hash.
        #[serde(with = "hex")]
        content: ContentId,
        /// Its length.
        length: u64,
        /// Where it was first found.
        path: Text,
    },
    /// A process is about to execute a program natively.
    Unrecorded(Unrecorded),
    /// This process's last `Unrecorded` didn't happen after all.
    ExecFailed {
        /// The process.
        pid: u32,
    },
    /// Something that the user should know.
    Note {
        /// The words.
        text: String,
    },
    /// The recorded command's own process ended.
    Root {
        /// How, as its parent saw it.
        exit: Exit,
    },
    /// The supervisor gave up, leaving the recording unfinished.
    Stopped {
        /// Why.
        reason: String,
    },
    /// Comes last: every log has ended.
    Finished {
        /// When.
        time: u64,
    },
    /// A record from a later writer.
    #[serde(other)]
    Unknown,
}

/// What was recorded, and where.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    /// The command and its arguments.
    pub command: Vec<Text>,
    /// The working directory.
    pub cwd: Text,
    /// When recording began.
    pub time: u64,
    /// The kernel's release.
    pub kernel: String,
    /// The processor.
    pub cpu: Cpu,
    /// The name of the clock that ticks are counted on.
    pub clock: String,
    /// The version of backspin that recorded.
    pub recorder: String,
}

/// A processor, as CPUID names it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cpu {
    /// As in `AuthenticAMD`.
    pub vendor: String,
    /// As in `AMD EPYC 7B13`.
    pub brand: String,
}

/// Whose log it is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Begun {
    /// The log.
    pub log: LogId,
    /// Where it starts from.
    pub origin: Origin,
    /// The process.
    pub pid: u32,
    /// The process's parent.
    pub parent_pid: u32,
    /// The path of the executable.
    pub program: Text,
    /// Its arguments, cut short if they are very long.
    pub args: Vec<Text>,
    /// When it began.
    pub time: u64,
}

/// How a log ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ended {
    /// The log.
    pub log: LogId,
    /// Why it ended.
    pub outcome: Outcome,
    /// The length of its file.
    pub length: u64,
    /// The length of its entries, uncompressed.
    pub entries_length: u64,
    /// When the supervisor saw it end.
    pub time: u64,
}

/// Why a log ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// Its process ended.
    Exit(Exit),
    /// Its process went on to another program, recorded or not.
    Exec,
    /// Its process vanished without a word, as SIGKILL makes it.
    Killed,
    /// Its process went on, but could no longer be recorded, for this reason.
    Abandoned(String),
}

/// A program that ran natively.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unrecorded {
    /// The log that holds the call.
    pub log: LogId,
    /// The process: that log's own, or a vfork child of it.
    pub pid: u32,
    /// The program's path.
    pub program: Text,
    /// Why it could not be recorded.
    pub reason: String,
}

mod hex {
    use super::ContentId;
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(id: &ContentId, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&crate::folder::content_name(*id))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ContentId, D::Error> {
        let hash = blake3::Hash::from_hex(String::deserialize(deserializer)?);
        hash.map(|hash| ContentId(hash.into())).map_err(D::Error::custom)
    }
}
