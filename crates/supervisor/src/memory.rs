//! How much memory is left to this process and those that it started.

use std::fs;
use std::path::{Path, PathBuf};

/// The files of a memory cgroup, in version 2 and in version 1.
struct Layout {
    mount: &'static str,
    /// What its line in `/proc/self/cgroup` names.
    controller: &'static str,
    limits: &'static [&'static str],
    usage: &'static str,
    /// The keys of `memory.stat` that count what the kernel can take back.
    caches: [&'static str; 2],
    events: &'static str,
}

const LAYOUTS: [Layout; 2] = [
    Layout {
        mount: "/sys/fs/cgroup",
        controller: "",
        limits: &["memory.max", "memory.high"],
        usage: "memory.current",
        caches: ["inactive_file", "active_file"],
        events: "memory.events",
    },
    Layout {
        mount: "/sys/fs/cgroup/memory",
        controller: "memory",
        limits: &["memory.limit_in_bytes"],
        usage: "memory.usage_in_bytes",
        caches: ["total_inactive_file", "total_active_file"],
        events: "memory.oom_control",
    },
];

/// The folders of our cgroup and of those above it, innermost first. A container may see only some.
fn cgroups() -> Vec<(PathBuf, &'static Layout)> {
    let (lines, mut found) =
        (fs::read_to_string("/proc/self/cgroup").unwrap_or_default(), Vec::new());
    for (controllers, path) in lines.lines().filter_map(|it| it.split_once(':')?.1.split_once(':'))
    {
        for layout in
            LAYOUTS.iter().filter(|it| controllers.split(',').any(|name| name == it.controller))
        {
            let folders = Path::new(path.trim_start_matches('/')).ancestors();
            found.extend(folders.map(|folder| (Path::new(layout.mount).join(folder), layout)));
        }
    }
    found
}

fn number(path: PathBuf) -> Option<u64> {
    fs::read_to_string(path).ok()?.trim().parse().ok()
}

fn field(path: impl AsRef<Path>, key: &str) -> Option<u64> {
    let text = fs::read_to_string(path).ok()?;
    let mut lines = text.lines().map(str::split_whitespace);
    lines.find_map(|mut words| (words.next()? == key).then(|| words.next()?.parse().ok())?)
}

fn limit(folder: &Path, layout: &Layout) -> Option<u64> {
    layout.limits.iter().filter_map(|name| number(folder.join(name))).min()
}

/// The bytes that the machine has, or our cgroups allow if that is less.
pub fn total() -> u64 {
    let system = rustix::system::sysinfo();
    let limits = cgroups().into_iter().filter_map(|(folder, layout)| limit(&folder, layout));
    limits.fold(system.totalram * u64::from(system.mem_unit), u64::min)
}

/// The bytes that can still be had before something is killed or throttled.
pub fn headroom() -> u64 {
    let left = |(folder, layout): (PathBuf, &Layout)| {
        let limit = limit(&folder, layout)?;
        let caches = layout.caches.iter().filter_map(|key| field(folder.join("memory.stat"), key));
        Some(limit.saturating_sub(number(folder.join(layout.usage))?.saturating_sub(caches.sum())))
    };
    let available = field("/proc/meminfo", "MemAvailable:").map_or(u64::MAX, |kib| kib << 10);
    cgroups().into_iter().filter_map(left).fold(available, u64::min)
}

/// How many processes the OOM killer has killed: in our cgroup if that is known, else anywhere.
pub fn oom_kills() -> u64 {
    let ours =
        cgroups().into_iter().find_map(|(folder, it)| field(folder.join(it.events), "oom_kill"));
    ours.or_else(|| field("/proc/vmstat", "oom_kill")).unwrap_or(0)
}
