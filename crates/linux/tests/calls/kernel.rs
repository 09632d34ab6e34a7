//! Real calls on memory full of canaries: every byte that changes must have been reported.

#![expect(unsafe_code, reason = "the point is to make raw calls")]

use std::arch::asm;
use std::fs::File;
use std::io::Write;
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::os::fd::AsRawFd;
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use backspin_linux::calls::{Blocking, describe};
use linux_raw_sys::errno::{EFAULT, EINTR, EINVAL, ENOSYS};
use linux_raw_sys::general::*;
use linux_raw_sys::ioctl::*;
use linux_raw_sys::net::*;
use linux_raw_sys::prctl::{PR_GET_CHILD_SUBREAPER, PR_GET_NAME, PR_GET_PDEATHSIG};

use crate::arena::{Arena, CANARY, registers};

const CWD: u64 = AT_FDCWD.cast_unsigned() as u64;
/// More than any structure takes, so that a size which is too small shows.
const ROOM: usize = 512;

fn raw(number: u32, args: &[u64]) -> i64 {
    let [a, b, c, d, e, f] = registers(args);
    let result;
    // SAFETY: the tests let the kernel write only to an arena, whose bytes are cells.
    unsafe {
        asm!("syscall", inlateout("rax") u64::from(number) => result,
            in("rdi") a, in("rsi") b, in("rdx") c, in("r10") d, in("r8") e, in("r9") f,
            out("rcx") _, out("r11") _, options(nostack));
    }
    result
}

impl Arena {
    /// Makes a call and checks its plan. Returns the result, and whether any byte changed.
    fn run(&self, number: u32, args: &[u64]) -> (i64, bool) {
        let plan = self.plan(number, args).unwrap();
        let before = self.snapshot();
        let result = raw(number, args);
        let after = self.snapshot();
        let call = describe(number.into(), args, &[], Some(result));

        let mut replayed = before.clone();
        let field =
            |index: usize, offset| self.read_int(plan.buffers[index].address + offset as u64);
        plan.written(result, field, |index, offset, length| {
            let buffer = &plan.buffers[index];
            let Some(start) = (buffer.address + offset).checked_sub(self.base()) else { return };
            let [start, end] = [start, start + length].map(|at| usize::try_from(at).unwrap());
            let range = start..end.min(after.len());
            if plan.blocking != Blocking::Never && !buffer.read_first {
                assert!(!after[range.clone()].contains(&CANARY), "{call} reports unwritten bytes");
            }
            replayed[range.clone()].copy_from_slice(&after[range]);
        });
        if let Some(offset) = replayed.iter().zip(&after).position(|(a, b)| a != b) {
            panic!("{call} wrote to {:#x} unreported", self.base() + offset as u64);
        }
        (result, before != after)
    }

    /// A call that must succeed and write something, or it would test nothing.
    #[track_caller]
    fn ok(&self, number: u32, args: &[u64]) -> u64 {
        let (result, changed) = self.run(number, args);
        assert!(result >= 0 && changed, "{}", describe(number.into(), args, &[], Some(result)));
        result.cast_unsigned()
    }

    /// A call that must fail and write something all the same.
    #[track_caller]
    fn fails(&self, errno: u32, number: u32, args: &[u64]) {
        assert_eq!(self.run(number, args), (-i64::from(errno), true));
    }

    fn out(&self) -> u64 {
        self.space(ROOM)
    }

    fn iovecs(&self, lengths: &[usize]) -> u64 {
        self.words(&lengths.iter().flat_map(|&n| [self.space(n), n as u64]).collect::<Vec<_>>())
    }

    /// An `mmsghdr` with room for 3 + 4 bytes of data, whose flags and length are canaries.
    fn message(&self) -> [u64; 8] {
        let unset = u64::from_le_bytes([CANARY; 8]);
        [self.out(), 100, self.iovecs(&[3, 4]), 2, self.out(), 200, unset, unset]
    }
}

fn fd(file: &impl AsRawFd) -> u64 {
    file.as_raw_fd().cast_unsigned().into()
}

/// The result of a call that only sets a test up.
#[track_caller]
fn made(number: u32, args: &[u64]) -> u64 {
    raw(number, args).try_into().expect("setting up failed")
}

#[test]
fn reading_and_copying() {
    let m = Arena::new();
    let file = made(__NR_memfd_create, &[m.text("data"), 0]);
    let copy = made(__NR_memfd_create, &[m.text("copy"), 0]);
    made(__NR_pwrite64, &[file, m.text("0123456789abcdefghij"), 20, 0]);
    assert_eq!(m.ok(__NR_read, &[file, m.out(), 5]), 5);
    assert_eq!(m.ok(__NR_pread64, &[file, m.out(), 100, 3]), 17);
    assert_eq!(m.ok(__NR_readv, &[file, m.iovecs(&[4, 0, 6, 50, 9]), 7 << 32 | 5]), 15);
    m.ok(__NR_preadv2, &[file, m.iovecs(&[8, 8]), 2, 0, 0, 0]);
    let (_reader, writer) = std::io::pipe().unwrap();
    m.ok(__NR_sendfile, &[fd(&writer), file, m.words(&[0]), 4]);
    m.ok(__NR_splice, &[file, m.words(&[0]), fd(&writer), 0, 4, 0]);
    m.ok(__NR_copy_file_range, &[file, m.words(&[0]), copy, m.words(&[0]), 4, 0]);
    m.ok(__NR_getrandom, &[m.out(), 33, 0]);
    let remote = m.words(&[m.text("remote bytes"), 12]);
    m.run(__NR_process_vm_readv, &[std::process::id().into(), m.iovecs(&[5, 50]), 2, remote, 1]);
}

#[test]
fn files_and_their_attributes() {
    let m = Arena::new();
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");
    let (file, directory) = (File::open(path).unwrap(), File::open("/").unwrap());
    let (file, path) = (fd(&file), m.text(path));
    m.ok(__NR_stat, &[path, m.out()]);
    m.ok(__NR_fstat, &[file, m.out()]);
    m.ok(__NR_newfstatat, &[CWD, path, m.out(), 0]);
    m.ok(__NR_statx, &[CWD, path, 0, 0xfff, m.out()]);
    m.ok(__NR_statfs, &[path, m.out()]);
    m.ok(__NR_getcwd, &[m.space(4096), u64::MAX]);
    m.ok(__NR_readlinkat, &[CWD, m.text("/proc/self/exe"), m.out(), 9 << 32 | 10]);
    m.ok(__NR_getdents, &[fd(&directory), m.out(), 80]);
    m.ok(__NR_getdents64, &[fd(&directory), m.out(), 500]);
    m.ok(__NR_pipe2, &[m.out(), O_CLOEXEC.into()]);
    m.ok(__NR_fcntl, &[file, F_GETLK.into(), m.words(&[0; 4])]);
    m.ok(__NR_fcntl, &[file, F_GETOWN_EX.into(), m.out()]);
    m.ok(__NR_ioctl, &[file, FIONREAD.into(), m.out()]);

    // Whether these work depends on the file system and the kernel's version.
    let counted = |count| m.bytes(&[&[count, 0, 0, 0], &[CANARY; 200][..]].concat());
    m.run(__NR_name_to_handle_at, &[CWD, path, counted(0), m.out(), 0]);
    m.run(__NR_name_to_handle_at, &[CWD, path, counted(128), m.out(), 0]);
    let fiemap = m.words(&[[0, u64::MAX, 0, 2].as_slice(), &[u64::MAX; 20]].concat());
    m.run(__NR_ioctl, &[file, FS_IOC_FIEMAP.into(), fiemap]);
    for request in [FS_IOC_GETFLAGS, FS_IOC_FSGETXATTR, FS_IOC_GETFSLABEL, FIOQSIZE, FIGETBSZ] {
        m.run(__NR_ioctl, &[file, request.into(), m.out()]);
    }
    m.run(__NR_cachestat, &[file, m.words(&[0, 0]), m.out(), 0]);
    m.run(__NR_file_getattr, &[CWD, path, m.out(), 64, 0]);
    let (own, name) = (made(__NR_memfd_create, &[m.text("own"), 0]), m.text("user.test"));
    raw(__NR_fsetxattr, &[own, name, m.text("value"), 5, 0]);
    m.run(__NR_fgetxattr, &[own, name, m.out(), 0]);
    m.run(__NR_fgetxattr, &[own, name, m.out(), 100]);
    m.run(__NR_flistxattr, &[own, m.out(), 100]);
    let args = m.words(&[m.out(), 100]);
    m.run(__NR_getxattrat, &[own, m.text(""), AT_EMPTY_PATH.into(), name, args, 16]);
}

#[test]
fn terminals() {
    let m = Arena::new();
    let master = made(__NR_open, &[m.text("/dev/ptmx"), (O_RDWR | O_NOCTTY).into()]);
    for request in [
        TCGETS,
        TCGETS2,
        TCGETA,
        TIOCGLCKTRMIOS,
        TIOCGWINSZ,
        TIOCGPGRP,
        TIOCOUTQ,
        TIOCGEXCL,
        TIOCGDEV,
        TIOCGETD,
        TIOCGSOFTCAR,
        TIOCGPTN,
        TIOCGPTLCK,
        TIOCGPKT,
    ] {
        m.ok(__NR_ioctl, &[master, u64::MAX << 32 | u64::from(request), m.out()]);
    }
}

#[test]
fn socket_names_and_options() {
    let m = Arena::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let server = m.ok(__NR_accept4, &[fd(&listener), m.out(), m.int(100), 0]);
    m.ok(__NR_getsockname, &[server, m.out(), m.int(4)]);
    m.ok(__NR_getpeername, &[server, m.out(), m.int(0)]);
    m.ok(__NR_getsockopt, &[server, SOL_TCP.into(), TCP_INFO.into(), m.out(), m.int(500)]);
    m.ok(__NR_getsockopt, &[server, SOL_SOCKET.into(), SO_LINGER.into(), m.out(), m.int(64)]);

    let accept_all = 0xffff << 32 | 6;
    let filter = m.words(&[2, m.words(&[accept_all; 2])]);
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    made(__NR_setsockopt, &[fd(&socket), SOL_SOCKET.into(), SO_ATTACH_FILTER.into(), filter, 16]);
    let get = [fd(&socket), SOL_SOCKET.into(), SO_GET_FILTER.into(), m.out(), m.int(2)];
    m.ok(__NR_getsockopt, &get);

    m.ok(__NR_ioctl, &[fd(&client), SIOCGIFCONF.into(), m.words(&[400, m.out()])]);
    m.ok(__NR_ioctl, &[fd(&client), SIOCGIFCONF.into(), m.words(&[0, 0])]);
    for request in [SIOCGIFINDEX, SIOCGIFFLAGS, SIOCGIFADDR, SIOCGIFHWADDR, SIOCGIFMAP] {
        m.ok(__NR_ioctl, &[fd(&client), request.into(), m.text("lo")]);
    }
    m.ok(__NR_socketpair, &[AF_UNIX.into(), SOCK_STREAM.into(), 0, m.out()]);
}

#[test]
fn truncated_receives() {
    let m = Arena::new();
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.send_to(&[1; 40], socket.local_addr().unwrap()).unwrap();
    let args = [fd(&socket), m.out(), 10, MSG_TRUNC.into(), m.out(), m.int(128)];
    assert_eq!(m.ok(__NR_recvfrom, &args), 40);

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    TcpStream::connect(listener.local_addr().unwrap()).unwrap().write_all(&[1; 40]).unwrap();
    let server = listener.accept().unwrap().0;
    assert_eq!(m.run(__NR_recvfrom, &[fd(&server), m.out(), 10, MSG_TRUNC.into()]), (10, false));
    assert_eq!(m.ok(__NR_recvmsg, &[fd(&server), m.words(&m.message()), MSG_TRUNC.into()]), 7);
}

#[test]
fn messages_with_names_and_descriptors() {
    let m = Arena::new();
    let (sender, receiver) = UnixDatagram::pair().unwrap();
    // Asking for credentials also gives the sender a name.
    for socket in [fd(&sender), fd(&receiver)] {
        made(__NR_setsockopt, &[socket, SOL_SOCKET.into(), SO_PASSCRED.into(), m.int(1), 4]);
    }
    let rights = m.words(&[20, u64::from(SCM_RIGHTS) << 32 | u64::from(SOL_SOCKET), fd(&sender)]);
    let message = |length| [0, 0, m.words(&[m.text("0123456789"), length]), 1, rights, 24, 0, 0];
    let batch = m.words(&[message(5), message(10), message(2), message(5)].concat());
    assert_eq!(m.ok(__NR_sendmmsg, &[fd(&sender), batch, 4, 0]), 4);

    assert_eq!(m.ok(__NR_recvmsg, &[fd(&receiver), m.words(&m.message()), 0]), 5);
    let batch = m.words(&[(); 5].map(|()| m.message()).concat());
    let wait_for_one = 0x10000;
    assert_eq!(m.ok(__NR_recvmmsg, &[fd(&receiver), batch, 5, wait_for_one, m.words(&[9, 0])]), 3);
}

#[test]
fn readiness() {
    let m = Arena::new();
    let (socket, _peer) = UnixStream::pair().unwrap();
    // Sets are stored in whole longs, so the kernel clears the stray top bit too.
    let high = made(__NR_fcntl, &[fd(&socket), F_DUPFD_CLOEXEC.into(), 320]);
    let set = || m.words(&[0, 0, 0, 0, 0, 1 << 63 | 1 << (high - 320)]);
    m.ok(__NR_select, &[high + 1, set(), set(), set(), m.words(&[5, 0])]);
    m.ok(__NR_pselect6, &[high + 1, set(), set(), 0, m.words(&[5, 0]), 0]);
    let pollfds = || m.words(&[u64::from(POLLOUT) << 32 | high; 3]);
    m.ok(__NR_poll, &[pollfds(), 3, 1000]);
    m.ok(__NR_ppoll, &[pollfds(), 3, m.words(&[5, 0]), 0, 8]);
    let epoll = made(__NR_epoll_create1, &[0]);
    for socket in [high, fd(&socket)] {
        made(
            __NR_epoll_ctl,
            &[epoll, EPOLL_CTL_ADD.into(), socket, m.words(&[EPOLLOUT.into(), 0])],
        );
    }
    assert_eq!(m.ok(__NR_epoll_wait, &[epoll, m.out(), 10, 1000]), 2);
    m.ok(__NR_futex, &[m.int(0), FUTEX_WAKE_OP_PRIVATE.into(), 1, 1, m.int(7), 0]);
}

#[test]
fn interrupted_calls_still_write() {
    unsafe extern "C" {
        fn signal(number: u32, handler: extern "C" fn(i32)) -> usize;
    }
    extern "C" fn ignore(_: i32) {}
    // SAFETY: the handler does nothing.
    unsafe { signal(SIGUSR2, ignore) };
    let target = [std::process::id().into(), made(__NR_gettid, &[]), SIGUSR2.into()];
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        // Bounded, so that a failed assertion ends the test.
        scope.spawn(|| {
            for _ in (0..5000).take_while(|_| !done.load(Ordering::Relaxed)) {
                raw(__NR_tgkill, &target);
                thread::sleep(Duration::from_millis(2));
            }
        });
        let m = Arena::new();
        let long = || m.words(&[20, 0]);
        let ignored = || m.words(&[u64::MAX]);
        m.fails(EINTR, __NR_nanosleep, &[long(), m.out()]);
        m.fails(EINTR, __NR_clock_nanosleep, &[CLOCK_MONOTONIC.into(), 0, long(), m.out()]);
        m.fails(EINTR, __NR_select, &[0, 0, 0, 0, long()]);
        m.fails(EINTR, __NR_poll, &[ignored(), 1, 20_000]);
        m.fails(EINTR, __NR_ppoll, &[ignored(), 1, long(), 0, 8]);
        done.store(true, Ordering::Relaxed);
    });
}

#[test]
fn failed_calls_still_write() {
    let m = Arena::new();
    m.fails(EINVAL, __NR_capget, &[m.words(&[0]), m.out()]);
    m.fails(EINVAL, __NR_waitid, &[99, 0, m.out(), WEXITED.into(), 0]);
    m.fails(EFAULT, __NR_getresuid, &[m.out(), m.out(), 8]);
    m.run(__NR_socketpair, &[AF_INET.into(), SOCK_STREAM.into(), 0, m.out()]);
    m.run(__NR_sched_setattr, &[0, m.int(1), 0]);
    m.run(__NR_timer_create, &[CLOCK_REALTIME_ALARM.into(), 0, m.out()]);
}

#[test]
fn the_process_and_the_system() {
    let m = Arena::new();
    for number in [__NR_uname, __NR_sysinfo, __NR_times, __NR_time] {
        m.ok(number, &[m.out()]);
    }
    for number in [
        __NR_getrusage,
        __NR_getrlimit,
        __NR_clock_gettime,
        __NR_clock_getres,
        __NR_getitimer,
        __NR_sched_getparam,
        __NR_sched_rr_get_interval,
        __NR_sigaltstack,
    ] {
        m.ok(number, &[0, m.out()]);
    }
    for number in [__NR_gettimeofday, __NR_getcpu, __NR_getresgid] {
        m.ok(number, &[m.out(), m.out(), m.out()]);
    }
    for option in [PR_GET_NAME, PR_GET_PDEATHSIG, PR_GET_CHILD_SUBREAPER] {
        m.ok(__NR_prctl, &[option.into(), m.out()]);
    }
    m.ok(__NR_arch_prctl, &[0x1003, m.out()]);
    m.ok(__NR_prlimit64, &[0, 0, 0, m.out()]);
    m.ok(__NR_capget, &[m.words(&[_LINUX_CAPABILITY_VERSION_3.into()]), m.out()]);
    m.ok(__NR_sched_getaffinity, &[0, 4096, m.space(4096)]);
    m.ok(__NR_sched_getattr, &[0, m.out(), 200, 0]);
    m.ok(__NR_get_robust_list, &[0, m.out(), m.out()]);
    m.ok(__NR_rt_sigaction, &[SIGUSR1.into(), 0, m.out(), 8]);
    m.ok(__NR_rt_sigprocmask, &[0, 0, m.out(), 8]);
    m.ok(__NR_rt_sigpending, &[m.out(), 8]);
    m.ok(__NR_mincore, &[m.base().next_multiple_of(4096), 3 * 4096 + 1, m.out()]);
    m.ok(__NR_timerfd_gettime, &[made(__NR_timerfd_create, &[0, 0]), m.out()]);
    // These depend on the user and on how the kernel was built.
    m.run(__NR_getgroups, &[100, m.out()]);
    m.run(__NR_adjtimex, &[m.int(0)]);
    m.run(__NR_get_mempolicy, &[m.out(), m.out(), 1025, 0, 0]);
    m.run(__NR_lsm_list_modules, &[m.out(), m.int(400), 0]);
}

#[test]
fn children() {
    let m = Arena::new();
    let child = Command::new("true").spawn().unwrap().id().into();
    m.ok(__NR_waitid, &[P_PID.into(), child, m.out(), (WEXITED | WNOWAIT).into(), m.out()]);
    m.ok(__NR_wait4, &[child, m.out(), 0, m.out()]);
}

#[test]
fn system_v_objects() {
    const STAT: u64 = 2;
    const INFO: u64 = 3;
    let m = Arena::new();
    if raw(__NR_msgctl, &[0, INFO, m.out()]) == -i64::from(ENOSYS) {
        return;
    }
    let queue = made(__NR_msgget, &[0, 0o600]);
    made(__NR_msgsnd, &[queue, m.words(&[1, 2, 3]), 13, 0]);
    assert_eq!(m.ok(__NR_msgrcv, &[queue, m.out(), 100, 0, 0]), 13);
    let segment = made(__NR_shmget, &[0, 4096, 0o600]);
    let set = made(__NR_semget, &[0, 5, 0o600]);
    for command in [STAT, INFO] {
        m.ok(__NR_msgctl, &[queue, command, m.out()]);
        m.ok(__NR_shmctl, &[segment, command, m.out()]);
        m.ok(__NR_semctl, &[set, 0, command, m.out()]);
    }
    let (shm_info, get_all) = (14, 13);
    m.ok(__NR_shmctl, &[0, shm_info, m.out()]);
    m.ok(__NR_semctl, &[set, 0, get_all, m.out()]);
    for (number, id) in [(__NR_msgctl, queue), (__NR_shmctl, segment), (__NR_semctl, set)] {
        made(number, &[id]);
    }
}
