//! Finds the user's line that a write came from, though a library's code made it.

use crate::ask::standing::unwind;
use crate::ask::{Asker, Location};
use protocol::program::{Operation, Program};
use protocol::steer::State;
use protocol::take::{Take, Taken};
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;
use values::Modules;

/// How much of the stack is taken with a write that isn't the user's.
const STACK: u64 = 4 << 10;
/// How many ways to one instruction are remembered.
const MAX_WAYS: usize = 16;

type Found = (Rc<Location>, Option<Rc<str>>);
/// The return addresses that lead to an instruction, each after its distance from rsp.
type Way = Vec<(u64, u64)>;

pub struct Writers<'w, 'a> {
    asker: &'w Asker<'a>,
    /// By the instruction.
    known: HashMap<u64, Vec<(Way, Found)>>,
}

pub fn is_loader(modules: &Modules, rip: u64) -> bool {
    modules.at(rip).is_some_and(|it| it.binary.name.starts_with("ld-"))
}

impl<'w, 'a> Writers<'w, 'a> {
    pub fn new(asker: &'w Asker<'a>) -> Self {
        Self { asker, known: HashMap::new() }
    }

    /// The user's code, and what is taken with a write by any other.
    pub fn plan(&self, modules: &Modules) -> (Vec<Range<u64>>, Vec<Take>) {
        let mut own = Vec::new();
        for module in modules.all().iter().filter(|it| it.is_own()) {
            let all = self.asker.routines(module);
            own.extend(
                all.iter()
                    .filter(|it| it.is_own)
                    .map(|it| module.loaded(it.range.start)..module.loaded(it.range.end)),
            );
        }
        own.sort_by_key(|it| it.start);
        let registers = (0..=16).map(|index| Take::Word(Program(vec![Operation::Register(index)])));
        let stack = Take::Bytes(Program(vec![Operation::Register(4), Operation::Constant(STACK)]));
        (own, registers.chain([stack]).collect())
    }

    fn is_own(&self, modules: &Modules, address: u64) -> bool {
        modules.at(address).filter(|it| it.is_own()).is_some_and(|module| {
            let (all, linked) = (self.asker.routines(module), module.linked(address));
            let before = all[..all.partition_point(|it| it.range.start <= linked)].last();
            before.is_some_and(|it| it.is_own && it.range.contains(&linked))
        })
    }

    /// The user's place, and the function that this had called, for a write at `rip`.
    pub fn of(&mut self, modules: &Modules, rip: u64, mut taken: &[u8]) -> Found {
        let has_stack = !taken.is_empty();
        let registers = [(); 17].map(|()| Taken::next(&mut taken).word().unwrap_or(0));
        let (stack, rsp) = (Taken::next(&mut taken).bytes(), registers[State::RSP]);
        let word = |distance: u64| {
            Some(u64::from_le_bytes(*stack.get(usize::try_from(distance).ok()?..)?.first_chunk()?))
        };
        let mut ways = self.known.get(&rip).into_iter().flatten();
        if let Some((_, found)) =
            ways.find(|it| it.0.iter().all(|&(distance, to)| word(distance) == Some(to)))
        {
            return found.clone();
        }
        let frames = match has_stack {
            true => unwind(modules, registers, &mut |address| word(address.checked_sub(rsp)?)),
            false => Vec::new(),
        };
        let own =
            frames.iter().position(|it| self.is_own(modules, it.address)).filter(|&it| it > 0);
        let slots = frames[..own.unwrap_or(frames.len())]
            .iter()
            .filter_map(|it| it.cfa?.checked_sub(rsp)?.checked_sub(8));
        let way = slots.filter_map(|distance| Some((distance, word(distance)?))).collect();
        let found = match own {
            Some(index) => (
                Location::of(modules, frames[index].address).into(),
                self.name(modules, frames[index - 1].address),
            ),
            None => (Location::of(modules, rip).into(), None),
        };
        let ways = self.known.entry(rip).or_default();
        ways.truncate(MAX_WAYS - 1);
        ways.insert(0, (way, found.clone()));
        found
    }

    fn name(&self, modules: &Modules, address: u64) -> Option<Rc<str>> {
        let module = modules.at(address)?;
        let all = self.asker.routines(module);
        let found =
            all[..all.partition_point(|it| it.range.start <= module.linked(address))].last()?;
        Some(found.name(module).into())
    }
}
