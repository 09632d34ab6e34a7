//! What a replayer takes down of a thread and its memory, and how that is encoded.

use crate::program::{Program, Subject};
use alloc::vec::Vec;
use serde::{Deserialize, Serialize};

/// The most bytes that one sample's takes come to. Later ones are cut short.
pub const MAX_TAKEN: usize = 56 << 10;

/// Something to take down.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Take {
    /// The program's result.
    Word(Program),
    /// Memory. The program leaves its address, and then its length.
    Bytes(Program),
    /// The same, as far as the first zero and with it.
    Text(Program),
}

/// What came of a [`Take`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Taken<'a> {
    /// Its program failed, and it may be for lack of memory at this address.
    Failed(Option<u64>),
    /// A result.
    Word(u64),
    /// An address, and as many bytes as could be read there.
    Bytes(u64, &'a [u8]),
}

const FAILED: u8 = 0;
const FAULTED: u8 = 1;
const WORD: u8 = 2;
const BYTES: u8 = 3;

impl Take {
    /// Its program.
    pub fn program(&self) -> &Program {
        let (Self::Word(program) | Self::Bytes(program) | Self::Text(program)) = self;
        program
    }

    /// Appends what comes of it to `taken`.
    #[inline]
    pub fn perform(&self, subject: &mut impl Subject, taken: &mut Vec<u8>) {
        let mut put = |tag, word: u64| {
            taken.push(tag);
            taken.extend_from_slice(&word.to_le_bytes());
        };
        let [address, length] = match (self.program().run(subject), self) {
            (Err(None), _) => return put(FAILED, 0),
            (Err(Some(address)), _) => return put(FAULTED, address),
            (Ok([_, word]), Self::Word(_)) => return put(WORD, word),
            (Ok(span), _) => span,
        };
        put(BYTES, address);
        let start = taken.len() + 2;
        let room = MAX_TAKEN.saturating_sub(start);
        taken.resize(start + usize::try_from(length).map_or(room, |it| it.min(room)), 0);
        let mut count = subject.read(address, &mut taken[start..]);
        if let Self::Text(_) = self {
            let end = taken[start..start + count].iter().position(|&byte| byte == 0);
            count = end.map_or(count, |end| end + 1);
        }
        taken.truncate(start + count);
        taken[start - 2..start].copy_from_slice(&count.to_le_bytes()[..2]);
    }
}

impl<'a> Taken<'a> {
    /// Splits the first off `taken`. What is malformed has failed.
    #[inline]
    pub fn next(taken: &mut &'a [u8]) -> Self {
        let mut split = || {
            let tag = *taken.split_off_first()?;
            let word = u64::from_le_bytes(taken.split_off(..8)?.try_into().ok()?);
            Some(match tag {
                WORD => Self::Word(word),
                BYTES => {
                    let count = u16::from_le_bytes(taken.split_off(..2)?.try_into().ok()?);
                    Self::Bytes(word, taken.split_off(..count.into())?)
                }
                _ => Self::Failed((tag == FAULTED).then_some(word)),
            })
        };
        split().unwrap_or(Self::Failed(None))
    }

    /// The result, if it is one.
    pub fn word(self) -> Option<u64> {
        if let Self::Word(word) = self { Some(word) } else { None }
    }

    /// The memory, if it is any.
    pub fn bytes(self) -> &'a [u8] {
        if let Self::Bytes(_, bytes) = self { bytes } else { &[] }
    }
}
