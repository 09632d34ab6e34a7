//! Why a fleet can't be used.

use recording::folder;
use std::fmt;

/// Why a fleet can't be used.
#[derive(Debug)]
pub enum Error {
    /// This is no fleet's URL, for this reason.
    Url(String, &'static str),
    /// Nothing says how to sign in to this one.
    NoCredentials(String),
    /// Its store failed, as these words say.
    Store(String),
    /// It has no incident of this name.
    NoIncident(String),
    /// A recording, or something in the store, can't be read.
    Recording(folder::Error),
    /// Something in it can't be decrypted.
    Key(pack::Error),
}

pub type Result<T> = std::result::Result<T, Error>;

impl From<folder::Error> for Error {
    fn from(error: folder::Error) -> Self {
        Self::Recording(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Url(url, reason) => write!(f, "{url} is not a fleet: {reason}"),
            Self::NoCredentials(url) => write!(f, "there are no credentials for {url}"),
            Self::Store(words) => f.write_str(words),
            Self::NoIncident(name) => write!(f, "there is no incident {name}"),
            Self::Recording(error) => error.fmt(f),
            Self::Key(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for Error {}
