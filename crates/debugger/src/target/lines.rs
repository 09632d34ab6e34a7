//! Crosses a whole line of source in one move.
//!
//! gdb steps through a line one instruction at a time, which for a line that loops takes for ever.
//! So our commands tell us the lines of the function. The ways into and out of a line are found in
//! its code, and become breakpoints. gdb takes the result for the step that it asked for.

use super::{Console, Headway, Stop, Target, Why};
use crate::Error;
use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction};
use protocol::program::{Binary, Operation, Program};
use protocol::steer::{Breakpoint, Cause, Hooks, State};
use std::ops::Range;
use std::rc::Rc;

/// A line for which gdb has asked for more steps than this is taken to loop.
const MANY_STEPS: u32 = 64;
/// The longest function whose lines are used.
const MAX_FUNCTION: u64 = 1 << 20;

/// A run of instructions of one line.
pub struct Line {
    pub range: Range<u64>,
    /// Tells the function's lines apart.
    pub number: u32,
}

/// The function that the user is stepping in.
pub struct Lines {
    /// In order, from its entry on.
    lines: Vec<Line>,
    code: Vec<Instruction>,
    /// Whether calls count as part of their line, as they do for `next`.
    is_over_calls: bool,
    /// How many steps gdb has asked for in this command.
    steps: u32,
}

impl Lines {
    pub fn new(lines: Vec<Line>, target: &Target) -> Result<Self, Error> {
        let start = lines.first().map_or(0, |line| line.range.start);
        let length = lines.last().and_then(|line| line.range.end.checked_sub(start));
        let bytes =
            target.view().read(start, length.filter(|&it| it <= MAX_FUNCTION).unwrap_or(0))?;
        let code = Decoder::with_ip(64, &bytes, start, DecoderOptions::NONE).into_iter().collect();
        Ok(Self { lines, code, is_over_calls: false, steps: 0 })
    }

    /// The user has given a command.
    pub fn begin(&mut self, is_over_calls: bool) {
        (self.is_over_calls, self.steps) = (is_over_calls, 0);
    }

    fn line_at(&self, address: u64) -> Option<u32> {
        let line = self.lines.get(self.lines.partition_point(|line| line.range.end <= address))?;
        line.range.contains(&address).then_some(line.number)
    }

    fn edges(&self, line: u32) -> Option<Edges> {
        let mut edges = Edges { entries: vec![self.code.first()?.ip()], ..Edges::default() };
        let is_inside = |address: u64| self.line_at(address) == Some(line);
        for instruction in &self.code {
            let (rip, next, target) =
                (instruction.ip(), instruction.next_ip(), instruction.near_branch_target());
            let (successors, goes_anywhere) = match instruction.flow_control() {
                FlowControl::UnconditionalBranch => (vec![target], false),
                FlowControl::ConditionalBranch => (vec![target, next], false),
                FlowControl::IndirectBranch | FlowControl::Return => (vec![], true),
                _ => (vec![next], false),
            };
            if is_inside(rip) {
                edges.calls |= is_call(instruction);
                edges.exits.extend(successors.into_iter().filter(|&it| !is_inside(it)));
                edges.leaps.extend(goes_anywhere.then_some(rip));
            } else if successors.into_iter().any(is_inside) || instruction.is_jmp_near_indirect() {
                edges.entries.push(rip);
                edges.returns.extend(is_call(instruction).then_some([rip, next]));
            }
        }
        (self.is_over_calls || !edges.calls).then_some(edges)
    }
}

/// How control comes into a line, and leaves it.
#[derive(Default)]
struct Edges {
    /// The function's first instruction, and those of other lines that may lead into this one.
    entries: Vec<u64>,
    /// The calls among those, each with the instruction that it returns to.
    returns: Vec<[u64; 2]>,
    /// The instructions of other lines that it leads to.
    exits: Vec<u64>,
    /// Its instructions that may lead anywhere.
    leaps: Vec<u64>,
    /// Whether it makes calls, and so may run again inside itself.
    calls: bool,
}

/// Holds unless the thread is in a call that it made with this stack pointer.
fn no_deeper(rsp: u64) -> Program {
    Program(vec![
        Operation::Register(State::RSP.to_le_bytes()[0]),
        Operation::Constant(rsp),
        Operation::Binary(Binary::Less),
        Operation::IsZero,
    ])
}

fn is_call(instruction: &Instruction) -> bool {
    instruction.is_call_near() || instruction.is_call_near_indirect()
}

/// `hooks` with no steps, but breakpoints for `thread` at `addresses`.
fn with_breakpoints(
    hooks: &Hooks,
    thread: u32,
    addresses: &[u64],
    condition: Option<&Program>,
) -> Rc<Hooks> {
    let mut hooks = Hooks { steps: None, ..hooks.clone() };
    let (thread, condition) = (Some(thread), || condition.cloned());
    let added =
        addresses.iter().map(|&address| Breakpoint { address, thread, condition: condition() });
    hooks.breakpoints.extend(added);
    hooks.breakpoints.sort_by_key(|breakpoint| breakpoint.address);
    hooks.into()
}

impl Target<'_> {
    /// Runs `thread` out of its line, if that has turned out to loop.
    pub(super) fn leave_loop(
        &mut self,
        thread: u32,
        hooks: &Hooks,
        lines: &mut Lines,
        console: &mut dyn Console,
    ) -> Result<Option<Stop>, Error> {
        lines.steps += 1;
        if lines.steps <= MANY_STEPS || hooks.only.is_some() {
            return Ok(None);
        }
        lines.steps = 0;
        let values = self.registers(thread)?.values;
        let edges = lines.line_at(values[State::RIP]).and_then(|line| lines.edges(line));
        let Some(edges) = edges.filter(|edges| !edges.leaps.contains(&values[State::RIP])) else {
            return Ok(None);
        };
        let ends = [edges.exits, edges.leaps].concat();
        let hooks = with_breakpoints(
            hooks,
            thread,
            &ends,
            edges.calls.then(|| no_deeper(values[State::RSP])).as_ref(),
        );
        let stop = self.run_forward(&hooks, console)?;
        let is_ours = stop.why == Why::Hit(Cause::Breakpoint) && stop.thread == thread;
        if is_ours && ends.contains(&self.rip(thread)?) {
            self.stop.why = Why::Hit(Cause::Step);
        }
        Ok(Some(self.stop))
    }

    /// `thread` has stepped back `from` an instruction. If that brought it into a line, or the line
    /// loops, it goes on back to where it came into that. In doubt it stays.
    pub(super) fn rewind_line(
        &mut self,
        thread: u32,
        from: u64,
        hooks: &Rc<Hooks>,
        lines: &mut Lines,
        console: &mut dyn Console,
    ) -> Result<Stop, Error> {
        let (stepped, origin) = (self.stop, self.history.here().at().position);
        let values = self.registers(thread)?.values;
        let line = lines.line_at(values[State::RIP]);
        lines.steps += 1;
        let loops = lines.steps > MANY_STEPS;
        let is_due = loops || line != lines.line_at(from);
        let edges = line.filter(|_| is_due).and_then(|line| lines.edges(line));
        // A breakpoint here is gdb's to see, and from the entry there is nowhere to go.
        let is_marked = hooks.breakpoints.iter().any(|it| it.address == values[State::RIP]);
        let Some(edges) =
            edges.filter(|edges| !is_marked && edges.entries[0] != values[State::RIP])
        else {
            return Ok(stepped);
        };
        if loops {
            lines.steps = 0;
        }

        let marks = [edges.entries, edges.exits].concat();
        let marked = with_breakpoints(hooks, thread, &marks, None);
        let stop = self.run_backward(&marked, console)?;
        let rip = self.rip(stop.thread)?;
        let is_inside = stop.thread == thread && lines.line_at(rip) == line;
        let is_ours =
            stop.thread == thread && matches!(stop.why, Why::Hit(_)) && marks.contains(&rip);
        if !is_ours && (is_inside || loops || stop.why == Why::Interrupted) {
            return Ok(stop);
        }
        if is_ours && !is_inside {
            let entering = match edges.returns.iter().find(|[call, _]| *call == rip) {
                Some(&[_, next]) => {
                    let condition = no_deeper(self.registers(thread)?.values[State::RSP]);
                    with_breakpoints(&marked, thread, &[next], Some(&condition))
                }
                None => Rc::new(Hooks { steps: Some(thread), ..Hooks::clone(&marked) }),
            };
            self.run_forward(&entering, &mut |_: Option<Headway>| true)?;
        }
        // The function may have called itself, and been in this line in that call.
        let may_recur = edges.calls || !edges.returns.is_empty();
        let now = self.view().registers(thread)?.map(|state| state.values);
        let is_right = now.is_some_and(|now| {
            lines.line_at(now[State::RIP]) == line
                && (!may_recur || now[State::RSP] == values[State::RSP])
        });
        if !(is_ours && is_right && self.stop.thread == thread) {
            self.history.seek(origin, &mut ())?;
        }
        self.stop = stepped;
        Ok(stepped)
    }
}
