//! Walks the stacks of a replayer that stands still.

use protocol::steer::Mapping;
use recording::folder::{Frame, Recording, Stack};
use recording::process::ContentId;
use symbols::Module;
use timeline::Replayer;

/// A replayer, and the stored files that it has mapped.
pub struct Stacks<'a> {
    recording: &'a Recording,
    here: &'a Replayer,
    modules: Vec<Module>,
    files: Vec<ContentId>,
}

impl<'a> Stacks<'a> {
    /// `None` if the replayer doesn't answer.
    pub fn new(recording: &'a Recording, here: &'a Replayer) -> Option<Self> {
        let mut files = Vec::<ContentId>::new();
        let module = |mapping: Mapping| {
            let (content, offset) = mapping.content?;
            let file = files.iter().position(|&it| it == content).unwrap_or_else(|| {
                files.push(content);
                files.len() - 1
            });
            Some(Module { range: mapping.range, offset, file })
        };
        let modules = here.mappings().ok()?.into_iter().filter_map(module).collect();
        Some(Self { recording, here, modules, files })
    }

    /// The stack of `thread`, if that exists.
    pub fn of(&self, thread: u32) -> Option<Stack> {
        let Self { recording, here, modules, files } = self;
        let registers = *here.registers(thread).ok()??.values.first_chunk()?;
        let open = &mut |file: usize| recording.open_file(files[file]).ok();
        let frame = |found: symbols::Frame| {
            let path = found.file.and_then(|file| recording.files.get(&files[file]));
            let (file, line) = found.source.unzip();
            Frame {
                module: path.map(|(_, path)| String::from_utf8_lossy(path.file_name()).into()),
                offset: if path.is_some() { found.offset } else { found.address },
                function: found.function,
                file,
                line,
            }
        };
        let frames = symbols::stack(registers, modules, open, &mut |address| here.word(address));
        Some(Stack { thread, frames: frames.into_iter().map(frame).collect() })
    }
}
