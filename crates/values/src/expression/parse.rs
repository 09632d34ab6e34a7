//! Makes a tree of tokens, with C's precedence.

use super::Node;
use super::tokens::Token;
use crate::types::Type;

const MAX_DEPTH: usize = 24;
/// From the loosest to the tightest.
const LEVELS: [&[&str]; 11] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["@"],
    &["+", "-"],
    &["*", "/", "%"],
];

type Parsed = Result<Node, String>;

struct Parser<'t> {
    rest: &'t [Token],
    depth: usize,
}

pub fn expression(tokens: Vec<Token>) -> Parsed {
    let mut parser = Parser { rest: &tokens, depth: 0 };
    let node = parser.binary(0)?;
    if parser.rest.is_empty() { Ok(node) } else { Err(parser.expected("an operator")) }
}

impl Parser<'_> {
    fn expected(&self, what: &str) -> String {
        match self.rest.first() {
            None => format!("{what} is missing at its end"),
            Some(Token::Mark("(")) => "functions can't be called".into(),
            Some(Token::Mark(mark)) => format!("{what} is missing before `{mark}`"),
            Some(Token::Name(name)) => format!("{what} is missing before `{name}`"),
            Some(_) => format!("{what} is missing before a constant"),
        }
    }

    fn take(&mut self, marks: &[&str]) -> Option<&'static str> {
        let [Token::Mark(mark), rest @ ..] = self.rest else { return None };
        marks.contains(mark).then(|| self.rest = rest).map(|()| *mark)
    }

    fn close(&mut self, mark: &str) -> Result<(), String> {
        self.take(&[mark]).map(drop).ok_or_else(|| self.expected(&format!("`{mark}`")))
    }

    fn binary(&mut self, level: usize) -> Parsed {
        let Some(marks) = LEVELS.get(level) else { return self.unary() };
        let mut left = self.binary(level + 1)?;
        while let Some(mark) = self.take(marks) {
            left = Node::Binary(mark, left.into(), self.binary(level + 1)?.into());
        }
        Ok(left)
    }

    fn unary(&mut self) -> Parsed {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(format!("it is nested more than {MAX_DEPTH} deep"));
        }
        let node = if let Some(mark) = self.take(&["-", "!", "~", "*", "&"]) {
            Node::Unary(mark, self.unary()?.into())
        } else if let Some((name, pointers)) = self.cast() {
            Node::Cast(name, pointers, self.unary()?.into())
        } else {
            self.postfix()?
        };
        self.depth -= 1;
        Ok(node)
    }

    /// A name in brackets is a type if stars follow it there, or an operand after them.
    fn cast(&mut self) -> Option<(String, usize)> {
        let [Token::Mark("("), rest @ ..] = self.rest else { return None };
        let words: Vec<_> = rest
            .iter()
            .map_while(|it| if let Token::Name(it) = it { Some(it.as_str()) } else { None })
            .collect();
        let pointers = rest[words.len()..].iter().take_while(|it| **it == Token::Mark("*")).count();
        let [Token::Mark(")"), rest @ ..] = &rest[words.len() + pointers..] else { return None };
        let plain: Vec<_> =
            words.into_iter().filter(|it| !["const", "volatile"].contains(it)).collect();
        let name = plain.join(" ");
        let has_operand = !matches!(rest.first(), None | Some(Token::Mark(_)))
            || rest.first() == Some(&Token::Mark("("));
        let is_type =
            pointers > 0 || has_operand || plain.len() > 1 || Type::built_in(&name).is_some();
        (is_type && !name.is_empty()).then(|| self.rest = rest).map(|()| (name, pointers))
    }

    fn postfix(&mut self) -> Parsed {
        let mut node = self.primary()?;
        while let Some(mark) = self.take(&[".", "->", "["]) {
            node = match (mark, self.rest.first()) {
                ("[", _) => {
                    let index = self.binary(0)?;
                    self.close("]")?;
                    node = Node::Element(node.into(), index.into());
                    continue;
                }
                (_, Some(Token::Name(name))) => Node::Field(node.into(), name.clone()),
                (_, Some(Token::Integer(index))) => Node::Field(node.into(), index.to_string()),
                _ => return Err(self.expected("a field")),
            };
            self.rest = &self.rest[1..];
        }
        Ok(node)
    }

    fn primary(&mut self) -> Parsed {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let (node, length) = match self.rest {
            [Token::Mark("("), rest @ ..] => {
                self.rest = rest;
                let inner = self.binary(0)?;
                return self.close(")").map(|()| inner);
            }
            [Token::Quoted(file), Token::Name(name), ..]
                if let Some(name) = name.strip_prefix("::") =>
            {
                (Node::Name(Some(text(file)), name.into()), 2)
            }
            [Token::Quoted(bytes), ..] if let [byte] = bytes[..] => (Node::Character(byte), 1),
            [Token::Quoted(name), ..] => (Node::Name(None, text(name)), 1),
            [Token::Name(name), ..] if let Some(name) = name.strip_prefix('$') => {
                (Node::Register(name.into()), 1)
            }
            [Token::Name(name), ..] => (Node::Name(None, name.clone()), 1),
            [Token::Integer(value), ..] => (Node::Integer(*value), 1),
            [Token::Float(value), ..] => (Node::Float(*value), 1),
            [Token::Text(bytes), ..] => (Node::Text(bytes.clone()), 1),
            _ => return Err(self.expected("a value")),
        };
        self.rest = &self.rest[length..];
        Ok(node)
    }
}
