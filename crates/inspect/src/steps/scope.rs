//! The code that a step has to cross, and the ways into and out of it.

use super::code::{Code, Level, is_call};
use iced_x86::{FlowControl, Instruction};

/// A line, or all of an inlined function.
pub struct Scope {
    /// Outermost first. The last is the scope's own.
    levels: Vec<Level>,
    is_any_line: bool,
    /// Whether it leaves out the calls that have source, inlined or not.
    pub enters: bool,
}

/// How control comes into a scope, and leaves it.
#[derive(Default)]
pub struct Edges {
    /// The function's first instruction, and those outside the scope that may lead into it.
    pub entries: Vec<u64>,
    /// The instructions outside that it leads to, and its own that may lead anywhere.
    pub exits: Vec<u64>,
    /// Its calls.
    pub calls: Vec<Instruction>,
}

impl Scope {
    pub fn line(levels: &[Level], enters: bool) -> Self {
        Self { levels: levels.into(), is_any_line: false, enters }
    }

    pub fn function(levels: &[Level]) -> Self {
        Self { levels: levels.into(), is_any_line: true, enters: false }
    }

    pub fn is_lineless(&self, levels: &[Level]) -> bool {
        levels.iter().take(self.levels.len()).any(|it| it.line.is_none())
    }

    /// An instruction that has no line belongs to whichever is being crossed in its function.
    pub fn holds(&self, code: &mut Code, address: u64) -> bool {
        let (levels, own) = (code.levels(address), self.levels.len());
        let agrees = |(depth, (ours, theirs)): (usize, (&Level, &Level))| {
            let is_free = theirs.line.is_none() || self.is_any_line && depth + 1 == own;
            ours.function == theirs.function && (is_free || ours.line == theirs.line)
        };
        self.levels.iter().zip(levels.iter()).enumerate().all(agrees)
            && match levels.get(own..) {
                Some(deeper) => !(self.enters && deeper.iter().any(|it| code.shows(it))),
                None => levels.last().is_some_and(|it| it.line.is_none()),
            }
    }

    pub fn edges(&self, code: &mut Code, function: &[Instruction]) -> Option<Edges> {
        let range = function.first()?.ip()..function.last()?.next_ip();
        let mut edges = Edges { entries: vec![range.start], ..Edges::default() };
        let mut is_inside = |address: u64| range.contains(&address) && self.holds(code, address);
        for instruction in function {
            let (rip, next, target) =
                (instruction.ip(), instruction.next_ip(), instruction.near_branch_target());
            let successors = match instruction.flow_control() {
                FlowControl::UnconditionalBranch => vec![target],
                FlowControl::ConditionalBranch => vec![target, next],
                FlowControl::IndirectBranch | FlowControl::Return => vec![],
                _ => vec![next],
            };
            if is_inside(rip) {
                edges.calls.extend(is_call(instruction).then_some(*instruction));
                edges.exits.extend(successors.is_empty().then_some(rip));
                edges.exits.extend(successors.into_iter().filter(|&it| !is_inside(it)));
            } else if instruction.is_jmp_near_indirect()
                || successors.into_iter().any(&mut is_inside)
            {
                edges.entries.push(rip);
            }
        }
        Some(edges)
    }
}
