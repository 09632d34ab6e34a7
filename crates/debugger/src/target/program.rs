//! The program that a log runs, and what its dynamic loader knows: libraries and thread-local
//! storage.

use super::{Sysroot, Target};
use crate::Error;
use linux_raw_sys::auxvec::{AT_BASE, AT_ENTRY, AT_PHDR, AT_PHNUM};
use linux_raw_sys::elf::{PT_DYNAMIC, PT_PHDR};
use protocol::steer::State;
use recording::codec::Decoder;
use recording::event::{Effect, Entry, Span};
use recording::folder::{Image, Recording, Text};
use recording::process::{ContentId, LogId, Origin};
use symbols::Elf;

const PT_TLS: u32 = 7;
const DT_DEBUG: u64 = 21;
/// A list of libraries that is longer must be damaged.
const MAX_LIBRARIES: usize = 1 << 14;

pub struct Program {
    /// Its auxiliary vector, with the entry that ends it.
    auxv: Vec<[u64; 2]>,
    pub content: Option<ContentId>,
    /// Its path in the sysroot.
    name: String,
    /// Its loader, as that will come to list itself.
    loader: Option<Library>,
}

/// An entry of the loader's list.
#[derive(Clone)]
pub struct Library {
    /// Its path in the sysroot.
    pub name: String,
    /// The address of the entry.
    pub map: u64,
    /// What was added to its addresses.
    pub bias: u64,
    /// The address of its dynamic section.
    pub dynamic: u64,
    /// The address of the list's head.
    pub namespace: u64,
}

/// Where glibc describes the fields of a list entry that thread-local storage is found by.
#[derive(Clone, Copy, Default)]
pub struct TlsFields {
    pub offset: Option<u64>,
    pub module: Option<u64>,
}

/// What the first event of a program's log holds, or one of its checkpoints.
#[derive(Default)]
struct Beginning {
    rsp: u64,
    writes: Vec<(u64, Vec<u8>)>,
    files: Vec<(Span, ContentId)>,
}

impl Beginning {
    fn of(recording: &Recording, log: LogId) -> Result<Self, Error> {
        let (mut events, mut it) = (recording.events(log), Self::default());
        let mut visit = |event: u64, entry: Entry| {
            match entry {
                Entry::Effect(Effect::Write { address, bytes }) => {
                    it.writes.push((address, bytes.into()))
                }
                Entry::Effect(Effect::Map { span, content: Some((id, _)), .. }) => {
                    it.files.push((span, id))
                }
                Entry::Effect(Effect::Register { index, value })
                    if usize::from(index) == State::RSP =>
                {
                    it.rsp = value
                }
                _ => {}
            }
            event == 0
        };
        while events.next(&mut visit)? == Some(true) {}
        Ok(it)
    }

    fn at(image: &Image) -> Self {
        let (mut decoder, mut rest, mut it) =
            (Decoder::default(), &image.entries[..], Self::default());
        while let Ok(Some((entry, length))) = decoder.next(rest) {
            if let Entry::Effect(Effect::Map { span, content: Some((id, _)), .. }) = entry {
                it.files.push((span, id));
            }
            rest = &rest[length..];
        }
        // No arguments and no variables come before it.
        it.writes.push((0, [&[0; 24], &image.auxv[..]].concat()));
        it
    }

    /// It follows the count of arguments and two arrays on the stack.
    fn auxv(&self) -> Vec<[u64; 2]> {
        let mut stack = Vec::new();
        for (address, bytes) in &self.writes {
            if address.checked_sub(self.rsp) == Some(stack.len() as u64) {
                stack.extend(bytes);
            }
        }
        let words: Vec<_> =
            stack.as_chunks().0.iter().skip(1).map(|it| u64::from_le_bytes(*it)).collect();
        let pairs = words.splitn(3, |&word| word == 0).nth(2).unwrap_or_default().as_chunks().0;
        pairs.iter().copied().take_while(|&[key, _]| key != 0).chain([[0; 2]]).collect()
    }

    fn file_at(&self, address: u64) -> Option<ContentId> {
        self.files
            .iter()
            .rfind(|(span, _)| (span.start..span.end()).contains(&address))
            .map(|it| it.1)
    }
}

impl Program {
    /// Puts it, and its loader, in `sysroot`.
    pub fn of(recording: &Recording, mut log: LogId, sysroot: &mut Sysroot) -> Result<Self, Error> {
        let path = recording.logs.get(&log).map_or(&[][..], |log| &log.begun.program.0);
        let beginning = loop {
            let Some(it) = recording.logs.get(&log) else { break Beginning::default() };
            match (it.checkpoints.values().next(), it.begun.origin) {
                (Some(checkpoint), _) => break Beginning::at(&recording.image(checkpoint)?),
                (None, Origin::Fork { parent, .. }) => log = parent,
                (None, _) => break Beginning::of(recording, log)?,
            }
        };
        let mut program =
            Self { auxv: beginning.auxv(), content: None, name: String::new(), loader: None };
        program.content = beginning.file_at(program.entry());
        if let Some(content) = program.content {
            program.name = sysroot.add(recording, path, content)?;
            let elf = Elf::new(recording.open_file(content)?);
            if let Some((path, loader)) =
                elf.interpreter().zip(beginning.file_at(program.value(AT_BASE)))
            {
                let (name, bias) = (sysroot.add(recording, path, loader)?, program.value(AT_BASE));
                let dynamic = Elf::new(recording.open_file(loader)?)
                    .dynamic()
                    .map(|it| it.wrapping_add(bias));
                program.loader =
                    dynamic.map(|dynamic| Library { name, map: 0, bias, dynamic, namespace: 0 });
            }
        }
        Ok(program)
    }

    fn value(&self, key: u32) -> u64 {
        self.auxv.iter().find(|entry| entry[0] == u64::from(key)).map_or(0, |entry| entry[1])
    }

    pub fn entry(&self) -> u64 {
        self.value(AT_ENTRY)
    }
}

impl Target<'_> {
    /// The program's path in the sysroot.
    pub fn program_name(&self) -> &str {
        &self.program.name
    }

    pub fn auxv(&self) -> Vec<u8> {
        self.program.auxv.as_flattened().iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    /// Whether any of the process's programs asks gdb for Rust's pretty-printers.
    pub fn has_rust(&self) -> bool {
        let programs = self.logs.iter().filter_map(|log| self.recording().logs.get(log));
        let is_program = |path: &Text| programs.clone().any(|log| log.begun.program == *path);
        let files = self.recording().files.iter().filter(|(_, (_, path))| is_program(path));
        let mut files = files.filter_map(|(&content, _)| self.recording().open_file(content).ok());
        files.any(|file| Elf::new(file).has_section(".debug_gdb_scripts"))
    }

    fn word(&self, address: u64, offset: u64) -> Option<u64> {
        self.view().word(address.wrapping_add(offset))
    }

    /// The 7 words of the program's header of this type.
    fn segment(&self, kind: u32) -> Option<[u64; 7]> {
        let table = self
            .view()
            .read(self.program.value(AT_PHDR), 56 * self.program.value(AT_PHNUM).min(0xffff));
        let words: Vec<_> =
            table.ok()?.as_chunks().0.iter().map(|it| u64::from_le_bytes(*it)).collect();
        words
            .as_chunks()
            .0
            .iter()
            .copied()
            .find(|header: &[u64; 7]| header[0] & 0xffff_ffff == u64::from(kind))
    }

    /// The address of the loader's `r_debug`, once it has told the program.
    pub fn loader_state(&self) -> Option<u64> {
        self.word(self.loader_slot()?, 0).filter(|&address| address != 0)
    }

    /// Where it tells that.
    pub fn loader_slot(&self) -> Option<u64> {
        let bias =
            self.segment(PT_PHDR).map_or(0, |it| self.program.value(AT_PHDR).wrapping_sub(it[2]));
        let [_, _, address, _, size, ..] = self.segment(PT_DYNAMIC)?;
        let address = address.wrapping_add(bias);
        let bytes = self.view().read(address, size.min(1 << 16)).ok()?;
        let words: Vec<_> = bytes.as_chunks().0.iter().map(|it| u64::from_le_bytes(*it)).collect();
        let index = words.iter().step_by(2).position(|&tag| tag == DT_DEBUG)?;
        Some(address + 16 * index as u64 + 8)
    }

    /// The address of the program's own entry in the loader's list, and the libraries there, which
    /// are put in the sysroot.
    pub fn libraries(&mut self) -> Result<(Option<u64>, Vec<Library>), Error> {
        if self.is_live() {
            self.history.refresh()?;
        }
        let (mappings, mut libraries) = (self.view().mappings()?, Vec::new());
        let mut namespace = self.loader_state();
        let main = namespace.and_then(|head| self.word(head, 8)).filter(|&map| map != 0);
        let mut next = main;
        for _ in 0..MAX_LIBRARIES {
            let Some(head) = namespace else { break };
            let Some(map) = next.filter(|&map| map != 0) else {
                // From version 2 on, the heads are a list too.
                let is_listed = self.word(head, 0).is_some_and(|version| version & 0xff >= 2);
                namespace = self.word(head, 40).filter(|&next| is_listed && next != 0);
                next = namespace.and_then(|head| self.word(head, 8));
                continue;
            };
            let [bias, name, dynamic] =
                [0, 8, 16].map(|offset| self.word(map, offset).unwrap_or(0));
            next = self.word(map, 24);
            let content =
                mappings.iter().find(|it| it.range.contains(&dynamic)).and_then(|it| it.content);
            if let Some((content, _)) = content.filter(|_| Some(map) != main) {
                let name = self.view().read(name, 4096)?;
                let name = name.split(|&byte| byte == 0).next().unwrap_or_default();
                let name = self.sysroot.add(self.history.recording(), name, content)?;
                libraries.push(Library { name, map, bias, dynamic, namespace: head });
            }
        }
        let is_missing = |loader: &Library| libraries.iter().all(|it| it.bias != loader.bias);
        let loader = self.program.loader.clone().filter(is_missing);
        libraries.extend(loader);
        Ok((main, libraries))
    }

    /// Where `thread` has the thread-local storage of the library whose list entry is at `map`.
    pub fn thread_local(&self, thread: u32, map: u64, fields: TlsFields) -> Result<u64, Error> {
        let base = self.registers(thread)?.values[State::FS_BASE];
        let is_main =
            map == 0 || self.loader_state().and_then(|head| self.word(head, 8)) == Some(map);
        // A description is a size, a count and an offset, of 32 bits each.
        let field = |description: Option<u64>| self.word(map, self.word(description?, 4)? >> 32);
        let own = || {
            let [_, _, address, _, _, size, alignment] = self.segment(PT_TLS)?;
            let padding = address.wrapping_add(size).wrapping_neg() & alignment.saturating_sub(1);
            Some(size.wrapping_add(padding))
        };
        // The program's block, and those of its first libraries, lie below the thread's pointer.
        let below = if is_main {
            own()
        } else {
            field(fields.offset).filter(|it| !matches!(*it, 0 | u64::MAX))
        };
        let allocated = || {
            let (vector, module) = (self.word(base, 8)?, field(fields.module)?);
            let is_listed = module <= self.word(vector.wrapping_sub(16), 0)?;
            self.word(vector, module.wrapping_mul(16))
                .filter(|it| is_listed && !matches!(*it, 0 | u64::MAX))
        };
        let block = below.and_then(|offset| base.checked_sub(offset)).or_else(allocated);
        block.ok_or_else(|| Error::refused("the thread has no such storage yet"))
    }
}
