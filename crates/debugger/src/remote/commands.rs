//! Our own requests. A user can make them with `monitor`, and our commands in gdb make them with
//! `qBackspin`, whose reply is `K`, or `N` for a refusal, and then text in hexadecimal.

use super::resume::Waiting;
use super::{Detour, Reply, Server, bytecode, fields, malformed, number, numbers, ok};
use crate::Error;
use crate::target::{Line, Lines, Why};
use protocol::steer::Cause;
use recording::folder::{Annotation, Named};
use serde_json::json;
use std::sync::atomic::Ordering::Relaxed;
use timeline::Outcome;

const HELP: &str = "\
monitor when       The current moment
monitor origin     Who sent the last input
monitor snapshots  How many snapshots there are, and the memory that they may take
monitor script     Python that adds backspin's commands to a gdb that was started by hand:
                   python exec(gdb.execute('monitor script', to_string=True))
";

impl Server<'_, '_> {
    pub(super) fn monitor(&mut self, command: &str) -> Reply {
        let text = match command.trim() {
            "when" => format!("{}\n", self.target.moment()),
            "snapshots" => {
                let (count, bytes) = self.target.snapshots();
                format!("{count} snapshots, in at most {} MiB\n", bytes.div_ceil(1 << 20))
            }
            "origin" => self.origin(false).unwrap_or_else(|error| {
                format!("{}\n", (self.around.terminal.inert)(&error.to_string()))
            }),
            "script" => self.around.script.into(),
            _ => HELP.into(),
        };
        self.wire.print(&text);
        ok()
    }

    pub(super) fn private_command(&mut self, command: &str) -> Reply {
        let (name, rest) = command.split_once(' ').unwrap_or((command, ""));
        let reply = match self.carry_out(name, rest) {
            Ok(text) => format!("K{}", hex::encode(text)),
            Err(error) => {
                format!("N{}", hex::encode(&*(self.around.terminal.inert)(&error.to_string())))
            }
        };
        Ok(reply.into())
    }

    fn carry_out(&mut self, name: &str, rest: &str) -> Result<String, Error> {
        match name {
            // gdb has stopped for the user, and learns the moment and why it is special, if it is.
            "stopped" => {
                self.lines.1 = false;
                self.target.settle();
                self.wire.forget_interrupt();
                let why = match self.target.stop.why {
                    Why::Hit(Cause::Signal([signal, ..])) => {
                        linux::signal::name((signal & 0xff) as u32)
                    }
                    Why::End(_) => "end".into(),
                    Why::Interrupted => "interrupted".into(),
                    _ if self.target.is_at_panic() => "panic".into(),
                    _ => String::new(),
                };
                return Ok(format!("{} {} {why}", self.target.moment(), self.target.stop.thread));
            }
            "goto" => return self.go_to(rest.parse().map_err(Error::Refused)?),
            // Until the loader has listed itself, gdb would forget it, and miss all that it loads.
            "is-loaded" => {
                return Ok(self.target.libraries()?.1.iter().all(|it| it.map != 0).to_string());
            }
            "origin" => return self.origin(rest == "follow"),
            "notes" => return Ok(self.notes()),
            "has-copy" => return Ok(self.target.has_copy().to_string()),
            "is-diverted" => return Ok(self.target.diverted_thread()?.is_some().to_string()),
            "stay" => self.detour = Some(Detour::Stay),
            "keep" | "drop" => {
                self.target.set_kept(rest.parse().map_err(|_| malformed())?, name == "keep")?
            }
            // A command begins in this thread. It may step by `lines`, or `over` them and their
            // calls.
            "begin" => {
                let [thread, how, catches_signals] = fields(rest, ' ')?;
                self.points.catches_signals = catches_signals == "1";
                self.stepping = thread.parse().map_err(|_| malformed())?;
                self.lines.1 = matches!(how, "lines" | "over");
                self.lines.0.iter_mut().for_each(|lines| lines.begin(how == "over"));
            }
            "lines" => {
                let line = |text| {
                    let [start, end, number] = numbers(text)?;
                    Ok(Line {
                        range: start..end,
                        number: number.try_into().map_err(|_| malformed())?,
                    })
                };
                let lines = rest.split_whitespace().map(line).collect::<Result<_, Error>>()?;
                self.lines.0 = Some(Lines::new(lines, self.target)?);
            }
            // Watchpoints count only if they change this expression, in a frame with these
            // registers.
            "changing" if rest.is_empty() => self.points.changing = None,
            "changing" => {
                let [values, listing] = fields(rest, '\n')?;
                let values: Result<Vec<_>, _> = values.split(',').map(number).collect();
                let values = values?.try_into().map_err(|_| malformed())?;
                self.points.changing = bytecode::from_listing(listing).map(|it| (it, values));
            }
            _ => return Err(malformed()),
        }
        Ok(String::new())
    }

    fn origin(&self, follows: bool) -> Result<String, Error> {
        let (recording, moment) = (self.target.recording(), self.target.moment());
        (self.around.origin)(recording, moment, follows).map_err(Error::Refused)
    }

    /// JSON of the recording's name, and of each note's moment, text and whether it is this
    /// process's.
    fn notes(&self) -> String {
        let (recording, terminal) = (self.target.recording(), self.around.terminal);
        let notes = recording.annotations.iter().map(|Annotation { moment, text }| {
            json!([moment, terminal.inert_lines(text), self.target.has_log(moment.log)])
        });
        let name = recording.folder().to_string_lossy();
        json!({ "recording": (terminal.inert)(&name), "notes": notes.collect::<Vec<_>>() })
            .to_string()
    }

    /// Answers `exec` if gdb has to resume to get there, and else with what the user should know.
    fn go_to(&mut self, named: Named) -> Result<String, Error> {
        let (spot, _) = named.find(self.target.recording())?;
        if self.target.is_across_exec(spot)? {
            self.detour = Some(Detour::Exec(spot));
            return Ok("exec".into());
        }
        let Self { wire, around, progress, .. } = self;
        let mut notes = Vec::new();
        around.interrupt.store(false, Relaxed);
        let console = &mut Waiting { wire, around, progress, notes: Some(&mut notes) };
        let outcome = self.target.go_to(spot, console);
        self.progress.clear();
        if outcome? == Outcome::Interrupted {
            notes.push("backspin: interrupted on the way\n".into());
        }
        Ok(notes.concat())
    }
}
