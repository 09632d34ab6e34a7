//! gdb's remote protocol, in its all-stop form, which lldb speaks too.
//!
//! A packet that we don't know gets an empty reply, as the protocol asks. One that is malformed, or
//! can't be carried out, gets an error.

mod bytecode;
mod commands;
mod files;
mod libraries;
mod lldb;
mod objects;
mod points;
mod registers;
mod resume;
mod signals;
mod wire;

pub use wire::Socket;

use crate::Error;
use crate::front::{Progress, Terminal};
use crate::target::{Library, Lines, Target, TlsFields};
use files::Files;
use points::Points;
use recording::folder::Spot;
use rustix::event::Timespec;
use std::sync::atomic::AtomicBool;
use wire::{MAX_PACKET, Wire};

/// The symbols that gdb is asked for, in the order of [`TlsFields`].
const SYMBOLS: [&str; 2] = ["_thread_db_link_map_l_tls_offset", "_thread_db_link_map_l_tls_modid"];

/// A debugger that is silent for so long is waiting for its user.
const THINKING: Timespec = Timespec { tv_sec: 0, tv_nsec: 40_000_000 };

type Reply = Result<Vec<u8>, Error>;

/// What the server needs of the front.
pub struct Surroundings<'s> {
    pub terminal: Terminal,
    /// The Python that gives gdb our commands.
    pub script: &'s str,
    pub origin: crate::Origin<'s>,
    /// Set when Ctrl-C is pressed, which gdb passes on only while the program runs.
    pub interrupt: &'s AtomicBool,
    /// Set when we are to end.
    pub ending: &'s AtomicBool,
}

/// What the debugger has said that it understands.
#[derive(Default)]
struct Dialect {
    multiprocess: bool,
    /// Stop replies that name a breakpoint.
    swbreak: bool,
    exec_events: bool,
    /// Descriptions in XML, which some builds of gdb can't read.
    has_xml: bool,
    /// lldb's own keys.
    is_lldb: bool,
}

/// What the next resumption does in place of what it says.
enum Detour {
    /// It goes to another program, which gdb must hear of as an `exec`.
    Exec(Spot),
    /// Nothing. An editor looks at the program again only when that has run and stopped.
    Stay,
}

struct Server<'s, 't> {
    wire: Wire,
    target: &'s mut Target<'t>,
    around: &'s Surroundings<'s>,
    progress: Progress,
    dialect: Dialect,
    /// The thread whose registers are meant.
    selected: u32,
    /// The thread that a step backwards is for, which gdb doesn't say.
    stepping: u32,
    /// The only thread that `bs`, `bc`, `s` and `c` resume, if they don't resume all.
    locked: Option<u32>,
    points: Points,
    /// The function that the user steps in, and whether the current command is one by lines.
    lines: (Option<Lines>, bool),
    detour: Option<Detour>,
    tls: TlsFields,
    files: Files,
    /// The object that is being transferred in parts.
    transfer: Vec<u8>,
    /// The libraries, as they were when a gdb without XML last began to list them.
    libraries: Vec<Library>,
    is_over: bool,
}

/// Answers the debugger until it leaves.
pub fn serve<'s>(socket: Socket, target: &'s mut Target, around: &'s Surroundings<'s>) {
    let (dialect, locked, points, lines, detour, tls, files, transfer, libraries) =
        Default::default();
    let selected = target.stop.thread;
    let progress = Progress::new(around.terminal, Some(target.recording()));
    let mut server = Server {
        wire: Wire::new(socket),
        target,
        around,
        progress,
        dialect,
        selected,
        stepping: selected,
        locked,
        points,
        lines,
        detour,
        tls,
        files,
        transfer,
        libraries,
        is_over: false,
    };
    while !server.is_over
        && let Some(packet) = server.wire.receive(around.ending)
    {
        let reply = packet.ok_or_else(malformed).and_then(|packet| server.answer(&packet));
        server.wire.send(&reply.unwrap_or_else(|_| b"E01".into()));
        let Server { wire, target, points, is_over, .. } = &mut server;
        if !*is_over && wire.is_quiet(&THINKING) {
            target.prepare(&points.hooks(), || wire.is_quiet(&Timespec::default()));
        }
    }
}

fn malformed() -> Error {
    Error::refused("the request is malformed")
}

fn ok() -> Reply {
    Ok(b"OK".into())
}

fn text(bytes: &[u8]) -> Result<&str, Error> {
    str::from_utf8(bytes).map_err(|_| malformed())
}

fn number(digits: &str) -> Result<u64, Error> {
    u64::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+')).ok_or_else(malformed)
}

fn unhex(digits: &str) -> Reply {
    hex::decode(digits).map_err(|_| malformed())
}

/// The `N` parts of `text`, of which the last has all that is left.
fn fields<const N: usize>(text: &str, separator: char) -> Result<[&str; N], Error> {
    text.splitn(N, separator).collect::<Vec<_>>().try_into().map_err(|_| malformed())
}

fn numbers<const N: usize>(text: &str) -> Result<[u64; N], Error> {
    let all: Result<Vec<_>, _> = fields::<N>(text, ',')?.into_iter().map(number).collect();
    all?.try_into().map_err(|_| malformed())
}

/// The thread that an id such as `p1.2` names; `None` for any or all.
fn thread_id(text: &str) -> Result<Option<u32>, Error> {
    let id =
        text.strip_prefix('p').map_or(text, |both| both.split_once('.').map_or("-1", |it| it.1));
    match id {
        "-1" | "0" => Ok(None),
        _ => number(id)?.try_into().map(Some).map_err(|_| malformed()),
    }
}

impl Server<'_, '_> {
    fn answer(&mut self, packet: &[u8]) -> Reply {
        let Some((&kind, rest)) = packet.split_first() else { return Ok(Vec::new()) };
        if kind == b'X' {
            let colon = rest.iter().position(|&byte| byte == b':').ok_or_else(malformed)?;
            return self.write(text(&rest[..colon])?, &wire::unescape(&rest[colon + 1..]));
        }
        let rest = text(rest)?;
        match kind {
            b'?' => self.stop_reply(self.target.stop),
            b'g' => {
                // After a `goto`, gdb looks at its thread once more before it learns that that is
                // gone.
                let state = self
                    .target
                    .registers(self.selected)
                    .or_else(|_| self.target.registers(self.target.stop.thread))?;
                Ok(hex::encode(registers::all(&state, self.dialect.has_xml)).into())
            }
            b'p' => {
                let value = registers::one(&self.target.registers(self.selected)?, number(rest)?);
                Ok(hex::encode(value.ok_or_else(malformed)?).into())
            }
            b'G' => self.set_registers(0, rest),
            b'P' => fields(rest, '=')
                .and_then(|[index, value]| self.set_registers(number(index)?, value)),
            b'm' => {
                let [address, length] = numbers(rest)?;
                let bytes = self.read(address, length.min(MAX_PACKET as u64 / 2))?;
                if bytes.is_empty() && length > 0 {
                    Ok(b"E0e".into())
                } else {
                    Ok(hex::encode(bytes).into())
                }
            }
            b'M' => fields(rest, ':').and_then(|[place, bytes]| self.write(place, &unhex(bytes)?)),
            b'H' => self.select(rest),
            b'T' => {
                self.target.registers(thread_id(rest)?.ok_or_else(malformed)?).and_then(|_| ok())
            }
            b'Z' | b'z' => self.points.change(kind == b'Z', rest),
            b'b' | b'c' | b'C' | b's' | b'S' => self.resume_simply(kind, rest),
            b'D' => {
                self.target.release();
                self.leave()
            }
            b'k' => self.kill().map(|_| b"X09".into()),
            b'q' | b'Q' | b'v' => self.answer_named(text(packet)?),
            _ => Ok(Vec::new()),
        }
    }

    fn answer_named(&mut self, packet: &str) -> Reply {
        let (name, rest) = packet.split_once([':', ';', ',']).unwrap_or((packet, ""));
        match name {
            "qSupported" => Ok(self.negotiate(rest).into()),
            "QStartNoAckMode" => {
                self.wire.stop_acknowledging();
                ok()
            }
            // A debugger that quits kills what it has started, and detaches from the rest.
            "qAttached" => Ok(if self.target.is_live() { b"0" } else { b"1" }.into()),
            "qC" => Ok(format!("QC{}", self.id(self.target.stop.thread)).into()),
            "qfThreadInfo" => {
                let ids: Vec<_> = self.target.threads()?.iter().map(|it| self.id(it.id)).collect();
                Ok(format!("m{}", ids.join(",")).into())
            }
            "qThreadExtraInfo" => {
                let (id, threads) = (thread_id(rest)?, self.target.threads()?);
                let thread = threads.iter().find(|it| Some(it.id) == id).ok_or_else(malformed)?;
                Ok(hex::encode(self.name(thread)).into())
            }
            "qsThreadInfo" => Ok(b"l".into()),
            "qXfer" => self.transfer(rest),
            "qSymbol" => self.look_up_symbols(rest),
            "qGetTLSAddr" => {
                let [thread, place] = fields(rest, ',')?;
                let ([offset, map], thread) =
                    (numbers(place)?, thread_id(thread)?.ok_or_else(malformed)?);
                let block = self.target.thread_local(thread, map, self.tls)?;
                Ok(format!("{:x}", block.wrapping_add(offset)).into())
            }
            "QPassSignals" => self.points.pass_signals(rest),
            "QCatchSyscalls" => self.points.catch_calls(rest),
            "qRcmd" => self.monitor(text(&unhex(rest)?)?),
            "qBackspin" => self.private_command(text(&unhex(rest)?)?),
            "vCont?" => Ok(b"vCont;c;C;s;S;r".into()),
            "vCont" => self.resume(rest),
            "vKill" => self.kill(),
            "vFile" => self.files.answer(rest, self.target),
            _ => self.answer_lldb(name, rest),
        }
    }

    fn negotiate(&mut self, offered: &str) -> String {
        let has = |feature: &str| offered.split(';').any(|it| it == feature);
        (self.dialect.multiprocess, self.dialect.swbreak) = (has("multiprocess+"), has("swbreak+"));
        self.dialect.exec_events = has("exec-events+");
        self.dialect.has_xml = offered.contains("xmlRegisters=");
        let objects =
            objects::BINARY.iter().chain(objects::XML.iter().filter(|_| self.dialect.has_xml));
        let objects: String = objects.map(|name| format!(";qXfer:{name}:read+")).collect();
        format!(
            "PacketSize={MAX_PACKET:x};QStartNoAckMode+;multiprocess+;swbreak+;hwbreak+;exec-events+;\
             ReverseStep+;ReverseContinue+;ConditionalBreakpoints+;QPassSignals+;QCatchSyscalls+;\
             vContSupported+{objects}"
        )
    }

    fn kill(&mut self) -> Reply {
        self.target.kill();
        self.leave()
    }

    fn leave(&mut self) -> Reply {
        self.is_over = true;
        ok()
    }

    /// What the debugger calls `thread`.
    fn id(&self, thread: u32) -> String {
        if self.dialect.multiprocess {
            format!("p{:x}.{thread:x}", self.target.pid())
        } else {
            format!("{thread:x}")
        }
    }

    fn select(&mut self, rest: &str) -> Reply {
        let (purpose, id) = rest.split_at_checked(1).ok_or_else(malformed)?;
        match (purpose, thread_id(id)?) {
            ("g", Some(thread)) => (self.selected, self.stepping) = (thread, thread),
            ("g", None) => {}
            ("c", thread) => self.locked = thread,
            _ => return Err(malformed()),
        }
        ok()
    }

    fn write(&mut self, place: &str, bytes: &[u8]) -> Reply {
        let [address, length] = numbers(place)?;
        if length != bytes.len() as u64 {
            return Err(malformed());
        } else if length > 0 {
            self.target.write(address, bytes)?;
        }
        ok()
    }

    /// Sets as many registers from `first` on as there are digits for.
    fn set_registers(&mut self, first: u64, digits: &str) -> Reply {
        let mut state = self.target.registers(self.selected)?;
        registers::set(&mut state, first, &unhex(digits)?).ok_or_else(malformed)?;
        self.target.set_registers(self.selected, state).and_then(|()| ok())
    }

    /// gdb offers to look symbols up whenever it has read new ones.
    fn look_up_symbols(&mut self, rest: &str) -> Reply {
        let [value, name] = fields(rest, ':')?;
        let answered = SYMBOLS.iter().position(|symbol| hex::encode(symbol) == name);
        if let Some(index) = answered {
            *[&mut self.tls.offset, &mut self.tls.module][index] = number(value).ok();
        }
        let next = if name.is_empty() { Some(0) } else { answered.map(|index| index + 1) };
        match next.and_then(|index| SYMBOLS.get(index)) {
            Some(symbol) => Ok(format!("qSymbol:{}", hex::encode(symbol)).into()),
            None => ok(),
        }
    }
}
