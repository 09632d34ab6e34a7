//! A value that is yet to be evaluated: its type, and programs that say where its bytes are.

use crate::Error;
use crate::code::Code;
use crate::containers::Sequence;
use crate::types::{Kind, Member, Type};
use protocol::program::{Binary, Conversion, Operation, Program, Subject};
use std::rc::Rc;

/// A value that is yet to be evaluated.
#[derive(Clone)]
pub struct Value {
    pub(crate) ty: Rc<Type>,
    pub(crate) pieces: Vec<Piece>,
}

/// The next bytes of a value.
#[derive(Clone, Debug, PartialEq)]
pub struct Piece {
    pub size: u64,
    pub source: Source,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    /// They are at this address.
    Memory(Code),
    /// They are the lowest of this.
    Word(Code),
    /// They were optimised out.
    Absent,
}

impl Piece {
    pub fn constant(bytes: &[u8]) -> Vec<Self> {
        let piece = |part: &[u8]| {
            let word = part.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
            Self { size: part.len() as u64, source: Source::Word(Code::constant(word)) }
        };
        bytes.chunks(8).map(piece).collect()
    }

    /// The `size` bytes from `offset` of `pieces`.
    pub fn slice(pieces: &[Self], mut offset: u64, mut size: u64) -> Vec<Self> {
        let mut found = Vec::new();
        for piece in pieces {
            // An empty value still has an address.
            if offset < piece.size || pieces.len() == 1 && matches!(piece.source, Source::Memory(_))
            {
                let source = match piece.source.clone() {
                    Source::Memory(code) => Source::Memory(code.plus(offset)),
                    Source::Word(code) if offset > 0 => {
                        Source::Word(code.by(Binary::ShiftRight, 8 * offset))
                    }
                    source => source,
                };
                let is_whole = pieces.len() == 1 && matches!(source, Source::Memory(_));
                let length = if is_whole { size } else { size.min(piece.size - offset) };
                found.push(Self { size: length, source });
                size -= length;
                if size == 0 {
                    break;
                }
            }
            offset = offset.saturating_sub(piece.size);
        }
        found
    }
}

impl Value {
    pub(crate) fn at(ty: Rc<Type>, address: Option<Code>) -> Self {
        Self {
            pieces: vec![Piece {
                size: ty.size,
                source: address.map_or(Source::Absent, Source::Memory),
            }],
            ty,
        }
    }

    pub(crate) fn of(ty: Rc<Type>, word: Option<Code>) -> Self {
        Self {
            pieces: vec![Piece {
                size: ty.size,
                source: word.map_or(Source::Absent, Source::Word),
            }],
            ty,
        }
    }

    /// The `int` at `address`.
    pub fn integer_at(address: u64) -> Self {
        Self::at(Type::integer(4, true), Some(Code::constant(address)))
    }

    /// The same, as a word of no known type. It is shown in hexadecimal if it is large.
    pub fn untyped(self) -> Self {
        Self { ty: Type::new(crate::types::WORD, 8, Kind::Integer { is_signed: true }), ..self }
    }

    /// One that was optimised out.
    pub fn absent() -> Self {
        Self::at(Type::integer(4, true), None)
    }

    /// The name of its type.
    pub fn type_name(&self) -> &str {
        &self.ty.name
    }

    /// Whether all of it was optimised out.
    pub fn is_absent(&self) -> bool {
        self.ty.size > 0 && self.pieces.iter().all(|it| it.source == Source::Absent)
    }

    /// It, if it is the same number wherever it is evaluated.
    pub fn as_constant(&self) -> Option<u64> {
        let [Piece { source: Source::Word(code), .. }] = &self.pieces[..] else { return None };
        code.as_constant()
    }

    pub(crate) fn address(&self) -> Option<Code> {
        let [Piece { source: Source::Memory(code), .. }] = &self.pieces[..] else { return None };
        Some(code.clone())
    }

    pub(crate) fn part(&self, offset: u64, ty: Rc<Type>) -> Self {
        let mut pieces = Piece::slice(&self.pieces, offset, ty.size);
        let left = ty.size - pieces.iter().map(|it| it.size).sum::<u64>();
        pieces.extend((left > 0).then_some(Piece { size: left, source: Source::Absent }));
        Self { ty, pieces }
    }

    pub(crate) fn member(&self, member: &Member) -> Self {
        let Some((shift, width)) = member.bits else {
            return self.part(member.offset, Rc::clone(&member.ty));
        };
        let word = self.word(member.offset, (shift + width).div_ceil(8));
        let field =
            word.map(|it| it.by(Binary::ShiftRight, shift).extend(width, member.ty.is_signed()));
        Self::of(Rc::clone(&member.ty), field)
    }

    /// The `size` bytes at `offset` in it, as a number with no sign, unless any is absent.
    pub(crate) fn word(&self, offset: u64, size: u64) -> Option<Code> {
        let (mut whole, mut done) = (None::<Code>, 0);
        for Piece { size, source } in Piece::slice(&self.pieces, offset, size) {
            let part = match source {
                Source::Memory(code) => code.then([Operation::Load(size.try_into().ok()?)]),
                Source::Word(code) => code.extend(8 * size, false),
                Source::Absent => return None,
            };
            whole = Some(match whole {
                Some(low) => low.with(Binary::Or, part.by(Binary::ShiftLeft, 8 * done)),
                None => part,
            });
            done += size;
        }
        whole.filter(|_| done == size)
    }

    /// What a reference refers to, or the only member of a wrapper such as an atomic, or else it.
    pub(crate) fn unwrapped(&self) -> Self {
        match &self.ty.kind {
            Kind::Pointer { target, is_reference: true } => Self::at(target.get(), self.word(0, 8)),
            Kind::Record(record) if let [only] = &record.members[..] => {
                self.member(only).unwrapped()
            }
            _ => self.clone(),
        }
    }

    /// It as a word: an integer with its sign extended, a double, or an address.
    pub(crate) fn number(&self) -> Result<Option<Code>, Error> {
        let Type { size, name, kind, .. } = &*self.ty;
        let word = || self.word(0, *size);
        Ok(match kind {
            Kind::Array { .. } | Kind::Function => self.address(),
            Kind::Void | Kind::Incomplete | Kind::Record(_) => {
                return Error::invalid(format!("a value of type `{name}` is not a number"));
            }
            _ if *size > 8 => {
                return Error::invalid(format!("`{name}` is too wide to calculate with"));
            }
            Kind::Float if *size == 4 => {
                word().map(|it| it.then([Operation::Convert(Conversion::FromSingle)]))
            }
            _ if self.ty.is_signed() => word().map(|it| it.extend(8 * size, true)),
            _ => word(),
        })
    }

    /// It as 0 or 1.
    pub(crate) fn truth(&self) -> Result<Option<Code>, Error> {
        let this = self.unwrapped();
        let is_zero = match this.ty.kind {
            Kind::Float => vec![Operation::Constant(0), Operation::Float(Binary::Equal)],
            _ => vec![Operation::IsZero],
        };
        Ok(this.number()?.map(|it| it.then(is_zero).then([Operation::IsZero])))
    }

    /// It as a condition, unless it was optimised out.
    pub fn condition(&self) -> Result<Option<Program>, Error> {
        Ok(self.truth()?.map(Code::program))
    }

    /// What it points to.
    pub(crate) fn dereference(&self) -> Result<Self, Error> {
        let is_pointer = |it: &Member| matches!(it.ty.kind, Kind::Pointer { .. });
        let is_smart = ["std::unique_ptr<", "std::shared_ptr<", "core::ptr::non_null::NonNull<"];
        match &self.ty.kind {
            Kind::Pointer { is_reference: true, .. } => self.unwrapped().dereference(),
            Kind::Pointer { target, .. } if !matches!(target.get().kind, Kind::Void) => {
                Ok(Self::at(target.get(), self.word(0, 8)))
            }
            Kind::Array { element, .. } => Ok(self.part(0, Rc::clone(element))),
            Kind::Integer { .. } => Ok(Self::at(Type::integer(4, true), self.number()?)),
            _ if is_smart.iter().any(|it| self.ty.proper.starts_with(it))
                && let Some(pointer) = self.ty.search(is_pointer, |_| true) =>
            {
                self.member(&pointer).dereference()
            }
            _ => Error::invalid(format!(
                "a value of type `{}` points to nothing; cast it first",
                self.ty.name
            )),
        }
    }

    /// Its member of this name, through any pointers.
    pub(crate) fn field(&self, name: &str) -> Result<Self, Error> {
        const MAX_POINTERS: usize = 8;
        let (mut this, tuples) = (self.clone(), format!("__{name}"));
        let is_open = |it: &Member| it.is_base || it.name.is_empty();
        for _ in 0..MAX_POINTERS {
            if let Some(member) = this.ty.search(|it| it.name == name || it.name == tuples, is_open)
            {
                return Ok(this.member(&member));
            }
            this = match this.ty.kind {
                Kind::Pointer { is_reference: true, .. } => {
                    Self::at(this.ty.target().unwrap_or_else(Type::void), this.word(0, 8))
                }
                Kind::Pointer { .. } | Kind::Record(_) if let Ok(inner) = this.dereference() => {
                    inner
                }
                _ => break,
            };
        }
        let others = this.ty.record().into_iter().flat_map(|it| it.all()).map(|it| it.name.clone());
        let Error::Unknown(what, near) = Error::unknown("field", name, others) else {
            unreachable!()
        };
        Err(Error::Unknown(format!("{what} in `{}`", this.ty.name), near))
    }

    /// Its element at `index`.
    pub(crate) fn element(&self, index: Option<Code>) -> Result<Self, Error> {
        let this = self.unwrapped();
        let (element, start) = match (&this.ty.kind, Sequence::of(&self.ty)) {
            (_, Some(sequence)) => (Rc::clone(&sequence.element), self.word(sequence.start, 8)),
            _ if let Some(sequence) = Sequence::of(&this.ty) => {
                (Rc::clone(&sequence.element), this.word(sequence.start, 8))
            }
            (Kind::Array { element, .. }, _) => match index.as_ref().and_then(Code::as_constant) {
                Some(index) => {
                    return Ok(this.part(index.wrapping_mul(element.size), Rc::clone(element)));
                }
                None => (Rc::clone(element), this.address()),
            },
            (Kind::Pointer { .. }, _)
                if this.ty.is_rust && this.ty.target().is_some_and(|it| it.size > 8) =>
            {
                return this.dereference()?.element(index);
            }
            (Kind::Pointer { .. }, _) => (this.dereference()?.ty, this.word(0, 8)),
            _ => {
                return Error::invalid(format!(
                    "a value of type `{}` has no elements",
                    this.ty.name
                ));
            }
        };
        let offset = index.map(|it| it.by(Binary::Multiply, element.size));
        Ok(Self::at(
            element,
            start.zip(offset).map(|(start, offset)| start.with(Binary::Add, offset)),
        ))
    }

    /// It as it is now in `subject`: what it points to is still to be read.
    pub fn frozen(&self, subject: &mut impl Subject) -> Self {
        let ty = Rc::clone(&self.ty);
        let piece = |offset| {
            let size = u64::min(ty.size - offset, 8);
            let word = self.word(offset, size).and_then(|it| it.program().run(subject).ok());
            Piece {
                size,
                source: word.map_or(Source::Absent, |[_, it]| Source::Word(Code::constant(it))),
            }
        };
        let pieces = (0..ty.size.min(crate::MAX_VALUE)).step_by(8).map(piece).collect();
        Self { ty, pieces }
    }
}
