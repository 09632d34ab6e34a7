//! Types, in the terms that showing a value needs.

use crate::dwarf::{Die, Info};
use std::rc::{Rc, Weak};

/// How many members a search looks at. A few types can nest to have billions.
const MAX_SEARCHED: usize = 4096;
/// The name of the type of a register that may hold a number or an address.
pub const WORD: &str = "<word>";

#[derive(Clone)]
pub struct Type {
    /// As it was written, and with typedefs and qualifiers taken off.
    pub name: String,
    pub proper: String,
    pub size: u64,
    pub kind: Kind,
    pub is_rust: bool,
}

#[derive(Clone)]
pub enum Kind {
    Void,
    Incomplete,
    Function,
    Boolean,
    Float,
    Integer { is_signed: bool },
    Character { is_signed: bool },
    Enumeration { is_signed: bool, values: Rc<[(String, u64)]> },
    Pointer { target: Target, is_reference: bool },
    Array { element: Rc<Type>, length: u64 },
    Record(Rc<Record>),
}

/// A type that is read only when it is needed, since it may lead to all others.
#[derive(Clone)]
pub enum Target {
    Known(Rc<Type>),
    Unread(Weak<Info>, Die),
}

/// A structure, a class, a union, or one of Rust's enums.
#[derive(Default)]
pub struct Record {
    pub members: Vec<Member>,
    pub choice: Option<Choice>,
    /// Its first generic argument.
    pub parameter: Option<Target>,
    pub is_passed_in_memory: bool,
}

#[derive(Clone)]
pub struct Member {
    pub name: String,
    pub offset: u64,
    /// For a bit field, where in its first byte it begins, and its width.
    pub bits: Option<(u64, u64)>,
    pub is_base: bool,
    pub ty: Rc<Type>,
}

pub struct Choice {
    pub tag: Option<Member>,
    /// Each with its tag's value. The one that has none takes all others.
    pub variants: Vec<(Option<u64>, Member)>,
}

impl Target {
    pub fn get(&self) -> Rc<Type> {
        match self {
            Self::Known(known) => Rc::clone(known),
            Self::Unread(info, die) => {
                info.upgrade().map_or_else(Type::void, |it| it.as_type(*die))
            }
        }
    }
}

impl Record {
    /// Its members, and those of all its variants.
    pub fn all(&self) -> impl Iterator<Item = &Member> {
        let choice = self.choice.iter();
        let variants =
            choice.flat_map(|it| it.tag.iter().chain(it.variants.iter().map(|it| &it.1)));
        self.members.iter().chain(variants)
    }
}

impl Type {
    pub fn new(name: &str, size: u64, kind: Kind) -> Rc<Self> {
        Rc::new(Self { name: name.into(), proper: name.into(), size, kind, is_rust: false })
    }

    pub fn void() -> Rc<Self> {
        Self::new("void", 0, Kind::Void)
    }

    pub fn integer(size: u64, is_signed: bool) -> Rc<Self> {
        let name = if size == 8 { "long" } else { "int" };
        let name = if is_signed { name.into() } else { format!("unsigned {name}") };
        Self::new(&name, size, Kind::Integer { is_signed })
    }

    pub fn double() -> Rc<Self> {
        Self::new("double", 8, Kind::Float)
    }

    /// One that C or Rust knows with no DWARF.
    pub fn built_in(name: &str) -> Option<Rc<Self>> {
        let words: Vec<_> = name.split(' ').collect();
        let has = |word| words.contains(&word);
        let is_c = |it: &&str| ["signed", "unsigned", "char", "short", "int", "long"].contains(it);
        let bits = |prefixes: [&str; 2]| {
            let digits =
                prefixes.iter().find_map(|it| name.trim_end_matches("_t").strip_prefix(it))?;
            let bits =
                if digits == "size" || digits == "ptr" { 64 } else { digits.parse().ok()? };
            [8, 16, 32, 64].contains(&bits).then_some(bits / 8)
        };
        let (size, kind) = match name {
            "void" => (0, Kind::Void),
            "bool" => (1, Kind::Boolean),
            "float" | "f32" => (4, Kind::Float),
            "double" | "f64" => (8, Kind::Float),
            "size_t" => (8, Kind::Integer { is_signed: false }),
            _ if let Some(size) = bits(["int", "i"]) => (size, Kind::Integer { is_signed: true }),
            _ if let Some(size) = bits(["uint", "u"]) => (size, Kind::Integer { is_signed: false }),
            _ if !words.iter().all(is_c) => return None,
            _ if has("char") => (1, Kind::Character { is_signed: !has("unsigned") }),
            _ => {
                let size = if has("long") {
                    8
                } else if has("short") {
                    2
                } else {
                    4
                };
                (size, Kind::Integer { is_signed: !has("unsigned") })
            }
        };
        Some(Self::new(name, size, kind))
    }

    /// What C calls a pointer to a type of this `name`.
    pub fn pointer_name(name: &str) -> String {
        match name.find(" [").or(name.find(" (").filter(|_| name.ends_with(')'))) {
            Some(at) if name.contains("(*") => format!("{}(*{}", &name[..=at], &name[at + 2..]),
            Some(at) => format!("{} (*){}", &name[..at], &name[at + 1..]),
            None if name.ends_with('*') => format!("{name}*"),
            None => format!("{name} *"),
        }
    }

    pub fn pointer(self: &Rc<Self>) -> Rc<Self> {
        let name = if self.is_rust {
            format!("*mut {}", self.name)
        } else {
            Self::pointer_name(&self.name)
        };
        let kind = Kind::Pointer { target: Target::Known(Rc::clone(self)), is_reference: false };
        Rc::new(Self { proper: name.clone(), name, size: 8, kind, is_rust: self.is_rust })
    }

    pub fn array(self: &Rc<Self>, length: u64) -> Rc<Self> {
        let name = format!("{} [{length}]", self.name);
        let (size, kind) =
            (self.size.saturating_mul(length), Kind::Array { element: Rc::clone(self), length });
        Rc::new(Self { proper: name.clone(), name, size, kind, is_rust: self.is_rust })
    }

    pub fn is_signed(&self) -> bool {
        matches!(
            self.kind,
            Kind::Integer { is_signed: true }
                | Kind::Character { is_signed: true }
                | Kind::Enumeration { is_signed: true, .. }
        )
    }

    /// Whether it is one of C's bytes of text.
    pub fn is_text(&self) -> bool {
        self.size == 1 && matches!(self.kind, Kind::Character { .. })
    }

    pub fn record(&self) -> Option<&Record> {
        if let Kind::Record(record) = &self.kind { Some(record) } else { None }
    }

    /// What it points to.
    pub fn target(&self) -> Option<Rc<Self>> {
        if let Kind::Pointer { target, .. } = &self.kind { Some(target.get()) } else { None }
    }

    /// The first member that `is_wanted`, with its offset from the start of this. Members of
    /// members count too, if `is_open` says so of those.
    pub fn search(
        &self,
        is_wanted: impl Fn(&Member) -> bool,
        is_open: impl Fn(&Member) -> bool,
    ) -> Option<Member> {
        let mut queue: Vec<_> = self.record()?.all().map(|it| (0_u64, it)).collect();
        for index in 0..MAX_SEARCHED {
            let (start, member) = *queue.get(index)?;
            let offset = start.checked_add(member.offset)?;
            if is_wanted(member) {
                return Some(Member { offset, ..member.clone() });
            }
            let inner = member.ty.record().filter(|_| is_open(member)).into_iter();
            queue.extend(inner.flat_map(Record::all).map(|it| (offset, it)));
        }
        None
    }
}
