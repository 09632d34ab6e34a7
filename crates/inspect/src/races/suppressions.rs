//! Races that the user doesn't want to hear of, in ThreadSanitizer's notation.

use super::{Location, Race};
use recording::folder::Frame;
use std::fmt;

/// ThreadSanitizer's kinds for reports that we don't make. One file can so serve both.
const OTHER_KINDS: [&str; 5] = ["thread", "mutex", "signal", "deadlock", "called_from_lib"];

/// The lines of any number of files.
#[derive(Debug, Default)]
pub struct Suppressions(Vec<Rule>);

#[derive(Debug)]
struct Rule {
    pattern: String,
    /// Whether it looks only at where each access is, and not at the callers.
    is_top: bool,
}

/// A line that is no suppression.
#[derive(Debug, PartialEq, Eq)]
pub struct BadLine {
    /// Its number, from 1.
    pub number: usize,
    /// How it begins.
    pub text: String,
}

impl fmt::Display for BadLine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "line {}: `{}` is not a suppression", self.number, self.text)
    }
}

impl Suppressions {
    /// Adds those of a file that holds `bytes`.
    pub fn add(&mut self, bytes: &[u8]) -> Result<(), BadLine> {
        const SHOWN: usize = 60;
        // A byte order mark overrides the encoding.
        let text = encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n");
        for (line, number) in text.split(['\n', '\r']).zip(1..) {
            let line = without_comment(line).trim();
            let (kind, pattern) = line.split_once(':').unwrap_or_default();
            let (kind, pattern) = (kind.trim().to_lowercase(), pattern.trim());
            let is_sound = !pattern.is_empty() && !pattern.contains(char::REPLACEMENT_CHARACTER);
            match kind.as_str() {
                _ if line.is_empty() => {}
                "race" | "race_top" if is_sound => {
                    self.0.push(Rule { pattern: pattern.into(), is_top: kind == "race_top" })
                }
                kind if OTHER_KINDS.contains(&kind) => {}
                _ => return Err(BadLine { number, text: line.chars().take(SHOWN).collect() }),
            }
        }
        Ok(())
    }

    pub(super) fn covers(&self, race: &Race) -> bool {
        self.0.iter().any(|Rule { pattern, is_top }| {
            let names = |frame: &Frame| {
                let names = [&frame.function, &frame.file, &frame.module];
                names.into_iter().flatten().any(|name| matches(pattern, name))
            };
            let mut accesses = [&race.earlier, &race.later].into_iter();
            if *is_top {
                return accesses
                    .any(|it| it.frames.first().into_iter().chain(it.culprit()).any(names));
            }
            accesses.any(|access| access.frames.iter().any(names))
                || matches!(&race.location, Location::Global(path) if names_variable(pattern, path))
        })
    }
}

/// A `#` within a word is part of a name, as in Rust's `{closure#0}`.
fn without_comment(line: &str) -> &str {
    let begins = |&at: &usize| line[..at].chars().next_back().is_none_or(char::is_whitespace);
    &line[..line.match_indices('#').map(|it| it.0).find(begins).unwrap_or(line.len())]
}

/// A variable goes by its own name, and by that of each part on the way to the one that raced.
fn names_variable(pattern: &str, path: &str) -> bool {
    let ends = path.match_indices(['.', '[', '+']).map(|it| it.0).chain([path.len()]);
    ends.into_iter().any(|end| matches(pattern, &path[..end]))
}

/// Whether `pattern` is anywhere in `name`. `*` is any text, and `^` and `$` are the ends.
fn matches(pattern: &str, name: &str) -> bool {
    let pattern = pattern.strip_prefix('^').map_or(format!("*{pattern}"), str::to_owned);
    let pattern = pattern.strip_suffix('$').map_or(format!("{pattern}*"), str::to_owned);
    let mut parts = pattern.split('*');
    let Some(rest) = parts.next().and_then(|first| name.strip_prefix(first)) else { return false };
    let Some(last) = parts.next_back() else { return rest.is_empty() };
    let rest = parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1));
    rest.is_some_and(|rest| rest.ends_with(last))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patterns(bytes: &[u8]) -> Result<Vec<String>, BadLine> {
        let mut suppressions = Suppressions::default();
        suppressions.add(bytes)?;
        Ok(suppressions.0.into_iter().map(|rule| rule.pattern).collect())
    }

    #[test]
    fn patterns_match_anywhere_unless_they_are_anchored() {
        for pattern in ["handle", "Server::*", "^app*le$", "S*r::h", "*", "^app::Server::handle$"] {
            assert!(matches(pattern, "app::Server::handle"), "{pattern}");
        }
        for pattern in ["^Server", "Server$", "handle*app", "^app$", "handle*e$", "Handle"] {
            assert!(!matches(pattern, "app::Server::handle"), "{pattern}");
        }
        assert!(names_variable("^table$", "table.slots[2]"));
        assert!(!names_variable("^table$", "table_size"));
    }

    #[test]
    fn files_read_alike_however_they_are_saved() {
        let text = "# known\n\n race : zähler # why\nmutex:lock\nRace:main::{closure#0}";
        let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let files: [Vec<u8>; 5] = [
            text.into(),
            text.replace('\n', "\r").into(),
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            marked.into(),
        ];
        for bytes in files {
            assert_eq!(patterns(&bytes).unwrap(), ["zähler", "main::{closure#0}"]);
        }
    }

    #[test]
    fn a_bad_line_is_named_by_its_number() {
        for line in [&b"counter"[..], b"race:", b"leak:main", b"Server::handle", b"race:z\xe4hler"]
        {
            assert_eq!(patterns(&[b"race:a\r\n\r\n", line].concat()).unwrap_err().number, 3);
        }
    }
}
