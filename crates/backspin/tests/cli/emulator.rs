//! A whole machine under software emulation.

use crate::support::sandbox::{Sandbox, input};

#[test]
fn qemu_boots_an_image_that_takes_timer_interrupts_and_serial_input() {
    let sandbox = Sandbox::new();
    sandbox.run(&["as", "--32", "-o", "boot.o", &input("boot.s")]).expect_status(0);
    let link = ["ld", "-melf_i386", "-Ttext=0x7c00", "--oformat=binary", "-o", "boot", "boot.o"];
    sandbox.run(&link).expect_status(0);

    let command = "qemu-system-x86_64 -accel tcg -m 16 -nodefaults -display none -serial stdio
                   -device isa-debug-exit -drive format=raw,file=boot";
    let mut machine = sandbox.start_recording(&command.split_whitespace().collect::<Vec<_>>());
    machine.wait_for("ticking\n");
    machine.send("echo\n");
    machine.wait_for("ECHO");
    machine.send(".");
    let recorded = machine.finish().expect_status(33);
    assert!(recorded.out().starts_with("ticking\nECHO\nspun "), "{recorded}");
    sandbox.expect_replay(&recorded);
}
