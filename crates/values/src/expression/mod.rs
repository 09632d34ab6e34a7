//! Expressions, in the part of C that only reads, with Rust's paths and tuple fields.

mod compile;
mod parse;
mod tokens;

use crate::{Error, Scope, Value};

/// The most bytes that one may have.
const MAX_LENGTH: usize = 1024;

/// An expression that is well formed.
#[derive(Clone, Debug)]
pub struct Expression(Node);

#[derive(Clone, Debug, PartialEq)]
enum Node {
    Integer(u64),
    Float(f64),
    Character(u8),
    Text(Vec<u8>),
    /// A name, and the file whose own it is.
    Name(Option<String>, String),
    Register(String),
    Field(Box<Self>, String),
    Element(Box<Self>, Box<Self>),
    Unary(&'static str, Box<Self>),
    Binary(&'static str, Box<Self>, Box<Self>),
    /// To a type of this name, behind so many pointers.
    Cast(String, usize, Box<Self>),
}

impl Expression {
    /// Reads `text`.
    pub fn parse(text: &str) -> Result<Self, Error> {
        if text.len() > MAX_LENGTH {
            return Error::invalid(format!("an expression has at most {MAX_LENGTH} bytes"));
        }
        let node = tokens::read(text).and_then(parse::expression);
        node.map(Self).map_err(|reason| Error::Invalid(format!("can't read `{text}`: {reason}")))
    }

    /// What it means in `scope`.
    pub fn compile(&self, scope: &Scope) -> Result<Value, Error> {
        compile::value(&self.0, scope)
    }

    /// The function of its first name that is written as `function::variable` may be.
    pub fn function(&self) -> Option<&str> {
        let mut nodes = vec![&self.0];
        while let Some(node) = nodes.pop() {
            match node {
                Node::Name(None, name) if let Some((path, _)) = name.rsplit_once("::") => {
                    return Some(path);
                }
                Node::Field(inner, _) | Node::Unary(_, inner) | Node::Cast(_, _, inner) => {
                    nodes.push(inner)
                }
                Node::Element(left, right) | Node::Binary(_, left, right) => {
                    nodes.extend([&**right, left])
                }
                _ => {}
            }
        }
        None
    }
}
