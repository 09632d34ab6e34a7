//! Finds the processes that a program has started. Its orphans become the children of a
//! [`crate::Parent`], so all descend from that.

use rustix::process::{Pid, getpid};
use std::collections::HashMap;
use std::fs;

/// What an engine's copy calls itself, which is no process of the program's.
const COPY: &str = "backspin-copy";
const MAX_DEPTH: usize = 4096;

/// One of them.
pub struct Member {
    /// Its id.
    pub pid: Pid,
    /// Whether it is our own child.
    pub is_child: bool,
    /// Whether it is only a copy, made for a checkpoint.
    pub is_copy: bool,
    /// When it started, in the kernel's ticks.
    pub started: u64,
}

struct Stat {
    is_copy: bool,
    is_dead: bool,
    parent: i32,
    session: i32,
    started: u64,
}

fn stat(pid: i32) -> Option<Stat> {
    let text = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let text = String::from_utf8_lossy(&text);
    let (name, rest) = text.split_once('(')?.1.rsplit_once(')')?;
    let fields: Vec<_> = rest.split_whitespace().collect();
    Some(Stat {
        is_copy: name == COPY,
        // A leader that has exited looks dead while its threads go on.
        is_dead: *fields.first()? == "Z" && *fields.get(17)? == "1",
        parent: fields.get(1)?.parse().ok()?,
        session: fields.get(3)?.parse().ok()?,
        started: fields.get(19)?.parse().ok()?,
    })
}

/// Whether `/proc` counts processes as we do.
fn is_visible() -> bool {
    fs::read_link("/proc/self").is_ok_and(|link| link.as_os_str() == &*getpid().to_string())
}

/// The living descendants of this process, but for `helpers`, what those have started, and what is
/// in their sessions.
pub fn members(helpers: &[Pid]) -> Vec<Member> {
    let entries = fs::read_dir("/proc").into_iter().filter(|_| is_visible()).flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let all: HashMap<i32, Stat> = pids.filter_map(|pid| Some((pid, stat(pid)?))).collect();
    let (own, is_helper) =
        (getpid().as_raw_pid(), |pid: i32| helpers.iter().any(|it| it.as_raw_pid() == pid));
    let is_member = |pid: i32| {
        let line =
            std::iter::successors(Some(pid), |pid| Some(all.get(pid)?.parent)).take(MAX_DEPTH);
        pid != own && line.take_while(|&pid| !is_helper(pid)).any(|pid| pid == own)
    };
    let member = |(&pid, stat): (&i32, &Stat)| {
        let &Stat { is_copy, started, .. } = stat;
        let pid = Pid::from_raw(pid)
            .filter(|_| !stat.is_dead && !is_helper(stat.session) && is_member(pid))?;
        Some(Member { pid, is_child: stat.parent == own, is_copy, started })
    };
    all.iter().filter_map(member).collect()
}

/// Whether `pid` descends from this process.
pub fn is_descendant(pid: Pid) -> bool {
    let mut line = std::iter::successors(Some(pid.as_raw_pid()), |&pid| Some(stat(pid)?.parent))
        .take(MAX_DEPTH);
    is_visible() && line.any(|pid| pid == getpid().as_raw_pid())
}
