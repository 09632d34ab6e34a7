//! A signal's disposition.

use super::words::{get_u64, put_u64};

/// The `struct sigaction` of `rt_sigaction`, which is not laid out like the C library's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Action {
    /// A function, or 0 for `SIG_DFL`, or 1 for `SIG_IGN`.
    pub handler: u64,
    /// `SA_*` bits.
    pub flags: u64,
    /// Where the handler returns to.
    pub restorer: u64,
    /// Further signals to block while the handler runs.
    pub mask: u64,
}

impl Action {
    /// Reads the structure as it is, unknown flags and unblockable signals included.
    pub fn from_bytes(bytes: &[u8; 32]) -> Self {
        let [handler, flags, restorer, mask] = core::array::from_fn(|i| get_u64(bytes, i * 8));
        Self { handler, flags, restorer, mask }
    }

    /// The structure as the program sees it.
    pub fn to_bytes(&self) -> [u8; 32] {
        let mut bytes = [0; 32];
        for (i, word) in [self.handler, self.flags, self.restorer, self.mask].iter().enumerate() {
            put_u64(&mut bytes, i * 8, *word);
        }
        bytes
    }

    pub(super) fn has(&self, flag: u32) -> bool {
        self.flags & u64::from(flag) != 0
    }
}
