//! Escapes what could drive a terminal, in a stream whose writes may end anywhere.

use crate::show;

const ESCAPE: u8 = 0x1b;
/// The longest sequence that draws: a style with two colours in full.
const MAX_SEQUENCE: usize = 64;
/// Bell, backspace, carriage return, and the shifts to and from line drawing.
const DRAWING_CONTROLS: &[u8] = b"\x07\x08\r\x0e\x0f";
/// The modes that readline and curses set: of keys, wrapping, the cursor, the mouse, the second
/// screen and pasting.
const MODES: [&str; 11] =
    ["1", "7", "12", "25", "47", "1000", "1006", "1034", "1047", "1049", "2004"];

/// What passes, beside text, newlines and tabs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allowed {
    Nothing,
    /// What a debugger draws with: colours, moving the cursor and erasing. Nothing makes the
    /// terminal answer, or touches its title, its clipboard or the lines that have scrolled away.
    Drawing,
}

pub struct Sieve {
    allowed: Allowed,
    /// The start of a character or a sequence.
    held: Vec<u8>,
}

enum Verdict {
    Passes(usize),
    Unfinished,
    Fails,
}

/// Judges the sequence that `bytes` begin with.
fn sequence(bytes: &[u8]) -> Verdict {
    let rest = match bytes {
        [_] | [_, b'(' | b')'] => return Verdict::Unfinished,
        [_, b'7' | b'8' | b'D' | b'E' | b'M' | b'=' | b'>', ..] => return Verdict::Passes(2),
        [_, b'(' | b')', b'0' | b'B', ..] => return Verdict::Passes(3),
        [_, b'[', rest @ ..] => &rest[..rest.len().min(MAX_SEQUENCE)],
        _ => return Verdict::Fails,
    };
    let Some(end) = rest.iter().position(|byte| !b"0123456789;:?".contains(byte)) else {
        return if rest.len() < MAX_SEQUENCE { Verdict::Unfinished } else { Verdict::Fails };
    };
    let numbers = str::from_utf8(&rest[..end]).unwrap_or_default();
    let is_drawing = match (numbers.strip_prefix('?'), rest[end]) {
        (Some(modes), b'h' | b'l') => modes.split(';').all(|mode| MODES.contains(&mode)),
        (None, b'h' | b'l') => numbers == "4",
        (None, b'J') => matches!(numbers, "" | "0" | "1" | "2"),
        // xterm's second screen comes with saving and restoring the title.
        (None, b't') => matches!(numbers, "22;0;0" | "23;0;0"),
        (_, last) => !numbers.contains('?') && b"@ABCDEFGHKLMPSTXZ`bdfmr".contains(&last),
    };
    if is_drawing { Verdict::Passes(end + 3) } else { Verdict::Fails }
}

impl Sieve {
    pub fn new(allowed: Allowed) -> Self {
        Self { allowed, held: Vec::new() }
    }

    /// What can be shown, now that `bytes` have come too.
    pub fn pass(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.held.extend(bytes);
        self.sift(false)
    }

    /// What is left to show at the end.
    pub fn finish(&mut self) -> Vec<u8> {
        self.sift(true)
    }

    fn sift(&mut self, is_end: bool) -> Vec<u8> {
        let (mut shown, mut rest) = (Vec::with_capacity(self.held.len()), &self.held[..]);
        while let Some(&first) = rest.first() {
            let head = &rest[..rest.len().min(4)];
            let verdict = match (first, self.allowed) {
                (b'\n' | b'\t' | b' '..=b'~', _) => Verdict::Passes(1),
                (ESCAPE, Allowed::Drawing) => sequence(rest),
                (_, Allowed::Drawing) if DRAWING_CONTROLS.contains(&first) => Verdict::Passes(1),
                _ => match str::from_utf8(head) {
                    Err(it) if (it.valid_up_to(), it.error_len()) == (0, None) => {
                        Verdict::Unfinished
                    }
                    _ => Verdict::Fails,
                },
            };
            let character = || head.utf8_chunks().next()?.valid().chars().next();
            let length = match verdict {
                Verdict::Unfinished if !is_end => break,
                Verdict::Passes(length) => {
                    shown.extend(&rest[..length]);
                    length
                }
                _ if let Some(character) = character() => {
                    shown.extend(show::inert(character.encode_utf8(&mut [0; 4])).as_bytes());
                    character.len_utf8()
                }
                // To a terminal of 8 bits, some of these are controls.
                _ => {
                    shown.extend(first.escape_ascii());
                    1
                }
            };
            rest = &rest[length..];
        }
        self.held = rest.into();
        shown
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The same wherever the stream is cut in two, and a byte at a time.
    fn sifted(allowed: Allowed, bytes: &[u8]) -> String {
        let run = |parts: Vec<&[u8]>| {
            let mut sieve = Sieve::new(allowed);
            let shown: Vec<_> = parts.into_iter().flat_map(|part| sieve.pass(part)).collect();
            String::from_utf8([shown, sieve.finish()].concat()).unwrap()
        };
        let whole = run(bytes.chunks(1).collect());
        for (first, second) in (0..bytes.len()).map(|at| bytes.split_at(at)) {
            assert_eq!(run(vec![first, second]), whole);
        }
        whole
    }

    #[test]
    fn only_text_newlines_and_tabs_pass_wherever_a_write_ends() {
        let bytes = b"a\t\xc3\xa9\xf0\x9f\x98\x80\n\x1b[1m\r\xc2\x9b\x9b\x7f\xe2\x82x\xe2";
        let shown = "a\té😀\n\\u001b[1m\\u000d\\u009b\\x9b\\u007f\\xe2\\x82x\\xe2";
        assert_eq!(sifted(Allowed::Nothing, bytes), shown);
    }

    #[test]
    fn drawing_passes_and_no_other_sequence_does() {
        let drawing =
            "\x1b[?2004h\x1b[38;5;1mx\x1b[m\r\x08\x1b[K\x1b(0q\x1b(B\x1b[2;3H\x1b[?1006;1000h";
        assert_eq!(sifted(Allowed::Drawing, drawing.as_bytes()), drawing);
        let long = format!("[{}m", "1".repeat(MAX_SEQUENCE));
        let others = "]52;c;eA== ]0;title P$q [6n [c [21t [3J [03J [?3h [?25;9h [>4;2m [?4m c Z [1";
        for rest in others.split(' ').chain([long.as_str()]) {
            let shown = sifted(Allowed::Drawing, format!("\x1b{rest}").as_bytes());
            assert_eq!(shown, format!("\\u001b{rest}"));
        }
    }
}
