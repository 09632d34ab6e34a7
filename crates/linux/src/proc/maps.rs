//! The entries of `maps` and `smaps`.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

use super::fields::{number, split};

/// A name begins after this many columns.
const NAME_COLUMN: usize = 73;
/// The flags of `VmFlags` for each of the `PROT_*` bits.
const ACCESS_FLAGS: [&str; 3] = ["rd", "wr", "ex"];

/// One entry.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mapping {
    /// Its addresses.
    pub range: Range<u64>,
    /// Its `PROT_*` bits.
    pub protection: u8,
    /// Whether it is `MAP_SHARED`.
    pub is_shared: bool,
    /// Where it begins in its file.
    pub offset: u64,
    /// The major and minor number of its file's device.
    pub device: (u32, u32),
    /// Its file, or 0.
    pub inode: u64,
    /// Its file's path, or a label in brackets, or nothing.
    pub name: Vec<u8>,
    /// The keys and values that follow it in `smaps`.
    details: Vec<(String, String)>,
}

/// The kilobytes in a detail that counts pages of the mapping.
fn amount(key: &str, value: &str) -> Option<u64> {
    number(value).filter(|_| value.ends_with("kB") && !key.ends_with("PageSize"))
}

impl Mapping {
    /// Every entry in the text of either file.
    pub fn parse_all(text: &[u8]) -> Vec<Self> {
        let mut all = Vec::<Self>::new();
        for line in text.split(|&byte| byte == b'\n') {
            if let Some(mapping) = Self::parse(line) {
                all.push(mapping);
            } else if let Some((mapping, (key, value))) = all.last_mut().zip(split(line)) {
                mapping.details.push((key.into(), value.into()));
            }
        }
        all
    }

    fn parse(line: &[u8]) -> Option<Self> {
        let mut words = line.splitn(6, |&byte| byte == b' ');
        let mut word = || str::from_utf8(words.next()?).ok();
        let hex = |text| u64::from_str_radix(text, 16).ok();
        let (start, end) = word()?.split_once('-')?;
        let (access, offset) = (word()?, hex(word()?)?);
        let (major, minor) = word()?.split_once(':')?;
        Some(Self {
            range: hex(start)?..hex(end)?,
            protection: (0..)
                .zip(access.bytes().take(3))
                .map(|(i, c)| u8::from(c != b'-') << i)
                .sum(),
            is_shared: access.ends_with('s'),
            offset,
            device: (hex(major)?.try_into().ok()?, hex(minor)?.try_into().ok()?),
            inode: word()?.parse().ok()?,
            name: words.next().unwrap_or_default().trim_ascii_start().into(),
            details: Vec::new(),
        })
    }

    /// What is true of `range`, which lies inside it. Its counts of pages are upper bounds.
    pub fn part(&self, range: Range<u64>) -> Self {
        let size = (range.end - range.start) / 1024;
        let offset =
            if self.inode == 0 { 0 } else { self.offset + (range.start - self.range.start) };
        let mut part = Self { range, offset, ..self.clone() };
        for (key, value) in &mut part.details {
            if amount(key, value).is_some_and(|amount| amount > size) {
                *value = format!("{size} kB");
            }
        }
        part
    }

    /// Takes in `next` if the two could be one mapping, and says whether it did.
    pub fn join(&mut self, next: &Self) -> bool {
        let length = if self.inode == 0 { 0 } else { self.range.end - self.range.start };
        let kind = |it: &Self| (it.protection, it.is_shared, it.device, it.inode);
        let joins = (self.range.end, self.offset + length) == (next.range.start, next.offset)
            && kind(self) == kind(next)
            && self.name == next.name;
        if joins {
            self.range.end = next.range.end;
            for ((key, value), (_, more)) in self.details.iter_mut().zip(&next.details) {
                if let Some((ours, theirs)) = amount(key, value).zip(amount(key, more)) {
                    *value = format!("{} kB", ours + theirs);
                }
            }
        }
        joins
    }

    /// Appends its lines.
    pub fn write(&self, out: &mut Vec<u8>) {
        let Self { range: Range { start, end }, offset, device: (major, minor), inode, .. } = self;
        let allows = |bit: usize| self.protection >> bit & 1 != 0;
        let letter = |(bit, letter)| if allows(bit) { letter } else { '-' };
        let access: String = "rwx".char_indices().map(letter).collect();
        let sharing = if self.is_shared { 's' } else { 'p' };
        let head = format!(
            "{start:08x}-{end:08x} {access}{sharing} {offset:08x} {major:02x}:{minor:02x} {inode} "
        );
        out.extend(head.bytes());
        if !self.name.is_empty() {
            out.extend(core::iter::repeat_n(b' ', NAME_COLUMN.saturating_sub(head.len()).max(1)));
            out.extend(&self.name);
        }
        out.push(b'\n');
        for (key, value) in &self.details {
            let line = if key == "VmFlags" {
                let access = (0..3).filter(|&bit| allows(bit)).map(|bit| ACCESS_FLAGS[bit]);
                let others = value.split(' ').filter(|flag| !ACCESS_FLAGS.contains(flag));
                format!("{key}: {} \n", access.chain(others).collect::<Vec<_>>().join(" "))
            } else {
                let width =
                    if value.ends_with("kB") { 26usize } else { 23 }.saturating_sub(key.len());
                format!("{key}:{value:>width$}\n")
            };
            out.extend(line.bytes());
        }
    }
}
