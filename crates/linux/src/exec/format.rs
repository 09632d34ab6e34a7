//! Tells from a file's first bytes how it would be executed.

use alloc::format;
use alloc::string::String;

use linux_raw_sys::elf_uapi as uapi;

use super::elf::{self, Header, field};
use super::script;

/// How much of a file the kernel looks at: `BINPRM_BUF_SIZE`.
pub(super) const START_SIZE: usize = 256;

/// What kind of executable a file is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Format<'a> {
    /// It starts with `#!`.
    Script {
        /// The path of the program that runs it.
        interpreter: &'a [u8],
        /// The rest of the line, which is one argument even if it has spaces.
        argument: Option<&'a [u8]>,
    },
    /// An x86-64 program.
    Elf(Header),
    /// Some other ELF program, described for a message: "a 32-bit program".
    Foreign(String),
    /// The kernel says `ENOEXEC`, unless `binfmt_misc` knows the file.
    Unknown,
}

/// Identifies a file by its first 256 bytes, or by all of a shorter one.
pub fn identify(start: &[u8]) -> Format<'_> {
    let start = &start[..start.len().min(START_SIZE)];
    script::parse(start)
        .or_else(|| Header::parse(start).map(Format::Elf))
        .or_else(|| describe_foreign(start).map(Format::Foreign))
        .unwrap_or(Format::Unknown)
}

fn describe_foreign(start: &[u8]) -> Option<String> {
    let [class, byte_order] = field(start, 4).map(u32::from);
    let half = |offset| match byte_order {
        uapi::ELFDATA2MSB => u32::from(u16::from_be_bytes(field(start, offset))),
        _ => u32::from(u16::from_le_bytes(field(start, offset))),
    };
    if !start.starts_with(elf::MAGIC) || !matches!(half(16), uapi::ET_EXEC | uapi::ET_DYN) {
        return None;
    }
    let processor = match half(18) {
        uapi::EM_386 | uapi::EM_486 => return Some("a 32-bit program".into()),
        uapi::EM_X86_64 if class == uapi::ELFCLASS32 => return Some("an x32 program".into()),
        uapi::EM_X86_64 | uapi::EM_NONE => return None,
        uapi::EM_AARCH64 => "AArch64",
        uapi::EM_ARM => "32-bit ARM",
        uapi::EM_LOONGARCH => "LoongArch",
        uapi::EM_MIPS => "MIPS",
        uapi::EM_PPC | uapi::EM_PPC64 => "PowerPC",
        uapi::EM_RISCV => "RISC-V",
        uapi::EM_S390 => "IBM Z",
        uapi::EM_SPARC | uapi::EM_SPARC32PLUS | uapi::EM_SPARCV9 => "SPARC",
        other => return Some(format!("a program for another processor (ELF machine {other})")),
    };
    Some(format!("a program for {processor}"))
}
