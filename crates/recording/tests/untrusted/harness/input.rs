//! An input is a run of sections with no lengths or checksums, so that any edit leaves it one.

const SEPARATOR: &[u8] = b"\n-8<-\n";
const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

pub fn join(sections: &[Vec<u8>]) -> Vec<u8> {
    sections.join(SEPARATOR)
}

/// There is always one.
pub fn split(mut input: &[u8]) -> Vec<&[u8]> {
    let mut sections = Vec::new();
    while let Some(end) = input.windows(SEPARATOR.len()).position(|it| it == SEPARATOR) {
        sections.push(&input[..end]);
        input = &input[end + SEPARATOR.len()..];
    }
    sections.push(input);
    sections
}

/// A section that begins as a Zstandard frame is left as it is, so that frames are forged too.
pub fn compressed(section: &[u8]) -> Vec<u8> {
    match section.starts_with(&ZSTD_MAGIC) {
        true => section.into(),
        false => zstd::bulk::compress(section, -1).unwrap(),
    }
}
