//! Serves a recording, or a live program, to gdb and lldb.
//!
//! | Module | Knows |
//! |---|---|
//! | `target` | One process and its history: moves, threads, libraries, throwaway copies |
//! | `remote` | gdb's remote protocol |
//! | `front` | How a debugger is started and connected, and the commands that gdb gets |
//! | `tree` | How a recording's paths become places in a temporary folder |

mod error;
mod front;
mod remote;
mod target;
mod tree;

pub use error::Error;
pub use front::{Client, Front, Origin, Terminal, Trust};
pub use target::{Live, Subject};

use target::Target;
use timeline::{Launcher, Means};

/// Debugs `subject` until the debugger is gone, and returns the debugger's exit status.
pub fn debug(
    subject: Subject,
    launcher: &Launcher,
    means: Means,
    front: &Front,
) -> Result<u8, Error> {
    let connector = front::Connector::new(front)?;
    let recording = match &subject {
        Subject::Recorded { recording, .. } => Some(&**recording),
        Subject::Live(_) => None,
    };
    let mut progress = front::Progress::new(front.terminal, recording);
    let mut target = Target::open(subject, launcher, means, connector.folder(), &mut |at| {
        progress.show(at);
        !connector.is_ending()
    })?;
    drop(progress);
    connector.serve(&mut target)
}
