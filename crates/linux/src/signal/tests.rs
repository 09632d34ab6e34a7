use alloc::vec;
use alloc::vec::Vec;

use linux_raw_sys::errno::{EINVAL, ENOMEM, EPERM};
use linux_raw_sys::general::{
    SA_ONSTACK, SA_RESTORER, SA_SIGINFO, SIGCONT, SIGSEGV, SIGTERM, SIGTSTP, SS_AUTODISARM,
    SS_DISABLE, SS_ONSTACK,
};

use super::words::{get_u32, get_u64, put_u32, put_u64};
use super::{
    Action, AltStack, Context, Frame, Info, Restored, Trap, bit, default_action, name, restore,
};
use crate::Peek;

const RSP: u64 = 0x7000_0000;
const ALT: u64 = 0x10_0000;
const FEATURES: u64 = 0b111;
const SIZE: usize = 832;
/// Where `gregs` and the XSAVE area lie in a frame.
const GREGS: usize = 48;
const AREA: usize = 456;

impl Peek for Frame {
    fn peek(&self, address: u64, into: &mut [u8]) -> bool {
        let from = usize::try_from(address.wrapping_sub(self.address)).unwrap();
        let bytes = self.bytes.get(from..).and_then(|rest| rest.get(..into.len()));
        bytes.map(|bytes| into.copy_from_slice(bytes)).is_some()
    }
}

fn stack_t(base: u64, flags: u32, size: u64) -> [u8; 24] {
    [base, flags.into(), size].map(u64::to_le_bytes).concat().try_into().unwrap()
}

fn alt_stack(flags: u32, size: u64) -> AltStack {
    let mut stack = AltStack::default();
    stack.replace(&stack_t(ALT, flags, size), RSP).unwrap();
    stack
}

fn context(rsp: u64) -> Context {
    let mut general = core::array::from_fn(|i| i as u64);
    general[4] = rsp;
    Context { general, rip: 0x40_1000, flags: 0x246, mask: bit(SIGTERM) }
}

fn image() -> Vec<u8> {
    let mut image = vec![0xab; SIZE];
    put_u32(&mut image, 24, 0x1fa0);
    put_u64(&mut image, 512, 0b100);
    image
}

fn build(rsp: u64, flags: u32, stack: &AltStack) -> Option<Frame> {
    let action = Action { handler: 0x40_2000, flags: flags.into(), restorer: 0x40_3000, mask: 0 };
    let trap = Trap { number: 14, error: 6, cr2: 0xbad };
    let info = Info::fault(SIGSEGV, 1, 0xbad);
    Frame::build(&context(rsp), trap, &info, &action, stack, &image(), FEATURES)
}

fn plain_frame() -> Frame {
    build(RSP, SA_RESTORER | SA_SIGINFO, &AltStack::default()).unwrap()
}

fn return_after(handler: impl FnOnce(&mut [u8])) -> Option<Restored> {
    let mut frame = plain_frame();
    handler(&mut frame.bytes);
    restore(&frame, frame.address + 8, 0x202, FEATURES, SIZE)
}

fn components_after(handler: impl FnOnce(&mut [u8])) -> Option<(usize, u64)> {
    let image = return_after(|frame| handler(&mut frame[AREA..]))?.xsave?;
    Some((image.len(), get_u64(&image, 512)))
}

#[test]
fn every_number_has_a_name_a_bit_and_a_default() {
    assert_eq!([11, 31, 34, 36].map(name), ["SIGSEGV", "SIGSYS", "SIGRTMIN", "SIGRTMIN+2"]);
    assert_eq!([0, 33, 99].map(name), ["signal 0", "signal 33", "signal 99"]);
    assert_eq!([0, 1, 64, 65].map(bit), [0, 1, 1 << 63, 0]);
    use super::Default::{Core, Ignore, Stop, Terminate};
    let defaults = [SIGSEGV, SIGCONT, SIGTSTP, 40].map(default_action);
    assert_eq!(defaults, [Core, Ignore, Stop, Terminate]);
}

#[test]
fn actions_and_infos_have_the_kernels_layout() {
    let action = Action { handler: 1, flags: 2, restorer: 3, mask: 4 };
    assert_eq!(action.to_bytes()[..], [1, 2, 3, 4].map(u64::to_le_bytes).concat());
    assert_eq!(Action::from_bytes(&action.to_bytes()), action);

    let mut info = Info::fault(SIGSEGV, -6, 1);
    info.set_address(2);
    assert_eq!((info.signal(), info.code(), info.address()), (SIGSEGV, -6, 2));
    assert_eq!([0, 8, 16].map(|at| info.0[at]), [11, 0xfa, 2]);
}

#[test]
fn sigaltstack_reports_and_refuses_as_the_kernel_does() {
    assert_eq!(AltStack::default().to_bytes(RSP), stack_t(0, SS_DISABLE, 0));
    let mut stack = alt_stack(SS_ONSTACK, 8192);
    assert_eq!(stack.to_bytes(ALT), stack_t(ALT, 0, 8192));
    assert_eq!(stack.to_bytes(ALT + 8192), stack_t(ALT, SS_ONSTACK, 8192));
    assert_eq!(stack.replace(&stack_t(0, SS_DISABLE, 0), ALT + 8), Err(EPERM));
    assert_eq!(stack.replace(&stack_t(ALT, 3, 8192), RSP), Err(EINVAL));
    assert_eq!(stack.replace(&stack_t(ALT, 0, 2047), RSP), Err(ENOMEM));
    stack.disarm();
    assert_eq!(stack, alt_stack(SS_ONSTACK, 8192));
    assert_eq!(alt_stack(SS_DISABLE, 1), AltStack::default());
}

#[test]
fn an_autodisarm_stack_is_rearmed_by_returning() {
    let mut stack = alt_stack(SS_AUTODISARM, 8192);
    let frame = build(RSP, SA_RESTORER | SA_ONSTACK, &stack).unwrap();
    stack.disarm();
    assert_eq!(stack, AltStack::default());
    let restored = restore(&frame, frame.context, 0, FEATURES, SIZE).unwrap();
    stack.replace(&restored.stack, frame.context).unwrap();
    assert_eq!(stack.to_bytes(frame.context), stack_t(ALT, SS_AUTODISARM, 8192));
}

#[test]
fn a_frame_has_the_kernels_layout() {
    let Frame { address, bytes, info, context } = plain_frame();
    let area = RSP - 1024;
    assert_eq!((address, context, info), (area - AREA as u64, address + 8, address + 312));
    let words: Vec<u64> = (0..30).map(|i| get_u64(&bytes, i * 8)).collect();
    assert_eq!(words[..6], [0x40_3000, 7, 0, 0, SS_DISABLE.into(), 0]);
    assert_eq!(words[6..22], [8, 9, 10, 11, 12, 13, 14, 15, 7, 6, 5, 3, 2, 0, 1, RSP]);
    assert_eq!(words[22..], [0x40_1000, 0x246, 0x2b_0000_0000_0033, 6, 14, 1 << 14, 0xbad, area]);
    assert_eq!(get_u32(&bytes, 312), SIGSEGV);
    let software = [464, 468, 472, 480, 512, SIZE].map(|at| get_u32(&bytes, AREA + at));
    assert_eq!(software, [0x4650_5853, 836, 7, 832, 7, 0x4650_5845]);
    assert_eq!(bytes.len(), AREA + SIZE + 4);
}

#[test]
fn frames_nest_on_the_alternate_stack_until_it_is_full() {
    let (flags, stack) = (SA_RESTORER | SA_ONSTACK, alt_stack(0, 4096));
    assert!(build(RSP, SA_RESTORER, &stack).unwrap().address > ALT + 4096);
    let first = build(0, flags, &stack).unwrap();
    assert_eq!(first.address, ALT + 4096 - 896 - AREA as u64);
    let second = build(first.address, flags, &stack).unwrap();
    assert!(second.address + second.bytes.len() as u64 <= first.address - 128);
    assert_eq!(build(second.address, flags, &stack), None);
    assert_eq!(build(second.address, SA_RESTORER, &stack), None);
}

#[test]
fn no_frame_is_built_without_a_restorer_or_across_zero() {
    assert_eq!(build(RSP, 0, &AltStack::default()), None);
    assert!((0..1400).all(|rsp| build(rsp, SA_RESTORER, &AltStack::default()).is_none()));
    assert_eq!(build(RSP, SA_RESTORER | SA_ONSTACK, &alt_stack(0, u64::MAX)).map(drop), Some(()));
    assert_eq!(build(200, SA_RESTORER | SA_ONSTACK, &alt_stack(0, u64::MAX)), None);
}

#[test]
fn returning_restores_what_was_interrupted() {
    let restored = return_after(|_| ()).unwrap();
    assert_eq!(restored.context, context(RSP));
    let xsave = restored.xsave.unwrap();
    assert_eq!((&xsave[..416], &xsave[576..]), (&image()[..416], &image()[576..]));
    assert_eq!(get_u64(&xsave, 512), FEATURES);
}

#[test]
fn a_handler_cannot_set_privileged_flags_or_block_sigkill() {
    let restored = return_after(|frame| {
        put_u64(frame, GREGS + 17 * 8, u64::MAX);
        put_u64(frame, GREGS + 23 * 8, 0);
        put_u64(frame, 304, u64::MAX);
    })
    .unwrap();
    assert_eq!((restored.context.flags, restored.context.mask), (0x5_0fd7, !0x4_0100));
    assert_eq!(restored.xsave, None);
}

#[test]
fn an_area_without_both_magics_or_of_a_wrong_size_is_plain_fxsave() {
    for (at, value) in [(464, 0), (SIZE, 0), (480, 575), (480, 836), (468, 831)] {
        assert_eq!(components_after(|area| put_u32(area, at, value)), Some((576, 0b11)));
    }
}

#[test]
fn components_are_cut_to_the_features_and_the_size() {
    assert_eq!(components_after(|area| put_u64(area, 512, u64::MAX)), Some((SIZE, 0b111)));
    assert_eq!(components_after(|area| put_u64(area, 472, 0b101)), Some((SIZE, 0b101)));
    let shorten = |area: &mut [u8]| {
        put_u32(area, 480, 640);
        put_u32(area, 640, 0x4650_5845);
    };
    assert_eq!(components_after(shorten), Some((640, 0b11)));
}

#[test]
fn a_frame_on_which_xrstor_would_fault_is_bad() {
    assert_eq!(components_after(|area| put_u32(area, 24, 1 << 20)), None);
    assert_eq!(components_after(|area| put_u64(area, 520, 1 << 63)), None);
    for area in [64, RSP - 1023, u64::MAX - 63] {
        assert_eq!(return_after(|frame| put_u64(frame, GREGS + 23 * 8, area)), None);
    }
    assert_eq!(restore(&plain_frame(), 0, 0, FEATURES, SIZE), None);
}
