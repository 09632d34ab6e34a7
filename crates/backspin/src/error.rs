//! An error is a kind, which sets the exit status, a cause and a hint.

use crate::{show, streams};
use recording::folder::{self, Problem, Unfound};
use std::io;

/// What a command returns: its exit status, unless it failed.
pub type Status = Result<u8, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Usage,
    Failed,
    NotExecutable,
    NotFound,
    /// Ctrl-C was pressed. We end as that would have ended us, without a word.
    Interrupted,
    /// Nobody reads our output any more. We end as SIGPIPE would end us, without a word.
    ClosedPipe,
}

impl Kind {
    pub fn status(self) -> u8 {
        match self {
            Self::Usage => 2,
            Self::Failed => 125,
            Self::NotExecutable => 126,
            Self::NotFound => 127,
            Self::Interrupted => 130,
            Self::ClosedPipe => 141,
        }
    }
}

#[derive(Debug)]
pub struct Error {
    kind: Kind,
    cause: String,
    /// Lines that go under the cause, the hint among them.
    details: Vec<String>,
}

impl Error {
    pub fn new(kind: Kind, cause: impl ToString) -> Self {
        Self { kind, cause: cause.to_string(), details: Vec::new() }
    }

    pub fn cause(&self) -> &str {
        &self.cause
    }

    pub fn detail(mut self, line: String) -> Self {
        self.details.push(line);
        self
    }

    pub fn hint(self, hint: impl std::fmt::Display) -> Self {
        self.detail(format!("hint: {hint}"))
    }

    pub fn output(error: io::Error) -> Self {
        let is_closed = error.kind() == io::ErrorKind::BrokenPipe;
        let kind = if is_closed { Kind::ClosedPipe } else { Kind::Failed };
        Self::new(kind, format!("can't write the output: {error}"))
    }

    /// Tells the user, and returns the exit status.
    pub fn report(&self) -> u8 {
        if !matches!(self.kind, Kind::Interrupted | Kind::ClosedPipe) {
            let details = self.details.iter().map(|line| format!("  {}\n", show::inert(line)));
            let details: String = details.collect();
            streams::to_error(&format!("backspin: {}\n{details}", show::inert(&self.cause)));
        }
        self.kind.status()
    }
}

impl From<folder::Error> for Error {
    fn from(error: folder::Error) -> Self {
        let hint = match &error.problem {
            Problem::Read(cause) if cause.kind() == io::ErrorKind::PermissionDenied => {
                "a recording can be read only by the user who made it"
            }
            Problem::Read(_) | Problem::NotARecording => "`backspin ls` lists your recordings",
            Problem::Write(_) => "check that the folder above it exists, is yours and has room",
            Problem::Exists => {
                "-o never overwrites; choose another name, or `backspin rm` this one"
            }
            Problem::InUse => "`backspin info` shows which of its processes are still running",
            Problem::Newer(_) => "read it with the backspin that recorded it, or a later one",
            Problem::Missing | Problem::Cut { .. } | Problem::Damaged(_) => {
                "if this is a copy, copy all of it again; otherwise record or pack again"
            }
            Problem::Limit(_) => "docs/security.md lists the limits",
        };
        Self::new(Kind::Failed, error).hint(hint)
    }
}

impl From<pack::Error> for Error {
    fn from(error: pack::Error) -> Self {
        let hint = match error {
            pack::Error::File(error) => return error.into(),
            pack::Error::MissingBase(..) => {
                "pass it with --base, or ask the sender to pack without --base"
            }
            pack::Error::Encrypted(_) => "pass your age or SSH private key with --identity",
            pack::Error::WrongIdentity(_) => "ask the sender which key it was encrypted to",
            pack::Error::Key(_) => {
                "--encrypt-to takes a public key, as in age1... or ~/.ssh/id_ed25519.pub, and \
                 --identity the file of a private one"
            }
        };
        Self::new(Kind::Failed, error).hint(hint)
    }
}

impl From<fleet::Error> for Error {
    fn from(error: fleet::Error) -> Self {
        let hint = match error {
            fleet::Error::Recording(error) => return error.into(),
            fleet::Error::Key(error) => return error.into(),
            fleet::Error::Url(..) => {
                return Self::new(Kind::Usage, error).hint("give a folder, or s3://bucket/prefix");
            }
            fleet::Error::NoCredentials(_) => {
                "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or BACKSPIN_AWS_CREDENTIALS=instance \
                 for the machine's own role"
            }
            fleet::Error::Store(_) => {
                "check the URL, and for a bucket AWS_ENDPOINT_URL, AWS_REGION and its permissions"
            }
            fleet::Error::NoIncident(_) => {
                "it may have expired, or still be uploading; `backspin incidents` lists the others"
            }
        };
        Self::new(Kind::Failed, error).hint(hint)
    }
}

impl From<Unfound> for Error {
    fn from(error: Unfound) -> Self {
        match error {
            Unfound::Recording(error) => error.into(),
            Unfound::Refused(reason) => Self::new(Kind::Usage, reason)
                .hint("`backspin info` lists the notes, and `backspin events` the moments"),
        }
    }
}

impl From<guard::Error> for Error {
    fn from(error: guard::Error) -> Self {
        let hint = match error {
            guard::Error::Start(error) => return error.into(),
            guard::Error::Recording(error) => return error.into(),
            guard::Error::InUse(_) => {
                "stop that one and its program, or give each guard a --dir of its own"
            }
            guard::Error::NotAGuard(_) => "give the --dir that `backspin guard` was given",
            guard::Error::NoWindow(_) => "`backspin status` shows why, and lists the incidents",
            guard::Error::TooSmall(_) => "give --budget at least that; a large heap needs more",
            guard::Error::Ledger(..) => {
                "it only counts failures; without it, the guard starts counting again"
            }
            guard::Error::System(..) => "check that the folder exists and is yours",
        };
        Self::new(Kind::Failed, error).hint(hint)
    }
}

impl From<supervisor::Error> for Error {
    fn from(error: supervisor::Error) -> Self {
        match error {
            supervisor::Error::Recording(error) => error.into(),
            supervisor::Error::NotFound(_) => {
                Self::new(Kind::NotFound, error).hint("check its spelling, and $PATH")
            }
            supervisor::Error::NotExecutable(..) => Self::new(Kind::NotExecutable, error)
                .hint("it has to be a file that you have permission to execute"),
            supervisor::Error::System(..) => Self::new(Kind::Failed, error)
                .hint("check the limits on processes and open files with `ulimit -a`"),
        }
    }
}
