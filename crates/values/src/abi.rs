//! Where a function leaves its result.

use crate::Value;
use crate::code::Code;
use crate::types::{Kind, Type};
use crate::value::{Piece, Source};
use protocol::program::VECTORS;
use std::collections::BTreeSet;
use std::rc::Rc;

/// rax and rdx, and the low halves of xmm0 and xmm1.
const INTEGERS: [u8; 2] = [0, 2];
const FLOATS: [u8; 2] = [VECTORS, VECTORS + 2];

/// The scalars in a type.
#[derive(Default)]
struct Leaves {
    /// Each one's offset and size, and whether it is a float.
    all: BTreeSet<(u64, u64, bool)>,
    has_array: bool,
    is_in_memory: bool,
    visits: usize,
}

impl Leaves {
    fn add(&mut self, ty: &Type, offset: u64) {
        self.visits += 1;
        match &ty.kind {
            _ if ty.size == 0 || self.visits > 1000 => {}
            Kind::Array { element, length } => {
                self.has_array = true;
                (0..*length).take(16).for_each(|index| {
                    self.add(element, offset.wrapping_add(index.wrapping_mul(element.size)))
                });
            }
            Kind::Record(record) => {
                self.is_in_memory |= record.is_passed_in_memory;
                record.all().for_each(|it| self.add(&it.ty, offset.wrapping_add(it.offset)));
            }
            kind => _ = self.all.insert((offset, ty.size, matches!(kind, Kind::Float))),
        }
    }
}

/// The result of this type, as it is at the `ret`.
pub fn result(ty: Rc<Type>) -> Value {
    let mut leaves = Leaves::default();
    leaves.add(&ty, 0);
    let is_small = ty.size <= 16 && !leaves.is_in_memory;
    let spans: Vec<_> = match leaves.all.iter().copied().collect::<Vec<_>>()[..] {
        [(_, 16, true)] => return Value::at(ty, None),
        // Rust gives each of a pair a register of its own.
        [first, second]
            if is_small && ty.is_rust && !leaves.has_array && first.0 + first.1 <= second.0 =>
        {
            vec![first, second]
        }
        _ if !is_small => return Value::at(ty, Some(Code::register(INTEGERS[0]))),
        ref all => {
            let is_float = |start: u64| {
                let mut inside = all.iter().filter(|it| it.0 / 8 == start / 8).peekable();
                inside.peek().is_some() && inside.all(|it| it.2) && (!ty.is_rust || all.len() == 1)
            };
            (0..ty.size)
                .step_by(8)
                .map(|start| (start, (ty.size - start).min(8), is_float(start)))
                .collect()
        }
    };
    let (mut free, mut pieces, mut end) = ([INTEGERS.iter(), FLOATS.iter()], Vec::new(), 0);
    let padding = |size| Piece { size, source: Source::Word(Code::constant(0)) };
    for (start, size, is_float) in spans {
        let register = free[usize::from(is_float)].next().map(|&it| Code::register(it));
        pieces.extend((start > end).then(|| padding(start - end)));
        pieces.push(Piece { size, source: register.map_or(Source::Absent, Source::Word) });
        end = start + size;
    }
    pieces.extend((ty.size > end).then(|| padding(ty.size - end)));
    Value { pieces: Piece::slice(&pieces, 0, ty.size), ty }
}

/// Where the arguments of these types are at a C function's entry, as far as they are scalars.
pub fn arguments(types: &[Rc<Type>]) -> Vec<Value> {
    let (mut integers, mut floats) =
        ([7, 6, 2, 1, 8, 9].into_iter(), (0..8).map(|it| VECTORS + 2 * it));
    let place = |ty: &Rc<Type>| {
        let register = match ty.kind {
            _ if ty.size > 8 => None,
            Kind::Record(_) | Kind::Array { .. } | Kind::Incomplete => None,
            Kind::Float => floats.next(),
            _ => integers.next(),
        };
        Some(Value::of(Rc::clone(ty), Some(Code::register(register?))))
    };
    types.iter().map_while(place).collect()
}
