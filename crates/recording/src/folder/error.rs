//! What can be wrong with a recording's files.

use std::path::{Path, PathBuf};
use std::{fmt, io};

/// The result of reading or writing a recording.
pub type Result<T> = std::result::Result<T, Error>;

/// A problem with one file or folder.
#[derive(Debug)]
pub struct Error {
    /// The file or folder.
    pub path: PathBuf,
    /// What is wrong with it.
    pub problem: Problem,
}

/// What is wrong.
#[derive(Debug)]
pub enum Problem {
    /// It could not be read.
    Read(io::Error),
    /// It could not be written or deleted.
    Write(io::Error),
    /// A new recording was to be made there.
    Exists,
    /// It is something else than a recording.
    NotARecording,
    /// A supervisor is still writing to it.
    InUse,
    /// It is whole, but of this later version of the format.
    Newer(u32),
    /// The recording has lost it.
    Missing,
    /// It has lost its end.
    Cut {
        /// The bytes that are left.
        length: u64,
        /// The bytes that it had, if that is known.
        expected: Option<u64>,
    },
    /// It isn't what was written, as shown by this.
    Damaged(String),
    /// It is past this stated limit.
    Limit(String),
}

impl Problem {
    /// As a problem with `path`.
    pub fn at(self, path: &Path) -> Error {
        Error { path: path.to_owned(), problem: self }
    }
}

impl Error {
    /// What to make of a failure to read `path`.
    pub fn reading(path: &Path) -> impl Fn(io::Error) -> Self {
        move |error| match error.kind() {
            io::ErrorKind::NotFound => Problem::Missing.at(path),
            _ => Problem::Read(error).at(path),
        }
    }

    /// What to make of a failure to write `path`.
    pub fn writing(path: &Path) -> impl Fn(io::Error) -> Self {
        move |error| Problem::Write(error).at(path)
    }
}

/// Fails unless a file of `length` bytes has the length that was recorded for it.
pub(super) fn check_length(path: &Path, length: u64, expected: u64) -> Result<()> {
    if length < expected {
        Err(Problem::Cut { length, expected: Some(expected) }.at(path))
    } else if length > expected {
        Err(Problem::Damaged(format!("it has {length} bytes instead of {expected}")).at(path))
    } else {
        Ok(())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let path = self.path.display();
        match &self.problem {
            Problem::Read(error) => write!(f, "can't read {path}: {error}"),
            Problem::Write(error) => write!(f, "can't write {path}: {error}"),
            Problem::Exists => write!(f, "{path} already exists"),
            Problem::NotARecording => write!(f, "{path} is not a recording"),
            Problem::InUse => write!(f, "{path} is still being recorded"),
            Problem::Newer(version) => write!(
                f,
                "{path} is of a newer format: version {version}, and this backspin reads up to {}",
                super::VERSION
            ),
            Problem::Missing => write!(f, "{path} is missing"),
            Problem::Cut { length, expected: Some(expected) } => {
                write!(f, "{path} is cut short: it has {length} of its {expected} bytes")
            }
            Problem::Cut { length, expected: None } => {
                write!(f, "{path} is cut short: it has only {length} bytes")
            }
            Problem::Limit(limit) => write!(f, "{path} is past a limit: {limit}"),
            Problem::Damaged(evidence) => write!(f, "{path} is damaged: {evidence}"),
        }
    }
}

impl std::error::Error for Error {}
