//! The token that names an instant in a process: `LOG:EVENT[+TICKS][@RIP[xREPEATS]]`.
//!
//! It needs no quoting in a shell. All numbers are decimal but `RIP`, which is hexadecimal.

use crate::event::Place;
use crate::process::LogId;
use core::{fmt, str::FromStr};

/// An instant in one log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    /// The log.
    pub log: LogId,
    /// The last event reached, counted from 0.
    pub event: u64,
    /// The ticks run since that event.
    pub ticks: u64,
    /// How far the thread went after its last tick, if it went on at all.
    pub place: Option<Place>,
}

impl Moment {
    /// The instant of an event.
    pub fn at_event(log: LogId, event: u64) -> Self {
        Self { log, event, ticks: 0, place: None }
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.log.0, self.event)?;
        if self.ticks > 0 {
            write!(f, "+{}", self.ticks)?;
        }
        let Some(place) = self.place else { return Ok(()) };
        write!(f, "@{:x}", place.rip)?;
        place.repeats.map_or(Ok(()), |repeats| write!(f, "x{repeats}"))
    }
}

/// Text that is not a moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NotAMoment;

impl fmt::Display for NotAMoment {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a moment looks like 1:42 or 1:42+7@401a2c")
    }
}

impl core::error::Error for NotAMoment {}

impl FromStr for Moment {
    type Err = NotAMoment;

    fn from_str(text: &str) -> Result<Self, NotAMoment> {
        let (log, rest) = text.split_once(':').ok_or(NotAMoment)?;
        let (rest, place) = split(rest, '@');
        let (event, ticks) = split(rest, '+');
        let place = place.map(|place| {
            let (rip, repeats) = split(place, 'x');
            let repeats = repeats.map(|repeats| number(repeats, 10)).transpose()?;
            Ok(Place { rip: number(rip, 16)?, repeats })
        });
        Ok(Self {
            log: LogId(number(log, 10)?.try_into().map_err(|_| NotAMoment)?),
            event: number(event, 10)?,
            ticks: ticks.map_or(Ok(0), |ticks| number(ticks, 10))?,
            place: place.transpose()?,
        })
    }
}

impl serde::Serialize for Moment {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for Moment {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        alloc::string::String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

fn split(text: &str, at: char) -> (&str, Option<&str>) {
    text.split_once(at).map_or((text, None), |(before, after)| (before, Some(after)))
}

fn number(digits: &str, radix: u32) -> Result<u64, NotAMoment> {
    // The standard parser would take a sign.
    u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+')).ok_or(NotAMoment)
}
