//! Files of `Key: value` lines such as `status`, and of one line of numbers such as `stat`.

use alloc::string::{String, ToString};
use alloc::vec::Vec;

/// A line's key and value. Only the name of a process can be other than ASCII.
pub(super) fn split(line: &[u8]) -> Option<(&str, &str)> {
    let (key, value) = str::from_utf8(line).ok()?.split_once(':')?;
    Some((key, value.trim()))
}

/// The value of `key`.
pub fn field<'a>(text: &'a [u8], key: &str) -> Option<&'a str> {
    text.split(|&byte| byte == b'\n')
        .filter_map(split)
        .find(|line| line.0 == key)
        .map(|line| line.1)
}

/// The decimal number that a value begins with.
pub fn number(value: &str) -> Option<u64> {
    value.split_whitespace().next()?.parse().ok()
}

/// Replaces each value for which `new`, given its key and the value, has another.
pub fn rewrite_fields(text: &[u8], new: impl Fn(&str, &str) -> Option<String>) -> Vec<u8> {
    let mut out = Vec::new();
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        match split(line).and_then(|(key, value)| Some((key, new(key, value)?))) {
            Some((key, value)) => out.extend([key, ":\t", &value, "\n"].concat().bytes()),
            None => out.extend(line),
        }
    }
    out
}

/// Replaces each number for which `new`, given its position from 1 and the number, has another.
/// A name in parentheses, which may hold anything, is the second field.
pub fn rewrite_numbers(text: &[u8], new: impl Fn(usize, u64) -> Option<u64>) -> Vec<u8> {
    let (start, first) = match text.iter().rposition(|&byte| byte == b')') {
        Some(end) => (text.len().min(end + 2), 3),
        None => (0, 1),
    };
    let mut out = Vec::from(&text[..start]);
    for (position, word) in (first..).zip(text[start..].split_inclusive(u8::is_ascii_whitespace)) {
        match str::from_utf8(word).ok().and_then(number).and_then(|old| new(position, old)) {
            Some(new) => out.extend(new.to_string().bytes().chain(word.last().copied())),
            None => out.extend(word),
        }
    }
    out
}
