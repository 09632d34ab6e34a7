extern crate std;

use alloc::vec;
use alloc::vec::Vec;

use linux_raw_sys::elf_uapi::{PF_R, PF_W, PF_X, PT_GNU_STACK, PT_INTERP, PT_LOAD};
use linux_raw_sys::general::{PROT_EXEC, PROT_READ, PROT_WRITE};

use super::elf::field;
use super::{Format, Header, Image, first_stack, identify};

fn script<'a>(interpreter: &'a str, argument: Option<&'a str>) -> Format<'a> {
    Format::Script { interpreter: interpreter.as_bytes(), argument: argument.map(str::as_bytes) }
}

fn own_program() -> Vec<u8> {
    std::fs::read("/proc/self/exe").unwrap()
}

/// `sizes` are the offset, address, file size, memory size and alignment.
fn entry(kind: u32, flags: u32, sizes: [u64; 5]) -> Vec<u8> {
    let [offset, address, file_size, memory_size, alignment] = sizes;
    let first = u64::from(kind) | u64::from(flags) << 32;
    [first, offset, address, 0, file_size, memory_size, alignment].map(u64::to_le_bytes).concat()
}

fn parse(entries: &[Vec<u8>]) -> Option<Image> {
    let table_entries = entries.len().try_into().unwrap();
    let header = Header { entry: 0, relocatable: false, table_offset: 64, table_entries };
    Image::parse(&header, &entries.concat())
}

#[test]
fn a_script_has_an_interpreter_and_at_most_one_argument() {
    assert_eq!(identify(b"#!/bin/sh\necho a b"), script("/bin/sh", None));
    assert_eq!(identify(b"#! \t/bin/sh \t\n"), script("/bin/sh", None));
    assert_eq!(identify(b"#!/bin/env  a  b \n"), script("/bin/env", Some("a  b")));
    assert_eq!(identify(b"#!/bin/sh\r\n"), script("/bin/sh\r", None));
    assert_eq!(identify(b"#!/bin/sh\0 a\n"), script("/bin/sh", None));
    assert_eq!(identify(b"#!/bin/sh a\0b\n"), script("/bin/sh", Some("a")));
    assert_eq!(identify(b"#! \n/bin/sh"), Format::Unknown);
}

#[test]
fn a_short_script_without_a_newline_keeps_its_trailing_blanks() {
    assert_eq!(identify(b"#!/bin/sh"), script("/bin/sh", None));
    assert_eq!(identify(b"#!/bin/sh "), script("/bin/sh", Some("")));
    assert_eq!(identify(b"#!/bin/sh a "), script("/bin/sh", Some("a ")));
    assert_eq!(identify(b"#!"), script("", None));
}

#[test]
fn a_long_line_may_lose_part_of_its_argument_but_not_of_its_path() {
    let long = "a".repeat(300);
    let line = |parts: &[&str]| parts.concat().into_bytes();
    assert_eq!(identify(&line(&["#!/x ", &long])), script("/x", Some(&long[..250])));
    assert_eq!(identify(&line(&["#!", &long[..253], " b"])), script(&long[..253], None));
    assert_eq!(identify(&line(&["#!", &long[..253]])), script(&long[..253], None));
    assert_eq!(identify(&line(&["#!", &long[..254], "\n"])), Format::Unknown);
    assert_eq!(identify(&line(&["#!", &" ".repeat(300)])), Format::Unknown);
}

#[test]
fn other_elf_files_are_foreign_or_unknown() {
    let start = &own_program()[..64];
    let with = |changes: &[(usize, u8)], expected: Format| {
        let mut start = start.to_vec();
        changes.iter().for_each(|&(at, byte)| start[at] = byte);
        assert_eq!(identify(&start), expected);
    };
    let foreign = |text: &str| Format::Foreign(text.into());
    with(&[(4, 1), (18, 3)], foreign("a 32-bit program"));
    with(&[(4, 1), (54, 0)], foreign("an x32 program"));
    with(&[(18, 183)], foreign("a program for AArch64"));
    with(&[(5, 2), (16, 0), (17, 2), (18, 0), (19, 22)], foreign("a program for IBM Z"));
    for damage in [(0, 0), (16, 1), (54, 32), (56, 0), (57, 0xff)] {
        with(&[damage], Format::Unknown);
    }
    assert!((0..=56).all(|length| identify(&start[..length]) == Format::Unknown));
}

#[test]
fn this_program_is_laid_out_as_the_kernel_did_it() {
    let file = own_program();
    let Format::Elf(header) = identify(&file) else { panic!("not recognised") };
    let table = &file[header.table_offset.try_into().unwrap()..];
    let image = Image::parse(&header, table).unwrap();
    let auxv = std::fs::read("/proc/self/auxv").unwrap();
    let value = |key: u64| {
        let pair = auxv.chunks(16).find(|pair| field(pair, 0) == key.to_le_bytes());
        u64::from_le_bytes(field(pair.unwrap(), 8))
    };
    let (at_phdr, at_entry) = (value(3), value(9));
    assert_eq!(at_phdr - image.table_address, at_entry - header.entry);
    assert!(image.span.contains(&header.entry) && !image.executable_stack);
    assert_eq!(Image::parse(&header, &table[..header.table_size() - 1]), None);
}

#[test]
fn a_table_gives_the_span_the_alignment_and_the_first_interpreter() {
    let image = parse(&[
        entry(PT_INTERP, PF_R, [0x200, 0, 28, 28, 1]),
        entry(PT_INTERP, PF_R, [0x300, 0, 0, 0, 1]),
        entry(PT_LOAD, PF_R | PF_X, [0x10, 0x40_0010, 0x1000, 0x1000, 0x20_0000]),
        entry(PT_LOAD, PF_R | PF_W, [0, 0x60_0123, 0, 0x1000, 0x30_0000]),
        entry(PT_LOAD, PF_R, [0; 5]),
        entry(PT_GNU_STACK, PF_X, [0; 5]),
    ])
    .unwrap();
    let protections: Vec<u32> = image.segments.iter().map(|s| s.protection).collect();
    assert_eq!(protections, [PROT_READ | PROT_EXEC, PROT_READ | PROT_WRITE]);
    assert_eq!((image.span, image.alignment), (0x40_0000..0x60_2000, 0x20_0000));
    assert_eq!((image.interpreter, image.table_address), (Some((0x200, 28)), 0x40_0040));
    assert!(image.executable_stack);
}

#[test]
fn malformed_tables_are_refused() {
    let good = entry(PT_LOAD, PF_R, [0, 0, 1, 1, 0]);
    for bad in [
        entry(PT_LOAD, PF_R, [0, 0, 2, 1, 0]),
        entry(PT_LOAD, PF_R, [1, 2, 1, 1, 0]),
        entry(PT_LOAD, PF_R, [0, 0x1000, 1, u64::MAX, 0]),
        entry(PT_LOAD, PF_R, [0, 1 << 47, 1, 1, 0]),
        entry(PT_LOAD, PF_R, [u64::MAX, 0xfff, 2, 2, 0]),
        entry(PT_INTERP, PF_R, [0, 0, 4097, 4097, 0]),
    ] {
        assert_eq!(parse(&[good.clone(), bad]), None);
    }
    assert_eq!(parse(&[entry(PT_GNU_STACK, 0, [0; 5])]), None);
}

#[test]
fn a_first_stack_is_aligned_and_ends_at_its_top() {
    for top in (0x1000..0x1010).chain([0]) {
        let (rsp, bytes) = first_stack(top, &[11, 12], &[21], &[(6, 4096)], b"/bin/x");
        assert_eq!((rsp % 16, rsp.wrapping_add(bytes.len() as u64)), (0, top));
        let words: Vec<u64> = (0..12).map(|i| u64::from_le_bytes(field(&bytes, i * 8))).collect();
        assert_eq!(words, vec![2, 11, 12, 0, 21, 0, 6, 4096, 31, top.wrapping_sub(7), 0, 0]);
        assert!(bytes.ends_with(b"/bin/x\0"));
    }
}
