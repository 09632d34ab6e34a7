// A threaded program gives up all that it may, and then still forks, executes and sees itself.
#include "namespace.h"
#include "proc/text.h"
#include <grp.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <sys/prctl.h>

#define NOBODY 65534

static void *wait_for_a_byte(void *fd) {
    get((long)fd);
    return (void *)syscall(SYS_geteuid);
}

int main(int count, char **args) {
    if (count > 1) {
        CHECK(value_of(read_path("/proc/self/status"), "CapEff:", 16) == 0);
        return printf("%s as %d\n", args[1], geteuid()) < 0;
    }
    if (geteuid() == 0) {
        // The C library has every thread make these calls, by a signal.
        int ends[2];
        CHECK(pipe(ends) == 0);
        pthread_t thread = start_thread(wait_for_a_byte, (void *)(long)ends[0]);
        CHECK(setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
        put(ends[1], "!");
        CHECK(join_thread(thread) == (void *)NOBODY);
    } else {
        become_root(0);
        CHECK(prctl(PR_SET_SECUREBITS, SECBIT_NOROOT) == 0 && prctl(PR_SET_DUMPABLE, 0) == 0);
        struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
        CHECK(syscall(SYS_capset, &header, (struct __user_cap_data_struct[2]){}) == 0);
    }
    CHECK_FAILS(chroot("."), EPERM);
    CHECK(value_of(read_path("/proc/self/status"), "VmSize:", 10) < 128 << 10);
    pid_t child = fork();
    if (child == 0) CHECK(execl("/proc/self/exe", args[0], "a child", NULL) == 0);
    CHECK(status_of(child) == 0 && system("id -u | cat") == 0);
}
