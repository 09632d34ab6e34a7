//! What an object is called, whichever recording, pack or folder has it.

use recording::folder::Object;
use recording::process::{ContentId, LogId};
use serde::{Deserialize, Serialize};

/// Objects of one name have the same bytes, though one segment may go on further than another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Name {
    pub object: Object,
    /// Whose segment it is, or 0.
    recording: u64,
}

impl Name {
    pub fn new(recording: u64, object: Object) -> Self {
        Self {
            object,
            recording: if matches!(object, Object::Segment(..)) { recording } else { 0 },
        }
    }

    pub fn of_file(content: ContentId) -> Self {
        Self::new(0, Object::File(content))
    }

    fn parse(text: &str) -> Option<Self> {
        let content = |hex| blake3::Hash::from_hex(hex).ok().map(|hash| ContentId(hash.into()));
        Some(match text.splitn(5, '/').collect::<Vec<_>>()[..] {
            ["file", hex] => Self::of_file(content(hex)?),
            ["chunk", hex] => Self::new(0, Object::Chunk(content(hex)?)),
            ["log", id, log, number] => Self::new(
                u64::from_str_radix(id, 16).ok()?,
                Object::Segment(LogId(log.parse().ok()?), number.parse().ok()?),
            ),
            _ => return None,
        })
    }
}

impl From<Name> for String {
    fn from(name: Name) -> Self {
        match name.object {
            Object::File(id) => format!("file/{}", blake3::Hash::from_bytes(id.0)),
            Object::Chunk(id) => format!("chunk/{}", blake3::Hash::from_bytes(id.0)),
            Object::Segment(log, number) => {
                format!("log/{:016x}/{}/{number}", name.recording, log.0)
            }
        }
    }
}

impl TryFrom<String> for Name {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("an object's name is malformed")
    }
}
