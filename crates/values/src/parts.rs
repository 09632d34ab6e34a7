//! Takes values apart, for those who look inside them or compare them.

use crate::code::Code;
use crate::containers::Sequence;
use crate::types::{Kind, Type};
use crate::{Module, Modules, Scope, Value};
use protocol::program::Subject;
use std::ops::Range;
use std::rc::Rc;

/// A larger variable that has changed is shown by the parts of it that have.
const SHOWN_WHOLE: u64 = 64;

impl Value {
    /// The first `most` of its fields or elements, or what it points to. Each comes with what is
    /// appended to an expression to name it.
    pub fn parts(&self, subject: &mut impl Subject, most: u64) -> Vec<(String, Self)> {
        let mut run = |code: Option<Code>| Some(code?.program().run(subject).ok()?[1]);
        let length = match &self.ty.kind {
            Kind::Array { element, length } if !element.is_text() => *length,
            _ if let Some(sequence) = Sequence::of(&self.ty) => {
                run(sequence.length(self)).filter(|_| !sequence.is_text).unwrap_or(0)
            }
            Kind::Record(record) => {
                let members = record.members.iter().take(most.try_into().unwrap_or(usize::MAX));
                let mut parts = Vec::new();
                for member in members {
                    match member.name.trim_start_matches("__") {
                        "" => parts.extend(self.member(member).parts(subject, most)),
                        name if self.ty.is_rust => {
                            parts.push((format!(".{name}"), self.member(member)))
                        }
                        _ => parts.push((format!(".{}", member.name), self.member(member))),
                    }
                }
                return parts;
            }
            Kind::Pointer { target, is_reference }
                if run(self.word(0, 8)).is_some_and(|it| it != 0) =>
            {
                let target = Self::at(target.get(), self.word(0, 8));
                return match target.ty.kind {
                    Kind::Record(_) | Kind::Array { .. } if *is_reference || target.ty.is_rust => {
                        target.parts(subject, most)
                    }
                    Kind::Record(_) if Sequence::of(&target.ty).is_none() => {
                        target.parts(subject, most)
                    }
                    Kind::Void | Kind::Function | Kind::Incomplete | Kind::Character { .. } => {
                        Vec::new()
                    }
                    _ if *is_reference => Vec::new(),
                    _ => vec![("[0]".into(), target)],
                };
            }
            _ => 0,
        };
        let element =
            |index| Some((format!("[{index}]"), self.element(Some(Code::constant(index))).ok()?));
        (0..length.min(most)).filter_map(element).collect()
    }

    /// What it points to, which is `count` elements if that is known. For a value that shows what
    /// it points to with itself, as a string or a slice does, it is that value.
    pub fn pointee(&self, count: Option<u64>) -> Option<Self> {
        let Kind::Pointer { target, is_reference } = &self.ty.kind else {
            return self.ty.record().map(|_| self.clone());
        };
        let (target, address) = (target.get(), self.word(0, 8));
        let bytes = || Type::built_in("unsigned char");
        let ty = match (&target.kind, count.filter(|_| !is_reference && !self.ty.is_rust)) {
            (Kind::Void, Some(count)) => bytes()?.array(count),
            (Kind::Void | Kind::Function | Kind::Incomplete, _) => return None,
            (_, Some(count)) => target.array(count),
            _ if target.is_text() && !is_reference => return Some(self.clone()),
            _ => target,
        };
        Some(Self::at(ty, address))
    }

    /// Whether it is an integer, or points to what `other` does: it may be of one array with that.
    pub fn may_follow(&self, other: &Self) -> bool {
        let target = |it: &Self| it.ty.target().map(|it| it.proper.clone());
        matches!(self.ty.kind, Kind::Integer { .. }) || target(self) == target(other)
    }

    /// It in `subject`, if it is an integer that isn't negative.
    pub fn count(&self, subject: &mut impl Subject) -> Option<u64> {
        let code = self.number().ok()?.filter(|_| matches!(self.ty.kind, Kind::Integer { .. }))?;
        Some(code.program().run(subject).ok()?[1]).filter(|it| it.cast_signed() >= 0)
    }

    /// Up to `most` parts of it that differ, given its bytes before and after. Each has its path.
    pub fn differences(&self, path: &str, bytes: [&[u8]; 2], most: usize) -> Vec<(String, Self)> {
        let mut found = Vec::new();
        let mut add = |path: String, offset: u64, size: u64, part: Self| {
            let inner = bytes.map(|it| {
                it.get(usize::try_from(offset).ok()?..)?.get(..usize::try_from(size).ok()?)
            });
            if let [Some(old), Some(new)] = inner
                && old != new
                && found.len() < most
            {
                found.extend(part.differences(&path, [old, new], most - found.len()));
            }
        };
        match &self.ty.kind {
            Kind::Array { element, length } if self.ty.size > SHOWN_WHOLE && !element.is_text() => {
                let size = usize::try_from(element.size).unwrap_or(1).max(1);
                let pairs = bytes[0].chunks(size).zip(bytes[1].chunks(size)).zip(0..*length);
                for (_, index) in pairs.filter(|((old, new), _)| old != new).take(most) {
                    let offset = index * element.size;
                    add(
                        format!("{path}[{index}]"),
                        offset,
                        element.size,
                        self.part(offset, Rc::clone(element)),
                    );
                }
            }
            Kind::Record(record) if self.ty.size > SHOWN_WHOLE && record.choice.is_none() => {
                for it in &record.members {
                    let path = if it.name.is_empty() {
                        path.into()
                    } else {
                        format!("{path}.{}", it.name)
                    };
                    add(path, it.offset, it.ty.size, self.member(it));
                }
            }
            _ => return vec![(path.into(), self.clone())],
        }
        found
    }
}

impl Module {
    /// Its variables that are at fixed places and that `is_wanted` by those, each with its name.
    pub fn globals(
        &self,
        modules: &Modules,
        mut is_wanted: impl FnMut(&Range<u64>) -> bool,
    ) -> Vec<(String, Range<u64>, Value)> {
        let (info, scope) = (self.binary.info(), Scope::global(modules));
        let mut found = Vec::new();
        for (linked, symbol) in self.binary.index().variables() {
            let range = self.loaded(linked.start)..self.loaded(linked.end);
            if found.last().is_some_and(|it: &(_, Range<u64>, _)| it.1 == range)
                || !is_wanted(&range)
            {
                continue;
            }
            let described =
                info.catalogue().globals.iter().find(|it| it.address == Some(linked.start));
            let name = symbols::readable(symbol);
            let (name, value) = match described {
                Some(global) => {
                    (info.path(global.die).unwrap_or(name), Some(scope.variable(self, global.die)))
                }
                None if self.binary.has_dwarf() => continue,
                None => (name.clone(), scope.lookup(None, &name).ok()),
            };
            found.extend(value.map(|value| (name, range, value)));
        }
        found
    }
}
