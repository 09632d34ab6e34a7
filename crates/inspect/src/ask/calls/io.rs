//! Input and output: system calls, and what is put in the buffers of glibc's streams.
//!
//! What a function such as `printf` wrote is what has left its stream's buffer meanwhile or is
//! there afterwards, less what was there before. So it counts where it was called, and its flush
//! doesn't.

use linux_raw_sys::general as nr;
use protocol::program::{Binary, KEPT, Operation, Program};
use protocol::take::{Take, Taken};
use recording::moment::Moment;
use values::Module;

/// The most bytes of data that are shown.
const MAX_DATA: usize = 256;
/// The most of a write that is taken: a stream's usual buffer twice over, and then what is shown.
const MAX_WRITTEN: u64 = (8 << 10) + MAX_DATA as u64;
/// Offsets in a `FILE`.
const WRITE_BASE: u64 = 32;
const WRITE_POINTER: u64 = 40;
const FILENO: u64 = 112;
/// The registers of a function's arguments, and the one that has a system call's result.
const ARGUMENTS: [u8; 4] = [7, 6, 2, 1];
const RESULT: u8 = 6;

/// The functions that write to a stream, by the index of the argument that it is.
#[rustfmt::skip]
const WRITERS: [&[&str]; 4] = [
    &["fprintf", "vfprintf", "__fprintf_chk", "__vfprintf_chk", "__overflow"],
    &["fputs", "fputs_unlocked", "fputc", "fputc_unlocked", "putc", "putc_unlocked"],
    &[],
    &["fwrite", "fwrite_unlocked"],
];
const PRINTERS: [&str; 7] =
    ["printf", "vprintf", "__printf_chk", "__vprintf_chk", "puts", "putchar", "putchar_unlocked"];
/// Every flush goes through it.
const FLUSHER: &str = "_IO_file_write";

/// Something that was read or written, or done to a file.
#[derive(Clone, Debug)]
pub struct Action {
    /// When.
    pub moment: Moment,
    /// The system call or the function.
    pub name: String,
    /// Its descriptor, if it has one.
    pub descriptor: Option<i32>,
    /// The first bytes that it moved, or its path.
    pub data: Vec<u8>,
    /// How many bytes it moved, or its result.
    pub result: i64,
    /// It in one line, as strace would put it.
    pub text: String,
}

/// What a function has to do with stdio.
#[derive(Clone, Copy, PartialEq)]
pub enum Stream {
    /// It writes to the stream that this operation gives.
    Writes(Operation),
    Flushes,
}

/// The address of the standard output's `FILE`, if `module` has glibc.
pub fn standard_output(module: &Module) -> Option<u64> {
    let found =
        module.binary.index().variables().iter().find(|it| it.1.starts_with("_IO_2_1_stdout_"));
    found.map(|it| module.loaded(it.0.start))
}

fn field(file: Operation, offset: u64, size: u8) -> [Operation; 4] {
    [file, Operation::Constant(offset), Operation::Binary(Binary::Add), Operation::Load(size)]
}

/// The lesser of the top and `most`, or 0 if that is negative.
fn at_most(most: u64) -> Vec<Operation> {
    use Operation::{Constant, IsZero, Pick, Pop, SkipIf};
    let is_less = Operation::Binary(Binary::LessSigned);
    vec![
        Pick(0),
        Constant(0),
        is_less,
        IsZero,
        SkipIf(2),
        Pop,
        Constant(0),
        Pick(0),
        Constant(most),
        is_less,
        SkipIf(2),
        Pop,
        Constant(most),
    ]
}

impl Stream {
    /// That of a function with these symbols.
    pub fn of(symbols: &[String], output: u64) -> Option<Self> {
        symbols.iter().map(|it| it.split('@').next().unwrap_or(it)).find_map(|name| match name {
            FLUSHER => Some(Self::Flushes),
            _ if PRINTERS.contains(&name) => Some(Self::Writes(Operation::Constant(output))),
            _ => WRITERS
                .iter()
                .position(|it| it.contains(&name))
                .map(|it| Self::Writes(Operation::Register(ARGUMENTS[it]))),
        })
    }

    /// What is taken as it is entered, and as it returns.
    pub fn takes(self) -> [Vec<Take>; 2] {
        let Self::Writes(file) = self else { return Default::default() };
        let (kept, minus) = (Operation::Register(KEPT), [Operation::Binary(Binary::Subtract)]);
        let word = |code: &[Operation]| Take::Word(Program(code.into()));
        let held = |file| {
            word(
                &[&field(file, WRITE_POINTER, 8)[..], &field(file, WRITE_BASE, 8), &minus].concat(),
            )
        };
        let from = |start: &[Operation]| {
            Take::Bytes(Program(
                [start, &field(kept, WRITE_POINTER, 8), start, &minus, &at_most(MAX_DATA as u64)]
                    .concat(),
            ))
        };
        [
            vec![
                word(&[file]),
                word(&field(file, WRITE_POINTER, 8)),
                held(file),
                word(&field(file, FILENO, 4)),
            ],
            vec![
                held(kept),
                from(&[Operation::Register(KEPT + 1)]),
                from(&field(kept, WRITE_BASE, 8)),
            ],
        ]
    }
}

/// A call in progress of a function that writes to a stream.
pub struct Printing {
    pub descriptor: i32,
    /// How much of what is flushed was there before.
    old: u64,
    has_flushed: bool,
    length: u64,
    data: Vec<u8>,
    /// Whether some of the data is unknown, so that no more can be added.
    has_gap: bool,
}

impl Printing {
    /// From the first of what was `taken` as it was entered.
    pub fn new(taken: &mut &[u8]) -> Self {
        let [_, _, old, descriptor] = [(); 4].map(|()| Taken::next(taken).word());
        let descriptor = descriptor.and_then(|it| i32::try_from(it).ok()).unwrap_or(-1);
        Self {
            descriptor,
            old: old.unwrap_or(0),
            has_flushed: false,
            length: 0,
            data: Vec::new(),
            has_gap: false,
        }
    }

    /// It has written `length` bytes, which begin with `bytes`.
    pub fn flushed(&mut self, bytes: &[u8], length: u64) {
        let skipped = self.old.min(length);
        let new = bytes.get(usize::try_from(skipped).unwrap_or(usize::MAX)..).unwrap_or_default();
        self.data.extend(new.iter().take(if self.has_gap {
            0
        } else {
            MAX_DATA - self.data.len()
        }));
        (self.old, self.length) =
            (self.old - skipped, self.length.saturating_add(length - skipped));
        (self.has_flushed, self.has_gap) = (true, (self.data.len() as u64) < self.length);
    }

    /// What it did, given what was `taken` as it returned.
    pub fn finish(mut self, name: &str, moment: Moment, taken: &mut &[u8]) -> Option<Action> {
        let held = Taken::next(taken).word().unwrap_or(self.old);
        let [added, all] = [(); 2].map(|()| Taken::next(taken).bytes());
        match self.has_flushed || self.old == 0 {
            true => self.flushed(all, held),
            false => {
                (self.data, self.length) =
                    (added[..added.len().min(MAX_DATA)].into(), held.saturating_sub(self.old))
            }
        }
        let Self { descriptor, length, data, .. } = self;
        let name = name.trim_start_matches('_').trim_end_matches("_chk");
        let more = if (data.len() as u64) < length { "..." } else { "" };
        let text = format!("{name}({descriptor}, {}{more}) = {length}", values::quoted(&data));
        let (name, result) = (name.into(), length.cast_signed());
        (descriptor >= 0 && length > 0).then_some(Action {
            moment,
            name,
            descriptor: Some(descriptor),
            data,
            result,
            text,
        })
    }
}

/// What a system call's data is.
#[derive(Clone, Copy)]
enum Data {
    None,
    /// Its second argument points to it, or to a vector or a message that has it.
    Buffer,
    Vector,
    Message,
    /// This argument is a path.
    Path(u8),
}

#[rustfmt::skip]
const CALLS: [(&[u32], Data); 6] = [
    (&[nr::__NR_read, nr::__NR_write, nr::__NR_pread64, nr::__NR_pwrite64, nr::__NR_sendto, nr::__NR_recvfrom], Data::Buffer),
    (&[nr::__NR_readv, nr::__NR_writev, nr::__NR_preadv, nr::__NR_pwritev, nr::__NR_preadv2, nr::__NR_pwritev2], Data::Vector),
    (&[nr::__NR_sendmsg, nr::__NR_recvmsg], Data::Message),
    (&[nr::__NR_open, nr::__NR_creat, nr::__NR_unlink, nr::__NR_rename, nr::__NR_mkdir, nr::__NR_rmdir, nr::__NR_truncate], Data::Path(0)),
    (&[nr::__NR_openat, nr::__NR_unlinkat, nr::__NR_renameat, nr::__NR_renameat2, nr::__NR_mkdirat], Data::Path(1)),
    (&[
        nr::__NR_close, nr::__NR_connect, nr::__NR_accept, nr::__NR_accept4, nr::__NR_shutdown, nr::__NR_sendfile,
        nr::__NR_splice, nr::__NR_copy_file_range, nr::__NR_sendmmsg, nr::__NR_recvmmsg, nr::__NR_ftruncate, nr::__NR_fsync,
    ], Data::None),
];

/// Those that are input or output, with what is taken of each.
pub fn system_calls() -> Vec<(u64, Vec<Take>)> {
    use Operation::{Constant, Load, Pick, Register};
    let (add, length) =
        (Operation::Binary(Binary::Add), [&[Register(RESULT)][..], &at_most(MAX_WRITTEN)].concat());
    let first_of = |vector: &[Operation]| {
        let span = [Pick(0), Load(8), Pick(1), Constant(8), add, Load(8)];
        Take::Bytes(Program([vector, &span, &at_most(MAX_DATA as u64)].concat()))
    };
    let takes = |data| match data {
        Data::None => Vec::new(),
        Data::Buffer => vec![Take::Bytes(Program([&[Register(1)][..], &length].concat()))],
        Data::Vector => vec![first_of(&[Register(1)])],
        Data::Message => vec![first_of(&[Register(1), Constant(16), add, Load(8)])],
        Data::Path(index) => {
            vec![Take::Text(Program(vec![Register(index), Constant(MAX_DATA as u64)]))]
        }
    };
    CALLS
        .iter()
        .flat_map(|&(numbers, data)| numbers.iter().map(move |&it| (it.into(), data)))
        .map(|it| (it.0, takes(it.1)))
        .collect()
}

/// Those that start a thread.
pub fn spawning() -> Vec<(u64, Vec<Take>)> {
    [nr::__NR_clone, nr::__NR_clone3].map(|it| (it.into(), Vec::new())).into()
}

/// A system call, of which `bytes` were taken.
pub fn system_action(
    moment: Moment,
    number: u64,
    args: [u64; 6],
    result: i64,
    bytes: &[u8],
) -> Action {
    let kind = CALLS
        .iter()
        .find(|it| it.0.iter().any(|&it| u64::from(it) == number))
        .map_or(Data::None, |it| it.1);
    let (index, data) = match kind {
        Data::Path(index) => (index.into(), bytes.strip_suffix(&[0]).unwrap_or(bytes)),
        _ => (1, &bytes[..bytes.len().min(MAX_DATA).min(result.try_into().unwrap_or(0))]),
    };
    let texts =
        if matches!(kind, Data::None) || data.is_empty() { &[][..] } else { &[(index, data)] };
    let descriptor =
        i32::try_from(args[0] & 0xffff_ffff).ok().filter(|_| !matches!(kind, Data::Path(_)));
    let name = linux::calls::lookup(number).map_or("", |it| it.name).into();
    Action {
        moment,
        name,
        descriptor,
        data: data.into(),
        result,
        text: linux::calls::describe(number, &args, texts, Some(result)),
    }
}
