// A program that may make almost no call still computes, tells the time and fills its log.
#include "filter.h"

static char buffer[1 << 20];

static void work(int random) {
    for (int i = 0; i < 32; i++) CHECK(read(random, buffer, sizeof buffer) > 0);
    put(1, "done\n");
}

int main(void) {
    int random = open("/dev/urandom", O_RDONLY);
    bool was_confined = prctl(PR_GET_SECCOMP) != 0;
    pid_t child = fork();
    if (child == 0) {
        // Strict mode can't be added to a container's filter.
        CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == -was_confined);
        work(random);
        syscall(SYS_exit_group, 0);
    }
    CHECK(status_of(child) == (was_confined ? 0 : 128 + SIGKILL));

    struct sock_filter code[] = {
        LOAD(nr),
        ON_CALL(SYS_read, SECCOMP_RET_ALLOW),
        ON_CALL(SYS_write, SECCOMP_RET_ALLOW),
        ON_CALL(SYS_exit_group, SECCOMP_RET_ALLOW),
        ON_CALL(SYS_clock_gettime, SECCOMP_RET_ERRNO | EDOM),
        RETURN(SECCOMP_RET_KILL_PROCESS),
    };
    give_up_privileges();
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){LENGTH(code), code}) == 0);
    struct timespec now;
    CHECK(clock_gettime(CLOCK_MONOTONIC_COARSE, &now) == 0 && time(NULL) > 0);
    CHECK_FAILS(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now), EDOM);
    CHECK_FAILS(syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now), EDOM);
    work(random);
}
