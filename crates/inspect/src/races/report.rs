//! What a search tells of a race, and of what it could not know.

use crate::Stacks;
use protocol::steer::Deed;
use recording::folder::Frame;
use recording::moment::Moment;

/// Two accesses that nothing orders, of which one wrote.
#[derive(Clone, Debug)]
pub struct Race {
    /// The first byte that both touched.
    pub address: u64,
    /// What is there.
    pub location: Location,
    /// The access that came first in the recording.
    pub earlier: Access,
    /// The other.
    pub later: Access,
}

/// One of them.
#[derive(Clone, Debug)]
pub struct Access {
    /// By which thread.
    pub thread: u32,
    /// When it is about to happen.
    pub moment: Moment,
    /// What it does.
    pub deed: Deed,
    /// The thread's calls then, innermost first.
    pub frames: Vec<Frame>,
}

/// What an address holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// A global, by its name, or else by its file and the address that it is linked for.
    Global(String),
    /// The stack of this thread, or its thread-local storage.
    Stack(u32),
    /// A block of the heap, or any other memory that the program has mapped.
    Heap,
}

/// Something that a search has had to do without.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    /// The start of a process.
    Checkpoint,
    /// The DWARF of code that ran from the file of this name.
    Dwarf(String),
    /// A shared glibc.
    Glibc,
    /// The order that Go's runtime gives to goroutines.
    Go,
    /// A file for some of the code that ran.
    Generated,
}

/// A source file and a line, or else a module and an offset.
pub(super) type Site = Option<(Option<String>, u64)>;

impl Race {
    /// What races have in common that are reported as one.
    pub(super) fn sites(&self) -> [Site; 2] {
        let site = |frame: &Frame| match frame.line {
            Some(line) => (frame.file.clone(), line.into()),
            None => (frame.module.clone(), frame.offset),
        };
        let mut sites = [&self.earlier, &self.later].map(|access| access.culprit().map(site));
        sites.sort();
        sites
    }
}

impl Access {
    /// The innermost frame that is the program's own, and no standard library's.
    pub fn culprit(&self) -> Option<&Frame> {
        crate::own_frame(&self.frames)
    }
}

impl Location {
    pub(super) fn of(address: u64, stacks: &Stacks) -> Self {
        let unnamed = || stacks.image(address).map(|(file, at)| format!("{file}+{at:#x}"));
        match stacks.variable(address).or_else(unnamed) {
            Some(name) => Self::Global(name),
            None => stacks.owner(address).map_or(Self::Heap, Self::Stack),
        }
    }
}
