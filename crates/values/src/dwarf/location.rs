//! Compiles DWARF's descriptions of where a variable is.

use super::{Attribute, Die, Info};
use crate::Module;
use crate::code::Code;
use crate::scope::Site;
use crate::types::Kind;
use crate::value::{Piece, Source};
use gimli::{AttributeValue, Expression, Operation as Op, Reader, Register, constants as dw};
use protocol::program::{Binary, Operation, VECTORS};
use protocol::steer::State;
use symbols::{Bytes, HARDWARE_ORDER};

/// The number that programs know a DWARF register by.
pub fn register_number(register: Register) -> Option<u8> {
    match register.0 {
        number @ 17..=32 => u8::try_from(number - 17).ok().map(|it| VECTORS + 2 * it),
        number => (*HARDWARE_ORDER.get(usize::from(number))?).try_into().ok(),
    }
}

/// Compiles the locations of one module's variables, as they are at `site`.
pub struct Locator<'a> {
    pub module: &'a Module,
    pub site: Option<&'a Site>,
    /// The function that has the frame.
    pub function: Option<Die>,
}

/// A piece that is being compiled.
#[derive(Default)]
struct Draft {
    code: Vec<Operation>,
    /// What it is, once that is known to be no address.
    source: Option<Vec<Piece>>,
    /// The width and sign of the typed value on top.
    typed: Option<(u64, bool)>,
    is_float: bool,
    is_lost: bool,
    /// Each jump: its index, and the offset that it leads to.
    jumps: Vec<(usize, usize)>,
}

impl Locator<'_> {
    fn info(&self) -> &Info {
        self.module.binary.info()
    }

    /// Where the `size` bytes of a variable are.
    pub fn pieces(&self, variable: Die, size: u64) -> Vec<Piece> {
        let info = self.info();
        let found = match info.inherited(variable, dw::DW_AT_location) {
            Some((die, value)) => self.choose(die.0, value).map(|it| self.compile(die.0, it, size)),
            None => {
                info.inherited(variable, dw::DW_AT_const_value).and_then(|it| self.constant(it))
            }
        };
        let mut pieces = found.unwrap_or_default();
        pieces.push(Piece { size, source: Source::Absent });
        Piece::slice(&pieces, 0, size)
    }

    fn constant(&self, (die, value): (Die, Attribute)) -> Option<Vec<Piece>> {
        let word = match value {
            AttributeValue::Block(bytes) => return Some(Piece::constant(&bytes)),
            AttributeValue::Sdata(number) => number.cast_unsigned(),
            AttributeValue::Data16(number) => return Some(Piece::constant(&number.to_le_bytes())),
            _ if let Some(word) = value.udata_value() => word,
            _ => {
                return Some(Piece::constant(
                    (self.info().string(die.0, value)? + "\0").as_bytes(),
                ));
            }
        };
        Some(Piece::constant(&word.to_le_bytes()))
    }

    /// The expression that holds at the site.
    fn choose(&self, unit: usize, value: Attribute) -> Option<Expression<Bytes>> {
        if let Some(only) = value.exprloc_value() {
            return Some(only);
        }
        let (site, mut found) = (self.site?, None);
        let mut list = self.info().unit(unit).attr_locations(value).ok()??;
        site.note_list();
        while let Ok(Some(entry)) = list.next() {
            let range = self.module.loaded(entry.range.begin)..self.module.loaded(entry.range.end);
            if site.is_in(&range) {
                found.get_or_insert(entry.data);
            }
        }
        found
    }

    fn compile(&self, unit: usize, expression: Expression<Bytes>, size: u64) -> Vec<Piece> {
        let (encoding, length) = (self.info().unit(unit).encoding(), expression.0.len());
        let (mut bytes, mut pieces, mut draft) = (expression.0, Vec::new(), Draft::default());
        let mut starts = Vec::new();
        loop {
            starts.push((length - bytes.len(), draft.code.len()));
            let size = match (!bytes.is_empty()).then(|| Op::parse(&mut bytes, encoding)) {
                None if pieces.is_empty() => size,
                Some(Ok(Op::Piece { size_in_bits: bits, bit_offset: None | Some(0) }))
                    if bits % 8 == 0 =>
                {
                    bits / 8
                }
                None | Some(Err(_) | Ok(Op::Piece { .. })) => return pieces,
                Some(Ok(operation)) => {
                    draft.is_lost |=
                        self.add(&mut draft, unit, operation, length - bytes.len()).is_none();
                    continue;
                }
            };
            pieces.extend(std::mem::take(&mut draft).finish(size, &starts));
            if bytes.is_empty() {
                return pieces;
            }
        }
    }

    /// Adds an operation, after which the expression is at `offset`.
    fn add(
        &self,
        draft: &mut Draft,
        unit: usize,
        operation: Op<Bytes>,
        offset: usize,
    ) -> Option<()> {
        use Operation::{Bury, Constant, IsZero, Pick, Pop, Skip, SkipIf};
        let of = Operation::Binary;
        let is_unsigned = draft.typed.is_some_and(|it| !it.1);
        let less = of(if is_unsigned { Binary::Less } else { Binary::LessSigned });
        let added = match operation {
            Op::StackValue => {
                let source = Source::Word(Code(draft.code.clone()));
                draft.source = Some(vec![Piece { size: 8, source }]);
                vec![]
            }
            _ if draft.is_float => return None,
            Op::Register { register } => {
                draft.source = Some(self.in_register(register)?);
                vec![]
            }
            Op::ImplicitValue { data } => {
                draft.source = Some(Piece::constant(&data));
                vec![]
            }
            Op::RegisterOffset { register, offset, base_type } => {
                draft.is_float = base_type.0 != 0 && self.integer(Die(unit, base_type)).is_none();
                self.register(register)?.plus(offset.cast_unsigned()).0
            }
            Op::FrameOffset { offset } => self.frame_base()?.plus(offset.cast_unsigned()).0,
            Op::CallFrameCFA => self.site?.cfa(self.module)?.0,
            Op::EntryValue { mut expression } => {
                let encoding = self.info().unit(unit).encoding();
                match Op::parse(&mut expression, encoding).ok()? {
                    Op::Register { register } if self.is_at_entry() => self.register(register)?.0,
                    _ => return None,
                }
            }
            Op::Address { address } => vec![Constant(self.module.loaded(address))],
            Op::AddressIndex { index } => {
                vec![Constant(self.module.loaded(self.info().unit(unit).address(index).ok()?))]
            }
            Op::ConstantIndex { index } => {
                vec![Constant(self.info().unit(unit).address(index).ok()?)]
            }
            Op::TLS => {
                let below =
                    self.module.binary.elf.thread_block().filter(|_| self.module.is_program)?;
                let pointer = self.site.and_then(|it| it.thread_pointer).map(Code::constant);
                let pointer = pointer.unwrap_or(Code::register(State::FS_BASE.try_into().ok()?));
                pointer.plus(below.wrapping_neg()).then([of(Binary::Add)]).0
            }
            Op::Convert { base_type } => {
                let new = (base_type.0 != 0).then(|| self.integer(Die(unit, base_type)));
                let new = new.map_or(Some(None), |it| it.map(Some))?;
                let steps = [std::mem::replace(&mut draft.typed, new), new].into_iter().flatten();
                steps
                    .fold(Code::default(), |code, (bits, is_signed)| code.extend(bits, is_signed))
                    .0
            }
            Op::Deref { size, space: false, base_type } if base_type.0 == 0 => {
                vec![Operation::Load(size)]
            }
            Op::UnsignedConstant { value } => vec![Constant(value)],
            Op::SignedConstant { value } => vec![Constant(value.cast_unsigned())],
            Op::PlusConstant { value } => vec![Constant(value), of(Binary::Add)],
            Op::Bra { target } | Op::Skip { target } => {
                draft.jumps.push((draft.code.len(), offset.checked_add_signed(target.into())?));
                vec![if matches!(operation, Op::Bra { .. }) { SkipIf(0) } else { Skip(0) }]
            }
            Op::Drop => vec![Pop],
            Op::Pick { index } => vec![Pick(index)],
            Op::Swap => vec![Bury(1)],
            Op::Rot => vec![Bury(2)],
            Op::Neg => vec![Constant(u64::MAX), of(Binary::Multiply)],
            Op::Not => vec![Operation::Invert],
            Op::And => vec![of(Binary::And)],
            Op::Or => vec![of(Binary::Or)],
            Op::Xor => vec![of(Binary::Xor)],
            Op::Plus => vec![of(Binary::Add)],
            Op::Minus => vec![of(Binary::Subtract)],
            Op::Mul => vec![of(Binary::Multiply)],
            Op::Div => vec![of(if is_unsigned { Binary::Divide } else { Binary::DivideSigned })],
            Op::Mod if draft.typed.is_some_and(|it| it.1) => vec![of(Binary::RemainderSigned)],
            Op::Mod => vec![of(Binary::Remainder)],
            Op::Shl => vec![of(Binary::ShiftLeft)],
            Op::Shr => vec![of(Binary::ShiftRight)],
            Op::Shra => vec![of(Binary::ShiftRightSigned)],
            Op::Eq => vec![of(Binary::Equal)],
            Op::Ne => vec![of(Binary::Equal), IsZero],
            Op::Lt => vec![less],
            Op::Ge => vec![less, IsZero],
            Op::Gt => vec![Bury(1), less],
            Op::Le => vec![Bury(1), less, IsZero],
            Op::Nop | Op::Uninitialized => vec![],
            _ => return None,
        };
        draft.code.extend(added);
        Some(())
    }

    /// The width and sign of a base type that is an integer of at most a word.
    fn integer(&self, die: Die) -> Option<(u64, bool)> {
        let ty = self.info().as_type(die);
        (ty.size <= 8 && !matches!(ty.kind, Kind::Float)).then(|| (8 * ty.size, ty.is_signed()))
    }

    fn is_at_entry(&self) -> bool {
        let function = self.function.and_then(|it| Some((it.0, self.info().entry(it)?)));
        let first =
            function.and_then(|(unit, entry)| self.info().ranges(unit, &entry).into_iter().next());
        let entry = first.map(|it| self.module.loaded(it.start));
        self.site.zip(entry).is_some_and(|(site, entry)| site.is_in(&(entry..entry + 1)))
    }

    fn register(&self, register: Register) -> Option<Code> {
        self.site?.register(self.module, register)
    }

    fn in_register(&self, register: Register) -> Option<Vec<Piece>> {
        let number = register_number(register)?;
        let high = (number >= VECTORS).then(|| Code::register(number + 1));
        let halves = [self.register(register)?].into_iter().chain(high);
        Some(halves.map(|code| Piece { size: 8, source: Source::Word(code) }).collect())
    }

    fn frame_base(&self) -> Option<Code> {
        let (die, value) = self.info().inherited(self.function?, dw::DW_AT_frame_base)?;
        // It can't be given in terms of itself.
        let inner = Locator { function: None, ..*self };
        match inner.compile(die.0, self.choose(die.0, value)?, 8).into_iter().next()?.source {
            Source::Memory(code) | Source::Word(code) => Some(code),
            Source::Absent => None,
        }
    }
}

impl Draft {
    /// `starts` pairs offsets of the expression with indices of the code.
    fn finish(mut self, size: u64, starts: &[(usize, usize)]) -> Vec<Piece> {
        let mut pieces = match self.source.take() {
            _ if self.is_lost => Vec::new(),
            Some(pieces) if self.jumps.is_empty() => pieces,
            source => {
                let code = self.linked(starts).filter(|it| !it.0.is_empty());
                let piece = |code| match source {
                    Some(_) => Piece { size: 8, source: Source::Word(code) },
                    None => Piece { size, source: Source::Memory(code) },
                };
                code.map(piece).into_iter().collect()
            }
        };
        pieces.push(Piece { size, source: Source::Absent });
        Piece::slice(&pieces, 0, size)
    }

    /// `None` if it jumps backwards.
    fn linked(mut self, starts: &[(usize, usize)]) -> Option<Code> {
        for (index, target) in self.jumps {
            let to = starts.iter().find(|it| it.0 == target)?.1;
            if let Operation::Skip(count) | Operation::SkipIf(count) = &mut self.code[index] {
                *count = to.checked_sub(index + 1)?.try_into().ok()?;
            }
        }
        Some(Code(self.code))
    }
}
