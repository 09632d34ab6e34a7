//! Plans for the arguments that hold further pointers: `iovec` arrays, messages and the like.

use core::mem::offset_of;

use linux_raw_sys::errno::{EFAULT, EINVAL};
use linux_raw_sys::general::{CLONE_CHILD_SETTID, CLONE_PARENT_SETTID, CLONE_PIDFD, UIO_MAXIOV};
use linux_raw_sys::general::{clone_args, iovec};
use linux_raw_sys::net::{MSG_TRUNC, SCM_RIGHTS, SOL_SOCKET, cmsghdr, mmsghdr, msghdr};

use super::output::{INT_MAX, When};
use super::plan::{MAX_SOCKET_ADDRESS, peek_int, peek_words, up_to};
use super::written::{Extent, Field};
use super::{Buffer, Plan, Pointer, Refusal, int};
use crate::Peek;

const IOVEC_SIZE: usize = size_of::<iovec>();
const MSGHDR_SIZE: u64 = size_of::<msghdr>() as u64;
pub(super) const MMSGHDR_SIZE: u64 = size_of::<mmsghdr>() as u64;

/// The offsets and lengths of `msg_namelen`, `msg_controllen`, `msg_flags` and `msg_len`.
const NAME_LENGTH: (u8, u8) = (8, 4);
const CONTROL_LENGTH: (u8, u8) = (40, 8);
const FLAGS: (u8, u8) = (48, 4);
const LENGTH: (u8, u8) = (56, 4);

/// The kernel puts no limit on the messages of a `recvmmsg`, and a plan needs one.
const MAX_BUFFERS: usize = 1 << 16;
const TOO_MANY: Refusal =
    Refusal { errno: EINVAL, reason: "it has more than 65,536 buffers", quiet: false };
/// The kernel would work through the readable part, and run off the end of a stand-in for it.
const CUT_SHORT: Refusal =
    Refusal { errno: EFAULT, reason: "its array of messages is not all readable", quiet: true };

/// Where the kernel says how much data went into an `iovec` array, and whether to believe it.
#[derive(Clone, Copy)]
struct Delivery {
    /// The result, if there is none.
    total: Option<Field>,
    when: When,
    /// With `MSG_TRUNC`, TCP counts bytes that it discards.
    may_skip: bool,
}

impl Delivery {
    fn returned(flags: u64) -> Self {
        Self { total: None, when: When::Succeeded, may_skip: int(flags) & MSG_TRUNC != 0 }
    }
}

/// Visits the index, address and length of each element, or fails as the kernel would: before any
/// data moves.
fn each_iovec(
    memory: &impl Peek,
    array: u64,
    count: u64,
    mut visit: impl FnMut(usize, u64, u64),
) -> Option<()> {
    let count = usize::try_from(count).ok().filter(|_| count <= UIO_MAXIOV.into())?;
    for index in 0..count {
        let [base, length] = peek_words(memory, array.checked_add((index * IOVEC_SIZE) as u64)?)?;
        i64::try_from(length).ok()?;
        visit(index, base, length);
    }
    Some(())
}

/// Visits the descriptors that came with the message whose `msghdr` is at `header`, as far as its
/// control data can be read.
pub fn passed_descriptors(
    memory: &impl Peek,
    header: u64,
    mut visit: impl FnMut(i32),
) -> Option<()> {
    const HEAD: u64 = size_of::<cmsghdr>() as u64;
    let [.., mut at, length] = peek_words::<6>(memory, header)?;
    let end = at.checked_add(length)?;
    while end.saturating_sub(at) >= HEAD {
        let [length, kind] =
            peek_words(memory, at).filter(|[length, _]| (HEAD..=end - at).contains(length))?;
        if kind == u64::from(SCM_RIGHTS) << 32 | u64::from(SOL_SOCKET) {
            for address in (at + HEAD..at + length).step_by(4) {
                visit(peek_int(memory, address)?.cast_signed());
            }
        }
        at = (at + length).checked_next_multiple_of(8)?;
    }
    Some(())
}

impl Plan {
    pub(super) fn sent_vector(&mut self, array: u64, count: u64, memory: &impl Peek) {
        if each_iovec(memory, array, count, |_, base, length| self.send(base, length)).is_none() {
            self.sent.clear();
        }
    }

    pub(super) fn sent_message(&mut self, header: u64, memory: &impl Peek) {
        if let Some([_, _, array, count]) = peek_words(memory, header) {
            self.sent_vector(array, count, memory);
        }
    }

    pub(super) fn sent_messages(
        &mut self,
        arg: usize,
        args: &[u64; 6],
        memory: &impl Peek,
    ) -> Result<(), Refusal> {
        let count = int(args[arg + 1]).min(UIO_MAXIOV);
        self.message_array(arg, args[arg], count, &[LENGTH], memory).map(drop)
    }

    pub(super) fn received_vector(&mut self, arg: usize, args: &[u64; 6], memory: &impl Peek) {
        let count = int(args[arg + 1]).into();
        self.scatter(Pointer::Arg(arg), args[arg], count, Delivery::returned(0), memory);
    }

    pub(super) fn received_message(&mut self, arg: usize, args: &[u64; 6], memory: &impl Peek) {
        let Some(header) = peek_words(memory, args[arg]) else { return };
        let fields = Extent::Fields(&[NAME_LENGTH, CONTROL_LENGTH, FLAGS]);
        let parent = Buffer::new(Pointer::Arg(arg), args[arg], MSGHDR_SIZE, fields);
        if let Some(parent) = self.add(parent) {
            self.message(parent, 0, header, Delivery::returned(args[arg + 1]), memory);
        }
    }

    pub(super) fn received_messages(
        &mut self,
        arg: usize,
        args: &[u64; 6],
        memory: &impl Peek,
    ) -> Result<(), Refusal> {
        let (array, count) = (args[arg], int(args[arg + 1]));
        if count as usize > MAX_BUFFERS {
            return Err(TOO_MANY);
        }
        let fields = &[NAME_LENGTH, CONTROL_LENGTH, FLAGS, LENGTH];
        let Some(parent) = self.message_array(arg, array, count, fields, memory)? else {
            return Ok(());
        };
        for index in 0..count {
            let base = index as usize * size_of::<mmsghdr>();
            let header = peek_words(memory, array + base as u64).ok_or(CUT_SHORT)?;
            let delivery = Delivery {
                total: Some(Field { buffer: parent, offset: base + offset_of!(mmsghdr, msg_len) }),
                when: When::Above(index),
                ..Delivery::returned(args[arg + 2])
            };
            self.message(parent, base, header, delivery, memory);
            if self.buffers.len() > MAX_BUFFERS {
                return Err(TOO_MANY);
            }
        }
        Ok(())
    }

    pub(super) fn indirect(
        &mut self,
        arg: usize,
        address: u64,
        [size, pointer, length]: [u8; 3],
        memory: &impl Peek,
    ) -> Option<()> {
        let [target] = peek_words(memory, address.checked_add(pointer.into())?)?;
        let capacity = peek_int(memory, address.checked_add(length.into())?)?;
        let parent = Buffer::new(Pointer::Arg(arg), address, size.into(), Extent::Int(length));
        let buffer = self.add(parent)?;
        let extent = Extent::Stored(Field { buffer, offset: length.into() });
        let pointer = Pointer::Inside { buffer, offset: pointer.into() };
        self.add(Buffer::new(pointer, target, capacity.into(), extent)).map(drop)
    }

    pub(super) fn clone_args(&mut self, arg: usize, args: &[u64; 6], memory: &impl Peek) {
        let (address, size) = (args[arg], args[arg + 1]);
        // The kernel takes from the first version's size up to a page.
        if !(64..=4096).contains(&size) {
            return;
        }
        let Some([flags, pidfd, child, parent]) = peek_words(memory, address) else { return };
        let structure = Buffer::new(Pointer::Arg(arg), address, size, Extent::Nothing);
        let Some(buffer) = self.add(structure) else { return };
        for (flag, offset, target) in [
            (CLONE_PIDFD, offset_of!(clone_args, pidfd), pidfd),
            (CLONE_CHILD_SETTID, offset_of!(clone_args, child_tid), child),
            (CLONE_PARENT_SETTID, offset_of!(clone_args, parent_tid), parent),
        ] {
            if int(flags) & flag != 0 {
                let id = Buffer::new(Pointer::Inside { buffer, offset }, target, 4, Extent::Whole);
                self.add(Buffer { when: When::Always, ..id });
            }
        }
    }

    /// Adds an `mmsghdr` array, unless the kernel will fail on its first element.
    fn message_array(
        &mut self,
        arg: usize,
        array: u64,
        count: u32,
        fields: &'static [(u8, u8)],
        memory: &impl Peek,
    ) -> Result<Option<usize>, Refusal> {
        if peek_words::<7>(memory, array).is_none() {
            return Ok(None);
        }
        for index in 0..u64::from(count) {
            peek_words::<8>(memory, array + index * MMSGHDR_SIZE).ok_or(CUT_SHORT)?;
        }
        let size = u64::from(count) * MMSGHDR_SIZE;
        Ok(self.add(Buffer::new(Pointer::Arg(arg), array, size, Extent::Messages(fields))))
    }

    /// Adds what the `msghdr` at offset `base` of `buffer` points to.
    fn message(
        &mut self,
        buffer: usize,
        base: usize,
        [name, name_length, array, count, control, control_length, _]: [u64; 7],
        delivery: Delivery,
        memory: &impl Peek,
    ) {
        let inside = |offset| Pointer::Inside { buffer, offset: base + offset };
        let name_length = up_to(INT_MAX, int(name_length)).min(MAX_SOCKET_ADDRESS);
        for (pointer, address, capacity, (length, _)) in [
            (offset_of!(msghdr, msg_name), name, name_length, NAME_LENGTH),
            (offset_of!(msghdr, msg_control), control, control_length, CONTROL_LENGTH),
        ] {
            let extent = Extent::Stored(Field { buffer, offset: base + usize::from(length) });
            let part = Buffer::new(inside(pointer), address, capacity, extent);
            self.add(Buffer { when: delivery.when, ..part });
        }
        self.scatter(inside(offset_of!(msghdr, msg_iov)), array, count, delivery, memory);
    }

    /// Adds an `iovec` array and what it points to.
    fn scatter(
        &mut self,
        pointer: Pointer,
        array: u64,
        count: u64,
        Delivery { total, when, may_skip }: Delivery,
        memory: &impl Peek,
    ) {
        let size = count.saturating_mul(IOVEC_SIZE as u64);
        let Some(buffer) = self.add(Buffer::new(pointer, array, size, Extent::Nothing)) else {
            return;
        };
        let mut start = 0u64;
        let accepted = each_iovec(memory, array, count, |index, base, length| {
            let pointer = Pointer::Inside { buffer, offset: index * IOVEC_SIZE };
            let part = Buffer::new(pointer, base, length, Extent::Share { start, total });
            self.add(Buffer { read_first: may_skip, when, ..part });
            start = start.saturating_add(length);
        });
        if accepted.is_none() {
            self.buffers.truncate(buffer);
        }
    }
}
