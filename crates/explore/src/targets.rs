//! Which of a command's programs are tests.
//!
//! A test is run thousands of times, so nothing is taken for one that may be a tool. What the user
//! typed is a test, unless it is known to start others. Of what it starts, those are tests that are
//! not installed.

use recording::folder::{Begun, Recording};
use recording::process::{LogId, Origin};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

/// These run their arguments as a command.
const WRAPPERS: &str = "env nice nohup setarch setsid stdbuf taskset time timeout";
#[rustfmt::skip]
const LAUNCHERS: &str = "ash bash busybox dash fish ksh sh zsh cargo rustc rustdoc rustup ctest cmake gmake make meson ninja \
    go just bazel parallel xargs";
const TOOL_PREFIXES: [&str; 3] = ["cargo-", "build-script-", "build_script_"];
const INSTALLED: [&str; 5] = ["/usr/", "/lib", "/opt/", "/nix/", "/snap/"];
const COMMAND_FOLDERS: [&str; 3] = ["/bin/", "/sbin/", "/libexec/"];
/// `/usr/src` is where containers keep a project.
const SOURCES: [&str; 2] = ["/usr/src/", "/usr/local/src/"];
const TOOL_FOLDERS: [&str; 6] =
    ["/.cargo/bin/", "/.rustup/", "/.local/bin/", "/.pyenv/", "/pkg/tool/", "/toolchains/"];

fn is_among(names: &str, begun: &Begun) -> bool {
    names.split_whitespace().any(|name| name.as_bytes() == begun.program.file_name())
}

/// Whether the program of `log` is a test. If `only` names any, it must be one of them.
pub fn is_test(recording: &Recording, log: LogId, only: &[OsString]) -> bool {
    let Some(begun) = recording.logs.get(&log).map(|log| &log.begun) else { return false };
    if !only.is_empty() {
        return only.iter().any(|name| is_called(begun, name.as_bytes()));
    }
    let name = String::from_utf8_lossy(begun.program.file_name());
    let is_tool = is_among(WRAPPERS, begun)
        || is_among(LAUNCHERS, begun)
        || TOOL_PREFIXES.iter().any(|it| name.starts_with(it));
    let (path, cwd) = (begun.program.lossy(), format!("{}/", recording.header.cwd.lossy()));
    let is_projects = SOURCES.iter().any(|it| path.starts_with(it))
        || cwd.matches('/').count() > 2 && path.starts_with(&cwd);
    let is_in = |folders: &[&str]| folders.iter().any(|it| path.contains(it));
    let is_system = INSTALLED.iter().any(|it| path.starts_with(it)) || is_in(&COMMAND_FOLDERS);
    let is_installed = is_system && !is_projects || is_in(&TOOL_FOLDERS);
    !is_tool && (is_typed(recording, begun) || !is_installed)
}

/// Whether the user typed it, perhaps after wrappers.
pub fn is_typed<'a>(recording: &'a Recording, mut begun: &'a Begun) -> bool {
    while let Origin::Fork { parent, .. } | Origin::Exec { parent, .. } = begun.origin {
        match recording.logs.get(&parent) {
            Some(log) if is_among(WRAPPERS, &log.begun) => begun = &log.begun,
            _ => return false,
        }
    }
    true
}

/// A name is a path, or the last part of one. Cargo adds a dash and a hash to that, and turns
/// dashes into underscores.
fn is_called(begun: &Begun, name: &[u8]) -> bool {
    let plain = |name: &[u8]| {
        name.iter().map(|&byte| if byte == b'-' { b'_' } else { byte }).collect::<Vec<_>>()
    };
    let is_hash = |rest: &[u8]| matches!(rest, [b'_', hash @ ..] if hash.len() == 16 && hash.iter().all(u8::is_ascii_hexdigit));
    let real = std::fs::canonicalize(std::ffi::OsStr::from_bytes(name)).unwrap_or_default();
    real.as_os_str().as_bytes() == begun.program.0
        || [&begun.program].into_iter().chain(begun.args.first()).any(|path| {
            path.0 == name
                || path.file_name() == name
                || plain(path.file_name()).strip_prefix(&plain(name)[..]).is_some_and(is_hash)
        })
}
