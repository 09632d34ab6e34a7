//! Why an expression or a place means nothing.

use std::collections::BTreeSet;
use std::fmt;

/// How many names are offered in place of one that is unknown.
const MAX_NEAREST: usize = 5;

/// Why an expression or a place means nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// There is no such thing, as in "variable `totl`". These names are near.
    Unknown(String, Vec<String>),
    /// This name may mean any of those.
    Ambiguous(String, Vec<String>),
    /// It is wrong in this way.
    Invalid(String),
}

impl Error {
    /// That of there being no `kind` called `name`, but `others`.
    pub fn unknown(kind: &str, name: &str, others: impl IntoIterator<Item = String>) -> Self {
        let last = |path: &str| path.rsplit([':', '/']).next().unwrap_or(path).to_lowercase();
        let wanted = last(name);
        let score = |other: String| {
            let part = last(&other);
            let distance = strsim::osa_distance(&wanted, &part);
            let is_inside = wanted.len() > 2 && part.contains(&wanted);
            (distance <= wanted.len().div_ceil(3) || is_inside).then_some((
                distance,
                other.len(),
                other,
            ))
        };
        let nearest: BTreeSet<_> = others.into_iter().filter_map(score).collect();
        let nearest = nearest.into_iter().take(MAX_NEAREST).map(|it| it.2).collect();
        Self::Unknown(format!("{kind} `{name}`"), nearest)
    }

    pub(crate) fn invalid<T>(reason: impl Into<String>) -> Result<T, Self> {
        Err(Self::Invalid(reason.into()))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const MAX_LISTED: usize = 10;
        match self {
            Self::Unknown(what, near) if near.is_empty() => write!(f, "there is no {what}"),
            Self::Unknown(what, near) => {
                write!(f, "there is no {what}; nearest: {}", near.join(", "))
            }
            Self::Ambiguous(name, all) => {
                write!(
                    f,
                    "`{name}` is ambiguous: {}",
                    all[..all.len().min(MAX_LISTED)].join(", ")
                )?;
                match all.len().saturating_sub(MAX_LISTED) {
                    0 => Ok(()),
                    more => write!(f, ", and {more} more"),
                }
            }
            Self::Invalid(reason) => f.write_str(reason),
        }
    }
}

impl std::error::Error for Error {}
