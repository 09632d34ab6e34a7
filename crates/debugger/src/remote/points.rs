//! What the debugger has asked to stop at. None of it touches the program's memory.

use super::{Reply, bytecode, fields, malformed, number, ok, signals, unhex};
use protocol::program::Program;
use protocol::steer::{Access, Breakpoint, Hooks, Watch};
use std::collections::BTreeMap;

/// The most memory that one watchpoint covers.
const MAX_WATCH: u64 = 1 << 32;

#[derive(Default)]
pub struct Points {
    /// By address, and whether it is called a hardware one: the conditions, of which one must hold.
    breakpoints: BTreeMap<(u64, bool), Vec<Option<Program>>>,
    watches: Vec<Watch>,
    /// See [`Hooks::changing`].
    pub changing: Option<(Program, [u64; 20])>,
    calls: Option<Vec<u64>>,
    /// The signals that the debugger doesn't want to hear of.
    passed: u64,
    /// Whether the user has asked for the others by a catchpoint.
    pub catches_signals: bool,
}

impl Points {
    /// Carries out a `Z` or a `z` packet.
    pub fn change(&mut self, is_set: bool, rest: &str) -> Reply {
        let (head, conditions) = rest.split_once(';').unwrap_or((rest, ""));
        let [kind, address, length] = fields(head, ',')?;
        let (address, length) = (number(address)?, number(length)?);
        let access = match kind {
            "0" | "1" if is_set => {
                self.breakpoints.insert((address, kind == "1"), parse_conditions(conditions)?);
                return ok();
            }
            "0" | "1" => {
                self.breakpoints.remove(&(address, kind == "1"));
                return ok();
            }
            "2" => Access::Change,
            "3" => Access::Read,
            "4" => Access::Any,
            _ => return Ok(Vec::new()),
        };
        let end =
            address.checked_add(length).filter(|_| length <= MAX_WATCH).ok_or_else(malformed)?;
        let watch = Watch { range: address..end, access };
        if is_set {
            self.watches.push(watch);
        } else if let Some(index) = self.watches.iter().position(|known| *known == watch) {
            self.watches.remove(index);
        }
        ok()
    }

    pub fn pass_signals(&mut self, list: &str) -> Reply {
        let numbers: Result<Vec<_>, _> = list.split_terminator(';').map(number).collect();
        self.passed = numbers?.into_iter().fold(0, |mask, signal| mask | signals::mask(signal));
        ok()
    }

    pub fn catch_calls(&mut self, list: &str) -> Reply {
        let mut parts = list.split(';');
        self.calls = match parts.next() {
            Some("0") => None,
            Some("1") => Some(parts.map(number).collect::<Result<_, _>>()?),
            _ => return Err(malformed()),
        };
        ok()
    }

    /// Whether there is a breakpoint at `address`, and if so whether it is called a hardware one.
    pub fn is_hardware(&self, address: u64) -> Option<bool> {
        [false, true].into_iter().find(|&kind| self.breakpoints.contains_key(&(address, kind)))
    }

    pub fn hooks(&self) -> Hooks {
        let breakpoints = self.breakpoints.iter().flat_map(|(&(address, _), conditions)| {
            conditions.iter().cloned().map(move |condition| Breakpoint {
                address,
                thread: None,
                condition,
            })
        });
        // gdb inserts them in any order, and a change of watches has all code translated again.
        let mut watches = self.watches.clone();
        watches.sort_by_key(|watch| (watch.range.start, watch.range.end));
        Hooks {
            breakpoints: breakpoints.collect(),
            watches,
            changing: self.changing.clone(),
            calls: self.calls.clone(),
            signals: !self.passed,
            ..Hooks::default()
        }
    }
}

/// Each is `X`, a length, a comma and that many bytes.
fn parse_conditions(text: &str) -> Result<Vec<Option<Program>>, crate::Error> {
    let parse = |condition: &str| {
        let [length, digits] = fields(condition.trim_end_matches(';'), ',')?;
        let bytes = unhex(digits)?;
        if number(length)? == bytes.len() as u64 {
            Ok(bytecode::from_bytes(&bytes))
        } else {
            Err(malformed())
        }
    };
    match text.strip_prefix('X') {
        Some(conditions) => conditions.split('X').map(parse).collect(),
        None if text.is_empty() => Ok(vec![None]),
        None => Err(malformed()),
    }
}
