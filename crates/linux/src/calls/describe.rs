//! One line of text for a call, in the manner of strace.

use alloc::string::String;
use core::fmt::{self, Write};

use linux_raw_sys::general::{__NR_clone, __NR_open, __NR_openat, __O_TMPFILE};
use linux_raw_sys::general::{AT_FDCWD, CSIGNAL, O_CREAT};

use super::output::Amount;
use super::{Arg, errno_name, errno_text, int, lookup, names};
use crate::signal;

/// Results from minus this to -1 are errors.
const MAX_ERRNO: u64 = 4095;

/// Prints a call: `openat(AT_FDCWD, "/etc/passwd", O_RDONLY|O_CLOEXEC) = 3`.
///
/// `texts` holds, by argument index, the strings and the first bytes of the data that are known.
/// A call without a `result` never returned. The line is all printable ASCII.
pub fn describe(
    number: u64,
    args: &[u64],
    texts: &[(usize, &[u8])],
    result: Option<i64>,
) -> String {
    let mut registers = [0; 6];
    let known = args.len().min(registers.len());
    registers[..known].copy_from_slice(&args[..known]);
    let mut line = String::new();
    // Writing to a string can't fail.
    let _ = Invocation { number, registers, known, texts, result }.write(&mut line);
    line
}

struct Invocation<'a> {
    number: u64,
    registers: [u64; 6],
    /// How many of the registers were given.
    known: usize,
    texts: &'a [(usize, &'a [u8])],
    result: Option<i64>,
}

impl Invocation<'_> {
    fn write(&self, out: &mut String) -> fmt::Result {
        let mut args = [None; 6];
        let call = lookup(self.number);
        match call {
            Some(call) => {
                write!(out, "{}(", call.name)?;
                call.walk(&self.registers, |index, arg| args[index] = Some(arg));
            }
            None => {
                write!(out, "syscall_{}(", self.number)?;
                args.fill(Some(&Arg::Varies));
            }
        }
        for (index, arg) in args.into_iter().flatten().take(self.shown()).enumerate() {
            if index > 0 {
                out.push_str(", ");
            }
            self.write_arg(out, index, arg)?;
        }
        out.push_str(") ");
        match self.result {
            Some(result) => write_result(out, result, call.is_some_and(|c| c.returns_address)),
            None => out.write_str("<unfinished ...>"),
        }
    }

    fn is(&self, number: u32) -> bool {
        self.number == number.into()
    }

    /// The mode of an `open` that creates nothing is junk.
    fn shown(&self) -> usize {
        let creates = |flags: usize| int(self.registers[flags]) & (O_CREAT | __O_TMPFILE) != 0;
        if self.is(__NR_open) && !creates(1) {
            self.known.min(2)
        } else if self.is(__NR_openat) && !creates(2) {
            self.known.min(3)
        } else {
            self.known
        }
    }

    fn write_arg(&self, out: &mut String, index: usize, arg: &Arg) -> fmt::Result {
        let value = self.registers[index];
        if let Some((_, text)) = self.texts.iter().find(|(arg, _)| *arg == index) {
            let full_length = match arg {
                Arg::Sent => self.registers[index + 1],
                Arg::Out(output) if matches!(output.amount, Amount::Whole) => 0,
                Arg::Text => 0,
                _ => self.result.and_then(|result| result.try_into().ok()).unwrap_or(0),
            };
            write_quoted(out, text)?;
            return out.write_str(if (text.len() as u64) < full_length { "..." } else { "" });
        }
        let signed = int(value).cast_signed();
        match arg {
            Arg::DirFd if signed == AT_FDCWD => out.write_str("AT_FDCWD"),
            Arg::Int | Arg::Fd | Arg::DirFd | Arg::Pid | Arg::Tid | Arg::Who | Arg::Millis => {
                write!(out, "{signed}")
            }
            Arg::Long => write!(out, "{}", value.cast_signed()),
            Arg::Size => write!(out, "{value}"),
            Arg::Hex => write_hex(out, int(value).into()),
            Arg::Varies => write_hex(out, value),
            Arg::Mode => write!(out, "0{:02o}", value & 0xffff),
            Arg::Signal => write_signal(out, int(value)),
            Arg::Named(_) if self.is(__NR_clone) && int(value) & CSIGNAL != 0 => {
                if int(value) & !CSIGNAL != 0 {
                    names::CLONE.write(out, int(value) & !CSIGNAL)?;
                    out.push('|');
                }
                write_signal(out, int(value) & CSIGNAL)
            }
            Arg::Named(names) => names.write(out, int(value)),
            Arg::Command(commands) => match commands.select(value).name {
                "" => write_hex(out, int(value).into()),
                name => {
                    out.push_str(name);
                    commands.flags.write_flags(out, int(value) & !commands.mask, "|")
                }
            },
            _ if value == 0 => out.write_str("NULL"),
            _ => write_hex(out, value),
        }
    }
}

fn write_result(out: &mut String, result: i64, is_address: bool) -> fmt::Result {
    if result < 0 && result.unsigned_abs() <= MAX_ERRNO {
        let errno = int(result.unsigned_abs());
        match errno_name(errno).zip(errno_text(errno)) {
            Some((name, text)) => write!(out, "= -1 {name} ({text})"),
            None => write!(out, "= -1 (errno {errno})"),
        }
    } else if is_address {
        write!(out, "= {result:#x}")
    } else {
        write!(out, "= {result}")
    }
}

fn write_hex(out: &mut String, value: u64) -> fmt::Result {
    if value == 0 { out.write_char('0') } else { write!(out, "{value:#x}") }
}

fn write_signal(out: &mut String, number: u32) -> fmt::Result {
    match number {
        1..=64 => out.write_str(&signal::name(number)),
        _ => write!(out, "{}", number.cast_signed()),
    }
}

/// Writes a C string literal.
fn write_quoted(out: &mut String, text: &[u8]) -> fmt::Result {
    out.push('"');
    for (index, &byte) in text.iter().enumerate() {
        match byte {
            b'"' => out.push_str("\\\""),
            b'\\' => out.push_str("\\\\"),
            b'\n' => out.push_str("\\n"),
            b'\r' => out.push_str("\\r"),
            b'\t' => out.push_str("\\t"),
            b' '..=b'~' => out.push(byte.into()),
            // A short escape would swallow the digit after it.
            _ if text.get(index + 1).is_some_and(u8::is_ascii_digit) => {
                write!(out, "\\{byte:03o}")?;
            }
            _ => write!(out, "\\{byte:o}")?,
        }
    }
    out.write_char('"')
}
