//! After the call: which parts of a plan's buffers the kernel may have written.
//!
//! Reporting too little breaks replay, and reporting too much only wastes space. But a call that
//! can wait may have run on stand-ins for its buffers, so there a reported byte must be one that
//! the kernel wrote, or lie in a `read_first` buffer, and must not be part of a pointer.

use linux_raw_sys::errno::{EFAULT, EINTR};

use super::output::When;
use super::vectors::MMSGHDR_SIZE;
use super::{Blocking, Buffer, Plan};

/// Where the kernel leaves a 32-bit length.
#[derive(Clone, Copy, Debug)]
pub(super) struct Field {
    pub buffer: usize,
    pub offset: usize,
}

/// The part of a buffer that is reported.
#[derive(Clone, Copy, Debug)]
pub(super) enum Extent {
    /// The buffer only holds pointers to others.
    Nothing,
    Whole,
    /// `header` bytes, and `unit` bytes times the result.
    Returned {
        unit: u8,
        header: u8,
    },
    /// As many bytes as a field says.
    Stored(Field),
    /// Its share of data in which it begins at `start`, and whose length is `total` or the result.
    Share {
        start: u64,
        total: Option<Field>,
    },
    /// The 32 bits at this offset.
    Int(u8),
    /// These offsets and lengths.
    Fields(&'static [(u8, u8)]),
    /// These offsets and lengths, in as many `mmsghdr`s as the result says.
    Messages(&'static [(u8, u8)]),
}

impl When {
    fn holds(self, result: i64) -> bool {
        let interrupted = result == -i64::from(EINTR);
        match self {
            When::Always => true,
            When::Succeeded => result >= 0,
            When::Interrupted => interrupted,
            When::SucceededOrInterrupted => result >= 0 || interrupted,
            When::Above(count) => result > count.into(),
        }
    }
}

impl Plan {
    /// Reports the buffer index, offset and length of every range that the kernel may have written.
    ///
    /// No range is empty or reaches past its buffer's capacity. `after` reads the 32 bits at an
    /// offset in a buffer, as the kernel left them.
    #[inline]
    pub fn written(
        &self,
        result: i64,
        after: impl Fn(usize, usize) -> u32,
        mut each: impl FnMut(usize, u64, u64),
    ) {
        match &self.buffers[..] {
            [] => {}
            // A `read` that got something.
            [Buffer { extent: Extent::Share { start: 0, total: None }, capacity, .. }]
                if result > 0 =>
            {
                each(0, 0, result.cast_unsigned().min(*capacity));
            }
            _ => self.written_in_general(result, after, each),
        }
    }

    fn written_in_general(
        &self,
        result: i64,
        after: impl Fn(usize, usize) -> u32,
        mut each: impl FnMut(usize, u64, u64),
    ) {
        let returned = u64::try_from(result).unwrap_or(0);
        let stored = |field: Field| u64::from(after(field.buffer, field.offset));
        for (index, buffer) in self.buffers.iter().enumerate() {
            let extent = if result == -i64::from(EFAULT) {
                self.extent_after_fault(buffer)
            } else if buffer.when.holds(result) {
                buffer.extent
            } else {
                continue;
            };
            let mut report = |offset: u64, length: u64| {
                let length = length.min(buffer.capacity.saturating_sub(offset));
                if length != 0 {
                    each(index, offset, length);
                }
            };
            let mut report_fields = |base: u64, fields: &[(u8, u8)]| {
                for &(offset, length) in fields {
                    report(base + u64::from(offset), length.into());
                }
            };
            match extent {
                Extent::Nothing => {}
                Extent::Whole => report(0, buffer.capacity),
                Extent::Returned { unit, header } => {
                    report(0, returned.saturating_mul(unit.into()).saturating_add(header.into()));
                }
                Extent::Stored(field) => report(0, stored(field)),
                Extent::Share { start, total } => {
                    report(0, total.map_or(returned, stored).saturating_sub(start));
                }
                Extent::Int(offset) => report(offset.into(), 4),
                Extent::Fields(fields) => report_fields(0, fields),
                Extent::Messages(fields) => {
                    // The message that ended the batch may have been written in part.
                    let count = (returned + 1).min(buffer.capacity / MMSGHDR_SIZE);
                    (0..count).for_each(|message| report_fields(message * MMSGHDR_SIZE, fields));
                }
            }
        }
    }

    /// A call that faults may have written anything up to the fault, and no result says how much.
    fn extent_after_fault(&self, buffer: &Buffer) -> Extent {
        match buffer.extent {
            Extent::Nothing | Extent::Int(_) | Extent::Fields(_) | Extent::Messages(_) => {
                buffer.extent
            }
            _ if buffer.read_first || self.blocking == Blocking::Never => Extent::Whole,
            _ => Extent::Nothing,
        }
    }
}
