//! The host instruction sequences that the translator adds. None changes the flags unless it says
//! so, and none writes to the guest's stack what the guest would not.

use crate::block::{Block, Link, Request, Target};
use crate::slots;

pub const RCX: u8 = 1;
pub const R11: u8 = 11;

/// Counted back from the end of a landing, where the displacement is of the jump that it takes if
/// the transfer is not for it. Aiming that at another landing makes a chain.
pub const LANDING_CHAIN: usize = 39;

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
}

impl<'a> Emitter<'a> {
    pub fn new(request: &Request, block: &'a mut Block) -> Self {
        Self { block, host: request.host, literals: request.literals, miss: request.miss }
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

    /// A tick at `rip` that clobbers the status flags.
    pub fn tick(&mut self, rip: u64) {
        self.on_slot(&[0x83], 5, slots::counter(rip)); // sub dword [counter], 1
        self.bytes(&[1]);
        self.link(&[0x0f, 0x84], rip, Target::Expired { rcx_spilled: false });
    }

    /// A tick at `rip` that keeps the flags. Returns where in it the entry is: `jrcxz` is short,
    /// so its way out comes first.
    pub fn careful_tick(&mut self, rip: u64) -> u8 {
        let way_out = self.here();
        self.jump(rip, Target::Expired { rcx_spilled: true });
        self.spill(RCX, slots::RCX);
        self.count_in_rcx(rip, way_out);
        self.unspill(RCX, slots::RCX);
        5
    }

    /// The header by which indirect transfers reach `rip`. When its counter runs out it goes down
    /// the chain as if it were the wrong landing, and so reaches the machine as a miss.
    pub fn landing(&mut self, rip: u64) {
        if let Some(negated) = displacement(rip, 0) {
            self.bytes(&[0x49, 0x8d, 0x8b]); // lea rcx, [r11 - rip]
            self.bytes(&negated.to_le_bytes());
        } else {
            self.constant(RCX, rip.wrapping_neg());
            self.bytes(&[0x4a, 0x8d, 0x0c, 0x19]); // lea rcx, [rcx + r11]
        }
        self.bytes(&[0xe3, 5]); // jrcxz over the jump
        let chain = self.here();
        self.relative(&[0xe9], self.miss);
        self.count_in_rcx(rip, chain);
        self.unspill(RCX, slots::RCX);
        self.unspill(R11, slots::SCRATCH);
        debug_assert_eq!(self.here() - LANDING_CHAIN as u64, chain + 1);
    }

    fn count_in_rcx(&mut self, rip: u64, expired: u64) {
        self.on_slot(&[0x8b], RCX, slots::counter(rip));
        self.bytes(&[0x8d, 0x49, 0xff]); // lea ecx, [rcx - 1]
        self.on_slot(&[0x89], RCX, slots::counter(rip));
        self.bytes(&[0xe3, near(self.here() + 2, expired).to_le_bytes()[0]]); // jrcxz
    }

    /// Goes to the guest address in r11, whose own value is already in its slot. Each site has its
    /// own jump, so that the CPU predicts each by itself.
    pub fn dispatch(&mut self, through_table: bool) {
        let here = self.here().to_le_bytes();
        self.on_slot(&[0xc7], 0, slots::TRANSFER);
        self.bytes(&here[..4]);
        self.spill(RCX, slots::RCX);
        if through_table {
            self.bytes(&[0x41, 0x0f, 0xb7, 0xcb]); // movzx ecx, r11w
            self.bytes(&[0xff, 0x24, 0xcd]); // jmp [table + rcx * 8]
            self.bytes(&slots::TABLE.to_le_bytes());
        } else {
            self.relative(&[0xe9], self.miss);
        }
    }
}
