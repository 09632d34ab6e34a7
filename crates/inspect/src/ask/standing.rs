//! A replayer that stands still, as programs and unwinding see it.

use super::Error;
use protocol::program::{Subject, VECTORS};
use protocol::steer::State;
use symbols::Activation;
use timeline::Replayer;
use values::Modules;

/// Where xmm0 is in an XSAVE image.
const XMM: usize = 160;

pub struct Standing<'r> {
    here: &'r Replayer,
    /// By the numbers that programs use.
    registers: [Option<u64>; 64],
}

impl<'r> Standing<'r> {
    /// With no registers.
    pub fn memory(here: &'r Replayer) -> Self {
        Self { here, registers: [None; 64] }
    }

    /// With those of `thread`, if it exists.
    pub fn new(here: &'r Replayer, thread: u32) -> Result<Self, Error> {
        let mut this = Self::memory(here);
        if let Some(State { values, vectors }) = here.registers(thread)? {
            this.registers[..values.len()].copy_from_slice(&values.map(Some));
            let halves =
                vectors[XMM..].as_chunks().0.iter().map(|it| Some(u64::from_le_bytes(*it)));
            this.registers[VECTORS.into()..]
                .iter_mut()
                .zip(halves)
                .for_each(|(to, half)| *to = half);
        }
        Ok(this)
    }

    /// With only the registers that are known in an outer frame.
    pub fn in_caller(mut self, caller: &Activation) -> Self {
        self.registers[..caller.registers.len()].copy_from_slice(&caller.registers);
        self.registers[VECTORS.into()..].fill(None);
        self
    }

    pub fn thread_pointer(&self) -> u64 {
        self.registers[State::FS_BASE].unwrap_or(0)
    }
}

impl Subject for Standing<'_> {
    fn register(&self, index: u8) -> Option<u64> {
        *self.registers.get(usize::from(index))?
    }

    fn read(&mut self, address: u64, into: &mut [u8]) -> usize {
        let bytes = self.here.read(address, into.len() as u64).unwrap_or_default();
        into[..bytes.len()].copy_from_slice(&bytes);
        bytes.len()
    }
}

/// The machine's frames of a thread that has `registers`, innermost first.
pub fn unwind(
    modules: &Modules,
    registers: [u64; 17],
    read: &mut dyn FnMut(u64) -> Option<u64>,
) -> Vec<Activation> {
    let locate = |address| modules.at(address).map(|it| (&it.binary.elf, it.linked(address)));
    symbols::activations(registers, &locate, read)
}

/// The same for `thread`, where `here` stands.
pub fn activations(
    here: &Replayer,
    modules: &Modules,
    thread: u32,
) -> Result<Vec<Activation>, Error> {
    let registers = here.registers(thread)?.and_then(|it| it.values.first_chunk().copied());
    Ok(registers
        .map(|it| unwind(modules, it, &mut |address| here.word(address)))
        .unwrap_or_default())
}
