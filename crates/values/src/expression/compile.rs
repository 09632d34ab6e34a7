//! Gives an expression's tree its meaning. What is made of an absent value is absent too.

use super::Node;
use crate::code::Code;
use crate::containers::Sequence;
use crate::types::{Kind, Type};
use crate::value::Piece;
use crate::{Error, Scope, Value};
use protocol::program::{Binary, Conversion, Operation};
use std::rc::Rc;

#[rustfmt::skip]
const REGISTERS: [&str; 20] = [
    "rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13",
    "r14", "r15", "rip", "eflags", "fs_base", "gs_base",
];

type Compiled = Result<Value, Error>;

fn constant(ty: Rc<Type>, value: u64) -> Value {
    Value::of(ty, Some(Code::constant(value)))
}

fn truth(code: Option<Code>, is_rust: bool) -> Value {
    Value::of(
        if is_rust { Type::new("bool", 1, Kind::Boolean) } else { Type::integer(4, true) },
        code,
    )
}

pub fn value(node: &Node, scope: &Scope) -> Compiled {
    let inner = |node| value(node, scope);
    Ok(match node {
        &Node::Integer(number) => {
            let size = if i32::try_from(number).is_ok() { 4 } else { 8 };
            constant(Type::integer(size, number.cast_signed() >= 0), number)
        }
        Node::Float(number) => constant(Type::double(), number.to_bits()),
        &Node::Character(byte) => {
            constant(Type::new("char", 1, Kind::Character { is_signed: true }), byte.into())
        }
        Node::Text(bytes) => {
            let ty = Type::new("char", 1, Kind::Character { is_signed: true })
                .array(bytes.len() as u64 + 1);
            Value { ty, pieces: Piece::constant(&[bytes, &[0][..]].concat()) }
        }
        Node::Name(None, name) if name == "true" || name == "false" => {
            truth(Some(Code::constant((name == "true").into())), true)
        }
        Node::Name(None, name) if name == "NULL" || name == "nullptr" => {
            constant(Type::void().pointer(), 0)
        }
        Node::Name(file, name) => scope.lookup(file.as_deref(), name)?,
        Node::Register(name) => register(name)?,
        Node::Field(record, name) => inner(record)?.field(name)?,
        Node::Element(array, index) => inner(array)?.element(integer(&inner(index)?)?)?,
        Node::Unary(mark, operand) => unary(mark, &inner(operand)?)?,
        Node::Binary(mark @ ("==" | "!="), left, right) if let Node::Text(text) = &**right => {
            let left = inner(left)?;
            truth(
                is_text(&left, text)?
                    .map(|it| it.then((*mark == "!=").then_some(Operation::IsZero))),
                left.ty.is_rust,
            )
        }
        Node::Binary(mark, left, right) => binary(mark, &inner(left)?, &inner(right)?)?,
        Node::Cast(name, pointers, operand) => {
            let ty = scope
                .type_named(name)
                .ok_or_else(|| Error::Unknown(format!("type `{name}`"), Vec::new()))?;
            convert(&inner(operand)?.unwrapped(), (0..*pointers).fold(ty, |ty, _| ty.pointer()))?
        }
    })
}

fn register(name: &str) -> Compiled {
    let full = match name {
        "pc" => "rip".into(),
        "sp" => "rsp".into(),
        _ if name.len() == 3 && name.starts_with('e') => name.replacen('e', "r", 1),
        _ => name.to_owned(),
    };
    let found = REGISTERS.iter().zip(0..).find(|it| *it.0 == full);
    let (_, index) =
        found.ok_or_else(|| Error::unknown("register", name, REGISTERS.map(String::from)))?;
    let ty = match full.as_str() {
        _ if name.len() == 3 && name.starts_with('e') => Type::integer(4, true),
        "rip" | "rsp" | "rbp" => Type::void().pointer(),
        _ => Type::integer(8, true),
    };
    Ok(Value::of(ty, Some(Code::register(index))))
}

fn is_float(value: &Value) -> bool {
    matches!(value.ty.kind, Kind::Float)
}

fn integer(value: &Value) -> Result<Option<Code>, Error> {
    match value
        .as_constant()
        .filter(|it| *it < 1 << 31 && matches!(value.ty.kind, Kind::Integer { .. }))
    {
        Some(small) if value.ty.size >= 4 => Ok(Some(Code::constant(small))),
        _ => convert(&value.unwrapped(), Type::integer(8, true))?.number(),
    }
}

fn convert(value: &Value, ty: Rc<Type>) -> Compiled {
    let from = if value.ty.is_signed() { Conversion::FromSigned } else { Conversion::FromUnsigned };
    let steps = match (&ty.kind, is_float(value)) {
        (
            Kind::Void | Kind::Incomplete | Kind::Function | Kind::Array { .. } | Kind::Record(_),
            _,
        ) => {
            return Error::invalid(format!("nothing can be cast to `{}`; cast a pointer", ty.name));
        }
        _ if ty.size > 8 => {
            return Error::invalid(format!("`{}` is too wide to calculate with", ty.name));
        }
        (Kind::Boolean, _) => return Ok(Value::of(ty, value.truth()?)),
        (Kind::Float, is_float) => {
            [(!is_float).then_some(from), (ty.size == 4).then_some(Conversion::ToSingle)]
        }
        (_, is_float) => [is_float.then_some(Conversion::ToSigned), None],
    };
    Ok(Value::of(
        ty,
        value.number()?.map(|it| it.then(steps.into_iter().flatten().map(Operation::Convert))),
    ))
}

fn unary(mark: &str, operand: &Value) -> Compiled {
    match mark {
        "*" => operand.dereference(),
        "&" if operand.address().is_some() || operand.is_absent() => {
            Ok(Value::of(operand.ty.pointer(), operand.address()))
        }
        "&" => Error::invalid("that value is not in memory, so it has no address"),
        "!" => {
            Ok(truth(operand.truth()?.map(|it| it.then([Operation::IsZero])), operand.ty.is_rust))
        }
        "~" => binary("^", operand, &constant(Type::integer(4, true), u64::MAX)),
        _ => binary("-", &constant(Type::integer(4, true), 0), operand),
    }
}

/// Whether `value`, which is text of any kind, is `text`.
fn is_text(value: &Value, text: &[u8]) -> Result<Option<Code>, Error> {
    let value = match &value.ty.kind {
        Kind::Pointer { target, .. } if target.get().record().is_some() => {
            Value::at(target.get(), value.word(0, 8))
        }
        _ => value.clone(),
    };
    let is_byte = |index: usize, byte: u8| {
        let element = value.element(Some(Code::constant(index as u64)))?;
        Ok(element.word(0, 1).map(|it| it.by(Binary::Equal, byte.into())))
    };
    let mut tests: Vec<_> = text
        .iter()
        .enumerate()
        .map(|(index, &byte)| is_byte(index, byte))
        .collect::<Result<_, Error>>()?;
    match Sequence::of(&value.ty) {
        Some(sequence) => tests
            .insert(0, sequence.length(&value).map(|it| it.by(Binary::Equal, text.len() as u64))),
        None => tests.push(is_byte(text.len(), 0)?),
    }
    let tests: Option<Vec<_>> = tests.into_iter().collect();
    Ok(tests.and_then(|all| all.into_iter().reduce(|all, next| all.unless(false, next))))
}

/// The type that arithmetic on the two is done in.
fn common(left: &Value, right: &Value) -> Rc<Type> {
    if is_float(left) || is_float(right) {
        return Type::double();
    }
    let size = |it: &Value| if matches!(it.ty.kind, Kind::Array { .. }) { 8 } else { it.ty.size };
    let widest = size(left).max(size(right)).max(4);
    Type::integer(
        widest.min(8),
        [left, right].iter().all(|it| it.ty.is_signed() || size(it) < widest),
    )
}

/// What it points to, if it is a pointer or an array.
fn stride(value: &Value) -> Option<Rc<Type>> {
    if let Kind::Array { element, .. } = &value.ty.kind {
        Some(Rc::clone(element))
    } else {
        value.ty.target()
    }
}

fn binary(mark: &str, whole_left: &Value, right: &Value) -> Compiled {
    let (left, right) = (&whole_left.unwrapped(), &right.unwrapped());
    let is_rust = left.ty.is_rust || right.ty.is_rust;
    match (mark, stride(left), stride(right)) {
        ("&&" | "||", ..) => {
            let both = left.truth()?.zip(right.truth()?);
            return Ok(truth(both.map(|(left, right)| left.unless(mark == "||", right)), is_rust));
        }
        ("@", ..) => {
            let count =
                right.as_constant().ok_or(Error::Invalid("a number must follow `@`".into()))?;
            return Ok(Value::at(whole_left.ty.array(count), whole_left.address()));
        }
        ("+", None, Some(_)) => return binary(mark, right, left),
        ("+" | "-", Some(target), None) => {
            let offset = integer(right)?.map(|it| it.by(Binary::Multiply, target.size.max(1)));
            let operation = if mark == "+" { Binary::Add } else { Binary::Subtract };
            return Ok(Value::of(
                target.pointer(),
                left.number()?.zip(offset).map(|(a, b)| a.with(operation, b)),
            ));
        }
        ("-", Some(target), Some(_)) => {
            let bytes =
                left.number()?.zip(right.number()?).map(|(a, b)| a.with(Binary::Subtract, b));
            return Ok(Value::of(
                Type::integer(8, true),
                bytes.map(|it| it.by(Binary::DivideSigned, target.size.max(1))),
            ));
        }
        _ => {}
    }
    let ty = common(left, if matches!(mark, "<<" | ">>") { left } else { right });
    let (is_signed, is_float) = (ty.is_signed(), matches!(ty.kind, Kind::Float));
    let operands =
        convert(left, Rc::clone(&ty))?.number()?.zip(convert(right, Rc::clone(&ty))?.number()?);
    let pick = |signed, unsigned| if is_signed { signed } else { unsigned };
    let apply =
        |binary| if is_float { Operation::Float(binary) } else { Operation::Binary(binary) };
    let (less, equal, swap) =
        (apply(pick(Binary::LessSigned, Binary::Less)), apply(Binary::Equal), Operation::Bury(1));
    // With a NaN, neither is less and they aren't equal.
    let at_most = [
        Operation::Pick(1),
        Operation::Pick(1),
        less,
        Operation::Bury(2),
        equal,
        Operation::Binary(Binary::Or),
    ];
    let (steps, is_truth) = match mark {
        "==" => (vec![equal], true),
        "!=" => (vec![equal, Operation::IsZero], true),
        "<" => (vec![less], true),
        ">" => (vec![swap, less], true),
        "<=" => (at_most.into(), true),
        ">=" => ([&[swap][..], &at_most].concat(), true),
        "+" => (vec![apply(Binary::Add)], false),
        "-" => (vec![apply(Binary::Subtract)], false),
        "*" => (vec![apply(Binary::Multiply)], false),
        "/" => (vec![apply(pick(Binary::DivideSigned, Binary::Divide))], false),
        _ if is_float => return Error::invalid(format!("`{mark}` needs integers")),
        "%" => (vec![apply(pick(Binary::RemainderSigned, Binary::Remainder))], false),
        "&" => (vec![apply(Binary::And)], false),
        "|" => (vec![apply(Binary::Or)], false),
        "^" => (vec![apply(Binary::Xor)], false),
        "<<" => (vec![apply(Binary::ShiftLeft)], false),
        _ => (vec![apply(pick(Binary::ShiftRightSigned, Binary::ShiftRight))], false),
    };
    let code = operands.map(|(left, right)| left.then(right.0).then(steps));
    Ok(if is_truth { truth(code, is_rust) } else { Value::of(ty, code) })
}
