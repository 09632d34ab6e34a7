//! How the budget is shared, and the least that a program needs.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use symbols::Elf;

/// Room for a small process's first checkpoint and some log.
const LEAST_STATE: u64 = 2 << 20;
/// For the ledger and the folders themselves.
const OVERHEAD: u64 = 256 << 10;
/// As many scripts as the kernel lets lead to one another.
const MAX_SCRIPTS: usize = 5;

/// The most that incidents may take together.
pub fn for_incidents(budget: u64) -> u64 {
    budget / 2
}

/// What is left for the window when they, and those that are to come, take `others`.
pub fn for_window(budget: u64, others: u64) -> u64 {
    budget.saturating_sub(others + OVERHEAD)
}

/// The least budget for `program`, as far as can be told before it runs. The window may have only
/// half of it, and must hold its files with room to spare.
pub fn least(program: &Path) -> u64 {
    let mut program = program.to_owned();
    for _ in 0..MAX_SCRIPTS {
        program = interpreter(&program).unwrap_or(program);
    }
    let sizes =
        libraries(&program).into_iter().chain([program]).filter_map(|it| fs::metadata(it).ok());
    4 * (sizes.map(|file| file.len()).sum::<u64>() + LEAST_STATE)
}

fn interpreter(script: &Path) -> Option<PathBuf> {
    let mut start = Vec::new();
    File::open(script).ok()?.take(256).read_to_end(&mut start).ok()?;
    let line = start.strip_prefix(b"#!")?.split(|&byte| byte == b'\n').next()?;
    let mut words =
        line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).map(OsStr::from_bytes);
    match (Path::new(words.next()?), words.next()) {
        (path, Some(name)) if path.ends_with("env") => supervisor::find_program(name).ok(),
        (path, _) => Some(path.into()),
    }
}

/// Asks the program's own loader, as `ldd` does.
fn libraries(program: &Path) -> Vec<PathBuf> {
    let list = || {
        let elf = Elf::new(File::open(program).ok()?);
        let mut loader = Command::new(OsStr::from_bytes(elf.interpreter()?));
        loader.arg("--list").arg(program).stdin(Stdio::null()).output().ok()
    };
    let listed = list().map(|output| output.stdout).unwrap_or_default();
    let paths = listed.split(u8::is_ascii_whitespace).filter(|word| word.starts_with(b"/"));
    let mut paths: Vec<_> =
        paths.filter_map(|path| fs::canonicalize(OsStr::from_bytes(path)).ok()).collect();
    paths.dedup();
    paths
}
