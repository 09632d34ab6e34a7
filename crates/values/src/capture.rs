//! What has to be taken down to show a value, and showing it from that.

use crate::code::Code;
use crate::containers::Sequence;
use crate::format::{Formatter, MAX_ELEMENTS};
use crate::types::Kind;
use crate::value::Source;
use crate::{Error, Modules, Value};
use protocol::program::{Binary, Operation, Subject};
use protocol::take::{Take, Taken};

/// The most bytes of a value that are shown.
pub const MAX_VALUE: u64 = 32 << 10;
/// The most bytes of any one thing that it points to, and how many such things there are.
const MAX_POINTEE: u64 = 8 << 10;
const MAX_POINTEES: usize = 48;
/// How many of an array's first elements have their pointers followed, and how deep that goes.
const MAX_FOLLOWED: u64 = 12;
const MAX_DEPTH: usize = 8;

/// How a pointer is shown.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// With its type, as `print` does.
    Alone,
    /// Without, as among a function's arguments.
    Listed,
}

/// How a value is taken down.
#[derive(Clone)]
pub struct Capture {
    value: Value,
    modules: Modules,
    /// Those of its pieces, of what it owns, and of what it only points to.
    takes: Vec<Take>,
    owned: usize,
}

/// What a value points to that is shown with it.
#[derive(Default)]
struct Pointees {
    owned: Vec<Take>,
    others: Vec<Take>,
    visits: usize,
}

impl Pointees {
    fn add(&mut self, value: &Value, depth: usize) -> Option<()> {
        self.visits += 1;
        let has_room = self.owned.len() + self.others.len() < MAX_POINTEES && self.visits < 1000;
        let depth = depth.checked_sub(1).filter(|_| has_room)?;
        let span = |start: Code, length: Code| start.then(length.0).program();
        let elements = match &value.ty.kind {
            Kind::Pointer { target, is_reference } => {
                let (target, start) = (target.get(), value.word(0, 8)?);
                if *is_reference {
                    let length = Code::constant(target.size.min(MAX_POINTEE));
                    self.owned.push(Take::Bytes(span(start.clone(), length)));
                    self.add(&Value::at(target, Some(start)), depth);
                } else if target.is_text() {
                    self.others.push(Take::Text(span(start, Code::constant(MAX_ELEMENTS + 1))));
                }
                0
            }
            Kind::Array { length, .. } => *length,
            _ if let Some(sequence) = Sequence::of(&value.ty) => {
                let count = sequence.length(value)?.at_most(MAX_ELEMENTS);
                let length = count.by(Binary::Multiply, sequence.element.size).at_most(MAX_POINTEE);
                self.owned.push(Take::Bytes(span(value.word(sequence.start, 8)?, length)));
                MAX_FOLLOWED
            }
            Kind::Record(record) => {
                record.all().for_each(|member| _ = self.add(&value.member(member), depth));
                0
            }
            _ => 0,
        };
        for index in 0..elements.min(MAX_FOLLOWED) {
            let before = self.owned.len() + self.others.len();
            self.add(&value.element(Some(Code::constant(index))).ok()?, depth);
            (self.owned.len() + self.others.len() > before).then_some(())?;
        }
        Some(())
    }
}

impl Capture {
    /// That of `value`, in a process that has these `modules`.
    pub fn new(value: Value, modules: &Modules) -> Result<Self, Error> {
        if value.ty.size > MAX_VALUE {
            let (name, size, most) = (&value.ty.name, value.ty.size, MAX_VALUE >> 10);
            return Error::invalid(format!(
                "`{name}` has {size} bytes, and at most {most} KiB are shown; name a part, as in `a[100]@50`"
            ));
        }
        let own = value.pieces.iter().filter_map(|piece| match piece.source.clone() {
            Source::Memory(code) => {
                Some(Take::Bytes(code.then([Operation::Constant(piece.size)]).program()))
            }
            Source::Word(code) => Some(Take::Word(code.program())),
            Source::Absent => None,
        });
        let (mut takes, mut pointees): (Vec<_>, _) = (own.collect(), Pointees::default());
        pointees.add(&value, MAX_DEPTH);
        takes.extend(pointees.owned);
        let owned = takes.len();
        takes.extend(pointees.others);
        Ok(Self { value, modules: modules.clone(), takes, owned })
    }

    /// The same, but of a value that is too large it is only the start.
    pub fn of_start(mut value: Value, modules: &Modules) -> Self {
        if let Kind::Array { element, .. } = &value.ty.kind
            && value.ty.size > MAX_VALUE
        {
            value = value.part(0, element.array(MAX_VALUE / element.size.max(1)));
        }
        let opaque = crate::types::Type::new("", 0, Kind::Incomplete);
        let opaque = || Self::new(Value::at(opaque, Some(Code::constant(0))), modules);
        Self::new(value, modules).or_else(|_| opaque()).expect("nothing is too large")
    }

    /// What has to be taken down.
    pub fn takes(&self) -> &[Take] {
        &self.takes
    }

    /// How many of the first of those make up the value. The others are text that it points to.
    pub fn owned(&self) -> usize {
        self.owned
    }

    /// Whether it depends on any register.
    pub fn needs_registers(&self) -> bool {
        self.has(|it| matches!(it, Operation::Register(_)))
    }

    /// The part of what has been `taken` that is the value's own.
    pub fn own_part<'t>(&self, taken: &'t [u8]) -> &'t [u8] {
        let mut rest = taken;
        (0..self.owned).for_each(|_| _ = Taken::next(&mut rest));
        &taken[..taken.len() - rest.len()]
    }

    fn has(&self, is_wanted: impl Fn(&Operation) -> bool) -> bool {
        self.takes.iter().flat_map(|it| &it.program().0).any(is_wanted)
    }

    /// Shows the value from the first of what has been `taken`, and splits that off.
    pub fn show(&self, taken: &mut &[u8], style: Style) -> String {
        let (mut bytes, mut absent, mut trouble) = (Vec::new(), Vec::new(), None);
        let mut left = self.takes.len();
        for piece in &self.value.pieces {
            let range = bytes.len()..bytes.len() + usize::try_from(piece.size).unwrap_or(0);
            let next = (piece.source != Source::Absent).then(|| Taken::next(taken));
            left -= usize::from(next.is_some());
            match next {
                Some(Taken::Word(word)) => bytes.extend(word.to_le_bytes()),
                Some(Taken::Bytes(_, some)) if some.len() >= range.len() => bytes.extend(some),
                Some(Taken::Bytes(address, some)) => {
                    trouble = Some(address.wrapping_add(some.len() as u64))
                }
                Some(Taken::Failed(Some(address))) => trouble = Some(address),
                Some(Taken::Failed(None)) | None => absent.push(range.clone()),
            }
            bytes.resize(range.end, 0);
        }
        let block = |_| {
            if let Taken::Bytes(at, bytes) = Taken::next(taken) { Some((at, bytes)) } else { None }
        };
        let blocks = (0..left).filter_map(block).collect();
        let divides = |it: &Operation| {
            use Binary::{Divide, DivideSigned, Remainder, RemainderSigned};
            matches!(it, Operation::Binary(Divide | DivideSigned | Remainder | RemainderSigned))
        };
        match trouble {
            Some(address) => format!("<error: Cannot access memory at address {address:#x}>"),
            None if !absent.is_empty() && self.takes.len() == 1 && self.has(divides) => {
                "<error: Division by zero>".into()
            }
            None => {
                Formatter::new(&self.modules, blocks).show(&self.value.ty, &bytes, &absent, style)
            }
        }
    }

    /// Takes it down from `subject`, and shows it.
    pub fn evaluate(&self, subject: &mut impl Subject, style: Style) -> String {
        let mut taken = Vec::new();
        self.takes.iter().for_each(|take| take.perform(subject, &mut taken));
        self.show(&mut &taken[..], style)
    }
}
