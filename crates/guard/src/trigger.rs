//! What a guard knows of a failure before the recording is examined.

use recording::folder::Reason;
use recording::moment::Moment;
use recording::process::{Exit, LogId};
use supervisor::{Alarm, Sign};

#[derive(Clone, Debug)]
pub struct Trigger {
    pub reason: Reason,
    pub why: String,
    pub time: u64,
    pub place: Place,
    /// What tells its kind, if that is known without the recording.
    pub signature: Option<String>,
    /// How many times it has happened, if others like it came before it could be dealt with.
    pub times: u64,
}

/// Where a failure is to be looked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// At the end of the program, or of a process that died just before that and after this time.
    End(u64),
    /// At the end of this log.
    Log(LogId),
    Event(LogId, u64),
    /// At the end of whichever process was working last.
    Busiest,
    Nowhere,
}

impl Trigger {
    pub fn new(reason: Reason, why: String, place: Place) -> Self {
        Self { reason, why, time: supervisor::host::now(), place, signature: None, times: 1 }
    }

    /// `who` has ended. `is_oom` says whether the OOM killer has been at work lately.
    pub fn death(who: &str, exit: Exit, is_oom: bool, place: Place) -> Self {
        let (reason, how) = match exit {
            Exit::KILLED if is_oom => (Reason::OutOfMemory, "was killed by the OOM killer".into()),
            Exit::KILLED => (Reason::Killed, "was killed by SIGKILL".into()),
            Exit::Signal(signal) => {
                (Reason::Crash, format!("was killed by {}", linux::signal::name(signal.into())))
            }
            Exit::Status(status) => (Reason::Crash, format!("exited with {status}")),
        };
        Self::new(reason, format!("{who} {how}"), place)
    }

    pub fn of(Alarm { log, pid, sign }: &Alarm, is_oom: bool) -> Self {
        match sign {
            Sign::Died(exit) => {
                Self::death(&format!("process {pid}"), *exit, is_oom, Place::Log(*log))
            }
            Sign::Deadlock => Self::new(
                Reason::Deadlock,
                format!("all threads of process {pid} are deadlocked"),
                Place::Log(*log),
            ),
            Sign::Output { event, line } => Self {
                signature: Some(format!("output {}", shape(line))),
                ..Self::new(
                    Reason::Output,
                    format!("process {pid} printed: {line}"),
                    Place::Event(*log, *event),
                )
            },
        }
    }

    pub fn stopped(signal: i32) -> Self {
        let why =
            format!("the program was stopped with {}", linux::signal::name(signal.cast_unsigned()));
        Self {
            signature: Some("stopped".into()),
            ..Self::new(Reason::Stopped, why, Place::Nowhere)
        }
    }

    /// Another server has heard what was written at `moment`.
    pub fn peer(why: String, time: u64, moment: Option<Moment>) -> Self {
        let place = moment.map_or(Place::Nowhere, |it| Place::Event(it.log, it.event));
        Self { time, signature: Some("peer".into()), ..Self::new(Reason::Peer, why, place) }
    }

    pub fn lost() -> Self {
        let why = "the guard was killed, and this is what it had recorded".into();
        Self { signature: Some("lost".into()), ..Self::new(Reason::Lost, why, Place::Busiest) }
    }

    /// Whether the two can't be told apart without their recordings.
    pub fn is_like(&self, other: &Self) -> bool {
        self.reason == other.reason && shape(&self.why) == shape(&other.why)
    }
}

/// A line without the words that have digits, such as times and ids.
pub fn shape(line: &str) -> String {
    let words = line.split(|c: char| !c.is_alphanumeric());
    words
        .filter(|word| !word.is_empty() && !word.contains(|c: char| c.is_ascii_digit()))
        .collect::<Vec<_>>()
        .join(" ")
}
