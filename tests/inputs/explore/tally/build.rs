//! Leaves a line for each time that it runs, which must be once.

use std::io::Write;

fn main() {
    let file = std::fs::File::options().create(true).append(true).open("../builds");
    writeln!(file.unwrap(), "built").unwrap();
    println!("cargo::rerun-if-changed=build.rs");
}
