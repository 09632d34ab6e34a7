//! Tells which failures are the same one.

use super::Findings;
use crate::trigger::{Trigger, shape};
use recording::folder::{Cause, Frame, Reason};
use regex::bytes::Regex;

/// How many frames tell a crash's kind, and how many places in the source that it printed.
const TELLING: usize = 8;
const PRINTED: usize = 32;

impl Findings {
    /// What failures of one kind have in common.
    pub fn signature(&self, trigger: &Trigger) -> String {
        let frames = self.frames();
        // Without a stack, an instruction's place in its page is all that is the same in each run.
        let places =
            || match self.reading.as_ref().and_then(|it| it.rip).filter(|_| frames.is_empty()) {
                Some(rip) => format!("{:03x}", rip % 4096),
                None => frames.iter().take(TELLING).map(place).collect::<Vec<_>>().join(" "),
            };
        let detail = match (self.incident.reason, self.cause) {
            (Reason::Crash, Some(Cause::Fault(signal))) => {
                format!("signal {} {}", signal.number, places())
            }
            (Reason::Crash, Some(Cause::Exit(exit))) => {
                format!("status {} {} {}", exit.shell_status(), places(), sources(&self.last_words))
            }
            (Reason::Crash, _) => shape(&trigger.why),
            // A thread that spins is found somewhere else each time.
            (Reason::Check | Reason::Watchdog, _) => self.function().unwrap_or_default().into(),
            // Any thread may be the last to be stuck.
            (Reason::Deadlock, _) => {
                let culprits = self.incident.stacks.iter().filter_map(|it| culprit(&it.frames));
                Vec::from_iter(culprits.map(place).collect::<std::collections::BTreeSet<_>>())
                    .join(" ")
            }
            _ => String::new(),
        };
        let own = || {
            format!("{} {} {detail}", self.incident.reason.name(), self.program).trim_end().into()
        };
        trigger.signature.clone().unwrap_or_else(own)
    }

    /// The function that it happened in, if that is known and says anything.
    pub fn function(&self) -> Option<&str> {
        let is_telling = !matches!(self.cause, Some(Cause::Exit(_)));
        culprit(self.frames()).filter(|_| is_telling)?.function.as_deref()
    }

    fn frames(&self) -> &[Frame] {
        self.incident.stacks.first().map_or(&[], |stack| &stack.frames)
    }
}

fn place(frame: &Frame) -> String {
    frame.module.as_ref().map_or("?".into(), |module| format!("{module}+{:x}", frame.offset))
}

/// The innermost frame that is not of the C library, through which every abort and wait goes.
fn culprit(frames: &[Frame]) -> Option<&Frame> {
    let is_runtime = |name: &String| {
        ["libc.so", "libc-", "libpthread", "ld-"].iter().any(|it| name.starts_with(it))
    };
    frames.iter().find(|frame| frame.module.as_ref().is_some_and(|name| !is_runtime(name)))
}

/// Every exception and panic ends in the same exit, but prints where it came from. The rest of what
/// it prints may quote the request.
fn sources(printed: &[u8]) -> String {
    let pattern = r#"(?-u)([\w-]{1,80}\.(?:c|cc|cpp|cs|ex|go|h|java|[cm]?js|kt|lua|php|p[lmy]|r[bs]|scala|ts))(?::|", line | line )(\d{1,7})"#;
    let pattern = Regex::new(pattern).expect("it is tested");
    let found = pattern
        .captures_iter(printed)
        .map(|it| [&it[1], &it[2]].map(String::from_utf8_lossy).join(":"));
    let found: Vec<_> = found.collect();
    found[found.len().saturating_sub(PRINTED)..].join(" ")
}

#[cfg(test)]
mod tests {
    #[test]
    fn places_in_the_source_are_found_in_the_usual_reports_and_hosts_are_not() {
        let printed = br#"GET example.com:80 from 10.0.0.1:9
            File "/srv/app.py", line 12, in get
            thread 'main' panicked at src/main.rs:4:9:
            /srv/x.go:31 +0x1d at J.main(J.java:7) at f (/srv/s.js:2:11)"#;
        assert_eq!(super::sources(printed), "app.py:12 main.rs:4 x.go:31 J.java:7 s.js:2");
    }
}
