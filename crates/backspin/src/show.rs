//! How things are put into words, and into JSON.

use recording::folder::{Cause, Fate, Process, Recording, State, Text};
use recording::process::Exit;
use serde_json::{Value, json};
use std::borrow::Cow;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

/// How much of a command is shown in a list.
const MAX_COMMAND: usize = 100;

/// `text` with escapes for all that could drive a terminal or reorder a line.
pub fn inert(text: &str) -> Cow<'_, str> {
    let is_active = |c: char| {
        c.is_control()
            || matches!(c, '\u{200e}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_active) {
        return text.into();
    }
    let mut escaped = String::new();
    for c in text.chars() {
        match c {
            '\n' => escaped.push_str("\\n"),
            '\t' => escaped.push_str("\\t"),
            c if is_active(c) => drop(write!(escaped, "\\u{:04x}", u32::from(c))),
            c => escaped.push(c),
        }
    }
    escaped.into()
}

/// One word, quoted as for a shell if it needs that.
pub fn word(word: &Text) -> String {
    let text = word.lossy();
    let is_plain = |c: char| c.is_alphanumeric() || "_-+=:,./@%#".contains(c);
    if !text.is_empty() && !text.starts_with('#') && text.chars().all(is_plain) {
        text.into_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

pub fn command(words: &[Text]) -> String {
    words.iter().map(word).collect::<Vec<_>>().join(" ")
}

pub fn short_command(words: &[Text]) -> String {
    let mut text = command(words);
    if let Some((end, _)) = text.char_indices().nth(MAX_COMMAND) {
        text.replace_range(end.., "...");
    }
    text
}

/// What a process ran last.
pub fn process(process: &Process) -> String {
    if process.args.is_empty() { word(&process.program) } else { short_command(&process.args) }
}

/// Where `--source-map` says that a source file is now, if it has moved.
pub fn moved(file: &Path, source_map: &[(PathBuf, PathBuf)]) -> Option<String> {
    let moved =
        source_map.iter().find_map(|(from, to)| Some(to.join(file.strip_prefix(from).ok()?)));
    moved.map(|it| it.display().to_string())
}

pub fn signal(number: u8) -> String {
    linux::signal::name(number.into())
}

pub fn exit(exit: Exit) -> String {
    match exit {
        Exit::Status(status) => format!("exited with {status}"),
        Exit::Signal(number) => format!("killed by {}", signal(number)),
    }
}

pub fn cause(cause: Cause) -> String {
    match cause {
        Cause::Exit(end) => exit(end),
        Cause::Noticed => "the incident".into(),
        Cause::Fault(it) if it.code <= 0 => signal(it.number),
        Cause::Fault(it) => {
            format!("{} (address {:#x})", signal(it.number), it.address)
        }
    }
}

pub fn fate(fate: &Fate) -> String {
    match fate {
        Fate::Ended(end) => exit(*end),
        Fate::Unrecorded(reason) => format!("not recorded: {reason}"),
        Fate::Abandoned(reason) => format!("not recorded to its end: {reason}"),
        Fate::Unknown => "still running where the recording ends".into(),
    }
}

/// How the recorded command ended, if that is known.
pub fn root_exit(recording: &Recording, processes: &[Process]) -> Option<Exit> {
    recording.root.or_else(|| match processes.first()?.fate {
        Fate::Ended(exit) => Some(exit),
        _ => None,
    })
}

pub fn state(state: State) -> &'static str {
    match state {
        State::Finished => "finished",
        State::InProgress => "recording",
        State::Unfinished => "unfinished",
    }
}

pub fn size(bytes: u64) -> String {
    let unit = (bytes.max(1).ilog2() / 10).min(4);
    let name = ["B", "KiB", "MiB", "GiB", "TiB"][unit as usize];
    let precision = usize::from(unit > 0);
    format!("{:.precision$} {name}", bytes as f64 / (1u64 << (10 * unit)) as f64)
}

/// A recording's id.
pub fn id(id: u64) -> String {
    format!("{id:016x}")
}

pub fn count(count: u64, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

/// Nanoseconds since 1970, in RFC 3339 to the second.
pub fn time(time: u64) -> String {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_nanos(time)).to_string()
}

/// The same to the nanosecond.
pub fn exact_time(time: u64) -> String {
    humantime::format_rfc3339_nanos(UNIX_EPOCH + Duration::from_nanos(time)).to_string()
}

/// Nanoseconds as seconds.
pub fn seconds(nanoseconds: u64) -> f64 {
    Duration::from_nanos(nanoseconds).as_secs_f64()
}

pub fn words_json(words: &[Text]) -> Value {
    words.iter().map(Text::lossy).collect()
}

/// Gives `object` the keys `status`, as a shell has it, and `signal`.
pub fn with_exit(mut object: Value, exit: Option<Exit>) -> Value {
    object["status"] = json!(exit.map(Exit::shell_status));
    object["signal"] = match exit {
        Some(Exit::Signal(number)) => signal(number).into(),
        _ => Value::Null,
    };
    object
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_inert_and_leave_json_unchanged() {
        let value = json!("a\u{1b}[2J\u{9b}\u{7f}\u{202e}é\n");
        let line = inert(&value.to_string()).into_owned();
        assert_eq!(line, r#""a\u001b[2J\u009b\u007f\u202eé\n""#);
        assert_eq!(serde_json::from_str::<Value>(&line).unwrap(), value);
    }
}
