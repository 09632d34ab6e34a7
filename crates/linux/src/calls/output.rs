//! How a row says that the kernel writes through an argument: how much room there is, how much of
//! it gets written, and after which results.

use super::Arg;

/// Memory that the kernel may write through one pointer.
#[derive(Clone, Copy, Debug)]
pub struct Output {
    pub(super) room: Room,
    pub(super) amount: Amount,
    pub(super) when: When,
    /// An argument, and flags of which it must have one for the pointer to be used at all.
    pub(super) only_if: Option<(u8, u32)>,
}

/// The size of the buffer, as known before the call.
#[derive(Clone, Copy, Debug)]
pub(super) enum Room {
    Fixed(usize),
    /// `header` bytes, and then `unit` bytes times a 64-bit argument.
    Long {
        arg: u8,
        unit: u8,
        header: u8,
    },
    /// `unit` bytes times a 32-bit argument. Above `max` the kernel fails without writing.
    Int {
        arg: u8,
        unit: u8,
        max: u32,
    },
    /// As many bits as an argument says, in whole longs.
    Bits {
        arg: u8,
    },
    /// A byte for each page of the length in an argument.
    Pages {
        arg: u8,
    },
    /// `unit` bytes times the 32-bit number that the next argument points to, which is updated.
    Negotiated {
        unit: u8,
    },
    /// A socket address. The next argument points to its length, which is updated.
    SocketAddress,
    /// `header` bytes, and then `unit` bytes times the 32-bit number at offset `count` in them.
    Trailing {
        header: u8,
        count: u8,
        unit: u8,
    },
}

/// How much of the buffer is reported.
#[derive(Clone, Copy, Debug)]
pub(super) enum Amount {
    /// All of it, though the kernel may skip parts.
    Whole,
    /// As many units as the result says, after any header.
    Returned,
    /// The same, though the kernel may skip parts.
    ReturnedWithGaps,
    /// The same, and it may skip parts if this argument has `MSG_TRUNC`.
    Received { flags: u8 },
}

/// The results after which a buffer is reported. `EFAULT` is a case apart: see `Plan::written`.
#[derive(Clone, Copy, Debug)]
pub(super) enum When {
    Always,
    Succeeded,
    Interrupted,
    SucceededOrInterrupted,
    /// The result is greater than this.
    Above(u32),
}

/// The largest count of an `int` argument.
pub(super) const INT_MAX: u32 = i32::MAX.unsigned_abs();

pub(super) const fn whole(room: Room) -> Arg {
    Arg::Out(Output { room, amount: Amount::Whole, when: When::Succeeded, only_if: None })
}

/// A buffer of `size` bytes.
pub(super) const fn fixed(size: usize) -> Arg {
    whole(Room::Fixed(size))
}

/// A `T`.
pub(super) const fn out<T>() -> Arg {
    fixed(size_of::<T>())
}

/// A buffer of which the result says how much was filled.
pub(super) const fn filled(room: Room) -> Arg {
    Arg::Out(Output { room, amount: Amount::Returned, when: When::Succeeded, only_if: None })
}

/// As many bytes as the `size_t` in argument `arg` says.
pub(super) const fn bytes(arg: u8) -> Room {
    Room::Long { arg, unit: 1, header: 0 }
}

/// As many items of `unit` bytes as the `int` in argument `arg` says.
pub(super) const fn items(arg: u8, unit: u8) -> Room {
    Room::Int { arg, unit, max: INT_MAX }
}

/// As many bytes as the `unsigned int` in argument `arg` says.
pub(super) const fn uint_bytes(arg: u8) -> Room {
    Room::Int { arg, unit: 1, max: u32::MAX }
}

impl Room {
    /// The bytes in each unit that a result counts, and the bytes before the first.
    pub(super) fn unit_and_header(self) -> (u8, u8) {
        match self {
            Room::Long { unit, header, .. } => (unit, header),
            Room::Int { unit, .. } => (unit, 0),
            _ => (1, 0),
        }
    }
}

/// These adjust an [`Arg::Out`]. On any other argument they stop the table from compiling.
impl Arg {
    const fn output(self) -> Output {
        match self {
            Arg::Out(output) => output,
            _ => panic!("not an output"),
        }
    }

    pub(super) const fn when(self, when: When) -> Self {
        Arg::Out(Output { when, ..self.output() })
    }

    /// Written even by a call that fails.
    pub(super) const fn always(self) -> Self {
        self.when(When::Always)
    }

    pub(super) const fn amount(self, amount: Amount) -> Self {
        Arg::Out(Output { amount, ..self.output() })
    }

    pub(super) const fn only_if(self, arg: u8, flags: u32) -> Self {
        Arg::Out(Output { only_if: Some((arg, flags)), ..self.output() })
    }
}
