//! The host instruction sequences that the translator adds. None changes the flags unless it says
//! so, and none leaves on the guest's stack what the guest would not.
//!
//! A register's trips through a slot queue behind each other until the guest sets it. So calls
//! borrow rax, and returns rsi and rdi, which are seldom in use there and are soon set.

use crate::block::{Block, Entry, Link, Request, Site, Target};
use crate::slots;
use alloc::vec::Vec;

pub const RAX: u8 = 0;
const RCX: u8 = 1;
const RSI: u8 = 6;
const RDI: u8 = 7;
pub const R11: u8 = 11;

/// Counted back from the end of a landing, where the displacement is of the jump that it takes if
/// the transfer is not for it. Aiming that at another landing makes a chain.
pub const LANDING_CHAIN: usize = 39;

/// `mov [rsp - 8], rsi; mov rdi, rcx`, which puts back the return address that `ret` has just passed,
/// and frees rcx.
const BEGIN_RETURN: [u8; 8] = [0x48, 0x89, 0x74, 0x24, 0xf8, 0x48, 0x89, 0xcf];
/// `mov rcx, rdi`.
const RESTORE_RCX: [u8; 3] = [0x48, 0x89, 0xf9];
/// Where the parts of the [`return_stubs`] begin that a return landing leaves by.
const WRONG_RETURN: u64 = BEGIN_RETURN.len() as u64;
const EXPIRED_RETURN: u64 = 64;
/// `movzx ecx, r11w; jmp [rcx * 8 + ...]`.
const LOOK_UP: [u8; 7] = [0x41, 0x0f, 0xb7, 0xcb, 0xff, 0x24, 0xcd];

/// The length of an [`exit_stub`].
pub const STUB_SIZE: usize = 16;

/// Code for address `host` that names `exit` and jumps to the [`leave_stub`] at `leave`.
pub fn exit_stub(exit: u32, host: u64, leave: u64) -> [u8; STUB_SIZE] {
    let mut code = [0xc7, 0x04, 0x25, 0, 0, 0, 0, 0, 0, 0, 0, 0xe9, 0, 0, 0, 0];
    code[3..7].copy_from_slice(&slots::EXIT.to_le_bytes());
    code[7..11].copy_from_slice(&exit.to_le_bytes());
    code[12..].copy_from_slice(&near(host + STUB_SIZE as u64, leave).to_le_bytes());
    code
}

/// Code that jumps to the address in [`slots::LEAVE`].
pub fn leave_stub() -> [u8; 7] {
    let [a, b, c, d] = slots::LEAVE.to_le_bytes();
    [0xff, 0x24, 0x25, a, b, c, d]
}

/// Code for address `host`, where a `ret` goes that no call expected. It and the stubs that follow
/// it carry on as any other indirect transfer would, up to `miss`.
pub fn return_stubs(host: u64, miss: u64) -> Vec<u8> {
    let mut block = Block::default();
    let mut out = Emitter { block: &mut block, host, literals: 0, miss, return_stubs: host };
    out.bytes(&BEGIN_RETURN);
    for (start, through_table) in [(WRONG_RETURN, true), (EXPIRED_RETURN, false)] {
        debug_assert!(out.here() <= host + start);
        while out.here() < host + start {
            out.bytes(&[0xcc]);
        }
        out.bytes(&RESTORE_RCX);
        out.unspill(RDI, slots::RCX);
        out.spill(RCX, slots::RCX);
        out.unspill(RCX, slots::SCRATCH);
        out.spill(R11, slots::SCRATCH);
        out.bytes(&[0x49, 0x89, 0xf3, 0x48, 0x89, 0xce]); // mov r11, rsi; mov rsi, rcx
        out.dispatch(through_table);
    }
    block.code
}

/// The 32-bit displacement from `from` to `to`, if there is one.
pub fn displacement(from: u64, to: u64) -> Option<i32> {
    i32::try_from(to.wrapping_sub(from).cast_signed()).ok()
}

fn near(from: u64, to: u64) -> i32 {
    displacement(from, to).expect("the parts of the cache are within 2 GB of each other")
}

/// Appends to a block's code.
pub struct Emitter<'a> {
    pub block: &'a mut Block,
    host: u64,
    literals: u64,
    miss: u64,
    return_stubs: u64,
}

impl<'a> Emitter<'a> {
    pub fn new(request: &Request, block: &'a mut Block) -> Self {
        let Request { host, literals, miss, return_stubs, .. } = *request;
        Self { block, host, literals, miss, return_stubs }
    }

    /// The host address of the next byte.
    pub fn here(&self) -> u64 {
        self.host + self.block.code.len() as u64
    }

    #[inline(always)]
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.block.code.extend_from_slice(bytes);
    }

    /// An instruction that ends with a displacement from rip to `address`.
    #[inline(always)]
    fn relative(&mut self, opcode: &[u8], address: u64) {
        self.bytes(opcode);
        self.bytes(&near(self.here() + 4, address).to_le_bytes());
    }

    /// An instruction whose memory operand is `slot`.
    #[inline(always)]
    fn on_slot(&mut self, opcode: &[u8], register: u8, slot: u32) {
        self.bytes(opcode);
        let [a, b, c, d] = slot.to_le_bytes();
        self.bytes(&[(register & 7) << 3 | 4, 0x25, a, b, c, d]);
    }

    #[inline(always)]
    pub fn spill(&mut self, register: u8, slot: u32) {
        self.on_slot(&[0x48 | (register >> 3) << 2, 0x89], register, slot);
    }

    #[inline(always)]
    pub fn unspill(&mut self, register: u8, slot: u32) {
        self.on_slot(&[0x48 | (register >> 3) << 2, 0x8b], register, slot);
    }

    pub fn constant(&mut self, register: u8, value: u64) {
        if let (0..8, Ok(short)) = (register, u32::try_from(value)) {
            self.bytes(&[0xb8 | register]);
            return self.bytes(&short.to_le_bytes());
        }
        self.bytes(&[0x48 | register >> 3, 0xb8 | register & 7]);
        self.bytes(&value.to_le_bytes());
    }

    /// A jump with a 32-bit displacement, which the caller of the translator will aim.
    #[inline(always)]
    pub fn link(&mut self, opcode: &[u8], rip: u64, target: Target) {
        self.bytes(opcode);
        self.block.links.push(Link { offset: self.block.code.len(), rip, target });
        self.bytes(&[0; 4]);
    }

    pub fn jump(&mut self, rip: u64, target: Target) {
        self.link(&[0xe9], rip, target);
    }

    /// Pushes `address` with one store, from which the load of `ret` can be forwarded.
    pub fn push(&mut self, address: u64) {
        if let Some(short) = displacement(0, address) {
            self.bytes(&[0x68]);
            self.bytes(&short.to_le_bytes());
        } else {
            self.relative(&[0xff, 0x35], self.literals + 8 * self.block.literals.len() as u64);
            self.block.literals.push(address);
        }
    }

    /// The header for a direct transfer to `rip`. Returns where in it the entry is: the way out of a
    /// tick that keeps the flags comes first.
    pub fn header(&mut self, rip: u64, entry: Entry, flags_are_dead: bool) -> u8 {
        let (way_out, is_careful) = (self.here(), entry.ticks() && !flags_are_dead);
        if is_careful {
            if entry.is_call() {
                self.restore_flags_and_rax();
            }
            self.jump(rip, Target::Expired { rcx_spilled: !entry.is_call() });
        }
        let offset = (self.here() - way_out).to_le_bytes()[0];
        if entry.is_call() {
            self.spill(RAX, slots::ADDRESS);
            self.keep_return(RAX);
            self.on_slot(&[0xff], 6, slots::ADDRESS); // push
        }
        match (entry.is_call(), is_careful) {
            (true, true) => {
                self.bytes(&[0x9f, 0x0f, 0x90, 0xc0]); // lahf; seto al
                self.count(rip);
                self.bytes(&[0x74, near(self.here() + 2, way_out).to_le_bytes()[0]]); // jz
                self.restore_flags_and_rax();
            }
            (true, false) => self.unspill(RAX, slots::SCRATCH),
            (false, true) => {
                self.spill(RCX, slots::RCX);
                self.count_in_rcx(rip, way_out);
                self.unspill(RCX, slots::RCX);
            }
            (false, false) => {}
        }
        if entry.ticks() && flags_are_dead {
            self.count(rip);
            self.link(&[0x0f, 0x84], rip, Target::Expired { rcx_spilled: false });
        }
        offset
    }

    fn restore_flags_and_rax(&mut self) {
        self.bytes(&[0x04, 0x7f, 0x9e]); // add al, 127; sahf
        self.unspill(RAX, slots::SCRATCH);
    }

    /// The header by which indirect transfers reach `rip`. When its counter runs out it goes down
    /// the chain as if it were the wrong landing, and so reaches the machine as a miss.
    pub fn landing(&mut self, rip: u64) {
        self.subtract(R11, rip);
        self.bytes(&[0xe3, 5]); // jrcxz over the jump
        let chain = self.here();
        self.relative(&[0xe9], self.miss);
        self.count_in_rcx(rip, chain);
        self.unspill(RCX, slots::RCX);
        self.unspill(R11, slots::SCRATCH);
        debug_assert_eq!(self.here() - LANDING_CHAIN as u64, chain + 1);
    }

    /// What follows a real `call`, and is reached by a `ret` that is probably for `rip`.
    pub fn return_landing(&mut self, rip: u64, flags_are_dead: bool) {
        self.bytes(&BEGIN_RETURN);
        // Wherever else the `ret` is for, the flags may be live.
        self.subtract(RSI, rip);
        self.bytes(&[0xe3, if flags_are_dead { 5 } else { 10 }]); // jrcxz over the jumps
        self.relative(&[0xe9], self.return_stubs + WRONG_RETURN);
        if flags_are_dead {
            self.count(rip);
            self.relative(&[0x0f, 0x84], self.return_stubs + EXPIRED_RETURN);
        } else {
            let way_out = self.here();
            self.relative(&[0xe9], self.return_stubs + EXPIRED_RETURN);
            self.count_in_rcx(rip, way_out);
        }
        self.bytes(&RESTORE_RCX);
        self.unspill(RDI, slots::RCX);
        self.unspill(RSI, slots::SCRATCH);
    }

    /// Sets rcx to `target` less `rip`.
    fn subtract(&mut self, target: u8, rip: u64) {
        if let Some(negated) = displacement(rip, 0) {
            self.bytes(&[0x48 | target >> 3, 0x8d, 0x88 | target & 7]); // lea rcx, [target - rip]
            self.bytes(&negated.to_le_bytes());
        } else {
            self.constant(RCX, rip.wrapping_neg());
            self.bytes(&[0x48 | (target >> 3) << 1, 0x8d, 0x0c, (target & 7) << 3 | 1]); // lea rcx, [rcx + target]
        }
    }

    /// Clobbers the status flags.
    fn count(&mut self, rip: u64) {
        self.on_slot(&[0x83], 5, slots::counter(rip)); // sub dword [counter], 1
        self.bytes(&[1]);
    }

    fn count_in_rcx(&mut self, rip: u64, expired: u64) {
        self.on_slot(&[0x8b], RCX, slots::counter(rip));
        self.bytes(&[0x8d, 0x49, 0xff]); // lea ecx, [rcx - 1]
        self.on_slot(&[0x89], RCX, slots::counter(rip));
        self.bytes(&[0xe3, near(self.here() + 2, expired).to_le_bytes()[0]]); // jrcxz
    }

    /// Begins an indirect transfer, which borrows one register for its `target` and a `second`.
    fn begin_transfer(&mut self, site: &mut Site, target: u8, second: u8) {
        (site.scratch, site.second) = (Some(target), Some(second));
        let here = self.here().to_le_bytes();
        self.on_slot(&[0xc7], 0, slots::TRANSFER);
        self.bytes(&here[..4]);
        self.spill(second, slots::RCX);
        self.spill(target, slots::SCRATCH);
    }

    /// Begins one whose target will be in r11.
    pub fn begin_dispatch(&mut self, site: &mut Site) {
        self.begin_transfer(site, R11, RCX);
    }

    /// Goes to the guest address in r11. Each site has its own jump, so that the CPU predicts each
    /// by itself.
    pub fn dispatch(&mut self, through_table: bool) {
        if through_table {
            self.bytes(&LOOK_UP);
            self.bytes(&slots::TABLE.to_le_bytes());
        } else {
            self.relative(&[0xe9], self.miss);
        }
    }

    /// Calls the guest address in r11, to return to `rip`. A return landing must follow.
    pub fn dispatch_call(&mut self, rip: u64) {
        self.bytes(&[0xe8, 2, 0, 0, 0, 0xeb, 0]); // call over a jump to the landing
        let start = self.block.code.len();
        self.keep_return(RCX);
        self.push(rip);
        self.dispatch(true);
        self.block.code[start - 1] = (self.block.code.len() - start).to_le_bytes()[0];
    }

    /// A real `ret`, which the CPU predicts, to where the call that pushed here said.
    pub fn real_return(&mut self, site: &mut Site) {
        self.begin_transfer(site, RSI, RDI);
        self.bytes(&[0x48, 0x8b, 0x34, 0x24]); // mov rsi, [rsp]
        self.on_return_entry(&[0x48, 0x8b, 0xbf], RDI); // mov rdi, [entry]
        self.bytes(&[0x48, 0x89, 0x3c, 0x24, 0xc3]); // mov [rsp], rdi; ret
    }

    /// Moves the host address that a `call` has pushed to the table of returns.
    fn keep_return(&mut self, register: u8) {
        self.on_return_entry(&[0x8f, 0x80 | register], register); // pop [entry]
    }

    /// An instruction on the entry for rsp, which it finds with one of the first eight registers.
    fn on_return_entry(&mut self, opcode: &[u8], register: u8) {
        self.bytes(&[0x89, 0xe0 | register]); // mov register, esp
        self.bytes(&[0x8d, register << 3 | 4, 0xc5 | register << 3, 0, 0, 0, 0]); // lea, times 8
        self.bytes(&[0x0f, 0xb7, 0xc0 | register << 3 | register]); // movzx, from 16 bits
        self.bytes(opcode);
        self.bytes(&slots::RETURNS.to_le_bytes());
    }
}
