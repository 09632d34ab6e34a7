//! Cuts an expression into tokens.

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Integer(u64),
    Float(f64),
    /// Between single quotes, and between double ones.
    Quoted(Vec<u8>),
    Text(Vec<u8>),
    /// With any `::` in it, or a `$` before it.
    Name(String),
    Mark(&'static str),
}

/// The longer come first.
const MARKS: [&str; 27] = [
    "->", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "+", "-", "*", "/", "%", "&", "|", "^",
    "~", "!", "<", ">", "(", ")", "[", "]", ".", "@",
];

pub fn read(mut rest: &str) -> Result<Vec<Token>, String> {
    let mut tokens = Vec::new();
    loop {
        rest = rest.trim_start();
        let Some(first) = rest.chars().next() else { return Ok(tokens) };
        let (token, length) = match first {
            '0'..='9' => number(rest, tokens.last() == Some(&Token::Mark(".")))?,
            '"' => quoted(rest).map(|(bytes, length)| (Token::Text(bytes), length))?,
            '\'' => quoted(rest).map(|(bytes, length)| (Token::Quoted(bytes), length))?,
            _ if first.is_alphabetic() || "_$".contains(first) || rest.starts_with("::") => {
                let length = rest.find(|it: char| !it.is_alphanumeric() && !"_$:".contains(it));
                let name = &rest[..length.unwrap_or(rest.len())];
                (Token::Name(name.into()), name.len())
            }
            _ if let Some(mark) = MARKS.into_iter().find(|it| rest.starts_with(it)) => {
                (Token::Mark(mark), mark.len())
            }
            '=' => return Err("history can't be changed, and `==` compares".into()),
            _ => return Err(format!("`{first}` means nothing here")),
        };
        tokens.push(token);
        rest = &rest[length..];
    }
}

/// After a dot it `is_field`, and so has no dot of its own.
fn number(text: &str, is_field: bool) -> Result<(Token, usize), String> {
    let is_hex = text.starts_with("0x") || text.starts_with("0X");
    let goes_on = |&(at, it): &(usize, char)| {
        let is_exponents = !is_hex && "+-".contains(it) && text[..at].ends_with(['e', 'E']);
        it.is_ascii_alphanumeric() || it == '_' || is_exponents || it == '.' && !is_field
    };
    let length = text.char_indices().take_while(goes_on).count();
    let digits = text[..length].replace('_', "");
    let whole = digits.trim_end_matches(['u', 'U', 'l', 'L']);
    let integer = match whole.get(..2) {
        Some("0x" | "0X") => u64::from_str_radix(&whole[2..], 16),
        Some("0b") => u64::from_str_radix(&whole[2..], 2),
        Some(_) if whole.starts_with('0') => u64::from_str_radix(whole, 8),
        _ => whole.parse(),
    };
    let float = digits.parse().ok().filter(|_| digits.contains(['.', 'e', 'E'])).map(Token::Float);
    let token = integer.ok().map(Token::Integer).or(float);
    token
        .map(|it| (it, length))
        .ok_or_else(|| format!("`{}` is not a number of 64 bits", &text[..length]))
}

fn quoted(text: &str) -> Result<(Vec<u8>, usize), String> {
    let (mut bytes, mut rest) = (Vec::new(), &text.as_bytes()[1..]);
    loop {
        let (byte, length) = match rest {
            [] | [b'\\'] => return Err("a quote is not closed".into()),
            [quote, ..] if *quote == text.as_bytes()[0] => {
                return Ok((bytes, text.len() - rest.len() + 1));
            }
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'r', ..] => (b'\r', 2),
            [b'\\', b'0', ..] => (0, 2),
            [b'\\', other, ..] => (*other, 2),
            [other, ..] => (*other, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}
