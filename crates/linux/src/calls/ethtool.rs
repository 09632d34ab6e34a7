//! Plans for `SIOCETHTOOL`, whose `ifreq` points to a structure that begins with a command.

use linux_raw_sys::errno::EOPNOTSUPP;

use super::plan::{peek_int, peek_words};
use super::written::Extent;
use super::{Buffer, Plan, Pointer, Refusal};
use crate::Peek;

const IFREQ_SIZE: u64 = 40;
/// The kernel stores the interface's name back, cut to this size.
const NAME: (u8, u8) = (0, 16);
const DATA_OFFSET: usize = 16;
const UNKNOWN: Refusal =
    Refusal { errno: EOPNOTSUPP, reason: "only its common queries are known", quiet: false };

/// The most that a query stores. `word` reads the 32 bits at an offset in its structure.
fn size(word: impl Fn(u64) -> u64) -> Option<u64> {
    Some(match word(0) {
        // GMSGLVL, GLINK, GRXCSUM, GTXCSUM, GSG, GTSO, GGSO, GFLAGS, GPFLAGS and GGRO
        0x07 | 0x0a | 0x14 | 0x16 | 0x18 | 0x1e | 0x23 | 0x25 | 0x27 | 0x2b => 8,
        0x01 | 0x41 => 44,                // GSET and GET_TS_INFO
        0x03 => 196,                      // GDRVINFO
        0x05 => 20,                       // GWOL
        0x0e => 92,                       // GCOALESCE
        0x10 | 0x3c => 36,                // GRINGPARAM and GCHANNELS
        0x12 => 16,                       // GPAUSEPARAM
        0x20 => 8 + word(4).min(32),      // GPERMADDR, and the address
        0x3a => 8 + 16 * word(4).min(32), // GFEATURES, and blocks of 32
        0x37 => 16 + 4 * u64::from((word(8) << 32 | word(12)).count_ones()), // GSSET_INFO
        0x4c => 48 + 12 * (word(12) >> 24), // GLINKSETTINGS, and three masks
        _ => return None,
    })
}

impl Plan {
    pub(super) fn ethtool(
        &mut self,
        arg: usize,
        request: u64,
        memory: &impl Peek,
    ) -> Result<(), Refusal> {
        let Some([_, _, data, _, _]) = peek_words(memory, request) else { return Ok(()) };
        let request = Buffer::new(Pointer::Arg(arg), request, IFREQ_SIZE, Extent::Fields(&[NAME]));
        let Some((buffer, _)) = self.add(request).zip(peek_int(memory, data)) else {
            return Ok(());
        };
        let size =
            size(|offset| peek_int(memory, data + offset).unwrap_or(0).into()).ok_or(UNKNOWN)?;
        self.add(Buffer::new(
            Pointer::Inside { buffer, offset: DATA_OFFSET },
            data,
            size,
            Extent::Whole,
        ));
        Ok(())
    }
}
