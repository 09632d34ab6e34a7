//! Links the engine with no C library, at the address of `machine::layout::IMAGE`.

fn main() {
    let image = "-Wl,--image-base=0x561000000000";
    for arg in ["-nostartfiles", "-nostdlib", "-static", "-no-pie", "-Wl,-z,norelro", image] {
        println!("cargo::rustc-link-arg-bins={arg}");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
