//! Calls as text.

use backspin_linux::calls::describe;
use linux_raw_sys::general::*;

fn line(number: u32, args: &[u64], texts: &[(usize, &[u8])], result: i64) -> String {
    describe(number.into(), args, texts, Some(result))
}

#[test]
fn open_shows_its_mode_only_when_it_creates() {
    let cwd = AT_FDCWD.cast_unsigned().into();
    assert_eq!(
        line(__NR_openat, &[cwd, 1, O_CLOEXEC.into(), 77, 0, 0], &[(1, b"/etc/passwd")], 3),
        r#"openat(AT_FDCWD, "/etc/passwd", O_RDONLY|O_CLOEXEC) = 3"#
    );
    assert_eq!(
        line(__NR_open, &[1, (O_WRONLY | O_CREAT).into(), 0o644], &[(0, b"a/b")], -2),
        r#"open("a/b", O_WRONLY|O_CREAT, 0644) = -1 ENOENT (No such file or directory)"#
    );
}

#[test]
fn data_is_escaped_and_marked_when_cut() {
    assert_eq!(
        line(__NR_write, &[1, 0x1000, 99], &[(1, b"\x1b[2J\"\x001\x9b\n")], 99),
        r#"write(1, "\33[2J\"\0001\233\n"..., 99) = 99"#
    );
    assert_eq!(line(__NR_read, &[0, 0x1000, 99], &[(1, b"hi")], 2), r#"read(0, "hi", 99) = 2"#);
}

#[test]
fn flags_signals_and_addresses_are_symbolic() {
    assert_eq!(
        line(__NR_mmap, &[0, 8192, 3, 0x22, u64::MAX, 0], &[], 0x7f00_0000_0000),
        "mmap(NULL, 8192, PROT_READ|PROT_WRITE, MAP_PRIVATE|MAP_ANONYMOUS, -1, 0) = 0x7f0000000000"
    );
    assert_eq!(line(__NR_kill, &[7, 9], &[], 0), "kill(7, SIGKILL) = 0");
    assert_eq!(
        line(__NR_clone, &[(CLONE_VM | SIGCHLD).into(), 0, 0, 0, 0], &[], 8),
        "clone(CLONE_VM|SIGCHLD, NULL, NULL, NULL, NULL) = 8"
    );
}

#[test]
fn a_command_decides_the_arguments_after_it() {
    assert_eq!(
        line(__NR_futex, &[0x1000, 129, 1, 9, 9, 9], &[], 1),
        "futex(0x1000, FUTEX_WAKE|FUTEX_PRIVATE_FLAG, 1) = 1"
    );
    assert_eq!(
        line(__NR_setsockopt, &[3, 1, 2, 0x1000, 4], &[], 0),
        "setsockopt(3, SOL_SOCKET, SO_REUSEADDR, 0x1000, 4) = 0"
    );
    assert_eq!(line(__NR_ioctl, &[3, 0x1234, 0], &[], 0), "ioctl(3, 0x1234, NULL) = 0");
}

#[test]
fn unknown_and_unfinished_calls_are_printed() {
    assert_eq!(describe(999, &[0, 16], &[], Some(-600)), "syscall_999(0, 0x10) = -1 (errno 600)");
    assert_eq!(describe(__NR_pause.into(), &[0; 6], &[], None), "pause() <unfinished ...>");
}
