//! What the debugger reads with `qXfer`.

use super::wire::{MAX_PACKET, escape};
use super::{Reply, Server, fields, malformed, numbers, registers};
use crate::Error;
use crate::target::Why;
use protocol::steer::{Cause, Thread};
use std::fmt::Write;

pub const BINARY: [&str; 3] = ["auxv", "exec-file", "siginfo"];
pub const XML: [&str; 3] = ["features", "libraries-svr4", "threads"];
const SIGINFO_SIZE: usize = 128;

/// `text` as the value of an attribute.
pub fn attribute(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

impl Server<'_, '_> {
    pub(super) fn transfer(&mut self, rest: &str) -> Reply {
        let [name, operation, _, place] = fields(rest, ':')?;
        if operation != "read" || !(BINARY.contains(&name) || XML.contains(&name)) {
            return Ok(Vec::new());
        }
        let [offset, length] = numbers(place)?.map(|it| usize::try_from(it).unwrap_or(usize::MAX));
        if offset == 0 || name == "siginfo" {
            self.transfer = self.object(name)?;
        }
        let rest = self.transfer.get(offset..).ok_or_else(malformed)?;
        // Escapes may double it, and the debugger has room for no more than it asked for.
        let part = &rest[..rest.len().min(length).min(MAX_PACKET / 2 - 8)];
        Ok([if part.len() < rest.len() { b"m" } else { b"l" }, &escape(part)[..]].concat())
    }

    fn object(&mut self, name: &str) -> Reply {
        Ok(match name {
            "features" => registers::description().into(),
            "auxv" => self.target.auxv(),
            "exec-file" => self.target.program_name().into(),
            "libraries-svr4" => self.library_list()?.into(),
            "threads" => self.threads()?.into(),
            _ => {
                let words = match self.target.stop.why {
                    Why::Hit(Cause::Signal(words)) if self.selected == self.target.stop.thread => {
                        words
                    }
                    _ => [0; 4],
                };
                let mut info = words.map(u64::to_le_bytes).concat();
                info.resize(SIGINFO_SIZE, 0);
                info
            }
        })
    }

    pub(super) fn name(&self, thread: &Thread) -> String {
        let program = self.target.program_name().rsplit('/').next().unwrap_or_default();
        (self.around.terminal.inert)(thread.name.as_deref().unwrap_or(program)).into()
    }

    fn threads(&self) -> Result<String, Error> {
        let mut xml = String::from("<threads>");
        for thread in self.target.threads()? {
            let name = attribute(&self.name(&thread));
            let _ = write!(xml, "<thread id=\"{}\" name=\"{name}\"/>", self.id(thread.id));
        }
        Ok(xml + "</threads>")
    }
}
