//! A test that waits to be explored, and what it must be told of its own files.

use crate::{Audience, Error, Options, targets};
use hazards::{Code, Role};
use protocol::explore::{self, Directive, Mapped, Scope, Scopes};
use recording::folder::{Recording, Text};
use recording::process::LogId;
use rustix::process::{Pid, PidfdFlags, pidfd_open};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use symbols::Elf;

pub struct Template {
    pub log: LogId,
    pub mapped: Vec<Mapped>,
    pub channel: OwnedFd,
}

/// A mapping, with its file and that file's name.
type Module<'a> = (&'a Mapped, Elf, &'a [u8]);

impl Template {
    /// One that has died is noticed by its lanes, or by the command's end.
    pub fn direct(&self, directive: &Directive, descriptor: Option<BorrowedFd>) {
        let _ = explore::send(self.channel.as_fd(), directive, descriptor);
    }

    /// A descriptor that can be read once it has ended.
    pub fn process(&self, recording: &Recording) -> Option<OwnedFd> {
        let pid = recording.logs.get(&self.log)?.begun.pid;
        pidfd_open(Pid::from_raw(pid.cast_signed())?, PidfdFlags::empty()).ok()
    }

    /// Tells it where glibc and the user's scopes are, and returns its program.
    pub fn prepare(
        &self,
        recording: &Recording,
        options: &Options,
        audience: &mut dyn Audience,
    ) -> Result<Text, Error> {
        let begun = &recording.logs.get(&self.log).ok_or(Error::Lost)?.begun;
        let program = begun.args.first().unwrap_or(&begun.program).clone();
        let mut modules = Vec::new();
        for mapped in &self.mapped {
            let name =
                recording.files.get(&mapped.content).map_or(&[][..], |file| file.1.file_name());
            modules.push((mapped, Elf::new(recording.open_file(mapped.content)?), name));
        }
        let mut code = Code::default();
        for (mapped, elf, name) in &modules {
            let place = (mapped.range.clone(), mapped.offset);
            code.add(place, mapped.is_executable, Role::of_file(name), |name| elf.entries(name));
        }
        let mut scope = |names: &[String]| {
            let mut scope = Scope::default();
            for name in names.iter().filter(|name| !widen(&mut scope, &modules, name)) {
                let unknown = Error::UnknownScope(program.clone(), name.clone());
                // Another of a build tool's tests may have it.
                if targets::is_typed(recording, begun) {
                    return Err(unknown);
                }
                audience.say(&unknown.to_string());
            }
            Ok(scope)
        };
        let only = Some(scope(&options.preempt_in)?).filter(|_| !options.preempt_in.is_empty());
        let scopes = Scopes { only, never: scope(&options.no_preempt_in)? };
        self.direct(&Directive::Prepare(code, scopes), None);
        Ok(program)
    }
}

/// Adds the libraries and functions called `name` to `scope`, and says whether there are any.
fn widen(scope: &mut Scope, modules: &[Module], name: &str) -> bool {
    let before = scope.code.len() + scope.entries.len();
    for (Mapped { range, offset, .. }, elf, file) in modules.iter().filter(|it| it.0.is_executable)
    {
        if matches!(file.strip_prefix(name.as_bytes()), Some([] | [b'.', ..])) {
            scope.code.push(range.clone());
        }
        let placed = |at: u64| {
            range.start.checked_add(at.checked_sub(*offset)?).filter(|at| range.contains(at))
        };
        scope.entries.extend(elf.function_offsets(name).into_iter().filter_map(placed));
    }
    scope.code.len() + scope.entries.len() > before
}
