//! Why a pack can't be read or made.

use crate::Base;
use recording::folder::{self, Problem};
use std::fmt;
use std::path::{Path, PathBuf};

/// Why a pack can't be read or made.
#[derive(Debug)]
pub enum Error {
    /// A file can't be read or written, or is not what it should be.
    File(folder::Error),
    /// The pack at this path needs a base that is nowhere.
    MissingBase(PathBuf, Base),
    /// The pack at this path is encrypted, and no identity was given.
    Encrypted(PathBuf),
    /// The same, but none of those given opens it.
    WrongIdentity(PathBuf),
    /// A key is of no use, as these words say.
    Key(String),
}

impl From<folder::Error> for Error {
    fn from(error: folder::Error) -> Self {
        Self::File(error)
    }
}

pub fn damaged(path: &Path, evidence: impl Into<String>) -> folder::Error {
    Problem::Damaged(evidence.into()).at(path)
}

pub fn past_limit(path: &Path, limit: impl Into<String>) -> folder::Error {
    Problem::Limit(limit.into()).at(path)
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::File(error) => error.fmt(f),
            Self::MissingBase(path, base) => {
                write!(f, "{} needs a base that was not given: {base}", path.display())
            }
            Self::Encrypted(path) => write!(f, "{} is encrypted", path.display()),
            Self::WrongIdentity(path) => {
                write!(f, "{} is encrypted to other keys than those given", path.display())
            }
            Self::Key(words) => f.write_str(words),
        }
    }
}

impl std::error::Error for Error {}
