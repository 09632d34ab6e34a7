extern crate std;

use alloc::string::String;
use alloc::vec::Vec;

use super::{Mapping, field, rewrite_fields, rewrite_numbers};

const SMAPS: &str = "\
00400000-00404000 rw-p 00002000 fe:00 247282                             /a name (deleted)
Size:                 16 kB
KernelPageSize:        4 kB
Rss:                  12 kB
THPeligible:           0
VmFlags: rd wr mr mw me \n";

fn text(mappings: &[Mapping]) -> String {
    let mut out = Vec::new();
    mappings.iter().for_each(|mapping| mapping.write(&mut out));
    String::from_utf8(out).unwrap()
}

#[test]
fn the_kernels_mappings_are_written_as_they_were_read() {
    for original in [std::fs::read_to_string("/proc/self/maps").unwrap(), SMAPS.into()] {
        assert_eq!(text(&Mapping::parse_all(original.as_bytes())), original);
    }
}

#[test]
fn the_parts_of_a_mapping_join_unless_they_differ() {
    let whole = &Mapping::parse_all(SMAPS.as_bytes())[0];
    let (mut low, mut high) = (whole.part(0x40_0000..0x40_1000), whole.part(0x40_1000..0x40_4000));
    high.protection = 5;
    assert!(!low.join(&high));
    let shown = text(&[high.clone()]);
    assert!(shown.starts_with("00401000-00404000 r-xp 00003000 "), "{shown}");
    assert_eq!(field(shown.as_bytes(), "Size"), Some("12 kB"));
    assert_eq!(field(shown.as_bytes(), "VmFlags"), Some("rd ex mr mw me"));

    high.protection = low.protection;
    assert!(low.join(&high));
    assert_eq!(text(&[low]), SMAPS.replace("12 kB", "16 kB"));
}

#[test]
fn a_name_is_never_taken_for_a_field() {
    let doubled =
        rewrite_numbers(b"7 (a) 1 \xff) R 5 -1 9\n", |at, old| (at != 4).then_some(2 * old));
    assert_eq!(doubled, b"7 (a) 1 \xff) R 5 -1 18\n");
    let status = b"Name:\tSigBlk: \xff\nSigBlk:\t1\n";
    let new = rewrite_fields(status, |key, _| (key == "SigBlk").then(|| "2".into()));
    assert_eq!(new, b"Name:\tSigBlk: \xff\nSigBlk:\t2\n");
}
