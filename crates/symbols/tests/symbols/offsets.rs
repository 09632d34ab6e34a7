use crate::program::{Program, source};
use backspin_symbols::Elf;
use std::fs::{self, File};

fn elf(program: &Program) -> Elf {
    Elf::new(File::open(program.path("program")).unwrap())
}

#[test]
fn an_offset_is_where_the_code_is_in_the_file() {
    for flags in [&["-pie", "-fPIE"][..], &["-no-pie"], &["-rdynamic"], &["-rdynamic", "-s"]] {
        let program = Program::build("functions.c", flags);
        let [offset] = elf(&program).function_offsets("plain")[..] else { panic!("{flags:?}") };
        let file = fs::read(program.path("program")).unwrap();
        assert_eq!(file[usize::try_from(offset).unwrap()..][..12], program.run(&["./program"]));
    }
}

#[test]
fn clones_count_but_pieces_ifuncs_imports_and_data_do_not() {
    let program = Program::build("functions.c", &[]);
    let listing = String::from_utf8(program.run(&["nm", "program"])).unwrap();
    assert!(listing.contains(" cloned.") && listing.contains(" split.cold"), "{listing}");
    let elf = elf(&program);
    for name in ["cloned", "split"] {
        assert_eq!(elf.function_offsets(name).len(), 1, "{name}");
    }
    for name in ["chosen", "fwrite", "datum", "lain", ""] {
        assert_eq!(elf.function_offsets(name), [], "{name}");
    }
}

#[test]
fn cpp_functions_are_found_by_the_end_of_their_path() {
    let elf = elf(&Program::build("functions.cpp", &[]));
    for (name, count) in [
        ("handle", 3),
        ("Server::handle", 2),
        ("app::WebServer::handle", 1),
        ("Server::operator()", 1),
        ("tagged", 1),
        ("twice", 2),
        ("twice<long>", 1),
        ("Server", 0),
        ("other::handle", 0),
    ] {
        assert_eq!(elf.function_offsets(name).len(), count, "{name}");
    }
}

#[test]
fn rust_functions_are_found_by_the_end_of_their_path() {
    let elf = Elf::new(File::open(std::env::current_exe().unwrap()).unwrap());
    assert_eq!(elf.function_offsets("Elf::function_offsets").len(), 1);
    assert_eq!(elf.functions("function_offsets").len(), 1);
}

#[test]
fn a_file_that_is_not_elf_has_no_functions() {
    assert_eq!(Elf::new(File::open(source("dump.c")).unwrap()).function_offsets("main"), []);
}
