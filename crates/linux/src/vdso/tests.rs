extern crate std;

use alloc::vec::Vec;
use std::fs::File;
use std::os::unix::fs::FileExt;

use super::{elf_hash, find, image};
use crate::Peek;
use crate::exec::{Format, Image, identify};

const BASE: u64 = 0x7000_0000;
const CALLS: [(&str, u32); 5] = [
    ("clock_gettime", 228),
    ("gettimeofday", 96),
    ("time", 201),
    ("getcpu", 309),
    ("clock_getres", 229),
];

struct Mapped(Vec<u8>);

impl Peek for Mapped {
    fn peek(&self, address: u64, into: &mut [u8]) -> bool {
        let from = usize::try_from(address.wrapping_sub(BASE)).unwrap();
        let bytes = self.0.get(from..).and_then(|rest| rest.get(..into.len()));
        bytes.map(|bytes| into.copy_from_slice(bytes)).is_some()
    }
}

struct OwnMemory(File);

impl Peek for OwnMemory {
    fn peek(&self, address: u64, into: &mut [u8]) -> bool {
        self.0.read_exact_at(into, address).is_ok()
    }
}

fn find_both_names(memory: &impl Peek, base: u64, name: &str) -> u64 {
    let address = find(memory, base, ["__vdso_", name].concat().as_bytes());
    assert_eq!(find(memory, base, name.as_bytes()), address);
    address.unwrap()
}

#[test]
fn the_image_is_one_relocatable_page() {
    let bytes = image();
    let Format::Elf(header) = identify(&bytes) else { panic!("not recognised") };
    assert!(header.relocatable);
    assert_eq!((bytes.len(), Image::parse(&header, &bytes[64..]).unwrap().span), (4096, 0..4096));
}

#[test]
fn the_version_has_the_hash_that_glibc_and_go_have_built_in() {
    assert_eq!(elf_hash(b"LINUX_2.6"), 0x3ae_75f6);
}

#[test]
fn each_function_makes_its_system_call() {
    let memory = Mapped(image());
    for (name, number) in CALLS {
        let mut code = [0; 8];
        assert!(memory.peek(find_both_names(&memory, BASE, name), &mut code));
        assert_eq!(code[..], [&[0xb8][..], &number.to_le_bytes(), &[0x0f, 0x05, 0xc3]].concat());
    }
    for absent in ["", "__vdso_clock", "__vdso_getrandom", "LINUX_2.6"] {
        assert_eq!(find(&memory, BASE, absent.as_bytes()), None);
    }
}

#[test]
fn the_kernels_functions_are_found() {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let line = maps.lines().find(|line| line.ends_with("[vdso]")).unwrap();
    let mut bounds = line.split(['-', ' ']).map(|text| u64::from_str_radix(text, 16).unwrap());
    let range = bounds.next().unwrap()..bounds.next().unwrap();
    let memory = OwnMemory(File::open("/proc/self/mem").unwrap());
    for (name, _) in CALLS {
        assert!(range.contains(&find_both_names(&memory, range.start, name)));
    }
    assert_eq!(find(&memory, range.start, b"__vdso_absent"), None);
}

#[test]
fn a_search_of_a_damaged_image_ends() {
    let mut memory = Mapped(image());
    for at in 0..memory.0.len() {
        let original = memory.0[at];
        for byte in [0, 5, 0xff] {
            memory.0[at] = byte;
            find(&memory, BASE, b"__vdso_clock_gettime");
        }
        memory.0[at] = original;
    }
    assert_eq!(find(&memory, u64::MAX, b"time"), None);
}
