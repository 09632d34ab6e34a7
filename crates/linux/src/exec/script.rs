//! The `#!` line, read as the kernel's `binfmt_script` reads it.

use super::format::{Format, START_SIZE};

fn is_blank(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}

fn ends_name(byte: u8) -> bool {
    is_blank(byte) || byte == 0
}

fn skip_blanks(text: &[u8]) -> &[u8] {
    &text[text.iter().take_while(|&&byte| is_blank(byte)).count()..]
}

fn trim_blanks(text: &[u8]) -> &[u8] {
    &text[..text.len() - text.iter().rev().take_while(|&&byte| is_blank(byte)).count()]
}

/// Splits before the first byte that `ends`, or at the end.
fn split(text: &[u8], ends: impl Fn(u8) -> bool) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|&&byte| !ends(byte)).count())
}

pub(super) fn parse(start: &[u8]) -> Option<Format<'_>> {
    let text = start.strip_prefix(b"#!")?;
    let (line, newline) = split(text, |byte| byte == b'\n');
    // Without a newline, the kernel's line runs to the last byte of a zero-padded buffer,
    // exclusive.
    let padded = newline.is_empty() && start.len() < START_SIZE - 1;
    let line = if padded {
        // The padding shields trailing blanks from being trimmed.
        skip_blanks(line)
    } else if newline.is_empty() && start.len() == START_SIZE {
        // An argument may be cut short, but a path that was cut would name another program.
        if !skip_blanks(line).iter().any(|&byte| ends_name(byte)) {
            return None;
        }
        skip_blanks(trim_blanks(&line[..line.len() - 1]))
    } else {
        skip_blanks(trim_blanks(line))
    };
    if line.is_empty() && !padded {
        return None;
    }
    let (interpreter, rest) = split(line, ends_name);
    let argument = rest.first().is_some_and(|&byte| is_blank(byte));
    let argument = argument.then(|| split(skip_blanks(rest), |byte| byte == 0).0);
    Some(Format::Script { interpreter, argument })
}
