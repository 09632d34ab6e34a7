// A system call given a bad pointer fails with EFAULT, and raises no signal.
#include "check.h"

int main(void) {
    char *none = map_pages(1, PROT_NONE), *read_only = map_pages(1, PROT_READ);
    int channel[2];
    CHECK(pipe(channel) == 0);
    CHECK_FAILS(syscall(SYS_write, channel[1], none, 1), EFAULT);
    CHECK_FAILS(syscall(SYS_read, open("/dev/zero", O_RDONLY), read_only, 1), EFAULT);
    CHECK_FAILS(syscall(SYS_openat, AT_FDCWD, none, O_RDONLY), EFAULT);
    CHECK_FAILS(syscall(SYS_writev, 1, none, 1), EFAULT);
    CHECK_FAILS(syscall(SYS_fstat, 1, read_only), EFAULT);
    CHECK_FAILS(syscall(SYS_poll, none, 1, 0), EFAULT);
    CHECK_FAILS(syscall(SYS_clock_gettime, CLOCK_REALTIME, none), EFAULT);
    CHECK_FAILS(syscall(SYS_rt_sigaction, SIGUSR1, none, NULL, 8), EFAULT);
    CHECK_FAILS(syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, read_only, 8), EFAULT);
    CHECK_FAILS(syscall(SYS_sigaltstack, none, NULL), EFAULT);
    CHECK_FAILS(syscall(SYS_sigaltstack, NULL, read_only), EFAULT);
    CHECK_FAILS(syscall(9999), ENOSYS);
    puts("every call failed cleanly");
}
